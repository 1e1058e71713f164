"""What every kind of model answers: codes and evidence in, arrays out. Variables and states go by position."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from cliquewise.data.encoded import EncodedTable, gap_code
from cliquewise.model.bins import Bins
from cliquewise.model.skips import Skip
from cliquewise.model.variable import Label, Variable

Likelihoods = Mapping[int, np.ndarray]  # for each observed variable, the log-likelihood of each of its states
LogFactor = tuple[tuple[int, ...], np.ndarray]


class Part(NamedTuple):
    """A label that stands for part of a state: one of a pool, or a count that training never saw."""

    label: Label
    state: int
    share: float  # of that state's probability, given the evidence


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known of one case."""

    likelihoods: Likelihoods = field(default_factory=dict)
    factors: tuple[LogFactor, ...] = ()  # log-likelihoods over several variables
    # Where a number is known to lie, ends included: one point for an exact value. Such a variable also has a
    # likelihood over its bins, and an engine uses one or the other.
    ranges: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    exact: frozenset[int] = frozenset()  # the numbers that were given as one value
    parts: Mapping[int, tuple[Part, ...]] = field(default_factory=dict)  # for naming answers; no engine needs them
    asked: frozenset[tuple[int, Skip]] = frozenset()  # the skip rules, with their filters, that are known not to hold
    implied: frozenset[int] = frozenset()  # the filters of which nothing else is known

    def only(self, members: Sequence[int]) -> "Evidence":
        """With the evidence on other single variables dropped."""
        ranges = {member: self.ranges[member] for member in members if member in self.ranges}
        return replace(self, likelihoods={member: self.likelihoods[member] for member in members}, ranges=ranges)

    def observing(self, member: int, logs: np.ndarray) -> "Evidence":
        """With this in place of whatever was known of one variable."""
        ranges = {other: ends for other, ends in self.ranges.items() if other != member}
        return replace(self, likelihoods={**self.likelihoods, member: logs}, ranges=ranges)

    def stretches(self, member: int, bins: Bins) -> list[tuple[float, float]]:
        """In order, the parts of a number's range that lie outside the spans of the rules which do not hold."""
        low, high = self.ranges[member]
        stretches = []
        for start, stop in sorted(skip.span for at, skip in self.asked if at == member and skip.span):
            if stop < low or high < start:
                continue
            if low < start:
                stretches.append((low, bins.beyond(start, -1)))
            if high <= stop:
                break
            low = bins.beyond(stop, 1)
        else:
            stretches.append((low, high))
        return [(first, last) for first, last in stretches if first <= last]

    def unobserved(self, count: int) -> list[int]:
        """Those of `count` variables whose state is left open."""
        seen = self.likelihoods
        return [member for member in range(count) if member not in seen or np.isfinite(seen[member]).sum() > 1]


NO_EVIDENCE = Evidence()


class _LazyPoints(Mapping[int, np.ndarray]):
    """Columns of points, each worked out when it is first read. An engine that knows only bins reads none."""

    def __init__(self, members: Collection[int], column: Callable[[int], np.ndarray]) -> None:
        self._members = members
        self._column = column
        self._known: dict[int, np.ndarray] = {}

    def __getitem__(self, member: int) -> np.ndarray:
        if member not in self._known:
            self._known[member] = self._column(member)
        return self._known[member]

    def __contains__(self, member: object) -> bool:
        return member in self._members

    def __iter__(self) -> Iterator[int]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)


