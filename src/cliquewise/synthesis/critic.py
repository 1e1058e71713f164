"""Boosted trees that tell drawn rows from real ones. Keeping each draw by its odds of being real mends the mixture.

This is discriminator rejection sampling (Azadi and others, 2019). A leaf holds many rows, and boosting stops when
held-out rows gain no more, so the trees learn where the mixture is wrong, and not where a real row lies.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cliquewise.runtime.clock import Deadline
from cliquewise.synthesis.columns import Cells, Column
from cliquewise.synthesis.trees import GRADES, boosted, log_odds

_KEPT_SHARE = 0.25  # of the draws


class Critic:
    def __init__(
        self, columns: Sequence[Column], real: Cells, drawn: Cells, deadline: Deadline, rng: np.random.Generator
    ) -> None:
        self._rng = rng
        self._cuts = {column: _cuts(np.append(real[column], drawn[column])) for column in columns}
        grades = np.hstack([self._graded(real), self._graded(drawn)])
        is_real = np.arange(grades.shape[1]) < len(real[columns[0]])
        self._trees = boosted(grades, is_real, deadline, rng)
        # Odds above the ceiling are kept for sure. It is the highest at which enough draws are still kept.
        odds = np.sort(self._odds(drawn))
        kept = (np.cumsum(odds) / odds + np.arange(odds.size)[::-1]) / odds.size
        self._ceiling = odds[kept >= _KEPT_SHARE][-1]

    def _graded(self, cells: Cells) -> np.ndarray:
        """As (columns, rows). The last grade is for gaps."""
        grades = [
            np.where(np.isnan(cells[column]), GRADES - 1, np.searchsorted(cuts, cells[column]))
            for column, cuts in self._cuts.items()
        ]
        return np.array(grades, np.uint8)

    def _odds(self, cells: Cells) -> np.ndarray:
        return np.exp(log_odds(self._trees, self._graded(cells)))

    def keeps(self, cells: Cells) -> np.ndarray:
        """Which of these drawn rows to keep, at random."""
        odds = self._odds(cells)
        return np.asarray(self._rng.random(odds.size) * self._ceiling <= odds)


def _cuts(values: np.ndarray) -> np.ndarray:
    """The highest value of each grade. A value that many rows share gets a grade to itself."""
    known = np.sort(values[~np.isnan(values)])
    distinct = np.unique(known)
    if distinct.size < GRADES - 1:
        return distinct
    marks, counts = np.unique(known[np.linspace(0, known.size - 1, GRADES - 2).astype(int)], return_counts=True)
    return np.union1d(marks, np.nextafter(marks[counts > 1], -np.inf))
