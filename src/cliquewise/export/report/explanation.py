"""Pictures of an explanation, as SVG: a waterfall for one row, and a swarm of dots for a table."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cliquewise.data.encoded import gap_code, signed_codes
from cliquewise.errors import CliquewiseError
from cliquewise.export.report.findings import check_plottable
from cliquewise.export.report.layout import counted
from cliquewise.export.report.markup import isolated, render
from cliquewise.export.report.plot import ticks
from cliquewise.inference.explanation import Explanation
from cliquewise.model.bins import point_text
from cliquewise.model.spelling import as_text
from cliquewise.model.variable import MISSING, Variable
from cliquewise.runtime.files import PathLike, replacing
from cliquewise.runtime.text import printable, shortened

_MOST_LINES = 15
_MOST_DOTS = 500  # rows, taken at random
_NAME_WIDTH = 22
_VALUE_WIDTH = 16
_LEFT = 330  # of the axis, with the names before it
_RIGHT = 690
_DOT = 3.0  # the room that one takes
_SWARM_REACH = 9.0  # above and below its line
_RAMP = ((0, 114, 178), (170, 160, 170), (213, 94, 0))  # from the lowest value to the highest
_UNORDERED = "#55636f"


class _Axis:
    """From values to the picture's x."""

    def __init__(self, low: float, high: float, text: Callable[[float], str] | None = None) -> None:
        stops, decimals = ticks(low, high, max(abs(low), abs(high)) * 1e-9 or 0.1)
        self._ends = stops[0], stops[-1]
        # Long labels have room at every other tick.
        labels = [text(stop) if text else f"{stop:,.{decimals}f}" for stop in stops]
        step = math.ceil(7 * (max(map(len, labels)) + 1) * (len(stops) - 1) / (_RIGHT - _LEFT))
        self.ticks = [(self(stop), label) for stop, label in zip(stops[::step], labels[::step])]

    def __call__(self, value: float) -> float:
        return round(float(np.interp(value, self._ends, (_LEFT, _RIGHT))), 1)


class _Bar(NamedTuple):
    label: str
    start: float
    stop: float
    text: str


class _Swarm(NamedTuple):
    label: str
    size: str  # the mean size of its parts
    dots: list[tuple[float, float, str]]  # x, the offset from its line, and the colour


def _decimals(scale: float) -> int:
    """As many as show three digits of a figure of this size."""
    return min(max(2 - math.floor(math.log10(scale)), 0), 12) if scale > 0 else 2


def _colours(variable: Variable, codes: np.ndarray) -> list[str]:
    """By the order of the states, if they have one or are two."""
    states = len(variable.states) - (variable.missing_state is not None)
    if not (variable.ordered or states == 2):
        return [_UNORDERED] * codes.size
    places = np.linspace(0, 2, states)
    shades = [[round(np.interp(place, range(3), channel)) for channel in zip(*_RAMP)] for place in places]
    names = ["#{:02x}{:02x}{:02x}".format(*shade) for shade in shades]
    return [names[code] if code < states else _UNORDERED for code in codes.tolist()]


