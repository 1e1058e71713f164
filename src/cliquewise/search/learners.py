"""The learners and their registry. The command reads this for its help, so a search is imported only when it runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from cliquewise.errors import CliquewiseError, listing
from cliquewise.runtime import policy
from cliquewise.runtime.clock import now
from cliquewise.runtime.options import Options, at_least, option

if TYPE_CHECKING:
    from cliquewise.model.names import Names
    from cliquewise.search.problem import Found, Problem


@dataclass(frozen=True, eq=False)
class Learner(Options):
    """A search among chordal graphs."""

    name: ClassVar[str]
    takes: ClassVar[tuple[str, ...]] = ()  # which of the shared options "start" and "validation"
    needs_decomposable: ClassVar[bool] = True
    remote: ClassVar[bool] = False  # it makes few enough requests for rows that stay out of memory
    stepwise: ClassVar[bool] = False  # it is quick, and its own steps are the trace
    refines: ClassVar[bool] = False  # it gains from being started at an earlier result
    widest: ClassVar[int | None] = None

    def by_position(self, names: Names) -> Self:
        """The learner with positions in place of the names in its options."""
        return self

    def search(self, problem: Problem) -> Found:
        """A chordal graph within `problem.limits`, or an error that says why they cannot be kept."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class _GreedyFirst(Learner):
    takes = ("start", "validation")

    lookahead: int | None = option(
        "Let the greedy search add up to this many links at once.", typed=int, check=at_least(1)
    )
    prune: bool = option("After the greedy search, remove the links that have become needless.", False, typed=bool)

    def _greedy(self, problem: Problem) -> Found:
        """The greedy search, with this learner's lookahead and pruning."""
        from cliquewise.search.greedy import greedy

        if self.lookahead is None or self.lookahead == 1:
            return problem.scorer.run(lambda: greedy(problem, problem.start, self.prune))
        from cliquewise.search.lookahead import look_ahead

        return look_ahead(problem, self.lookahead, problem.start, self.prune)


class Greedy(_GreedyFirst):
    name = "greedy"
    needs_decomposable = False
    remote = True
    stepwise = True

    def search(self, problem: Problem) -> Found:
        return self._greedy(problem)


class ChowLiu(Learner):
    name = "chow-liu"
    takes = ("validation",)
    needs_decomposable = False
    remote = True
    stepwise = True
    widest = 1

    def search(self, problem: Problem) -> Found:
        from cliquewise.search.greedy import chow_liu

        return problem.scorer.run(lambda: chow_liu(problem))


class Anneal(_GreedyFirst):
    name = "anneal"
    refines = True

    def search(self, problem: Problem) -> Found:
        from cliquewise.search.triples import anneal_with_triples

        began = now()
        start = self._greedy(problem)
        # Annealing begins with a round of polishing, which takes about as long again.
        if not problem.deadline.affords(now() - began):
            policy.give_up("The time limit left no time to anneal.")
            return replace(start, stages=((Greedy.name, problem.reported_value(start.edges)),))
        return anneal_with_triples(problem, start.edges)


class Auto(Anneal):
    """The best of the searches that suits the problem."""

    name = "auto"
    needs_decomposable = False
    remote = True

    def search(self, problem: Problem) -> Found:
        from cliquewise.search.exact import exact_if_quick

        if problem.scorer.remote:
            policy.give_up("The rows stayed out of memory, so only the greedy search ran.")
        if problem.scorer.remote or not problem.objective.decomposable:
            return replace(self._greedy(problem), method=Greedy.name)
        if problem.bounds.width <= 1:
            found = ChowLiu().search(problem)
            gain = problem.value(found.edges) - problem.empty_value()
            return replace(found, upper_bound=gain, method=ChowLiu.name)
        proven = exact_if_quick(problem)
        if proven:
            return replace(proven, method=Exact.name)
        widest = policy.MOST_COLUMNS_TO_ANNEAL if problem.scorer.compiled else policy.MOST_COLUMNS_TO_ANNEAL_FROM_PYTHON
        if problem.count > widest and not problem.deadline.limited:
            policy.give_up(f"Past {widest:,} columns annealing and its scan of triples need a time_limit.")
            return replace(replace(self, prune=True)._greedy(problem), method=Greedy.name)
        return replace(super().search(problem), method=Anneal.name)


@dataclass(frozen=True, eq=False)
class Windmill(Learner):
    name = "windmill"

    rounding: str | None = option(
        "For windmill: the variant. The default, mixed, takes some roundings of undamped and some of damped.",
        choices=("mixed", "undamped", "damped", "labelled", "labelled-ilp"),
    )

    def search(self, problem: Problem) -> Found:
        from cliquewise.search.windmill import windmill

        return windmill(problem, self.rounding or "mixed")


class Exact(Learner):
    name = "exact"

    def search(self, problem: Problem) -> Found:
        from cliquewise.search.exact import exact

        return exact(problem)


class IntegerProgramme(Learner):
    name = "ilp"
    takes = ("start",)

    def search(self, problem: Problem) -> Found:
        from cliquewise.search.ilp import check_ilp_size, integer_programme

        check_ilp_size(problem)
        # A good first solution lets the solver discard most branches.
        start = Anneal().search(replace(problem, deadline=problem.deadline.share(0.1), effort=0.3))
        stages = (*start.stages, (Anneal.name, problem.reported_value(start.edges)))
        return replace(integer_programme(problem, start.edges), stages=stages)


@dataclass(frozen=True, eq=False)
class Kutato(Learner):
    name = "kutato"
    needs_decomposable = False

    order: Sequence[Any] | None = option("For kutato: the variables, causes first.", typed="names")

    def by_position(self, names: Names) -> Self:
        if self.order is None:
            return replace(self, order=list(range(len(names))))
        order = names.positions(self.order)
        absent = sorted(set(range(len(names))) - set(order))
        if absent:
            raise CliquewiseError(f"order must list every variable, and lacks {listing(names.of(absent))}.")
        return replace(self, order=order)

    def search(self, problem: Problem) -> Found:
        from cliquewise.search.kutato import kutato

        return kutato(problem, self.order or range(problem.count))


LEARNERS: dict[str, type[Learner]] = {
    learner.name: learner for learner in (Auto, Greedy, ChowLiu, Anneal, Windmill, Exact, IntegerProgramme, Kutato)
}