@dataclass(frozen=True, eq=False)
class Rows:
    """Many cases. An engine that knows only bins ignores `points`, and returns none."""

    codes: np.ndarray  # (variables, rows); a gap is the type's largest value
    points: Mapping[int, np.ndarray] = field(default_factory=dict)  # the values of numbers and dates; NaN for a gap
    # What skip rules say of filters that every row lacks. A mixture's completions and binned likelihoods take none.
    given: Evidence = NO_EVIDENCE

    @classmethod
    def of(cls, table: EncodedTable) -> "Rows":
        """A table's rows, for any engine."""
        return cls(table.codes, _LazyPoints(table.points, table.points.__getitem__))

    def __len__(self) -> int:
        return int(self.codes.shape[1])

    def take(self, chosen: slice | np.ndarray) -> "Rows":
        """The chosen rows."""
        points = _LazyPoints(self.points, lambda member: self.points[member][chosen])
        return Rows(np.ascontiguousarray(self.codes[:, chosen]), points, self.given)

    def hiding(self, member: int) -> "Rows":
        """With a gap in every cell of one variable."""
        hidden = np.arange(len(self.codes)) == member
        codes = self.codes.copy()
        codes[member] = gap_code(codes)
        return Rows(codes, self._points_without(hidden), self.given)

    def hiding_cells(self, hidden: np.ndarray) -> "Rows":
        """With gaps where a mask of the codes' shape is true."""
        codes = self.codes.copy()
        codes[hidden] = gap_code(codes)
        return Rows(codes, self._points_without(hidden), self.given)

    def _points_without(self, hidden: np.ndarray) -> _LazyPoints:
        return _LazyPoints(self.points, lambda member: np.where(hidden[member], np.nan, self.points[member]))


class Completions(NamedTuple):
    copies: list[Rows]
    impossible: np.ndarray  # the rows that keep their gaps
    summed_out: bool = True  # false if the absent variables had to be maximised with the rest


class LeftOut(NamedTuple):
    """What the rest of its row says of each cell. The entries for gaps mean nothing."""

    labels: dict[int, np.ndarray]  # for a variable without bins, its posterior as (rows, states)
    # For one with bins, twice the chance of a value at the row's own or further out, on the nearer side. For a cell in
    # the state of gaps, that state's probability.
    tails: dict[int, np.ndarray]


class Engine(Protocol):
    """Keeps no state between questions. One impossible case raises `ImpossibleEvidenceError`; a row is marked."""

    def log_evidence(self, evidence: Evidence) -> float:
        """ln P(evidence)."""

    def marginals(self, evidence: Evidence) -> list[np.ndarray]:
        """Every variable's posterior."""

    def posterior(self, members: Sequence[int], evidence: Evidence) -> np.ndarray:
        """The joint posterior, with an axis for each member."""

    def entropy(self, members: Sequence[int], evidence: Evidence) -> float:
        """Of that posterior, which need not be formed."""

    def most_likely(self, members: Sequence[int] | None, evidence: Evidence) -> list[int]:
        """The likeliest joint state of the members with the rest summed out, or else of all the variables."""

    def draw(self, count: int, evidence: Evidence, rng: np.random.Generator) -> Rows:
        """So many whole rows, drawn from the posterior."""

    def log_likelihoods(self, rows: Rows) -> np.ndarray:
        """With gaps summed out; -inf for an impossible row. A density, where the engine reads numbers exactly."""

    def binned_log_likelihoods(self, rows: Rows) -> np.ndarray:
        """The same with each number known only by its bin, so that all kinds of model compare."""

    def posteriors(self, rows: Rows, members: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Each row's posterior of each member, side by side (NaN if it is impossible), and its log-likelihood."""

    def estimates(self, rows: Rows, member: int, variable: Variable, shares: Sequence[float]) -> np.ndarray:
        """For each row, the mean of a number that it lacks, and then these quantiles."""

    def left_out(self, rows: Rows, variables: Sequence[Variable]) -> LeftOut:
        """Each cell judged by the other cells of its row, for all the cells at once."""

    def likeliest_completions(self, rows: Rows, absent: Collection[int]) -> Completions:
        """Fill each row's gaps together. Variables that the table lacks must not sway the cells that are filled."""

    def drawn_completions(self, rows: Rows, copies: int, rng: np.random.Generator) -> Completions:
        """So many copies, each with every row's gaps drawn together from their posterior."""
