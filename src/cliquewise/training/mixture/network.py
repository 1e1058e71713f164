"""One network on the labels, as a run of one class."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cliquewise.data.dataset import Dataset, RowDataset
from cliquewise.data.encoded import EncodedTable, code_type
from cliquewise.model.forest import Forest
from cliquewise.model.mixture import Run
from cliquewise.model.variable import Variable
from cliquewise.runtime.clock import Deadline
from cliquewise.search.learners import Greedy
from cliquewise.training.mixture.runs import Runs
from cliquewise.training.plan import make_plan
from cliquewise.training.settings import Settings
from cliquewise.training.structure import search

_FLOOR = 1e-30  # no row is impossible in a mixture
_MOST_CELLS = 20_000  # of a clique; every answer of the mixture pays for them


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
        plan = make_plan(dataset, Settings(treewidth=width, score=score, max_cells=_MOST_CELLS))
        self._plan = replace(plan, effort=effort, sampled=False, learner=plan.learner if effort else Greedy())
        outcome = search(dataset, self._plan, deadline)
        self._tree = outcome.problem.tree(outcome.found.edges)

    def _dataset(self, runs: Runs) -> Dataset:
        codes = runs.filled.T.astype(code_type(int(runs.classes.levels.max())), order="C")
        weights = runs.sample.weights
        table = EncodedTable(self._variables, codes, None if (weights == 1).all() else weights)
        return RowDataset(self._variables, float(weights.sum()), table)

    def run(self, runs: Runs) -> Run:
        """The network's tables for the rows of these runs, with their one law for the numbers."""
        dataset = self._dataset(runs)
        tree = self._tree
        forest: Forest = self._plan.estimator(dataset.cards, tree, dataset.source.counts(tree.cliques))
        tables = [table.ravel() for _, table in forest.family_tables(_FLOOR)]
        return replace(runs.pooled, tree=tree, tables=np.concatenate(tables)[:, None].astype(np.float32))
