"""Each column and pair in a few states, real beside synthetic. Nothing that is shown is a few subjects' own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise

import numpy as np

from cliquewise.model.bins import point_text
from cliquewise.model.rarity import is_rare
from cliquewise.model.variable import MISSING
from cliquewise.synthesis.auditing.fidelity import common_values
from cliquewise.synthesis.auditing.samples import Sample
from cliquewise.synthesis.columns import Column
from cliquewise.synthesis.margins import Margin
from cliquewise.synthesis.subjects import Subjects
from cliquewise.tables.schema.levels import POOLED

_BINS = 10
_MOST_STATES = 14
_MOST_PAIRS = 6
_COLUMNS_FOR_PAIRS = 80
Shares = tuple[float, ...]


@dataclass(frozen=True)
class ColumnGap:
    name: str
    distance: float  # total variation: the share of rows that would have to change state
    states: tuple[str, ...] = field(repr=False)
    real: Shares = field(repr=False)
    synthetic: Shares = field(repr=False)
    chance: float  # the distance to expect between two samples of as many independent real rows


@dataclass(frozen=True)
class PairGap:
    pair: tuple[str, str]
    distance: float
    real: tuple[Shares, ...] = field(repr=False)  # 0 in a cell of only a few subjects
    synthetic: tuple[Shares, ...] = field(repr=False)
    chance: float


@dataclass(frozen=True, eq=False)
class _Shown:
    name: str
    states: tuple[str, ...]
    real: np.ndarray  # each row's state
    synthetic: np.ndarray


def _shown(column: Column, subjects: Subjects, synthetic: Sample) -> _Shown:
    values = np.append(column.values, synthetic.cells[column])
    safe = Margin(column, subjects).safe_values
    if column.is_discrete or not np.isfinite(safe).any():
        common = common_values(column, subjects, _MOST_STATES)
        states = [*map(str, column.series(common)), POOLED]
        codes = np.where(np.isin(values, common), np.searchsorted(common, values), common.size)
    else:
        edges = np.unique(np.quantile(safe[np.isfinite(safe)], np.linspace(0, 1, _BINS + 1), method="lower"))
        texts = [point_text(float(f"{edge:.12g}"), column.kind) for edge in edges]
        cuts = edges[: max(edges.size - 1, 1)]
        states = [f"≤{texts[0]}", *(f"{low} to {high}" for low, high in pairwise(texts[: cuts.size]))]
        states.append(f">{texts[cuts.size - 1]}")
        codes = np.searchsorted(cuts, values)
        if np.mean(column.values <= cuts[0]) < 1 / _BINS and cuts.size > 1:  # no pile at the low end
            states[:2] = [f"≤{texts[1]}"]
            codes = (codes - 1).clip(0)
    used, codes = np.unique(np.where(np.isnan(values), len(states), codes), return_inverse=True)
    names = tuple([*states, MISSING][state] for state in used)
    return _Shown(column.name, names, codes[: column.values.size], codes[column.values.size :])


def _shares(codes: np.ndarray, count: int) -> np.ndarray:
    return np.asarray(np.bincount(codes, minlength=count) / codes.size)


def _chance_distance(real: np.ndarray, shown: _Shown) -> float:
    """Half the sum of each cell's mean absolute difference, which is about normal."""
    variances = real * (1 - real) * (1 / shown.real.size + 1 / shown.synthetic.size)
    return float(np.sqrt(2 / np.pi * variances).sum() / 2)


def _column_gap(shown: _Shown) -> ColumnGap:
    real = _shares(shown.real, len(shown.states))
    synthetic = _shares(shown.synthetic, len(shown.states))
    distance = float(np.abs(real - synthetic).sum() / 2)
    chance = _chance_distance(real, shown)
    return ColumnGap(shown.name, distance, shown.states, tuple(real.tolist()), tuple(synthetic.tolist()), chance)


def _pair_tables(first: _Shown, second: _Shown) -> tuple[np.ndarray, np.ndarray]:
    width = len(second.states)
    cells = len(first.states) * width
    real = _shares(first.real * width + second.real, cells)
    return real, _shares(first.synthetic * width + second.synthetic, cells)


def _pair_distance(pair: tuple[_Shown, _Shown]) -> float:
    return float(np.abs(np.subtract(*_pair_tables(*pair))).sum() / 2)


def _pair_gap(first: _Shown, second: _Shown, subjects: Subjects) -> PairGap:
    real, synthetic = _pair_tables(first, second)
    chance = _chance_distance(real, first)
    width = len(second.states)
    cells = first.real * width + second.real
    real[is_rare(np.bincount(cells[subjects.firsts(cells)], minlength=real.size))] = 0
    tables = [tuple(map(tuple, each.reshape(-1, width).tolist())) for each in (real, synthetic)]
    return PairGap((first.name, second.name), _pair_distance((first, second)), tables[0], tables[1], chance)


def gaps(
    columns: Sequence[Column], subjects: Subjects, synthetic: Sample
) -> tuple[tuple[ColumnGap, ...], tuple[PairGap, ...]]:
    """Every column, and the pairs that are furthest off; the worst first."""
    shown = [_shown(column, subjects, synthetic) for column in columns]
    column_gaps = sorted(map(_column_gap, shown), key=lambda each: -each.distance)
    pairs = sorted(combinations(shown[:_COLUMNS_FOR_PAIRS], 2), key=_pair_distance, reverse=True)
    return tuple(column_gaps), tuple(_pair_gap(*pair, subjects) for pair in pairs[:_MOST_PAIRS])
