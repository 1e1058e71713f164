"""Choose score, penalty, width and smoothing by the likelihood of held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from cliquewise.chordal.junction import JunctionForest, junction_forest, neighbours_of
from cliquewise.data.dataset import Dataset, DrawnDataset, table_dataset
from cliquewise.data.ranks import has_trend
from cliquewise.errors import CliquewiseError, no_notices
from cliquewise.fitting.hierarchical import Hierarchical
from cliquewise.fitting.smoothing import Estimator, FlatPrior
from cliquewise.inference.forest_engine import ForestEngine
from cliquewise.inference.rows import log_likelihoods
from cliquewise.runtime import policy
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.progress import progress
from cliquewise.scoring.scores import EBIC, HIERARCHICAL, Predictive
from cliquewise.tables.case_reading import read_cases
from cliquewise.tables.options import TableOptions, reading_of
from cliquewise.training.plan import Plan, make_plan
from cliquewise.training.settings import Settings
from cliquewise.training.structure import search, settled
from cliquewise.training.tuning import Axis, Split, ladder, tune

Choices = dict[str, int | float | str]

_PENALTIES = (0.25, 0.4, Predictive.penalty, 1.0, 2.0, 4.0, 8.0)
_INTERACTIONS = (1 / 256, 1 / 16, 1.0, 16.0, 256.0)
_FLAT_SIZES = (1.0, 10.0)
_USUAL_TRIALS = 5  # among which the time is shared
_TRIAL_EFFORT = 0.12  # of annealing: enough to rank the settings


@dataclass(frozen=True)
class _Shape:
    """What decides the graph."""

    penalty: float
    width: int | None


@dataclass(frozen=True)
class _Shrinkage:
    interaction: float


def _split(dataset: Dataset, settings: Settings, options: TableOptions, seed: int) -> Split:
    """All the rows that were given, in those to learn from and those to judge by."""
    table = dataset.table
    if table is None or dataset.exact or settings.sample_size:
        raise CliquewiseError("validation holds out rows, so it needs a table of rows and no sample_size.")
    if isinstance(settings.validation, Real):
        return Split.at_random(table, float(settings.validation), np.random.default_rng(seed))
    if table.design is not None:
        raise CliquewiseError("With a survey's design, validation must be a share of the rows, such as 0.2.")
    cases = read_cases(settings.validation, table.variables, reading_of(options))
    if cases.absent:
        raise CliquewiseError(f"The validation table has no column {cases.absent[0]!r}.")
    if not cases.rows:
        raise CliquewiseError("The validation table has no rows.")
    column = options.get("weights")
    held_out = cases.weighted({"weights": column if isinstance(column, str) else None})
    return Split(table.followed_by(held_out), np.append(np.zeros(table.rows), held_out.row_weights))


class _Trials:
    """Short searches on the rows that are not held out."""

    def __init__(self, split: Split, plan: Plan, deadline: Deadline) -> None:
        self._held_out = split.held_out
        self._plan = plan
        self._deadline = deadline
        self._trees: dict[_Shape, JunctionForest] = {}
        self._training: Dataset = table_dataset(split.training)
        if self._training.has_gaps:
            self._training = settled(self._training, plan, np.random.default_rng(plan.seed), deadline.share(0.2))

    def tree(self, shape: _Shape) -> JunctionForest:
        """The forest that a short search finds with these settings."""
        if shape not in self._trees:
            self._trees[shape] = self.search(_shaped(self._plan, shape))
        return self._trees[shape]

    def search(self, plan: Plan) -> JunctionForest:
        """The same for any plan."""
        short = replace(plan, effort=_TRIAL_EFFORT, sampled=False)
        trials_left = max(_USUAL_TRIALS + 1 - len(self._trees), 3)
        with no_notices(), policy.omissions():
            return search(self._training, short, self._deadline.share(1 / trials_left)).tree

    def likelihood(self, tree: JunctionForest, estimator: Estimator) -> float:
        """The mean log-likelihood of a held-out row."""
        forest = estimator(self._training.cards, tree, self._training.source.counts(tree.cliques))
        logs = log_likelihoods(ForestEngine(forest, self._plan.budget), self._held_out.codes)
        return float(np.average(logs, weights=self._held_out.row_weights))


def _shaped(plan: Plan, shape: _Shape) -> Plan:
    return replace(plan, score=Predictive(penalty=shape.penalty), limits=replace(plan.limits, width=shape.width))


def _choose_shape(trials: _Trials, plan: Plan, count: int, deadline: Deadline) -> _Shape:
    """First the penalty; then a width below the one that this penalty used."""
    with progress("Trying settings on held-out rows") as show:

        def likelihood(shape: _Shape) -> float:
            show(f"penalty {shape.penalty:g}" + (f", width {shape.width}" if shape.width else ""))
            return trials.likelihood(trials.tree(shape), plan.estimator)

        def tuned(shape: _Shape, axis: Axis) -> _Shape:
            return tune(shape, [axis], likelihood, lambda *_: not deadline.passed())

        shape = tuned(_Shape(Predictive.penalty, plan.limits.width), ladder("penalty", _PENALTIES))
        given = junction_forest(neighbours_of(count, plan.start or plan.limits.base))
        used = trials.tree(shape).width
        stride = max(used // 4, 1)
        widths: Sequence[Any] = [shape.width, *range(used - stride, max(given.width, 1) - 1, -stride)]
        return tuned(shape, ladder("width", widths))


def _choose_estimator(trials: _Trials, tree: JunctionForest, deadline: Deadline) -> Estimator:
    """The best hierarchical smoothing, unless a flat prior does better."""
    best = tune(
        _Shrinkage(1.0),
        [ladder("interaction", _INTERACTIONS)],
        lambda each: trials.likelihood(tree, Hierarchical(each.interaction)),
        lambda *_: not deadline.passed(),
    )
    rivals: list[Estimator] = [Hierarchical(best.interaction), *map(FlatPrior, _FLAT_SIZES)]
    if deadline.passed():
        return rivals[0]
    return max(rivals, key=lambda estimator: trials.likelihood(tree, estimator))


def _described(estimator: Estimator) -> Choices:
    """The smoothing, as `search.choices` lists it."""
    if isinstance(estimator, Hierarchical):
        return {"smoothing": HIERARCHICAL, "interaction": estimator.interaction}
    if isinstance(estimator, FlatPrior):
        return {"smoothing": estimator.size}
    return {}


def _with_trends(trials: _Trials, dataset: Dataset, settings: Settings) -> tuple[Plan, float] | None:
    """The plan of the usual score, which spends little on a trend, and its likelihood. None if it has none to use."""
    if settings.score is not None or not any(map(has_trend, dataset.variables)):
        return None
    plan = make_plan(dataset, replace(settings, validation=None, score=EBIC.name))
    return plan, trials.likelihood(trials.search(plan), plan.estimator)


def validate(
    dataset: Dataset, plan: Plan, settings: Settings, options: TableOptions, deadline: Deadline
) -> tuple[Dataset, Plan]:
    """All the rows that were given, and the plan to run on them."""
    split = _split(dataset, settings, options, plan.seed)
    searching = deadline.share(policy.SHARE_TO_VALIDATE)
    trials = _Trials(split, plan, searching)
    rival = _with_trends(trials, dataset, settings)
    shape = _choose_shape(trials, plan, len(dataset.cards), searching)
    tree = trials.tree(shape)
    estimator = plan.estimator if settings.smoothing is not None else _choose_estimator(trials, tree, deadline)
    likelihood = trials.likelihood(tree, estimator)
    choices: Choices = {
        "penalty": shape.penalty,
        "width": "any" if shape.width is None else shape.width,
        **_described(estimator),
        "log_likelihood": likelihood,
    }
    if split.table is not dataset.table:
        if isinstance(dataset, DrawnDataset):
            dataset = DrawnDataset.of(split.table, dataset.origin)
        else:
            dataset = table_dataset(split.table)
    if rival is not None and rival[1] > likelihood:
        return dataset, replace(rival[0], choices={"score": EBIC.name, "log_likelihood": rival[1]})
    start = tree.edges() if plan.learner.refines else plan.start
    return dataset, replace(_shaped(plan, shape), start=start, estimator=estimator, choices=choices)
