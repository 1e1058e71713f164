"""What the posterior of a number says of its bins, its mean and its quantiles."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from cliquewise.inference.mixture.batches import Parts
from cliquewise.inference.mixture.pieces import Piece
from cliquewise.inference.mixture.rectangles import between
from cliquewise.kernels.grids import interpolate
from cliquewise.model.mixture import ORDINARY, Scale

_CENTRES, _LOG_SPREADS = np.linspace(-8, 8, 801), np.linspace(np.log(0.003), np.log(8), 40)
_HALVINGS = 22
_SLIGHT = 1e-6  # of a row's weight: such parts do not move a quantile


class Number:
    def __init__(self, scale: Scale) -> None:
        self._scale, self._shared = scale, np.array([np.nan, *scale.atoms, np.nan])

    @cached_property
    def _means(self) -> np.ndarray:
        """The mean value for each centre and spread of a score. The line is a sum of hinges, whose means are known."""
        scale, spreads = self._scale, np.exp(_LOG_SPREADS)
        # As shares of the range, since a column's own values may be too large or too small to divide.
        shares = (scale.values / 2 - scale.values[0] / 2) / (scale.values[-1] / 2 - scale.values[0] / 2 or 1)
        bends = np.diff(np.diff(shares) / np.diff(scale.scores), prepend=0, append=0)
        table = np.empty((_CENTRES.size, spreads.size))
        for column, spread in enumerate(spreads):
            past = (_CENTRES[:, None] - scale.scores) / spread
            table[:, column] = spread * (past * ndtr(past) + np.exp(-past * past / 2) / np.sqrt(2 * np.pi)) @ bends
        means = scale.values[0] + table * scale.values[-1] - table * scale.values[0]
        return np.asarray(means.clip(scale.bins.lows[0], scale.bins.highs[-1]))

    def chances(self, parts: Parts, rows: int) -> np.ndarray:
        """(rows, states)."""
        scale, ordinary = self._scale, parts.kinds == ORDINARY
        states = len(scale.bins) + scale.gap_state
        cells = parts.owners * states + scale.bins_of_kinds[parts.kinds]
        table = np.bincount(cells, parts.weights * ~ordinary, rows * states).reshape(rows, states)
        below = [
            np.bincount(parts.owners, parts.weights * ordinary * ndtr((border - parts.means) / parts.spreads), rows)
            for border in scale.bin_borders
        ]
        table[:, : len(scale.bins)] += np.diff(below, axis=0).T
        return table

    def chances_within(self, parts: Parts, rows: int, pieces: Sequence[Piece]) -> np.ndarray:
        """The same, given that the number lies in these pieces, each of one bin. NaN where it cannot."""
        table = np.zeros((rows, len(self._scale.bins) + self._scale.gap_state))
        for piece in pieces:
            low = (piece.low - parts.means) / parts.spreads
            high = (piece.high - parts.means) / parts.spreads
            chances = between(low, high) * (parts.kinds == piece.kind)
            table[:, piece.state] += piece.weight * np.bincount(parts.owners, parts.weights * chances, rows)
        with np.errstate(invalid="ignore"):
            return np.asarray(table / table.sum(axis=1, keepdims=True))

    def _valued(self, parts: Parts, least: float = 0.0) -> Parts:
        """Given that the cell is no gap."""
        weights = parts.weights * (parts.kinds <= self._scale.atoms.size)
        weights /= np.bincount(parts.owners, weights).clip(1e-300)[parts.owners]
        return Parts(*(each[weights > least] for each in parts._replace(weights=weights)))

    def means(self, parts: Parts, rows: int) -> np.ndarray:
        """Each row's mean, given that the cell is no gap."""
        if self._scale.gap_state:
            parts = self._valued(parts)
        values = np.empty(parts.means.size)
        interpolate(self._means, _CENTRES, _LOG_SPREADS, parts.means, np.log(parts.spreads), values)
        if self._scale.atoms.size:
            values = np.where(parts.kinds == ORDINARY, values, self._shared[parts.kinds])
        origin = self._scale.bins.medians[len(self._scale.bins) // 2]  # offsets keep the digits of large, close values
        return origin + np.bincount(parts.owners, parts.weights * (values - origin), rows)

    def filling(self, parts: Parts, rows: int) -> np.ndarray:
        """The mean on the column's grid; or a shared value, or NaN for the state of gaps, that is likelier than not."""
        kinds = self._scale.kinds
        chances = np.bincount(parts.owners * kinds + parts.kinds, parts.weights, rows * kinds).reshape(rows, kinds)
        likeliest = np.where(chances.max(axis=1) > 0.5, chances.argmax(axis=1), ORDINARY)
        return np.where(
            likeliest == ORDINARY, self._scale.bins.rounded(self.means(parts, rows)), self._shared[likeliest]
        )

    def _below(self, parts: Parts, scores: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each row, the chance of an ordinary value below its score, or of a shared one up to its value."""
        chances = ndtr((scores[parts.owners] - parts.means) / parts.spreads)
        if self._scale.atoms.size:
            chances = np.where(parts.kinds == ORDINARY, chances, self._shared[parts.kinds] <= values[parts.owners])
        return np.bincount(parts.owners, parts.weights * chances, scores.size)

    def quantiles(self, parts: Parts, rows: int, shares: Sequence[float]) -> list[np.ndarray]:
        scale, parts, found = self._scale, self._valued(parts, _SLIGHT), []
        # Values are searched by their place among the knots and the shared values, which may lie past the ends.
        stops = np.unique([*scale.values, *scale.atoms])
        for share in shares:
            low, width = np.zeros(rows), float(stops.size - 1)
            for _ in range(_HALVINGS):
                values = np.interp(low + (width := width / 2), np.arange(stops.size), stops)
                scores = np.where(
                    values < scale.values[0],
                    -np.inf,
                    np.where(values > scale.values[-1], np.inf, scale.scored(values)[0]),
                )
                low += width * (self._below(parts, scores, values) < share)
            values = np.interp(low + width, np.arange(stops.size), stops)
            for atom in scale.atoms:
                values[np.abs(low - np.searchsorted(stops, atom)) <= 2 * width] = atom
            found.append(values.clip(scale.bins.lows[0], scale.bins.highs[-1]))
        return found
