"""Which rows and columns of a table are brought into memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np

from cliquewise.errors import CliquewiseError
from cliquewise.runtime.options import generator
from cliquewise.tables.options import ROW_ROLES, TableOptions, role_columns

PRIME = 2**31 - 1  # the product of two numbers below it fits in 64 bits
_FEWEST_ROWS = 30  # expected in a sample, so that it is never empty


@dataclass(frozen=True)
class Sampler:
    """Keeps a row if a random quadratic of its position, modulo a prime, is below a threshold.

    No seed rules the random numbers of every database, but all of them can work this out.
    """

    rows: int  # of the whole table
    coefficients: tuple[int, ...]  # from the highest power down
    threshold: int

    @classmethod
    def to_fit(cls, rows: int, columns: int, most_cells: int, seed: int | None) -> Self | None:
        """A sampler that keeps about so many cells, or None if the table has no more."""
        wanted = max(most_cells // max(columns, 1), _FEWEST_ROWS)
        if rows <= wanted:
            return None
        coefficients = generator(seed).integers(1, PRIME, 3)
        return cls(rows, tuple(coefficients.tolist()), PRIME * wanted // rows)

    def positions(self, start: int, stop: int) -> np.ndarray:
        """The positions in this range of the rows that are kept."""
        positions = np.arange(start, stop, dtype=np.int64)
        residues = positions % PRIME
        hashes = np.zeros_like(positions)
        for coefficient in self.coefficients:
            hashes = (hashes * residues + coefficient) % PRIME
        return positions[hashes < self.threshold]


def at_rows(options: TableOptions, positions: np.ndarray, rows: int) -> TableOptions:
    """The options for a sample: one that has a value for each row keeps those of the sample."""
    sampled: dict[str, Any] = dict(options)
    for role in ROW_ROLES:
        values = sampled.get(role)
        if values is None or isinstance(values, str):
            continue
        if np.shape(values) != (rows,):
            raise CliquewiseError(f"{role} must be the name of a column, or {rows:,} values: one for each row.")
        sampled[role] = np.asarray(values)[positions]
    return cast(TableOptions, sampled)


def needed_columns(names: Sequence[str], options: Mapping[str, Any]) -> list[str]:
    """The columns whose cells are read under these options, in the table's order."""
    needed = set(options.get("columns", names)) - set(options.get("exclude", ()))
    needed.update(role_columns(options), options.get("multiple", ()))
    return [name for name in names if name in needed]
