"""Shapley values of many games with the same players, from the payoffs of all the coalitions or of some.

The values are the slopes of a weighted regression of the payoffs on who is present (Charnes and others 1988). Each
coalition is set against its complement, and those of each size are drawn without replacement, so the estimate becomes
exact as the draws run out. The regression also lets the slopes vary with the size, which takes noise out.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

# From the numbers of some games and a mask of (coalitions, players), the payoffs as (games, coalitions).
Payoffs = Callable[[np.ndarray, np.ndarray], np.ndarray]

_SPARSE = 4  # coalitions are drawn at random if there are so many times as many as are wanted, and else listed


class Shapley(NamedTuple):
    values: np.ndarray  # (games, players)
    errors: np.ndarray  # for each game, the largest standard error as a share of the largest value


def pairs_by_size(players: int) -> list[int]:
    """How many pairs of a coalition and its complement there are, for each size of the smaller, from 1."""
    return [math.comb(players, size) // (1 + (2 * size == players)) for size in range(1, players // 2 + 1)]


def _coalitions(players: int, size: int, wanted: int, rng: np.random.Generator) -> np.ndarray:
    """A mask of up to so many different coalitions, in random order. None is the complement of another."""
    if 2 * size == players:
        others = _coalitions(players - 1, size - 1, wanted, rng)
        return np.column_stack([np.ones(len(others), bool), others])
    if math.comb(players, size) <= _SPARSE * wanted:
        members = np.array(list(combinations(range(players), size)), int)
        masks = np.zeros((len(members), players), bool)
        np.put_along_axis(masks, members, True, axis=1)
        return rng.permutation(masks)[:wanted]
    found: dict[bytes, np.ndarray] = {}
    while len(found) < wanted:
        for mask in rng.permuted(np.tile(np.arange(players) < size, (wanted, 1)), axis=1):
            found[mask.tobytes()] = mask
    return np.array(list(found.values())[:wanted])


@dataclass(frozen=True, eq=False)
class _Regression:
    """Of the differences between some coalitions' payoffs and their complements'."""

    features: np.ndarray  # (pairs, terms); the first terms are the players'
    solver: np.ndarray  # (terms, pairs): from the differences to the coefficients
    unsampled: np.ndarray  # for each pair, the share of those of its size that were not drawn

    @classmethod
    def on(cls, coalitions: np.ndarray) -> _Regression:
        players = coalitions.shape[1]
        sizes = np.arange(1, players // 2 + 1)
        strata = coalitions.sum(axis=1) - 1
        drawn = np.bincount(strata)
        halves = np.where(2 * sizes == players, 0.5, 1.0)
        weights = (halves / (sizes * (players - sizes) * drawn))[strata]
        presence = 2 * (coalitions - sizes[strata, None] / players)
        # Centred, so that over all coalitions these terms leave the players' own as they are.
        smallness = 1 / sizes - np.average(1 / sizes, weights=halves)
        intercepts = strata[:, None] == np.flatnonzero(halves == 1)
        features = np.hstack([presence, presence * smallness[strata, None], intercepts])
        weighted = features.T * weights
        solver = np.linalg.pinv(weighted @ features, 1e-11, hermitian=True) @ weighted
        unsampled = np.array([1 - count / pairs for count, pairs in zip(drawn.tolist(), pairs_by_size(players))])
        return cls(features, solver, unsampled[strata])

    def fit(self, differences: np.ndarray, players: int) -> tuple[np.ndarray, np.ndarray]:
        """For each game and player, the value less an equal share, and its standard error."""
        coefficients = differences @ self.solver.T
        residuals = differences - coefficients @ self.features.T
        pairs, terms = self.features.shape
        variances = (residuals**2 * self.unsampled) @ self.solver[:players].T ** 2
        return coefficients[:, :players], np.sqrt(variances * pairs / max(pairs - terms, 1))


def _differences(payoffs: Payoffs, games: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
    """(games, coalitions): each payoff less its complement's. Like coalitions are asked side by side, to share work."""
    both = np.vstack([coalitions, ~coalitions])
    order = np.lexsort(both.T)
    found = np.empty((games.size, len(both)))
    found[:, order] = payoffs(games, both[order])
    return found[:, : len(coalitions)] - found[:, len(coalitions) :]


class Sampler:
    """The rounds of coalitions for games of so many players. A game's values depend on no other game's.

    Each of the rising `rounds` is the number of pairs of each size that have been drawn by its end.
    """

    def __init__(self, players: int, rounds: Sequence[int], seed: int) -> None:
        rng = np.random.default_rng(seed)
        self._players = players
        self._regressions: dict[int, _Regression] = {}
        by_size = [_coalitions(players, size, rounds[-1], rng) for size in range(1, players // 2 + 1)]
        turns = np.concatenate([np.empty(0, int), *(np.arange(len(masks)) for masks in by_size)])
        self._coalitions = np.vstack([np.empty((0, players), bool), *by_size])[np.argsort(turns, kind="stable")]
        self._ends = sorted({int(np.count_nonzero(turns < pairs)) for pairs in rounds} - {0})

    @property
    def pairs(self) -> int:
        """The most that a game takes."""
        return len(self._coalitions)

    def _regression(self, end: int) -> _Regression:
        if end not in self._regressions:
            self._regressions[end] = _Regression.on(self._coalitions[:end])
        return self._regressions[end]

    def values(self, payoffs: Payoffs, totals: np.ndarray, tolerance: float) -> Shapley:
        """For games whose values add up to these `totals`. Each stops once its error is within the `tolerance`."""
        shares = totals[:, None] / self._players
        values = np.repeat(shares, self._players, axis=1)
        errors = np.zeros(totals.size)
        waiting = np.arange(totals.size)
        differences = np.empty((totals.size, 0))
        for end in self._ends:
            more = _differences(payoffs, waiting, self._coalitions[differences.shape[1] : end])
            differences = np.hstack([differences, more])
            excesses, standard_errors = self._regression(end).fit(differences, self._players)
            values[waiting] = shares[waiting] + excesses
            largest = np.abs(values[waiting]).max(axis=1)
            errors[waiting] = standard_errors.max(axis=1) / np.where(largest > 0, largest, 1)
            unsure = errors[waiting] > tolerance
            waiting = waiting[unsure]
            differences = differences[unsure]
            if not waiting.size:
                break
        return Shapley(values, errors)
