"""The search step: a chordal graph for a dataset, around its gaps if it has any."""

from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cliquewise.chordal.junction import JunctionForest
from cliquewise.data.dataset import Dataset
from cliquewise.data.source import Source
from cliquewise.errors import no_notices, notify
from cliquewise.fitting.em import refit, settle_structure
from cliquewise.fitting.gaps import GappedTable
from cliquewise.fitting.smoothing import FlatPrior
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.interrupts import defer_interrupts
from cliquewise.scoring.objective import Objective
from cliquewise.scoring.observed import ObservedScorer, gaps_as_states
from cliquewise.search.greedy import greedy
from cliquewise.search.pricing import priced
from cliquewise.search.problem import Found, Problem
from cliquewise.training.plan import Plan

# With more gaps than this, the table is completed again from the chosen learner's own model.
_FEW_GAPS = 0.02
_TURNS_WITH_MANY_GAPS = 3
_OBSERVED_WIDTH, _OBSERVED_CELLS = 3, 20_000  # past these, few rows have a whole clique
_SHARE_BEFORE_A_SLOW_FIT = 0.92


class Outcome(NamedTuple):
    dataset: Dataset  # with its last completion, if it has gaps
    plan: Plan
    problem: Problem
    found: Found


def find_structure(dataset: Dataset, plan: Plan, deadline: Deadline) -> Outcome:
    if not isinstance(plan.estimator, FlatPrior):
        deadline = deadline.share(_SHARE_BEFORE_A_SLOW_FIT)
    return (_search_around_gaps if dataset.has_gaps else search)(dataset, plan, deadline)


def search(dataset: Dataset, plan: Plan, deadline: Deadline) -> Outcome:
    problem = plan.problem(dataset, deadline)
    return Outcome(dataset, plan, problem, plan.learner.search(problem))


def _observed_tree(dataset: Dataset, plan: Plan, deadline: Deadline) -> JunctionForest | None:
    """The greedy search, with each link judged by the rows that show it. None if the score has no rule for that."""
    source, cards, slope = (
        gaps_as_states(dataset.rows_in_memory),
        np.array(dataset.cards),
        plan.score.dearer_with_rows / 2,
    )

    def observed(objective: Objective) -> Objective:
        assert objective.rule is not None
        dearer = objective.priced
        scorer = ObservedScorer(source, cards, objective.rule, slope / (1 + dataset.half))
        return replace(objective, scorer=scorer, priced=dearer and (lambda links: observed(dearer(links))))

    if (objective := plan.score.objective(dataset.completed(source))).rule is None:
        return None
    limits, width = plan.limits, _OBSERVED_WIDTH if plan.limits.width is None else plan.limits.width
    limits = replace(limits, width=min(width, _OBSERVED_WIDTH), max_cells=min(limits.max_cells, _OBSERVED_CELLS))
    # Given links may be wider than this search goes, and the rounds that follow put them back.
    problem = priced(Problem(observed(objective), replace(limits, required=frozenset(), base=()), deadline=deadline))
    return problem.tree(greedy(problem, pruning=True).edges)


def settled(dataset: Dataset, plan: Plan, rng: np.random.Generator, deadline: Deadline) -> Dataset:
    """With its gaps completed by structural EM under the greedy search."""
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
    rng, table = np.random.default_rng(plan.seed), GappedTable(dataset.rows_in_memory, plan.budget)
    dataset = settled(dataset, plan, rng, deadline.share(0.4))
    turns = (
        1
        if table.gap_share < _FEW_GAPS or plan.learner.stepwise or plan.score.has_trends(dataset)
        else _TURNS_WITH_MANY_GAPS
    )
    turn = replace(plan, effort=plan.effort / turns)
    for left in range(turns, 0, -1):
        with no_notices() if left < turns else nullcontext():
            _, _, problem, found = search(dataset, turn, deadline.share(0.85 / left))
        if deadline.passed():
            break
        if left > 1:
            engine = refit(table, problem.tree(found.edges), dataset.source, deadline)
            dataset = dataset.completed(table.completed(engine, rng))
            turn = replace(turn, start=found.edges) if plan.learner.refines else turn
    # A bound holds for one completion, which proves nothing about the table.
    return Outcome(dataset, plan, problem, replace(found, upper_bound=None))


def with_certificate(outcome: Outcome, deadline: Deadline) -> Outcome:
    from cliquewise.search.bounds import certified

    if outcome.dataset.has_gaps:
        notify("There is no certificate, because the table has gaps. With missing='state' there can be one.")
        return outcome
    return outcome._replace(found=certified(outcome.problem, outcome.found, deadline))
