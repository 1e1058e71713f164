"""The one object that holds the rows. Each method that reads them returns what a mechanism of `Accounts` gave."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from cliquewise.data.count_cache import CountCache
from cliquewise.data.source import Members
from cliquewise.errors import CliquewiseError, not_found
from cliquewise.model.forest import table_ends
from cliquewise.privacy.accounts import Accounts, Noisy
from cliquewise.privacy.cells import Coding, Reading, Stored, View
from cliquewise.privacy.rows.held import Rows, failures_withheld
from cliquewise.privacy.rows.opening import open_rows
from cliquewise.privacy.settings import PrivacySettings
from cliquewise.tables.options import TableOptions


class Curator:
    def __init__(self, rows: Rows, columns: Sequence[Stored], accounts: Accounts, budget: int) -> None:
        self.accounts = accounts
        self._rows = rows
        self._budget = budget
        self._tallies = {column.name: rows.tally(column.name) for column in columns}
        self._count = int(self._tallies[columns[0].name][1].sum())

    def count(self, rho: float) -> Noisy:
        """The number of rows."""
        return self.accounts.noisy(np.array([self._count]), rho)

    def histogram(self, name: str, coding: Coding, rho: float) -> Noisy:
        """The rows that have each code."""
        cells, counts = self._tallies[name]
        return self.accounts.noisy(np.bincount(coding.codes(cells), counts, coding.size), rho)

    def labels(self, name: str, reading: Reading, rho: float, delta: float) -> tuple[list[str], Noisy]:
        """The labels that enough rows have to be named, in the order of their text, and their counts."""
        cells, counts = self._tallies[name]
        frame = pl.DataFrame({"label": reading.texts(cells), "rows": counts})
        frame = frame.drop_nulls().group_by("label").sum().sort("label")
        kept, noisy = self.accounts.frequent(frame["rows"].to_numpy(), rho, delta)
        order = np.argsort(kept)
        return frame["label"].gather(kept[order]).to_list(), Noisy(noisy.counts[order], noisy.deviation)

    def use(self, views: Sequence[View]) -> None:
        """From now on, a set is of positions among these views."""
        self._cards = [view.size for view in views]
        with failures_withheld():
            self._source = self._rows.source(views, self._count) if self._count else None
        self._cache = CountCache(np.array(self._cards), self._tables, self._budget // 8)

    def _tables(self, sets: list[Members]) -> list[np.ndarray]:
        ends = table_ends(self._cards, sets)
        with failures_withheld():
            counts = self._source.counts(sets) if self._source else np.zeros(ends[-1])
        return np.split(counts, ends[1:-1])

    def table(self, members: Members, rho: float) -> Noisy:
        """The flat table of a set."""
        return self.accounts.noisy(self._cache.counts([members]), rho)

    def worst_fitted(self, sets: Sequence[Members], expected: np.ndarray, allowances: np.ndarray, rho: float) -> int:
        """The position of a set whose L1 distance from its expected table is far above its allowance."""
        misses = np.abs(self._cache.counts(sets).astype(np.int64) - np.rint(expected).astype(np.int64))
        distances = np.add.reduceat(misses, table_ends(self._cards, sets)[:-1])
        return self.accounts.best(distances - np.rint(allowances).astype(np.int64), rho)


class Sealed:
    """A table of which only the columns can be seen, until it is given a budget."""

    def __init__(self, rows: Rows, options: TableOptions, settings: PrivacySettings, budget: int) -> None:
        self._rows = rows
        self._settings = settings
        self._budget = budget
        self.library = rows.library
        self.schema = [each if settings.public_levels else replace(each, levels=()) for each in rows.columns]
        names = [column.name for column in self.schema]
        subjects = [] if settings.subject is None else [settings.subject]
        for name in [*options.get("columns", ()), *options.get("exclude", ()), *subjects]:
            if name not in names:
                raise not_found("There is no column", name, names)
        wanted = set(options.get("columns", names)).difference(options.get("exclude", ()), subjects)
        self.columns = [column for column in self.schema if column.name in wanted]
        if not self.columns:
            raise CliquewiseError("No column is left to learn from.")

    def curator(self, accounts: Accounts) -> Curator:
        with failures_withheld():
            self._rows.keep([column.name for column in self.columns], self._settings.subject, accounts.unit)
            return Curator(self._rows, self.columns, accounts, self._budget)


@contextmanager
def sealed(data: Any, options: TableOptions, settings: PrivacySettings, budget: int) -> Iterator[Sealed]:
    with open_rows(data, options, settings.public_levels, budget) as rows:
        yield Sealed(rows, options, settings, budget)
