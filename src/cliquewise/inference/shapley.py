"""Shapley values of many games with the same players, from the payoffs of all the coalitions or of some.

The values are the slopes of a weighted regression of the payoffs on who is present, as in kernel SHAP. Each
coalition is set against its complement, and those of each size are drawn without replacement, so the estimate becomes
exact as the draws run out. Further terms take noise out: slopes that vary with the size, and triples of players.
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
_SLIGHT_PENALTY = 1e-6
_TRIPLE_PENALTY = 0.2  # for each triple to a pair of coalitions
_MOST_TRIPLES = 1540  # of 22 players; the regression's cost grows with the cube of this
_MOST_PAIRS_FOR_TRIPLES = 8192
_JACKKNIFE_EXCESS = 1.3  # with so many terms it overstates the error by about this, on games whose values are known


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


def _triple_terms(coalitions: np.ndarray, presence: np.ndarray) -> np.ndarray:
    """(pairs, triples): the product of each three players' signs, less what its own Shapley values account for."""
    triples = np.array(list(combinations(range(coalitions.shape[1]), 3)))
    signs = np.where(coalitions, 1.0, -1.0)
    products = np.full((len(coalitions), len(triples)), 2.0)
    shares = np.zeros(products.shape)
    for members in triples.T:
        products *= signs[:, members]
        shares += 2 / 3 * presence[:, members]
    return products - shares


@dataclass(frozen=True, eq=False)
class _Regression:
    """Of the differences between some coalitions' payoffs and their complements'.

    Over all coalitions, every further term is orthogonal to the players' own. So it changes the noise and not the aim.
    """

    solver: np.ndarray  # (players, pairs): from the differences to each value less an equal share
    fitter: np.ndarray  # (terms, pairs): the same to every coefficient
    features: np.ndarray  # (pairs, terms)
    error_scales: np.ndarray  # for each pair, from its residual to its part in the sampling error

    @classmethod
    def on(cls, coalitions: np.ndarray) -> _Regression:
        pairs, players = coalitions.shape
        sizes = np.arange(1, players // 2 + 1)
        strata = coalitions.sum(axis=1) - 1
        drawn = np.bincount(strata)
        unsampled = np.array([1 - count / total for count, total in zip(drawn.tolist(), pairs_by_size(players))])
        halves = np.where(2 * sizes == players, 0.5, 1.0)
        weights = (halves / (sizes * (players - sizes) * drawn))[strata]
        weights /= weights.sum()

        presence = 2 * (coalitions - sizes[strata, None] / players)
        smallness = 1 / sizes - np.average(1 / sizes, weights=halves)
        intercepts = strata[:, None] == np.flatnonzero(halves == 1)
        features = np.hstack([presence, presence * smallness[strata, None], intercepts])
        penalties = np.where(np.arange(features.shape[1]) < players, 0.0, _SLIGHT_PENALTY)
        triples = math.comb(players, 3)
        has_triples = unsampled.any() and triples <= _MOST_TRIPLES and triples / 3 <= pairs <= _MOST_PAIRS_FOR_TRIPLES
        if has_triples:
            features = np.hstack([features, _triple_terms(coalitions, presence)])
            penalties = np.append(penalties, np.full(triples, _TRIPLE_PENALTY * triples / pairs))

        weighted = features.T * weights
        gram = weighted @ features + np.diag(penalties)
        gram[:players, :players] += 1 / players  # which holds the sum of the players' coefficients at 0
        fitter = np.linalg.solve(gram, weighted)
        leverages = np.einsum("pt,tp->p", features, fitter)
        error_scales = np.sqrt(unsampled[strata]) / np.maximum(1 - leverages, _SLIGHT_PENALTY)
        if has_triples:
            error_scales /= _JACKKNIFE_EXCESS
        return cls(fitter[:players], fitter, features, error_scales)

    def fit(self, differences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each game and player, the value less an equal share, and its standard error by the jackknife."""
        residuals = differences - differences @ self.fitter.T @ self.features.T
        variances = (residuals * self.error_scales) ** 2 @ self.solver.T**2
        return differences @ self.solver.T, np.sqrt(variances)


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
            excesses, standard_errors = self._regression(end).fit(differences)
            values[waiting] = shares[waiting] + excesses
            largest = np.abs(values[waiting]).max(axis=1)
            errors[waiting] = standard_errors.max(axis=1) / np.where(largest > 0, largest, 1)
            unsure = errors[waiting] > tolerance
            waiting = waiting[unsure]
            differences = differences[unsure]
            if not waiting.size:
                break
        return Shapley(values, errors)
