"""Run the learner that a method names. The heavier ones are imported only when they run."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations

from cliquewise.chordal.junction import Edge
from cliquewise.search.greedy import chow_liu, greedy
from cliquewise.search.problem import Found, Problem

# In seconds on one core, as the exact search reckons them.
_QUICK_ENOUGH = 2.5
_SHARE_FOR_EXACT = 0.3


@dataclass(frozen=True)
class Method:
    """A learner with its own options, all by position."""

    name: str = "auto"
    start: list[Edge] | None = None
    prune: bool = False
    lookahead: int = 1
    order: list[int] | None = None
    rounding: str | None = None
    sampled: bool = False  # the source is a sample, in which interactions can be tested for
    effort: float = 1.0  # the share of the usual number of proposals that annealing makes


def _stepwise(problem: Problem, method: Method) -> Found:
    if method.lookahead == 1:
        return problem.source.run(lambda: greedy(problem, method.start, method.prune))
    from cliquewise.search.lookahead import look_ahead

    return look_ahead(problem, method.lookahead, method.start, method.prune)


def _annealed(problem: Problem, method: Method) -> Found:
    from cliquewise.search.anneal import anneal
    from cliquewise.search.triples import hidden_triples, include_triples

    start = _stepwise(problem, method).edges
    stages = (("greedy", problem.value(start, problem.score.reported_rule)),)
    triples = hidden_triples(problem) if method.sampled else []
    edges = anneal(problem, include_triples(problem, start, triples), method.effort)
    linked = set(edges)
    found = tuple(triple for triple in triples if linked.issuperset(combinations(triple, 2)))
    return Found(edges, stages=stages, interactions=found)


def _automatic(problem: Problem, method: Method) -> tuple[str, Found]:
    from cliquewise.search.exact import OutOfTimeError, exact, exact_seconds

    if problem.source.remote or not problem.score.decomposable:
        return "greedy", _stepwise(problem, method)
    if problem.bounds.width <= 1:
        found = chow_liu(problem)
        return "chow-liu", replace(found, upper_bound=problem.value(found.edges) - problem.empty_value())
    deadline = problem.deadline
    if exact_seconds(problem) <= (
        _SHARE_FOR_EXACT * deadline.left() if deadline.limited else _QUICK_ENOUGH * method.effort
    ):
        with suppress(OutOfTimeError):
            return "exact", exact(replace(problem, deadline=deadline.share(0.8)))
    return "anneal", _annealed(problem, method)


def run_method(problem: Problem, method: Method) -> tuple[str, Found]:
    """The name of the learner that had the last word, and what it found."""
    match method.name:
        case "auto":
            return _automatic(problem, method)
        case "greedy":
            found = _stepwise(problem, method)
        case "chow-liu":
            found = problem.source.run(lambda: chow_liu(problem))
        case "anneal":
            found = _annealed(problem, method)
        case "exact":
            from cliquewise.search.exact import exact

            found = exact(problem)
        case "windmill":
            from cliquewise.search.windmill import windmill

            found = windmill(problem, method.rounding or "mixed")
        case "kutato":
            from cliquewise.search.kutato import kutato

            found = kutato(problem, method.order or range(problem.count))
        case _:
            from cliquewise.search.ilp import check_ilp_size, integer_programme

            check_ilp_size(problem)
            start = _annealed(replace(problem, deadline=problem.deadline.share(0.1)), replace(method, effort=0.3))
            stages = (*start.stages, ("anneal", problem.value(start.edges, problem.score.reported_rule)))
            found = replace(integer_programme(problem, start.edges), stages=stages)
    return method.name, found
