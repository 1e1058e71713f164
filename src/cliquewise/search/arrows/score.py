"""The score of a network with arrows: one function of sets, for labels, ratings and numbers together."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from cliquewise.data.dataset import Dataset
from cliquewise.data.ranks import has_trend
from cliquewise.kernels.trends import NO_TRENDS, Trends, trend_gains, trend_scratch
from cliquewise.model.variable import Variable
from cliquewise.scoring.objective import rule_scorer
from cliquewise.scoring.scorer import Scorer
from cliquewise.search.graph.moments import moments_of

GRAIN = 2.0**-16  # nats. Scores are multiples of it, so that their sums are exact and equivalent networks tie
_ROWS_OF_A_DISTRIBUTION = 1e7  # an exact one has no size, and is scored as so many rows
# A rating is taken as a label once a table of it and three like it would have this many rows a cell.
_ROWS_A_CELL = 10
# The regret charges for every cell, and real tables have many that cannot occur. In full it drops true arrows.
_REGRET_SHARE = 0.7
# Nats for each cell of a table that has a row a cell. There the regret alone lets chance links through.
_SPARSE_CELL_COST = 0.7
_FEWEST_COLUMNS_TO_PRICE = 10  # an arrow costs the logarithm of the columns, or of so many
_CYCLES_A_SET = 2000  # besides its counting


def _in_grains(scores: np.ndarray) -> np.ndarray:
    return np.asarray(np.round(scores / GRAIN) * GRAIN)


def table_cost(cells: np.ndarray, rows: float) -> np.ndarray:
    """A share of a multinomial's regret (Szpankowski and Weinberger's formula), and more where rows are few a cell."""
    ratio = cells / rows
    root = 0.5 + 0.5 * np.sqrt(1 + 4 / ratio)
    regret = rows * (np.log(ratio) + (ratio + 2) * np.log(root) - 1 / root) - 0.5 * np.log(root + 2 / ratio)
    sparseness = _SPARSE_CELL_COST * cells * np.sqrt(np.minimum(ratio, 1))
    return np.asarray(_REGRET_SHARE * regret + sparseness) * (cells > 1)


class ArrowScorer(Scorer):
    """s(S) is the likelihood of the table of S's labels less its cost, plus what S's other variables gain by trends.

    Alone, the first part follows the quotient normalised maximum likelihood, which has no prior. A set whose
    table would pass `max_cells` scores -inf.
    """

    def __init__(self, dataset: Dataset, max_cells: int) -> None:
        """For a dataset that has no gaps, or has been completed."""
        super().__init__(dataset.source.cards, dataset.rows or _ROWS_OF_A_DISTRIBUTION)
        self.remote = dataset.source.remote
        self.names = dataset.names
        self.arrow_cost = float(_in_grains(np.log(max(self.cards.size, _FEWEST_COLUMNS_TO_PRICE))))
        self.trends = _trends(dataset, self.arrow_cost)
        self.ordered = self.trends.ordered if self.trends.ordered.size else np.zeros(self.cards.size, bool)
        self.cycles_spent = 0.0
        self.likelihood = rule_scorer(dataset.source)
        self._max_cells = max_cells
        self._padded_cards = np.append(self.cards, 1.0)  # padding is a variable of one state

    def _tables(self, sets: np.ndarray) -> np.ndarray:
        cells = self._padded_cards[sets].prod(axis=1)
        self.cycles_spent += len(sets) * self.likelihood.cycles(int(cells.mean()))
        fits = self.likelihood.scores(sets) * (self.total / self.likelihood.total)
        return np.asarray(fits - table_cost(cells, self.total))

    def _with_trends(self, sets: np.ndarray) -> np.ndarray:
        gains = np.empty((2, len(sets)))
        trend_gains(self.trends, sets, self.cards, trend_scratch(), gains)
        has_trend = np.append(self.ordered, False)[sets]
        scores = np.where(has_trend.any(axis=1), np.nan_to_num(gains[0], nan=-np.inf), 0)
        if self.ordered.all():
            return scores
        return scores + of_distinct(self._tables, np.where(has_trend, -1, sets))

    def scores(self, sets: np.ndarray) -> np.ndarray:
        scores = np.full(len(sets), -np.inf)
        fits = (self._padded_cards[sets].prod(axis=1) <= self._max_cells) | ((sets >= 0).sum(axis=1) == 1)
        if fits.any():
            self.cycles_spent += _CYCLES_A_SET * len(sets)
            scores[fits] = self._with_trends(sets[fits]) if self.ordered.any() else self._tables(sets[fits])
        return _in_grains(scores)


def of_distinct(score: Callable[[np.ndarray], np.ndarray], sets: np.ndarray) -> np.ndarray:
    """The scores of a batch whose padding may lie anywhere, with each distinct set scored once."""
    wanted = -np.sort(-sets, axis=1)
    keys = wanted.view(f"V{wanted.shape[1] * wanted.itemsize}").ravel()
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(score(wanted[firsts])[places])


def enters_by_trend(variable: Variable, rows: float) -> bool:
    """A table assumes nothing, so a rating has one wherever the rows can pay for it."""
    return has_trend(variable) and (variable.bins is not None or _ROWS_A_CELL * len(variable.states) ** 4 > rows)


def _trends(dataset: Dataset, arrow_cost: float) -> Trends:
    ordered = np.array([enters_by_trend(variable, dataset.size) for variable in dataset.variables])
    moments = moments_of(dataset) if ordered.any() and dataset.rows else None
    if moments is None:
        return NO_TRENDS
    # A rating that needs curves is no plain scale, so it has a table if the rows pay for one of a pair.
    is_rating = np.array([variable.bins is None for variable in dataset.variables])
    is_bent = np.diff(moments.first) > 1 + np.array([variable.states[-1] is None for variable in dataset.variables])
    ordered &= ~(is_rating & is_bent & (_ROWS_A_CELL * np.square(dataset.cards) <= dataset.size))
    parameter_cost = math.log(max(dataset.size, math.e)) / 2
    tails = np.zeros((ordered.size, 2))
    owners = np.repeat(np.arange(ordered.size), np.diff(moments.first))
    z = math.sqrt(2 * (parameter_cost + arrow_cost))
    by_skew = moments.skewness * math.sqrt(z**3 / 6 / math.sqrt(dataset.size))
    by_kurtosis = np.maximum(moments.kurtosis - 3, 0) * math.sqrt(z**4 / 24 / dataset.size)
    np.maximum.at(tails, owners, np.column_stack([by_skew, by_kurtosis]))
    correlations = moments.correlations[0]
    return Trends(correlations, moments.first, ordered, tails, moments.dilution, dataset.size, parameter_cost, 0.0)
