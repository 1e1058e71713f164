"""Choose settings on held-out rows. `validation`, `bins="auto"` and mixtures all do it this way."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np

from cliquewise.data.encoded import EncodedTable
from cliquewise.data.weights import held_out_weights

Setting = TypeVar("Setting")
# A step from a setting to a neighbouring one; None past the end of its range.
Step = Callable[[Any], Any]
# The steps that change one thing, such as up and down, in the order in which to try them.
Axis = Sequence[Step]


@dataclass(frozen=True, eq=False)
class Split:
    """A table in two parts. A row that stands for several may lie partly in each."""

    table: EncodedTable
    held_weights: np.ndarray  # the part of each row's weight that is held out

    @classmethod
    def at_random(cls, table: EncodedTable, share: float, rng: np.random.Generator) -> Split:
        """Hold out a share of the rows, or of a survey's clusters."""
        return cls(table, held_out_weights(table.weights, table.rows, share, rng, table.design))

    @cached_property
    def training(self) -> EncodedTable:
        """The rows to learn from."""
        return self._part(self.table.row_weights - self.held_weights)

    @cached_property
    def held_out(self) -> EncodedTable:
        """The rows to judge by."""
        return self._part(self.held_weights)

    def _part(self, weights: np.ndarray) -> EncodedTable:
        part = replace(self.table, weights=weights).take(weights > 0)
        if self.table.weights is None:
            return replace(part, weights=None)
        return part


def ladder(field: str, rungs: Sequence[Any]) -> Axis:
    """The axis that moves one field of a dataclass to the next of `rungs`, or else to the one before."""

    def stepping(direction: int) -> Step:
        def step(setting: Any) -> Any:
            rung = rungs.index(getattr(setting, field)) + direction
            if not 0 <= rung < len(rungs):
                return None
            return replace(setting, **{field: rungs[rung]})

        return step

    return [stepping(1), stepping(-1)]


def tune(
    start: Setting,
    axes: Sequence[Axis],
    value_of: Callable[[Setting], float | None],
    affordable: Callable[[Setting, Setting], bool],
    passes: int = 1,
) -> Setting:
    """The best setting that coordinate ascent reaches from `start`.

    On each axis, the first step that helps is repeated for as long as it does. `value_of` is asked once for each
    setting, which must be hashable, and gives None for a trial that did not finish. `affordable(best, candidate)`
    says whether there is time for one more trial.
    """

    @cache
    def value(setting: Any) -> float:
        found = value_of(setting)
        return -math.inf if found is None else found

    def repeat(step: Step, best: Setting) -> Setting:
        while True:
            candidate = step(best)
            if candidate is None or not affordable(best, candidate) or value(candidate) <= value(best):
                return best
            best = candidate

    def climb(axis: Axis, best: Setting) -> Setting:
        for step in axis:
            reached = repeat(step, best)
            if reached != best:
                return reached
        return best

    best = start
    value(best)  # the start is always tried, and tried first
    for _ in range(passes):
        before = best
        for axis in axes:
            best = climb(axis, best)
        if best == before:
            break
    return best
