"""Synthetic rows from a private model. They are made of the release alone, and so cost no more privacy."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from cliquewise.errors import CliquewiseError
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import NO_EVIDENCE, Evidence
from cliquewise.model.rarity import on_grid
from cliquewise.model.variable import Variable
from cliquewise.privacy.cells import BOOLEAN, INTEGER, NUMBER, TEXT, Stored
from cliquewise.privacy.rounding import rounded_draws
from cliquewise.privacy.train import Release
from cliquewise.synthesis.columns import LABEL, Cells, Column, taken
from cliquewise.synthesis.private_frames import stored_column
from cliquewise.synthesis.rules import Constraint, read_rule
from cliquewise.tables.frames.decode import frame_of, points_series, state_labels

_CELLS_A_BLOCK = 2_000_000
_ROWS_TO_READ_RULES = 2000  # drawn to stand for the real rows, on which a rule is first tried
_ROWS_TO_GIVE_UP = 20_000
_LEAST_KEPT = 1e-3


def _is_quantity(variable: Variable) -> bool:
    return variable.bins is not None or variable.counted


class PrivateSynthesiser:
    def __init__(
        self, release: Release, model: CompiledModel, rules: str | Iterable[str], rng: np.random.Generator
    ) -> None:
        self._release = release
        self._model = model
        self._rng = rng
        self._misses: Counter[str] = Counter()
        self._columns = list(map(self._column, model.variables, self._values(_ROWS_TO_READ_RULES, NO_EVIDENCE)))
        self._constraints = [read_rule(rule, self._columns) for rule in ([rules] if isinstance(rules, str) else rules)]

    @staticmethod
    def _column(variable: Variable, values: np.ndarray) -> Column:
        if _is_quantity(variable):
            return Column(variable.name, values, variable.bins.kind if variable.bins else NUMBER, variable=variable)
        return Column(variable.name, values, LABEL, state_labels(variable), variable)

    def _values(self, count: int, evidence: Evidence) -> list[np.ndarray]:
        """For each variable, the points or the positions of labels of so many rows; NaN for a gap."""
        forest = self._model.network.whole.given(evidence.likelihoods).forest
        columns = []
        for at, (variable, codes) in enumerate(zip(self._model.variables, rounded_draws(forest, count, self._rng))):
            if variable.bins is not None:
                columns.append(variable.bins.draw(codes, self._rng, evidence.ranges.get(at)))
            elif variable.counted:
                parts = evidence.parts.get(at, ())
                values = np.array(variable.states, float)
                values[[part.state for part in parts]] = [part.label for part in parts]
                columns.append(values[codes])
            else:
                columns.append(np.where(codes == variable.missing_state, np.nan, codes))
        return columns

    def _definitions(self, evidence: Evidence) -> list[Constraint]:
        """The rules that set their column, each after those that set its inputs. Any other only rejects rows."""
        given = {self._columns[at] for at in evidence.likelihoods}
        waiting = list({each.target: each for each in self._constraints if each.target not in (None, *given)}.values())
        ordered = []
        while waiting:
            targets = {each.target for each in waiting}
            ready = [each for each in waiting if targets.isdisjoint(each.expression.inputs.values())]
            ordered += ready
            waiting = [each for each in waiting if each not in ready] if ready else waiting[:-1]
        return ordered

    def _kept_rows(self, count: int, evidence: Evidence) -> Cells:
        cells = dict(zip(self._columns, self._values(count, evidence)))
        for definition in self._definitions(evidence):
            target = definition.target
            assert target is not None
            values = definition.formula(*(cells[column] for column in definition.expression.inputs.values()))
            cells[target] = on_grid(np.where(np.isfinite(values), values, np.nan), target.grain)
        kept = np.ones(count, bool)
        for constraint in self._constraints:
            broken = constraint.broken(cells)
            self._misses[constraint.expression.rule] += int(broken.sum())
            kept &= ~broken
        return taken(cells, np.flatnonzero(kept))

    def _frame(self, cells: Cells, start: int) -> Any:
        """Each row is a subject of its own, with a new number. A column that the noise hid is all gaps."""
        library = self._model.record.library
        privacy = self._model.record.privacy
        drawn = {column.name: column for column in self._columns}
        count = len(cells[self._columns[0]])
        columns = {}
        for stored in self._release.columns:
            levels = None
            if column := drawn.get(stored.name):
                series = column.series(cells[column])
                levels = None if column.labels is None else column.labels.drop_nulls()
                if column.variable and column.variable.bins and column.variable.bins.zone:
                    series = points_series(cells[column], column.kind, zone=column.variable.bins.zone)
            elif privacy and stored.name == privacy.subject:
                series = pl.int_range(start + 1, start + count + 1, eager=True)
                stored = stored if stored.kind == TEXT else Stored(stored.name, INTEGER)
            else:
                kind = NUMBER if stored.kind in (TEXT, INTEGER, BOOLEAN) else stored.kind
                series = points_series(np.full(count, np.nan), kind, stored.kind == INTEGER, stored.zone)
            columns[stored.name] = stored_column(series, stored, library, levels)
        return frame_of(columns, library)

    def frames(self, count: int, evidence: Evidence) -> Iterator[Any]:
        """Frames that come to so many rows. There is always one."""
        most = max(_CELLS_A_BLOCK // len(self._columns), 1000)
        done = 0
        tried = 0
        while True:
            size = min((count - done) * (tried + 1) // (done + 1), most)
            cells = self._kept_rows(size, evidence)
            wanted = np.arange(min(len(cells[self._columns[0]]), count - done))
            if wanted.size or not count:
                yield self._frame(taken(cells, wanted), done)
            done += wanted.size
            tried += size
            if done == count:
                return
            if tried >= _ROWS_TO_GIVE_UP and done < _LEAST_KEPT * tried:
                [(rule, misses)] = self._misses.most_common(1)
                raise CliquewiseError(
                    f"Too few rows can be made: {misses:,} of {tried:,} that were drawn go against the rule {rule!r}."
                )