def _offsets(xs: Sequence[float]) -> np.ndarray:
    """Dots that would overlap go above and below the line by turns."""
    heights: dict[int, int] = {}
    turns = []
    for x in xs:
        column = int(x // _DOT)
        heights[column] = heights.get(column, 0) + 1
        turns.append(heights[column] // 2 * (-1) ** heights[column])
    return np.round(np.multiply(turns, min(_DOT, _SWARM_REACH / max([1, *turns]))), 1)


class ExplanationPicture:
    """Takes blocks of rows, and keeps their sums and a sample. The `unit` is the length that parts are counted in."""

    def __init__(self, path: PathLike, variables: Sequence[Variable], target: int, unit: float) -> None:
        check_plottable(path)
        self._path = path
        self._variables = variables
        self._target = variables[target]
        self._others = [at for at in range(len(variables)) if at != target]
        self._unit = unit
        self._names = shortened((variable.name for variable in variables), _NAME_WIDTH)
        self._rng = np.random.default_rng(0)
        self._rows = 0
        self._sizes = np.zeros(len(variables))  # the sum of each variable's absolute parts
        self._states: set[int] = set()
        self._keys = np.empty(0)  # random; the sample is of the rows with the least
        self._parts = np.empty((len(variables), 0))
        self._codes = np.empty((len(variables), 0), np.int64)  # -1 for a gap
        self._baseline = math.nan  # this and the cells are the first row's
        self._cells: dict[int, Any] = {}

    def add(self, found: Explanation, codes: np.ndarray, cell: Callable[[int, int], Any]) -> None:
        """`cell` gives a variable's cell in a row, as the table has it. Rows with no answer are left out."""
        answered = np.flatnonzero(~np.isnan(found.answers))
        if answered.size and not self._rows:
            first = int(answered[0])
            self._baseline = float(found.baselines[first])
            self._cells = {at: cell(at, first) for at in self._others if codes[at, first] != gap_code(codes)}
        self._rows += answered.size
        self._sizes += np.abs(found.parts[:, answered]).sum(axis=1)
        if found.states is not None:
            self._states.update(np.unique(found.states[answered]).tolist())
        keys = np.append(self._keys, self._rng.random(answered.size))
        kept = np.argsort(keys)[:_MOST_DOTS]
        self._keys = keys[kept]
        self._parts = np.hstack([self._parts, found.parts[:, answered]])[:, kept]
        self._codes = np.hstack([self._codes, signed_codes(codes[:, answered])])[:, kept]

    @property
    def _subject(self) -> str:
        """What the answers are."""
        name = isolated(self._names[self._target.name])
        if not self._states:
            return f"the estimate of {name}"
        if len(self._states) > 1:
            return f"the log-odds of each row's likeliest {name}"
        return f"the log-odds of {name} = {isolated(printable(self._target.describe(min(self._states)), _NAME_WIDTH))}"

    @property
    def _kind(self) -> str:
        return self._target.bins.kind if self._target.bins and not self._states else "number"

    @property
    def _units(self) -> str:
        return {"number": "", "date": ", in days", "datetime": ", in days"}.get(self._kind, ", in seconds")

    def _answer_text(self, value: float, decimals: int) -> str:
        if self._states:
            return f"{value:.2f}, a probability of {1 / (1 + math.exp(-value)):.3f}"
        return f"{value:,.{decimals}f}" if self._kind == "number" else point_text(round(value), self._kind)

    def _cell_label(self, at: int) -> str:
        cell = self._cells[at]
        text = MISSING if cell is None or cell != cell else as_text(cell)
        return f"{isolated(self._names[self._variables[at].name])} = {isolated(printable(text, _VALUE_WIDTH))}"

    def _waterfall(self) -> str:
        parts = self._parts[:, 0]
        ranked = sorted(self._cells, key=lambda at: -abs(parts[at]))
        shown = ranked if len(ranked) <= _MOST_LINES else ranked[: _MOST_LINES - 1]
        steps = [(self._cell_label(at), parts[at]) for at in shown]
        if rest := ranked[len(shown) :]:
            steps.append((f"{len(rest)} other cells", parts[rest].sum()))
        levels = np.cumsum([self._baseline, *(part for _, part in steps)])
        moment = None if self._kind == "number" else lambda value: point_text(round(value), self._kind)
        axis = _Axis(levels.min(), levels.max(), moment)
        decimals = _decimals(np.abs(parts).max() / self._unit)
        bars = [
            _Bar(label, axis(start), axis(start + part), f"{part / self._unit:+,.{decimals}f}")
            for (label, part), start in zip(steps, levels)
        ]
        return render(
            "waterfall.svg.jinja",
            title=f"Each cell's part in {self._subject}{self._units}",
            baseline=(axis(levels[0]), self._answer_text(levels[0], decimals)),
            answer=(axis(levels[-1]), self._answer_text(levels[-1], decimals)),
            bars=bars,
            ticks=axis.ticks,
            left=_LEFT,
        )

    def _swarms(self) -> str:
        ranked = sorted(self._others, key=lambda at: -self._sizes[at])
        shown = ranked[:_MOST_LINES]
        parts = self._parts / self._unit
        sizes = self._sizes / self._unit / self._rows
        axis = _Axis(parts[shown].min(initial=0), parts[shown].max(initial=0))
        decimals = _decimals(sizes.max())
        swarms = []
        for at in shown:
            known = self._codes[at] >= 0
            xs = [axis(part) for part in parts[at, known]]
            dots = zip(xs, _offsets(xs).tolist(), _colours(self._variables[at], self._codes[at, known]))
            name = isolated(self._names[self._variables[at].name])
            swarms.append(_Swarm(name, f"{sizes[at]:,.{decimals}f}", list(dots)))
        caption = f"A dot for each of {counted(self._rows, 'row')}."
        if self._rows > self._keys.size:
            caption = f"The means are of {self._rows:,} rows, and the dots of {self._keys.size} taken at random."
        if len(ranked) > len(shown):
            caption += f" Not shown: {counted(len(ranked) - len(shown), 'column')} with smaller parts."
        return render(
            "swarms.svg.jinja",
            title=f"Each column's parts in {self._subject}{self._units}",
            swarms=swarms,
            zero=axis(0),
            ticks=axis.ticks,
            left=_LEFT,
            right=_RIGHT,
            caption=caption,
        )

    def write(self) -> None:
        """Write the picture of all the rows that were added."""
        if not self._rows:
            raise CliquewiseError(f"Cannot draw {self._path}: no row has an explanation.")
        with replacing(self._path) as scratch:
            scratch.write_text(self._waterfall() if self._rows == 1 else self._swarms(), encoding="utf-8")
