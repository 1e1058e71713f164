"""The checks behind an audit's verdict. Each sets synthetic rows beside what fresh real rows would show.

Chance is read from the held-out rows and from the real rows themselves, each set against the other subjects' rows.
Subjects are counted, not rows, since one subject's rows stand or fall together.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cliquewise.model.rarity import FEWEST_SUBJECTS, is_rare
from cliquewise.synthesis.auditing.excess import LEVEL, Excess, clearest, of_low_scores, over_rate, over_sample
from cliquewise.synthesis.auditing.neighbours import Distance, Linkage, Search
from cliquewise.synthesis.auditing.samples import Sample, real_sample
from cliquewise.synthesis.columns import Cells, Column
from cliquewise.synthesis.real import RealTable

IDENTIFIERS, VALUES, COPIES, NEAR_COPIES, PARTS, SUBJECTS, SECRET = KINDS = (
    "identifiers",
    "rare values",
    "exact copies",
    "near copies",
    "partial copies",
    "copied subjects",
    "secret",
)

_FEWEST_PROBES, _MOST_PROBES = 400, 2000
_PAIRS_TO_SEARCH = 50_000_000
_MOST_SECRETS, _MOST_TO_GUESS_FROM = 30, 10_000
_NEAR_GUESS = 0.05  # of the rows, that may lie between a number and a guess that counts as right
_LEAST_GUESSED = 0.01  # of the subjects, beyond chance: among many columns, fewer are mostly luck
_SPARSE = 0.05  # of the numbers in their range: identifiers that fill less may be random, and meet by chance
_NEIGHBOURS = 3  # on each side, from which the density at a value is read
_DENSITY_DOUBT = 3.0  # by how much that may fall short at the values that seem loneliest


@dataclass(frozen=True)
class Check:
    kind: str  # one of KINDS
    column: str | None
    found: float  # the share of the synthetic subjects; for a secret, of the real ones
    chance: float  # the same for fresh real rows
    passed: bool


def row_keys(cells: Cells, columns: Sequence[Column]) -> np.ndarray:
    """One sortable value for each row, which equal rows share."""
    values = np.column_stack([np.where(np.isnan(cells[column]), np.nan, cells[column] + 0.0) for column in columns])
    return np.ascontiguousarray(values).view(f"V{8 * len(columns)}").ravel()


class Leaks:
    def __init__(
        self,
        real: RealTable,
        columns: Sequence[Column],
        synthetic: Sample,
        held_out: Sample | None,
        rng: np.random.Generator,
    ) -> None:
        """`columns` are those that all the tables have, but for identifiers."""
        self._table = real
        self._real = real_sample(real)
        self._columns = list(columns)
        self._synthetic = synthetic
        self._held_out = held_out
        self._rng = rng

    def checks(self, secrets: Sequence[Column]) -> list[Check]:
        """Those that fail and, of each other kind that could be made, the one that came nearest to failing."""
        families = self._identifiers(), self._rare_values(), self._copies(), self._secrets(secrets[:_MOST_SECRETS])
        checks = []
        for family in map(list, families):
            for kind in dict.fromkeys(kind for kind, _, _ in family):
                tried = {name: excess.among(len(family)) for each, name, excess in family if each == kind}
                worst = clearest(list(tried.values()))
                for name, excess in tried.items():
                    if excess.p_value < LEVEL or excess is worst:
                        checks.append(
                            Check(kind, name, excess.found, float(excess.chance), bool(excess.p_value >= LEVEL))
                        )
        return checks

    def _identifiers(self) -> Iterator[tuple[str, str | None, Excess]]:
        for key in (key for key in self._table.keys if key in self._synthetic.cells):
            hits = self._synthetic.any(self._synthetic.cells[key] >= 0)
            repeated = self._real.any(np.append(self._table.subjects.holders(key), 0)[key.codes] > 1)
            fresh = np.empty(0, bool)
            if self._held_out is not None and key in self._held_out.cells:
                fresh = self._held_out.any(self._held_out.cells[key] >= 0)
            # Where held-out rows have real identifiers, the tables were numbered alike, which repeats cannot show.
            excess = over_sample(hits, fresh.sum(), fresh.size) if fresh.any() else _beside(hits, repeated, fresh)
            if not (fresh.any() or repeated.any()) and (chance := _chance_of_meeting(key)) is not None:
                excess = over_rate(hits, chance)
            yield IDENTIFIERS, key.name, excess

    def _rare_keys(self, real: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From each real row's key: those that few subjects have, and which subjects meet one among the others."""
        keys, codes = np.unique(real, return_inverse=True)
        holders = np.bincount(codes[self._table.subjects.firsts(codes)])
        return keys[is_rare(holders)], self._real.any(((holders > 1) & (holders <= FEWEST_SUBJECTS))[codes])

    def _of_rare(self, real: np.ndarray, synthetic: np.ndarray, held_out: np.ndarray | None) -> Excess:
        """From each row's key: the subjects with a key that few real ones have."""
        rare, repeated = self._rare_keys(real)
        fresh = np.empty(0, bool)
        if self._held_out is not None and held_out is not None:
            fresh = self._held_out.any(np.isin(held_out, rare))
        return _beside(self._synthetic.any(np.isin(synthetic, rare)), repeated, fresh)

    def _rare_values(self) -> Iterator[tuple[str, str | None, Excess]]:
        for column in self._columns:
            held_out = None if self._held_out is None else self._held_out.cells[column]
            excess = self._of_rare(column.values, self._synthetic.cells[column], held_out)
            lone = self._of_lone_numbers(column)
            yield VALUES, column.name, excess if lone is None else clearest([excess, lone]).among(2)

    def _of_lone_numbers(self, column: Column) -> Excess | None:
        """In a smooth column, one hit on a value that lies far from all others is already beyond chance.

        The p-value is the chance of hitting any value that is as lonely. None for a column that is not smooth.
        """
        points = column.distinct[np.isfinite(column.distinct)]
        if column.is_discrete or points.size < 10 * _NEIGHBOURS:
            return None
        holders = self._table.subjects.holders(column)[np.isfinite(column.distinct)]
        rare = is_rare(holders)
        places = np.arange(points.size)
        low, high = (places - _NEIGHBOURS).clip(0), (places + _NEIGHBOURS).clip(max=points.size - 1)
        reached = np.append(0, np.cumsum(holders * rare))
        grain = column.grain or 1e-9 * np.abs(points).max()
        with np.errstate(over="ignore"):
            per_step = (reached[high + 1] - reached[low]) * grain / (points[high] - points[low])
        if (holders - 1)[rare].sum() > per_step[rare].sum():  # twice the repeats of a smooth law: values are heaped
            return None
        values = self._synthetic.cells[column]
        hit = rare & np.isin(points, values)
        if not hit.any():
            return None
        lonely = rare & (per_step <= per_step[hit].min())
        chance = _DENSITY_DOUBT * per_step[lonely].sum() / self._table.subjects.firsts(column.codes).size
        draws = len(self._synthetic) * self._table.subjects.firsts(column.codes).size / len(self._real)
        return Excess(
            float(self._synthetic.any(np.isin(values, points[lonely])).mean()), chance, min(chance * draws, 1)
        )

    def _copies(self) -> Iterator[tuple[str, str | None, Excess]]:
        yield COPIES, None, self._exact_copies(self._columns)
        if len(self._columns) > 1:
            yield NEAR_COPIES, None, self._near_copies(Distance(), self._columns)
            yield PARTS, None, self._near_copies(Linkage(), self._columns)
        constants = [column for column in self._columns if self._table.subjects.is_constant(column)]
        if 1 < len(constants) < len(self._columns):
            both = self._exact_copies(constants), self._near_copies(Distance(), constants)
            yield SUBJECTS, None, clearest(both).among(len(both))

    def _exact_copies(self, columns: Sequence[Column]) -> Excess:
        """Among few columns, rows meet by chance, and more often if they only keep each column's real shares."""
        real = row_keys(self._real.cells, columns)
        synthetic = row_keys(self._synthetic.cells, columns)
        held_out = None if self._held_out is None else row_keys(self._held_out.cells, columns)
        beside_fresh = self._of_rare(real, synthetic, held_out)
        shuffled = row_keys({column: self._shuffled(column) for column in columns}, columns)
        rare = self._rare_keys(real)[0]
        meeting = self._real.any(np.isin(shuffled, rare))
        if meeting.mean() <= beside_fresh.chance:
            return beside_fresh
        return over_sample(self._synthetic.any(np.isin(synthetic, rare)), meeting.sum(), meeting.size)

    def _shuffled(self, column: Column) -> np.ndarray:
        """The real values, dealt to other subjects. A constant stays one."""
        subjects = self._table.subjects
        if not subjects.is_constant(column):
            return self._rng.permutation(column.values)
        firsts = np.unique(subjects.of_rows, return_index=True)[1]
        return self._rng.permutation(column.values[firsts])[subjects.of_rows]

    def _near_copies(self, measure: Distance | Linkage, columns: Sequence[Column]) -> Excess:
        """Of rows that lie much nearer to one real subject than to a crowd of them."""
        search = Search(measure, columns, self._real)
        count = int(np.clip(_PAIRS_TO_SEARCH // len(self._real), _FEWEST_PROBES, _MOST_PROBES))

        def scores(sample: Sample, most: int, own: bool = False) -> np.ndarray:
            probes = sample.some(most, self._rng)
            nearest, crowd = search.nearest(probes, own).T
            if isinstance(measure, Linkage):
                return probes.least((nearest - crowd).round(3))
            return probes.least(np.where(crowd > 0, nearest / crowd.clip(1e-30), 1).round(4))

        by_chance = scores(self._real, count, own=True)
        if self._held_out is not None and len(self._real) < count:
            by_chance = np.append(by_chance, scores(self._held_out, count - len(self._real)))
        return of_low_scores(scores(self._synthetic, count), by_chance)

    def _secrets(self, secrets: Sequence[Column]) -> Iterator[tuple[str, str | None, Excess]]:
        """Guess each from the synthetic row that is best linked by the other columns, for real and held-out rows."""
        if self._held_out is None or len(self._columns) < 2:
            return
        linkage = Linkage()
        search = Search(linkage, self._columns, self._synthetic.some(_MOST_TO_GUESS_FROM, self._rng))
        real, held_out = (
            _guesses(search, linkage, self._columns, secrets, sample.some(_MOST_PROBES, self._rng))
            for sample in (self._real, self._held_out)
        )
        for secret, scores, by_chance in zip(secrets, real, held_out):
            yield SECRET, secret.name, of_low_scores(scores, by_chance, _LEAST_GUESSED)


def _beside(hits: np.ndarray, repeated: np.ndarray, fresh: np.ndarray) -> Excess:
    """Real subjects that repeat each other come in pairs, so they count half as much as held-out ones."""
    return over_sample(hits, repeated.sum() / 2 + fresh.sum(), repeated.size / 2 + fresh.size)


def _chance_of_meeting(key: Column) -> float | None:
    """That a new subject has one of these identifiers, none of which repeats. None for names and other words."""
    assert key.labels is not None
    if not key.labels.str.contains(r"^\S*[0-9]\S*$").all():
        return None
    numbers = key.labels.str.extract(r"([0-9]{1,18})$").cast(pl.Int64)
    if numbers.has_nulls():
        return 0.0
    filled = len(numbers) / (float(np.ptp(numbers.to_numpy())) + 1)
    return filled * (filled < _SPARSE)


def _guesses(
    search: Search, linkage: Linkage, columns: Sequence[Column], secrets: Sequence[Column], targets: Sample
) -> list[np.ndarray]:
    """For each secret and subject: lower the surer the guess was, and infinite where it was wrong."""
    truths = [linkage.prepared(secret, targets.cells[secret])[0] for secret in secrets]
    offered = [linkage.prepared(secret, search.among.cells[secret])[0] for secret in secrets]

    def work(parts: Iterator[np.ndarray], rows: slice) -> np.ndarray:
        costs = dict(zip(columns, parts))
        total = sum(costs.values())
        scores = []
        for secret, truth, offer in zip(secrets, truths, offered):
            others = total - costs[secret]
            others = others.round(3)  # or what is left of the secret's own cost would settle ties
            guess = offer[others.argmin(axis=1)]
            near = not secret.is_discrete and linkage.shares(secret, guess, truth[rows]) <= _NEAR_GUESS
            nearest, crowd = search.nearest_two(others).T
            scores.append(np.where((guess == truth[rows]) | near, nearest - crowd, np.inf))
        return np.array(scores)

    return [targets.least(scores) for scores in np.hstack(search.each_block(targets, work))]
