"""The chordal search step: a graph for a dataset, around its gaps if it has any."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cliquewise.chordal.junction import JunctionForest
from cliquewise.data.dataset import Dataset
from cliquewise.data.source import Source
from cliquewise.errors import no_notices, notify
from cliquewise.fitting.em import refit, settle_structure
from cliquewise.fitting.gaps import GappedTable
from cliquewise.fitting.smoothing import FlatPrior
from cliquewise.runtime import policy
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.interrupts import defer_interrupts
from cliquewise.scoring.ebic import Priced
from cliquewise.scoring.objective import Objective
from cliquewise.scoring.observed import ObservedScorer, gaps_as_states
from cliquewise.search.greedy import greedy
from cliquewise.search.pricing import priced
from cliquewise.search.problem import Found, Problem
from cliquewise.training.plan import Plan

# With more gaps than this, the table is completed again from the chosen learner's own model.
_FEW_GAPS = 0.02
_TURNS_WITH_MANY_GAPS = 3
# Past these, few rows have a whole clique.
_OBSERVED_WIDTH = 3
_OBSERVED_CELLS = 20_000


class Outcome(NamedTuple):
    dataset: Dataset  # with its last completion, if it has gaps
    plan: Plan
    problem: Problem
    found: Found

    @property
    def tree(self) -> JunctionForest:
        """The junction forest of the graph that was found."""
        return self.problem.tree(self.found.edges)


def find_structure(dataset: Dataset, plan: Plan, deadline: Deadline) -> Outcome:
    """The chordal graph that the plan's learner finds, leaving time to fit it."""
    if not isinstance(plan.estimator, FlatPrior):
        deadline = deadline.share(policy.SHARE_BEFORE_A_SLOW_FIT)
    if dataset.has_gaps:
        return _search_around_gaps(dataset, plan, deadline)
    return search(dataset, plan, deadline)


def search(dataset: Dataset, plan: Plan, deadline: Deadline) -> Outcome:
    """The same for a dataset that has no gaps, or has been completed."""
    problem = plan.problem(dataset, deadline)
    return Outcome(dataset, plan, problem, plan.learner.search(problem))


def _observed_tree(dataset: Dataset, plan: Plan, deadline: Deadline) -> JunctionForest | None:
    """The greedy search, with each link judged by the rows that show it. None if the score has no rule for that."""
    source = gaps_as_states(dataset.rows_in_memory)
    slope = plan.score.dearer_with_rows / (4 if plan.score.halved else 2)

    def observed(objective: Objective) -> Any:
        """The objective, scored on the rows that show each link."""
        assert objective.rule is not None
        scorer = ObservedScorer(source, np.array(dataset.cards), objective.rule, slope)
        if not isinstance(objective, Priced):
            return replace(objective, scorer=scorer)
        return replace(objective, scorer=scorer, with_links=lambda links: observed(objective.with_links(links)))

    objective = plan.score.objective(dataset.completed(source))
    if objective.rule is None:
        return None
    width = _OBSERVED_WIDTH if plan.limits.width is None else min(plan.limits.width, _OBSERVED_WIDTH)
    max_cells = min(plan.limits.max_cells, _OBSERVED_CELLS)
    # Given links may be wider than this search goes, and the rounds that follow put them back.
    limits = replace(plan.limits, width=width, max_cells=max_cells, required=frozenset(), base=())
    problem = priced(Problem(observed(objective), limits, deadline=deadline))
    return problem.tree(greedy(problem, pruning=True).edges)


def settled(dataset: Dataset, plan: Plan, rng: np.random.Generator, deadline: Deadline) -> Dataset:
    """The dataset with its gaps completed by structural EM under the greedy search."""
    plan = replace(plan, score=plan.score.on_tables())

    def quick(source: Source) -> JunctionForest:
        problem = plan.problem(dataset.completed(source), deadline)
        return problem.tree(greedy(problem, plan.start).edges)

    first = _observed_tree(dataset, plan, deadline)
    defer_interrupts()
    table = GappedTable(dataset.rows_in_memory, plan.budget)
    return dataset.completed(settle_structure(table, first, quick, rng, deadline))


def _search_around_gaps(dataset: Dataset, plan: Plan, deadline: Deadline) -> Outcome:
    """Greedy search settles the completion cheaply; then the chosen learner takes over."""
    rng = np.random.default_rng(plan.seed)
    table = GappedTable(dataset.rows_in_memory, plan.budget)
    dataset = settled(dataset, plan, rng, deadline.share(0.4))
    once = table.gap_share < _FEW_GAPS or plan.learner.stepwise or plan.score.has_trends(dataset)
    turns = 1 if once else _TURNS_WITH_MANY_GAPS
    turn = replace(plan, effort=plan.effort / turns)
    for left in range(turns, 0, -1):
        with no_notices() if left < turns else nullcontext():
            outcome = search(dataset, turn, deadline.share(0.85 / left))
        if left == 1 or deadline.passed():
            break
        engine = refit(table, outcome.tree, dataset.source, deadline)
        dataset = dataset.completed(table.completed(engine, rng))
        if plan.learner.refines:
            turn = replace(turn, start=outcome.found.edges)
    # A bound holds for one completion, which proves nothing about the table.
    return Outcome(dataset, plan, outcome.problem, replace(outcome.found, upper_bound=None))


def with_certificate(outcome: Outcome, deadline: Deadline) -> Outcome:
    """The outcome with the least bound that can be proven in the time."""
    from cliquewise.search.bounds import certified

    if outcome.dataset.has_gaps:
        notify("There is no certificate, because the table has gaps. With missing='state' there can be one.")
        return outcome
    return outcome._replace(found=certified(outcome.problem, outcome.found, deadline))
