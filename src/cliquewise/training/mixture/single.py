"""A mixture's extremes: one latent class model, and one network as a run of one class."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cliquewise.data.dataset import Dataset
from cliquewise.data.encoded import EncodedTable, code_type
from cliquewise.fitting.mixture.em import RunFit
from cliquewise.inference.mixture.runs import families_of, group_lengths
from cliquewise.model.forest import Forest
from cliquewise.model.mixture import Classes, Run, Setting
from cliquewise.model.variable import Variable
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.interrupts import defer_interrupts
from cliquewise.runtime.threads import parallel_map
from cliquewise.search.learners import Greedy
from cliquewise.training.mixture.runs import Runs
from cliquewise.training.plan import make_plan
from cliquewise.training.settings import Settings
from cliquewise.training.structure import search

_STARTS, _FINALISTS = 32, 4
_FIRST_ROUNDS, _MOST_ROUNDS, _SETTLED = 30, 3000, 2e-8  # nats a row
_CYCLES_FOR_STARTS = 3e10
_NEARLY_NO_ROWS = 1e-3


def latent_classes(runs: Runs, count: int, width: int, deadline: Deadline, show: Callable[[str], None]) -> Run:
    """The likeliest of many starts, with almost no shrinkage at width 0. The largest class comes first."""
    slight = _NEARLY_NO_ROWS if width == 0 else 1.0
    setting, total = Setting(count, width, slight, 4 * slight, 1.0, 0, width == 0), runs.sample.weights.sum()

    def climb(fit: RunFit, rounds: int) -> RunFit:
        for _ in range(rounds):
            before = fit.log_likelihood
            if fit.rounds > 1 and deadline.passed():
                break
            fit.step()
            if abs(fit.log_likelihood - before) < _SETTLED * total:
                break
        return fit

    def begin(number: int) -> RunFit | None:
        if number and deadline.left() <= (deadline.time_limit or 0) / 2:
            return None
        show(f"start {number + 1}")
        fit = runs.prepared(setting, number)
        fit.start(count, runs.pooled)
        return climb(fit, _FIRST_ROUNDS)

    first = begin(0)
    assert first is not None
    defer_interrupts()
    starts = (
        int(np.clip(_CYCLES_FOR_STARTS / (_FIRST_ROUNDS * first.cycles(count)), _FINALISTS, _STARTS))
        if count > 1
        else 1
    )
    fits = sorted([first, *filter(None, parallel_map(begin, range(1, starts)))], key=lambda fit: -fit.log_likelihood)
    rounds = _MOST_ROUNDS if first.exact else 3 * _FIRST_ROUNDS
    run = max(parallel_map(lambda fit: climb(fit, rounds), fits[:_FINALISTS]), key=lambda fit: fit.log_likelihood).run()
    order = np.argsort(-run.weights, kind="stable")
    return Run(run.tree, *(each.take(order, axis=-1) for each in (run.weights, run.tables, run.means, run.roots)))


def free_parameters(classes: Classes, run: Run, apart: bool) -> int:
    numbers, terms = len(classes.scales), classes.first_terms[-1] - len(classes.shifters)
    tables = (group_lengths(families_of(run.tree, classes.levels)) - 1).sum()
    return int(run.classes * (1 + tables + numbers * terms + (numbers if apart else numbers * (numbers + 1) // 2)) - 1)


class Network:
    """A tuned network on the labels. Where classes do not help, as on ratings, it makes up for them."""

    def __init__(
        self, variables: Sequence[Variable], runs: Runs, width: int | None, effort: float, deadline: Deadline
    ) -> None:
        levels = runs.classes.levels.tolist()
        kinds = {at: Variable(variables[at].name, tuple(map(str, range(levels[at])))) for at in runs.classes.scales}
        self._variables = tuple(kinds.get(at, each) for at, each in enumerate(variables))
        dataset = self._dataset(runs)
        score = "ebic" if Settings().score_for(dataset).has_trends(dataset) else "predictive"
        plan = make_plan(dataset, Settings(treewidth=width, score=score, max_cells=20_000))
        self._plan = replace(plan, effort=effort, sampled=False, learner=plan.learner if effort else Greedy())
        outcome = search(dataset, self._plan, deadline)
        self._tree = outcome.problem.tree(outcome.found.edges)

    def _dataset(self, runs: Runs) -> Dataset:
        codes, weights = runs.filled.T.astype(code_type(int(runs.classes.levels.max())), order="C"), runs.sample.weights
        table = EncodedTable(self._variables, codes, None if (weights == 1).all() else weights)
        return Dataset(self._variables, float(weights.sum()), None, table)

    def run(self, runs: Runs) -> Run:
        dataset, tree = self._dataset(runs), self._tree
        forest: Forest = self._plan.estimator(dataset.cards, tree, dataset.source.counts(tree.cliques))
        tables = []
        for index, clique in enumerate(tree.cliques):
            joint = np.exp(forest.part(forest.log_table, index)) + 1e-30
            for child in range(len(tree.separators[index]), len(clique)):
                family = joint.sum(axis=tuple(range(child + 1, len(clique))))
                tables.append((family / family.sum(axis=-1, keepdims=True)).ravel())
        return replace(runs.pooled, tree=tree, tables=np.concatenate(tables)[:, None].astype(np.float32))
