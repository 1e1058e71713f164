"""Choose penalty, width and smoothing by the likelihood of held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import TypeVar, cast

import numpy as np

from cliquewise.chordal.junction import JunctionForest, junction_forest, neighbours_of
from cliquewise.data.dataset import Dataset, table_dataset
from cliquewise.data.encoded import EncodedTable
from cliquewise.data.weights import held_out_weights
from cliquewise.errors import CliquewiseError, no_notices
from cliquewise.fitting.hierarchical import Hierarchical
from cliquewise.fitting.smoothing import Estimator, FlatPrior
from cliquewise.inference.forest_engine import ForestEngine
from cliquewise.inference.rows import log_likelihoods
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.progress import progress
from cliquewise.scoring.scores import Predictive
from cliquewise.tables.case_reading import read_cases
from cliquewise.tables.options import TableOptions, reading_of
from cliquewise.training.plan import Plan
from cliquewise.training.settings import Settings
from cliquewise.training.structure import search, settled

Choices = dict[str, int | float | str]
Option = TypeVar("Option")

_PENALTIES = (0.25, 0.4, Predictive.penalty, 1.0, 2.0, 4.0, 8.0)
_INTERACTIONS = (1 / 256, 1 / 16, 1.0, 16.0, 256.0)
_FLAT_SIZES = (1.0, 10.0)
_SHARE_OF_TIME = 0.4
_USUAL_TRIALS = 5
_TRIAL_EFFORT = 0.12


def _divide(dataset: Dataset, settings: Settings, options: TableOptions, seed: int) -> tuple[EncodedTable, np.ndarray]:
    """All the rows that were given, and the part of each one's weight that is held out."""
    table, validation = dataset.table, settings.validation
    if table is None or dataset.exact or settings.sample_size:
        raise CliquewiseError("validation holds out rows, so it needs a table of rows and no sample_size.")
    if isinstance(validation, Real):
        return table, held_out_weights(
            table.weights, table.rows, float(validation), np.random.default_rng(seed), table.design
        )
    if table.design is not None:
        raise CliquewiseError("With a survey's design, validation must be a share of the rows, such as 0.2.")
    cases, column = read_cases(validation, table.variables, reading_of(options)), options.get("weights")
    if cases.absent or not cases.rows:
        raise CliquewiseError(
            f"The validation table has no {f'column {cases.absent[0]!r}' if cases.absent else 'rows'}."
        )
    held = cases.weighted({"weights": column if isinstance(column, str) else None})
    return table.followed_by(held), np.append(np.zeros(table.rows), held.row_weights)


def _climb(options: Sequence[Option], start: int, worth: Callable[[Option], float], deadline: Deadline) -> Option:
    """Walk along the options from `start`, one way and else the other, while each is better than the last."""
    at, best = start, worth(options[start])
    for step in (1, -1):
        while 0 <= at + step < len(options) and not deadline.passed() and (value := worth(options[at + step])) > best:
            at, best = at + step, value
        if at != start:
            break
    return options[at]


@dataclass
class _Trials:
    """Short searches on the rows that are not held out."""

    training: Dataset
    codes: np.ndarray
    weights: np.ndarray
    plan: Plan
    deadline: Deadline

    def __post_init__(self) -> None:
        if self.training.has_gaps:
            rng = np.random.default_rng(self.plan.seed)
            self.training = settled(self.training, self.plan, rng, self.deadline.share(0.2))
        self.trees: dict[tuple[float, int | None], JunctionForest] = {}

    def tree(self, penalty: float, width: int | None) -> JunctionForest:
        if (penalty, width) not in self.trees:
            score, limits = Predictive(penalty=penalty), replace(self.plan.limits, width=width)
            plan = replace(self.plan, score=score, limits=limits, effort=_TRIAL_EFFORT, sampled=False)
            with no_notices():
                trial = search(
                    self.training, plan, self.deadline.share(1 / max(_USUAL_TRIALS + 1 - len(self.trees), 3))
                )
            self.trees[penalty, width] = trial.problem.tree(trial.found.edges)
        return self.trees[penalty, width]

    def likelihood(self, tree: JunctionForest, estimator: Estimator) -> float:
        forest = estimator(self.training.cards, tree, self.training.source.counts(tree.cliques))
        return float(
            np.average(log_likelihoods(ForestEngine(forest, self.plan.budget), self.codes), weights=self.weights)
        )


def _choose_estimator(trials: _Trials, tree: JunctionForest, deadline: Deadline) -> Estimator:
    def worth(estimator: Estimator) -> float:
        return trials.likelihood(tree, estimator)

    shrunk = _climb([Hierarchical(each) for each in _INTERACTIONS], _INTERACTIONS.index(1), worth, deadline)
    rivals: list[Estimator] = [shrunk, *map(FlatPrior, _FLAT_SIZES)]
    return shrunk if deadline.passed() else max(rivals, key=worth)


def _described(estimator: Estimator) -> Choices:
    if isinstance(estimator, Hierarchical):
        return {"smoothing": "hierarchical", "interaction": estimator.interaction}
    return {"smoothing": cast(FlatPrior, estimator).size}


def validate(
    dataset: Dataset, plan: Plan, settings: Settings, options: TableOptions, deadline: Deadline
) -> tuple[Dataset, Plan]:
    """All the rows that were given, and the plan to run on them."""
    table, held = _divide(dataset, settings, options, plan.seed)
    training = table_dataset(replace(table, weights=table.row_weights - held))
    trials = _Trials(training, table.codes[:, held > 0].copy(), held[held > 0], plan, deadline.share(_SHARE_OF_TIME))
    with progress("Trying settings on held-out rows") as show:

        def worth(penalty: float, width: int | None) -> float:
            show(f"penalty {penalty:g}" + (f", width {width}" if width else ""))
            return trials.likelihood(trials.tree(penalty, width), plan.estimator)

        width, middle = plan.limits.width, _PENALTIES.index(Predictive.penalty)
        penalty = _climb(_PENALTIES, middle, lambda each: worth(each, width), trials.deadline)
        least = max(junction_forest(neighbours_of(len(dataset.cards), plan.start or plan.limits.base)).width, 1)
        used = trials.tree(penalty, width).width
        narrower = range(used - max(used // 4, 1), least - 1, -max(used // 4, 1))
        width = _climb([width, *narrower], 0, lambda each: worth(penalty, each), trials.deadline)
        tree = trials.tree(penalty, width)
        estimator = plan.estimator if settings.smoothing is not None else _choose_estimator(trials, tree, deadline)

    if table is not dataset.table:
        dataset = replace(table_dataset(table), origin=dataset.origin)
    start = tree.edges() if plan.learner.refines else plan.start
    choices: Choices = {"penalty": penalty, "width": "any" if width is None else width, **_described(estimator)}
    return dataset, replace(
        plan,
        score=Predictive(penalty=penalty),
        limits=replace(plan.limits, width=width),
        start=start,
        estimator=estimator,
        choices=choices | {"log_likelihood": trials.likelihood(tree, estimator)},
    )
