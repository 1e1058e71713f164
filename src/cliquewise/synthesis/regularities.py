"""What always holds in the real rows: a column that another determines, and what is absent far beyond chance."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cliquewise.model.bins import point_text
from cliquewise.model.mixture import Classes
from cliquewise.model.variable import MISSING, Variable

_MOST_COLUMNS, _MOST_LEVELS = 300, 3000
_ROWS_TO_SCREEN = 400
_CROWDED = 10
_NATS_BEYOND_CHANCE = 6.0  # after allowing for the number of things that were looked at


def _surprise(cause: np.ndarray, effect: np.ndarray, ordered: bool) -> float:
    """Of how little `effect` changes along rows that are sorted by `cause`; 0 unless it is a function of that."""
    tied, changes = cause[1:] == cause[:-1], effect[1:] != effect[:-1]
    if (tied & changes).any():
        return 0.0
    counts = np.bincount(effect)
    alike, steps = float(counts @ counts) / effect.size**2, np.diff(effect)
    if ordered and ((steps >= 0).all() or (steps <= 0).all() or changes.sum() <= 2 * counts.size < effect.size / 20):
        return float(effect.size - counts.max() - changes.sum() / 2)
    return min(-math.log(alike) * int(tied.sum()), effect.size - counts.max()) * (tied.mean() > 0.3)


def determinants(values: Sequence[np.ndarray], ordered: Sequence[bool]) -> dict[int, int]:
    """For each column that another determines, that one. `values` number each column's distinct cells, in order."""
    count, found = min(len(values), _MOST_COLUMNS), dict[int, int]()
    needed = 2 * math.log(count + 1) + 3 * _NATS_BEYOND_CHANCE
    for cause in sorted(range(count), key=lambda at: -values[at].max()):
        order = np.argsort(values[cause], kind="stable")
        own, some = values[cause][order], order[:: order.size // _ROWS_TO_SCREEN + 1]
        tied = np.diff(values[cause][some]) == 0
        for effect in range(count):
            if (
                effect in found
                or effect == cause
                or effect == found.get(cause)
                or (np.diff(values[effect][some])[tied]).any()
            ):
                continue
            if effect not in found.values() and _surprise(own, values[effect][order], ordered[cause]) > needed:
                found[effect] = found.get(cause, cause)
    return found


@dataclass(frozen=True, eq=False)
class Absences:
    pairs: Mapping[tuple[int, int], np.ndarray]  # for two variables, which of their levels never meet
    ranges: Mapping[tuple[int, int], np.ndarray]  # for a variable and a number: at each level, the number's ends
    phrases: Sequence[str]  # the most striking first

    def broken(self, levels: np.ndarray, points: Mapping[int, np.ndarray]) -> np.ndarray:
        broken = np.zeros(levels.shape[1], bool)
        for (a, b), never in self.pairs.items():
            broken |= never[levels[a], levels[b]]
        for (a, number), (lows, highs) in self.ranges.items():
            broken |= (points[number] < lows[levels[a]]) | (points[number] > highs[levels[a]])
        return broken


def _walls(
    levels: np.ndarray, values: np.ndarray, order: np.ndarray, needed: float
) -> Iterator[tuple[int, int, float, float]]:
    """The side, the level, the end of its values there, and the rows that were due beyond.

    Where a tail only thins out, its last row is no wall: the rows next to it must be crowded.
    """
    ordered, own = values[order], levels[order]
    for level in np.flatnonzero(np.bincount(own) > needed).tolist():
        places = np.flatnonzero(own == level)
        for side, (last, inner) in enumerate((places[[0, 4]], places[[-1, -5]])):
            beyond = (
                order.size - np.searchsorted(ordered, ordered[last], "right")
                if side
                else np.searchsorted(ordered, ordered[last])
            )
            if (due := places.size * beyond / order.size) > needed and _CROWDED * abs(inner - last) < beyond:
                yield side, level, float(ordered[last]), float(due)


def find_absences(
    variables: Sequence[Variable],
    classes: Classes,
    levels: np.ndarray,
    points: Mapping[int, np.ndarray],
    skipped: set[int],
) -> Absences:
    """`levels` is (variables, rows). A cell is absent beyond chance if independence would have put many rows there."""
    cards, rows = classes.levels, levels.shape[1]
    varying = [at for at in range(len(cards)) if cards[at] > 1 and at not in skipped][:_MOST_COLUMNS]
    varying = [at for at in varying if cards[at] <= _MOST_LEVELS // 10]
    needed = 2 * math.log(cards[varying].sum() + len(points) + 1) + _NATS_BEYOND_CHANCE
    counts, pairs, ranges, found = {at: np.bincount(levels[at], minlength=cards[at]) for at in varying}, {}, {}, []

    orders = {number: np.argsort(values)[: np.count_nonzero(values == values)] for number, values in points.items()}

    def phrase(at: int, level: int) -> str:
        variable, scale = variables[at], classes.scales.get(at)
        if scale is None:
            return f"{variable.name}={variable.describe(level)}"
        kinds = ["a usual value", *(point_text(atom, scale.bins.kind) for atom in scale.atoms.tolist()), MISSING]
        return f"{variable.name}={kinds[level] if level or scale.atoms.size else 'any value'}"

    for place, a in enumerate(varying):
        for b in varying[:place]:
            if (due := np.outer(counts[a], counts[b]) / rows).max() > needed:
                seen = np.bincount(levels[a] * cards[b] + levels[b], minlength=due.size).reshape(due.shape)
                if (never := (seen == 0) & (due > needed)).any():
                    pairs[a, b] = never
                    found += [(due[i, j], f"{phrase(b, j)} with {phrase(a, i)}") for i, j in zip(*np.nonzero(never))]
    for number, values in points.items():
        for a in varying if number not in skipped else ():
            ends, kind = np.full((2, cards[a]), [[-np.inf], [np.inf]]), classes.scales[number].bins.kind
            for side, level, end, due in _walls(levels[a], values, orders[number], needed) if a != number else ():
                ends[side, level], ranges[a, number] = end, ends
                where = f"{variables[number].name} {'above' if side else 'below'} {point_text(end, kind)}"
                found.append((due, f"{phrase(a, level)} with {where}"))
    return Absences(pairs, ranges, [text for _, text in sorted(found, key=lambda each: -each[0])])
