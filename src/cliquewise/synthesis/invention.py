"""New identifiers and labels, in the form of a column's real ones and equal to none of them."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from cliquewise.model.rarity import FEWEST_SUBJECTS

_WHOLE_NUMBER = r"^(?:0|-?[1-9][0-9]{0,17})$"
_LAST_DIGITS = r"([0-9]{1,18})$"
_PREFIXED = r"^([^0-9]{0,24})[0-9]+$"


@dataclass(frozen=True)
class Numbering:
    """A run of new labels."""

    prefix: str | None  # None where they are plain numbers
    start: int
    width: int

    def labels(self, positions: np.ndarray) -> pl.Series:
        numbers = pl.Series(positions, dtype=pl.Int64) + self.start
        return numbers if self.prefix is None else self.prefix + numbers.cast(pl.String).str.zfill(self.width)


def numbering(name: str, real: pl.Series, count: int) -> Numbering:
    """For `count` new labels beside the distinct `real` ones. A prefix is kept only if most of those share it."""
    texts = real.cast(pl.String).drop_nulls()
    if texts.str.contains(_WHOLE_NUMBER).all():
        numbers = np.sort(texts.cast(pl.Int64).to_numpy())
        return Numbering(None, _free_start(numbers, count), 0)
    prefixes = texts.str.extract(_PREFIXED).drop_nulls()
    usual = prefixes.mode().sort().first()
    shared = usual is not None and (prefixes == usual).sum() >= max(FEWEST_SUBJECTS, len(texts) / 2)
    prefix = str(usual) if shared else re.sub(r"\W+", "_", name).strip("_") + "_"
    digits = texts.filter(texts.str.starts_with(prefix)).str.extract(_LAST_DIGITS).drop_nulls()
    width = min(digits.str.len_chars().to_list(), default=0)
    return Numbering(prefix, _free_start(np.sort(digits.cast(pl.Int64).to_numpy()), count), width)


def _free_start(numbers: np.ndarray, count: int) -> int:
    """The least round number, as long as the real ones, from which `count` are free. It tells little of those."""
    digits = len(str(max(int(numbers[0]), 1))) if numbers.size else 1
    while True:
        step = 10 ** max(digits - 2, 0)
        for start in range(10 ** (digits - 1), 10**digits, step):
            if np.searchsorted(numbers, start) == np.searchsorted(numbers, start + count):
                return start
        digits += 1
