"""What every kind of model answers: codes and evidence in, arrays out. Variables and states go by position."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from cliquewise.data.encoded import gap_code
from cliquewise.model.variable import Variable

Likelihoods = Mapping[int, np.ndarray]  # for each observed variable, the log-likelihood of each of its states
LogFactor = tuple[tuple[int, ...], np.ndarray]


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known of one case."""

    likelihoods: Likelihoods = field(default_factory=dict)
    factors: tuple[LogFactor, ...] = ()  # log-likelihoods over several variables
    # Where a number is known to lie, ends included: one point for an exact value. Such a variable also has a
    # likelihood over its bins, and an engine uses one or the other.
    ranges: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    exact: frozenset[int] = frozenset()  # the numbers that were given as one value

    def only(self, members: Sequence[int]) -> "Evidence":
        """With the evidence on other single variables dropped."""
        ranges = {member: self.ranges[member] for member in members if member in self.ranges}
        return replace(self, likelihoods={member: self.likelihoods[member] for member in members}, ranges=ranges)

    def observing(self, member: int, logs: np.ndarray) -> "Evidence":
        ranges = {other: ends for other, ends in self.ranges.items() if other != member}
        return replace(self, likelihoods={**self.likelihoods, member: logs}, ranges=ranges)

    def unobserved(self, count: int) -> list[int]:
        """Those of `count` variables whose state is left open."""
        seen = self.likelihoods
        return [member for member in range(count) if member not in seen or np.isfinite(seen[member]).sum() > 1]


NO_EVIDENCE = Evidence()


@dataclass(frozen=True, eq=False)
class Rows:
    """Many cases. An engine that knows only bins ignores `points`, and returns none."""

    codes: np.ndarray  # (variables, rows); a gap is the type's largest value
    points: Mapping[int, np.ndarray] = field(default_factory=dict)  # the values of numbers and dates; NaN for a gap

    def take(self, chosen: slice | np.ndarray) -> "Rows":
        points = {member: values[chosen] for member, values in self.points.items()}
        return Rows(np.ascontiguousarray(self.codes[:, chosen]), points)

    def hiding(self, member: int) -> "Rows":
        codes = self.codes.copy()
        codes[member] = gap_code(codes)
        return Rows(codes, {other: values for other, values in self.points.items() if other != member})


class Completions(NamedTuple):
    copies: list[Rows]
    impossible: np.ndarray  # the rows that keep their gaps
    summed_out: bool = True  # false if the absent variables had to be maximised with the rest


class Engine(Protocol):
    """Keeps no state between questions. One impossible case raises `ImpossibleEvidenceError`; a row is marked."""

    keeps_numbers: bool  # it reads the points of rows, and gives points back

    def log_evidence(self, evidence: Evidence) -> float: ...

    def marginals(self, evidence: Evidence) -> list[np.ndarray]:
        """Every variable's posterior."""

    def posterior(self, members: Sequence[int], evidence: Evidence) -> np.ndarray:
        """The joint posterior, with an axis for each member."""

    def entropy(self, members: Sequence[int], evidence: Evidence) -> float:
        """Of that posterior, which need not be formed."""

    def most_likely(self, members: Sequence[int] | None, evidence: Evidence) -> list[int]:
        """The likeliest joint state of the members with the rest summed out, or else of all the variables."""

    def draw(self, count: int, evidence: Evidence, rng: np.random.Generator) -> Rows: ...

    def log_likelihoods(self, rows: Rows) -> np.ndarray:
        """With gaps summed out; -inf for an impossible row."""

    def posteriors(self, rows: Rows, members: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Each row's posterior of each member, side by side (NaN if it is impossible), and its log-likelihood."""

    def estimates(self, rows: Rows, member: int, variable: Variable, shares: Sequence[float]) -> np.ndarray:
        """For each row, the mean of a number that it lacks, and then these quantiles."""

    def tails(self, rows: Rows, member: int, variable: Variable, points: np.ndarray) -> np.ndarray:
        """For each row, twice the chance that a number which it lacks lies at its point or further out."""

    def likeliest_completions(self, rows: Rows, absent: Collection[int]) -> Completions:
        """Fill each row's gaps together. Variables that the table lacks must not sway the cells that are filled."""

    def drawn_completions(self, rows: Rows, copies: int, rng: np.random.Generator) -> Completions: ...
