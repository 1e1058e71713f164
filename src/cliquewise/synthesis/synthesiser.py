"""Draw rows from a mixture, give them real cells, and keep those that break nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cliquewise.data.encoded import EncodedTable
from cliquewise.errors import CliquewiseError, no_notices, notify
from cliquewise.inference.mixture.batches import Batches
from cliquewise.inference.mixture.cases import scored
from cliquewise.inference.mixture.question import Question
from cliquewise.inference.protocol import NO_EVIDENCE, Evidence, Rows
from cliquewise.model.mixture import Classes
from cliquewise.synthesis.columns import Donors, Draft
from cliquewise.synthesis.frames import Frames
from cliquewise.synthesis.regularities import determinants, find_absences
from cliquewise.synthesis.rules import Rule

_PILOT_CELLS, _FEWEST_IN_A_PILOT, _MOST_IN_A_PILOT = 1_000_000, 5000, 60_000
_CELLS_A_BLOCK = 2_000_000
_ROWS_TO_GIVE_UP, _LEAST_KEPT = 20_000, 1e-3
_SHOWN = 5


def real_draft(table: EncodedTable) -> Draft:
    points = {at: table.points[at] for at, variable in enumerate(table.variables) if variable.bins}
    return Draft(np.broadcast_to(np.arange(table.rows), table.codes.shape), points)


def _listed(phrases: Sequence[str]) -> str:
    return "; ".join(phrases[:_SHOWN]) + f"; and {len(phrases) - _SHOWN:,} more" * (len(phrases) > _SHOWN)


class Synthesiser:
    def __init__(
        self, table: EncodedTable, frames: Frames, classes: Classes, rules: Sequence[Rule], rng: np.random.Generator
    ) -> None:
        self._table, self._frames, self._classes, self._rules, self._rng = table, frames, classes, rules, rng
        self._batches, count = Batches(classes), len(table.variables)
        self._real, points = scored(classes, Rows(table.codes, table.points))[0], real_draft(table).points
        pilot = Question(self._batches, NO_EVIDENCE).draw(
            int(np.clip(_PILOT_CELLS // count, _FEWEST_IN_A_PILOT, _MOST_IN_A_PILOT)), rng
        )
        self._donors, names = Donors(table, classes, self._real, pilot), [variable.name for variable in table.variables]
        values = [
            np.unique(points[at], return_inverse=True)[1]
            if at in points
            else frames.labels(at).rank("dense").fill_null(0).to_numpy().astype(np.int64)
            for at in range(count)
        ]
        self._defined = {names.index(rule.column) for rule in rules if rule.column}
        self._causes = determinants(values, [at in points for at in range(count)])
        self._causes = {
            effect: cause for effect, cause in self._causes.items() if self._defined.isdisjoint((effect, cause))
        }
        self._absences = find_absences(
            table.variables, classes, self._real.levels.T, points, {*self._causes, *self._defined}
        )
        if phrases := [f"{names[effect]} follows from {names[cause]}" for effect, cause in self._causes.items()]:
            notify(f"Kept as in the real rows: {_listed(phrases)}.")
        if self._absences.phrases:
            notify(
                f"Absent from the real rows far beyond chance, and so from these: {_listed(self._absences.phrases)}."
            )

    def _held_to(self, draft: Draft, evidence: Evidence) -> np.ndarray:
        """Set the columns that follow from others, and return the rows that still agree with the evidence."""
        fits = np.ones(len(draft), bool)
        for member, (low, _) in evidence.ranges.items():
            if member in evidence.exact:
                draft.points[member][:], draft.donors[member] = low, self._donors.nearest(member, low)
        for effect, cause in self._causes.items():
            if effect not in evidence.exact:
                draft.donors[effect] = draft.donors[cause]
                if effect in draft.points:
                    draft.points[effect] = self._donors.real_points[effect][draft.donors[cause]]
            else:
                fits &= self._donors.real_points[effect][draft.donors[cause]] == draft.points[effect]
        for member, logs in evidence.likelihoods.items():
            if ends := evidence.ranges.get(member):
                fits &= (ends[0] <= draft.points[member]) & (draft.points[member] <= ends[1])
            else:
                fits &= np.isfinite(logs).take(self._table.codes[member, draft.donors[member]], mode="clip")
        return fits

    def _candidates(self, question: Question, evidence: Evidence, count: int, misses: dict[str, int]) -> Draft:
        draft, kept = self._donors.draft(question.draw(count, self._rng), set(self._causes.values()), self._rng)
        failing = {"the given values": ~self._held_to(draft, evidence)}
        rows = self._frames.typed(draft if self._rules else draft.take(np.arange(0)))
        for rule in self._rules:
            if rule.column and rows.columns.index(rule.column) not in evidence.likelihoods:
                draft.defined[rule.column] = values = rule.values(rows)
                rows = self._frames.typed(draft)
                if rule.bins and values.dtype.is_numeric():
                    kept &= values.is_between(rule.bins.lows[0], rule.bins.highs[-1]).fill_null(True).to_numpy()
        failing |= {f"the rule {rule.text!r}": rule.broken(rows) for rule in self._rules}
        levels = np.take_along_axis(self._real.levels.T, draft.donors, axis=1)
        failing["what is absent from the real rows"] = self._absences.broken(levels, draft.points)
        for name, broken in failing.items():
            kept, misses[name] = kept & ~broken, misses.get(name, 0) + int(broken.sum())
        return draft.take(np.flatnonzero(kept))

    def blocks(self, count: int, evidence: Evidence) -> Iterator[Any]:
        """Frames that come to so many rows. There is always one."""
        with no_notices():
            question = Question(self._batches, evidence)
        done, tried, misses, most = 0, 0, dict[str, int](), max(_CELLS_A_BLOCK // len(self._table.variables), 1000)
        while True:
            size = int(min((count - done) * 1.1 * (tried + 1) / (done + 1) + 100, most))
            draft, tried = self._candidates(question, evidence, size, misses), tried + size
            draft = draft.take(np.arange(min(len(draft), count - done)))
            if len(draft) or not count:
                yield self._frames.frame(draft, done)
            if (done := done + len(draft)) == count:
                return
            if tried >= _ROWS_TO_GIVE_UP and done < _LEAST_KEPT * tried:
                worst = max(misses, key=misses.__getitem__)
                raise CliquewiseError(
                    f"Too few rows can be made: {misses[worst]:,} of {tried:,} that were drawn go against {worst}."
                )
