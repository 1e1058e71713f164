"""Some columns of a table's rows, as levels, with their weights and design."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cliquewise.data.design import Design, kish_size
from cliquewise.data.encoded import EncodedTable, gap_code
from cliquewise.data.products import gram
from cliquewise.kernels.lanes import LANES
from cliquewise.kernels.lookups import add_lookups
from cliquewise.runtime.threads import spans
from cliquewise.statistics.levels import Levels, levels_of

NEARLY_ALL = 0.8  # with this share of the rows complete, the others add too little to be worth a model of their gaps
_MOST_FEATURES_AT_ONCE = 6000  # their products take 300 MB
CELLS_IN_CACHE = 300_000
_FEWEST_ROWS_A_BLOCK = 1024
_MOST_LEVELS_TO_LOOK_UP = 255  # so that codes are bytes
_MOST_LEVERAGE = 0.75  # bounds the jackknife, where one cluster holds nearly everything


@dataclass(frozen=True, eq=False)
class Sample:
    columns: Sequence[Levels]  # the ends, and then the conditions
    codes: np.ndarray  # (columns, rows). A gap has its column's number of levels
    weights: np.ndarray  # without a design, how many rows each stands for
    design: Design | None
    products: np.ndarray | None = None  # `feature_products`, where they were at hand

    @cached_property
    def total(self) -> float:
        return float(self.weights.sum())

    @property
    def rows(self) -> float:
        return float(self.weights.size) if self.design else self.total

    @property
    def clustered(self) -> bool:
        return self.design is not None and self.design.clustered

    @cached_property
    def shares(self) -> np.ndarray:
        return self.weights / self.total

    @cached_property
    def noise(self) -> np.ndarray:
        """What each row's variance adds to that of a mean, if the rows are independent."""
        return self.shares**2 if self.design else self.shares / self.total

    @cached_property
    def known(self) -> np.ndarray:
        """(columns, rows): whether each cell has a value."""
        return self.codes < np.array([column.counts.size for column in self.columns], self.codes.dtype)[:, None]

    @cached_property
    def complete(self) -> np.ndarray:
        """Whether each row has every column."""
        return np.asarray(self.known.all(axis=0))

    def take(self, chosen: np.ndarray) -> Sample:
        """The rows where this mask is true."""
        rows = np.flatnonzero(chosen)
        design = self.design and self.design.take(rows)
        return Sample(self.columns, self.codes.take(rows, axis=1), self.weights[rows], design)

    def values(self, wanted: Sequence[int]) -> np.ndarray:
        """(features, rows): so many of each column's first features, with 0 in a gap."""
        values = np.empty((sum(wanted), self.weights.size))
        start = 0
        for column, codes, count in zip(self.columns, self.codes, wanted):
            column.features[:count].take(codes, axis=1, out=values[start : start + count], mode="clip")
            start += count
        return values

    def combined(self, mix: np.ndarray, wanted: Sequence[int], means: np.ndarray) -> np.ndarray:
        """`mix @ values(wanted)`, less their means. A column of few levels is combined level by level."""
        counts = np.array(wanted)
        is_long = np.array([column.counts.size > _MOST_LEVELS_TO_LOOK_UP for column in self.columns])
        weights = np.zeros((mix.shape[1], -(-len(mix) // LANES) * LANES))
        weights[:, : len(mix)] = mix.T
        values = np.empty((self.weights.size, weights.shape[1]))
        for rows, block in self.blocks(sum(counts[is_long]) + 1):
            np.matmul(block.values((counts * is_long).tolist()).T, weights[is_long.repeat(counts)], out=values[rows])

        short = np.flatnonzero(~is_long & (counts > 0)).tolist()
        parts = np.split(weights, counts.cumsum()[:-1])
        tables = [self.columns[at].features[: counts[at]].T @ parts[at] for at in short]
        constant = -np.pad(means, (0, weights.shape[1] - len(mix)))
        if not tables:
            return np.asarray(values + constant).T[: len(mix)]
        tables[0] += constant
        starts = np.cumsum([0, *map(len, tables[:-1])])
        add_lookups(np.vstack(tables), starts, self.codes[short].astype(np.uint8), values)
        return values.T[: len(mix)]

    def blocks(self, features: int) -> Iterator[tuple[slice, Sample]]:
        """Runs of the rows, without their design, in which so many features fit the processor's cache."""
        for start, stop in spans(self.weights.size, max(CELLS_IN_CACHE // features, _FEWEST_ROWS_A_BLOCK)):
            yield slice(start, stop), Sample(self.columns, self.codes[:, start:stop], self.weights[start:stop], None)

    def feature_products(self) -> np.ndarray:
        """The weighted sums of the products of all features, followed by a constant."""
        if self.products is not None:
            return self.products
        wanted = [len(column.features) for column in self.columns]
        count = sum(wanted) + 1
        products = np.zeros((count, count))
        for _, block in self.blocks(count):
            values = block.values(wanted)
            roots = np.sqrt(block.weights)
            if (roots != 1).any():
                values *= roots
            products[:-1, :-1] += gram(values)
            products[-1, :-1] += values @ roots
        products[:-1, -1] = products[-1, :-1]
        products[-1, -1] = self.weights.sum()
        return products

    def variances(self, terms: np.ndarray, leverage: np.ndarray | None = None) -> np.ndarray:
        """Of the weighted mean of each row of `terms`, which are centred. `leverage` is for `jackknife_weights`."""
        if self.design is None:
            return np.asarray(terms**2 @ self.noise)
        return self.design.variances(terms * (self.shares if leverage is None else self.jackknife_weights(leverage)))

    def jackknife_weights(self, leverage: np.ndarray) -> np.ndarray:
        """The rows' shares, raised by how far an estimate is drawn toward their cluster. Among few, that is far.

        `leverage` is each row's part in the estimate, and sums to one.
        """
        assert self.design is not None
        by_cluster = np.clip(np.bincount(self.design.clusters, leverage), 0, _MOST_LEVERAGE)
        return np.asarray(self.shares / (1 - by_cluster[self.design.clusters]))

    def freedom(self, spare: float) -> float:
        """The degrees of freedom of a variance, where a regression leaves so many rows to spare."""
        if self.design is None:
            return spare
        return min(spare, self.design.degrees, kish_size(self.weights))


class Samples:
    """Samples of a dataset's table, whose columns are each ranked once.

    With `many`, the products of all the features are summed once too, if they have room.
    """

    def __init__(self, table: EncodedTable, many: bool = False) -> None:
        self._table = table
        self._weights = table.row_weights
        self._columns: dict[int, tuple[Levels, np.ndarray]] = {}
        self._starts = np.empty(0, np.int64)
        self._products: np.ndarray | None = None
        if many and len(table.variables) <= _MOST_FEATURES_AT_ONCE:
            whole = self._whole(range(len(table.variables)))
            self._starts = np.cumsum([0, *(len(column.features) for column in whole.columns)])
            if self._starts[-1] <= _MOST_FEATURES_AT_ONCE:
                self._products = whole.feature_products()

    def _column(self, position: int) -> tuple[Levels, np.ndarray]:
        if position not in self._columns:
            variable = self._table.variables[position]
            states = self._table.codes[position]
            codes = states.astype(np.intp)
            count = len(variable.states)
            if variable.bins is not None:
                values, codes = np.unique(self._table.points[position], return_inverse=True)
                count = int(np.count_nonzero(~np.isnan(values))) + (variable.states[-1] is None)
            codes[states == gap_code(states)] = count
            counts = np.bincount(codes, self._weights, count + 1)[:count]
            self._columns[position] = levels_of(variable, counts), codes.astype(np.min_scalar_type(count))
        return self._columns[position]

    def _whole(self, members: Sequence[int]) -> Sample:
        columns, codes = zip(*map(self._column, members))
        return Sample(columns, np.array(codes), self._weights, self._table.design)

    def has_gaps(self, members: Sequence[int]) -> bool:
        return not self._whole(members).known.all()

    def of(self, members: Sequence[int], ends: int = 2, among: np.ndarray | bool = True) -> Sample:
        """The rows that have the first `ends` members, or only the complete rows if those are nearly all of them."""
        whole = self._whole(members)
        rows = np.asarray(whole.known[:ends].all(axis=0) & among)
        complete = rows & whole.complete
        if np.count_nonzero(complete) < NEARLY_ALL * np.count_nonzero(rows):
            return whole.take(rows)
        sample = whole if complete.all() else whole.take(complete)
        if self._products is None or complete.mean() < 0.5:
            return sample
        features = np.concatenate([*(np.arange(*self._starts[at : at + 2]) for at in members), [-1]])
        products = self._products[features[:, None], features]
        if sample is not whole:
            products -= whole.take(~complete).feature_products()
        return Sample(sample.columns, sample.codes, sample.weights, sample.design, products)
