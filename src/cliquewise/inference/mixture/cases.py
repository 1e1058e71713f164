"""Rows as a mixture reads them: a level for each variable, and a normal score for each number."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cliquewise.data.encoded import code_type, signed_codes
from cliquewise.inference.protocol import Rows
from cliquewise.model.mixture import ORDINARY, Classes, Scale

_LARGEST = 1e307  # an infinite value counts as this, so that its row still has answers


@dataclass(frozen=True, eq=False)
class Scored:
    levels: np.ndarray  # int32 (rows, variables); -1 for a gap
    scores: np.ndarray  # (rows, numbers); NaN for a gap, and for a shared value
    owners: np.ndarray  # the row that each was made from, ascending

    @classmethod
    def joined(cls, parts: Sequence[Scored]) -> Scored:
        """The rows of each part in turn, each its own owner."""
        levels = np.vstack([part.levels for part in parts])
        return cls(levels, np.vstack([part.scores for part in parts]), np.arange(len(levels)))

    def __len__(self) -> int:
        return len(self.levels)

    def take(self, rows: np.ndarray | slice) -> Scored:
        return Scored(
            np.ascontiguousarray(self.levels[rows]), np.ascontiguousarray(self.scores[rows]), self.owners[rows]
        )

    def terms(self, classes: Classes) -> np.ndarray:
        """Each row's terms of the means. A shifter may be unknown only where no number matters."""
        shifts = classes.first_terms[:-1] + np.maximum(self.levels[:, list(classes.shifters)], 0)
        return np.ascontiguousarray(np.column_stack([np.zeros(len(self), np.int64), shifts]))

    def normals(self, classes: Classes) -> np.ndarray:
        """(rows, normals): the scores, and then the covariates' values. NaN for an unknown one."""
        if not classes.covariates:
            return self.scores
        values = [np.append(each, np.nan)[self.levels[:, at]] for at, each in classes.covariates.items()]
        return np.column_stack([self.scores, *values])

    def spelt_out(self, classes: Classes, members: Iterable[int]) -> Scored:
        """A row for each way to fill the gaps in these members."""
        rows = self
        for member in dict.fromkeys(members):
            if (gaps := rows.levels[:, member] < 0).any():
                copies = np.where(gaps, classes.levels[member], 1)
                rows = rows.take(sources := np.repeat(np.arange(len(rows)), copies))
                states = np.arange(sources.size) - (np.cumsum(copies) - copies)[sources]
                rows.levels[:, member] = np.where(gaps[sources], states, rows.levels[:, member])
        return rows

    def blocks(self, classes: Classes, members: Iterable[int], most: int) -> Iterator[slice]:
        """Spans of rows that come to about so many when they are spelt out."""
        members = list(dict.fromkeys(members))
        ends = np.cumsum(np.where(self.levels[:, members] < 0, classes.levels[members], 1).prod(axis=1))
        cuts = np.unique([0, *np.searchsorted(ends, np.arange(most, ends[-1] if ends.size else 0, most)), len(self)])
        return map(slice, cuts[:-1].tolist(), cuts[1:].tolist())


def scored(classes: Classes, rows: Rows) -> tuple[Scored, np.ndarray]:
    """The rows as levels and scores, and what each one's log-density gains by the change from scores to values."""
    count = len(rows)
    levels = np.ascontiguousarray(signed_codes(rows.codes).T)
    scores = np.full((count, len(classes.scales)), np.nan)
    stretch = np.zeros(count)
    for number, (position, scale) in enumerate(classes.scales.items()):
        points = rows.points.get(position, np.full(count, np.nan))
        blank = scale.gap_state & (levels[:, position] == classes.cards[position] - 1)
        levels[:, position] = np.where(blank, scale.kinds - 1, np.where(np.isnan(points), -1, scale.kinds_of(points)))
        ordinary = levels[:, position] == ORDINARY
        values, log_slopes = scale.scored(np.nan_to_num(points[ordinary], posinf=_LARGEST, neginf=-_LARGEST))
        scores[ordinary, number] = values
        stretch[ordinary] += log_slopes
    return Scored(levels, scores, np.arange(count)), stretch


def unscored(classes: Classes, rows: Scored) -> Rows:
    """The codes and values of rows that have no gap."""
    codes = rows.levels.T.astype(code_type(max(classes.cards)), order="C")
    points = {}
    for number, (position, scale) in enumerate(classes.scales.items()):
        kinds = rows.levels[:, position]
        shared = np.array([np.nan, *scale.atoms, np.nan])[kinds]
        points[position] = np.where(kinds == ORDINARY, scale.on_grid(scale.valued(rows.scores[:, number])), shared)
        codes[position] = states_of(scale, points[position])
    return Rows(codes, points)


def states_of(scale: Scale, points: np.ndarray) -> np.ndarray:
    """The bin of each point. NaN gives the state of gaps."""
    return np.asarray(np.searchsorted(scale.bins.cuts, points, "right") + np.isnan(points))
