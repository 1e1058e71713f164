"""From material and settings to a model's record: search, then fit."""

from dataclasses import dataclass, field, replace

import numpy as np

from cliquewise.chordal.junction import Edge, JunctionForest
from cliquewise.data.source import Source
from cliquewise.errors import notify
from cliquewise.fitting.em import expectation_maximisation, refit, settle_structure
from cliquewise.fitting.gaps import GappedTable
from cliquewise.fitting.hierarchical import Hierarchical
from cliquewise.fitting.smoothing import Estimator
from cliquewise.inference.sizes import require_room
from cliquewise.model.forest import Forest
from cliquewise.model.record import ModelRecord
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.memory import memory_budget
from cliquewise.runtime.options import generator
from cliquewise.scoring.score import Score
from cliquewise.search.greedy import greedy
from cliquewise.search.problem import Found, Limits, Problem
from cliquewise.training.account import search_record
from cliquewise.training.from_models import divergence
from cliquewise.training.material import Material
from cliquewise.training.methods import Method, run_method
from cliquewise.training.posing import choose_estimator, choose_limits, choose_order, choose_score, choose_start
from cliquewise.training.settings import Settings

# With more gaps than this, the table is completed again from the chosen learner's own model.
_FEW_GAPS = 0.02
_TURNS_WITH_MANY_GAPS = 3
# Each hierarchical fit is a search of its own, too dear to repeat until EM has settled.
_HIERARCHICAL_ROUNDS = 5
_SHARE_BEFORE_HIERARCHICAL_FIT = 0.92


@dataclass(frozen=True, eq=False)
class Job:
    """Everything about a search but its data, so that it can be run on other rows of the same columns."""

    score: Score
    limits: Limits
    method: Method
    estimator: Estimator
    seed: int
    budget: int
    choices: dict[str, int | float | str] = field(default_factory=dict)  # what validation settled

    def problem(self, source: Source, deadline: Deadline) -> Problem:
        return Problem(source, self.score, self.limits, self.seed, deadline, self.budget)


@dataclass(frozen=True, eq=False)
class Outcome:
    problem: Problem  # for a table with gaps, on its last completion
    method: str
    found: Found

    @property
    def edges(self) -> list[Edge]:
        return self.found.edges


def plan_job(material: Material, settings: Settings) -> Job:
    limits = choose_limits(material, settings)
    method = Method(
        settings.method,
        choose_start(material, settings, limits),
        settings.prune,
        settings.lookahead or 1,
        choose_order(material, settings),
        settings.rounding,
        sampled=not material.exact,
    )
    seed = int(generator(settings.seed).integers(2**62))
    score = choose_score(material, settings)
    estimator = choose_estimator(material, settings.named_smoothing)
    return Job(score, limits, method, estimator, seed, memory_budget(settings.memory_limit))


def _settled(table: GappedTable, job: Job, rng: np.random.Generator, deadline: Deadline) -> Source:
    def quick(source: Source) -> JunctionForest:
        problem = job.problem(source, deadline)
        return problem.tree(greedy(problem, job.method.start).edges)

    return settle_structure(table, quick, rng, deadline)


def complete_source(material: Material, job: Job, deadline: Deadline) -> Source:
    """The material's own source or, if its table has gaps, a completion of it."""
    if material.source is not None:
        return material.source
    assert material.table is not None
    return _settled(GappedTable(material.table, job.budget), job, np.random.default_rng(job.seed), deadline)


def _search_around_gaps(table: GappedTable, job: Job, deadline: Deadline) -> Outcome:
    """Greedy search settles the completion cheaply; then the chosen learner takes over."""
    rng, method = np.random.default_rng(job.seed), job.method
    source = _settled(table, job, rng, deadline.share(0.4))
    turns = 1 if table.gap_share < _FEW_GAPS or method.name in ("greedy", "chow-liu") else _TURNS_WITH_MANY_GAPS
    for left in range(turns, 0, -1):
        problem = job.problem(source, deadline.share(0.85 / left))
        outcome = Outcome(problem, *run_method(problem, replace(method, effort=method.effort / turns)))
        if left > 1:
            source = table.completed(refit(table, problem.tree(outcome.edges), source, deadline), rng)
            method = replace(method, start=outcome.edges) if method.name in ("auto", "anneal") else method
    # A bound holds for one completion, which proves nothing about the table.
    return replace(outcome, found=replace(outcome.found, upper_bound=None))


def find_structure(material: Material, job: Job, deadline: Deadline) -> Outcome:
    if isinstance(job.estimator, Hierarchical):
        deadline = deadline.share(_SHARE_BEFORE_HIERARCHICAL_FIT)
    if material.source is None:
        assert material.table is not None
        return _search_around_gaps(GappedTable(material.table, job.budget), job, deadline)
    problem = job.problem(material.source, deadline)
    return Outcome(problem, *run_method(problem, job.method))


def with_certificate(material: Material, outcome: Outcome, deadline: Deadline) -> Outcome:
    from cliquewise.search.bounds import certified

    if material.source is None:
        notify("There is no certificate, because the table has gaps. With missing='state' there can be one.")
        return outcome
    return replace(outcome, found=certified(outcome.problem, outcome.found, deadline))


def fit_tree(
    material: Material,
    tree: JunctionForest,
    estimator: Estimator,
    budget: int,
    deadline: Deadline,
    start: Source | None,
) -> Forest:
    """`start` is a completion of a table with gaps, if there is one at hand."""
    require_room(material.cards, tree, budget, "This model")
    if material.source is not None:
        return estimator(material.cards, tree, material.source.counts(tree.cliques))
    assert material.table is not None
    table = GappedTable(material.table, budget)
    start = start or table.completed(table.independent_model(), np.random.default_rng(0))
    rounds = _HIERARCHICAL_ROUNDS if isinstance(estimator, Hierarchical) else 0
    return expectation_maximisation(table, tree, start, estimator, deadline, rounds).forest


def record_of(material: Material, job: Job, outcome: Outcome, deadline: Deadline) -> ModelRecord:
    problem = outcome.problem
    tree = problem.tree(outcome.edges)
    search = search_record(problem, outcome.method, outcome.found, tree, material.names)
    forest = fit_tree(material, tree, job.estimator, job.budget, deadline, problem.source)
    search = replace(search, divergence=divergence(material, forest, job.seed), choices=job.choices)
    return ModelRecord(material.variables, forest, search, None, material.columns, material.rows, material.library)
