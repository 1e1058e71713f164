"""Draw rows or whole subjects, work out what follows from them, and keep those that break and reveal nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cliquewise.data.design import Design
from cliquewise.data.encoded import EncodedTable
from cliquewise.errors import CliquewiseError
from cliquewise.inference.mixture.cases import Scored
from cliquewise.inference.protocol import NO_EVIDENCE, Evidence
from cliquewise.model.rarity import FEWEST_SUBJECTS
from cliquewise.runtime.clock import Deadline
from cliquewise.synthesis.columns import Cells, Column, taken
from cliquewise.synthesis.critic import Critic
from cliquewise.synthesis.drawing import Drawer, TrainingRows
from cliquewise.synthesis.regularities.plan import Plan
from cliquewise.synthesis.spacing import PILOT_ROWS, Copies, Spacing, may_lean, needs_spacing
from cliquewise.synthesis.subjects import Subjects
from cliquewise.training.settings import MixtureSettings

_CELLS_A_BLOCK = 2_000_000
_ROWS_TO_GIVE_UP, _LEAST_KEPT = 20_000, 1e-3
_SHAKES = (0.02, 0.04, 0.08, 0.16)  # of a row's scores, in turn, to move it off a traceable value
_TRIES_A_ROW = 12  # of a subject
_TIME_FOR_SUBJECTS = 0.25  # of the time limit
_TIME_FOR_ROWS = 0.75  # of what is left, where a critic needs the rest
_FEWEST_TO_CRITICISE, _MOST_TO_CRITICISE = 2000, 25_000  # real rows; on fewer, trees find more noise than faults
_MOST_COLUMNS_TO_CRITICISE = 40
_DRAWS_A_REAL_ROW = 3
_LEAST_AGREEMENT = 0.25  # between the rows of one subject, for its average to be drawn
_MOST_AVERAGES = 10
_TRACEABLE = "the real rows' rare values"


@dataclass(frozen=True, eq=False)
class Block:
    cells: Cells
    subjects: np.ndarray  # each row's, rising, and numbered from 0 across all blocks
    start: int  # the rows that have gone before


class Synthesiser:
    """A subject's constant columns come from a mixture of subjects, and then its rows from a mixture of rows."""

    def __init__(
        self, plan: Plan, table: EncodedTable, settings: MixtureSettings, deadline: Deadline, rng: np.random.Generator
    ) -> None:
        self._plan = plan
        self._rng = rng
        self._misses: Counter[str] = Counter()
        self._tried = 0
        subjects = plan.subjects
        columns = plan.free
        training = TrainingRows(np.arange(table.rows), table.weights, table.design)
        self._sizes: Column | None = None
        self._counters = [column for column in columns if _counts_rows(column, subjects)]
        if subjects.have_several_rows:
            self._sizes = Column("the rows of a subject", subjects.sizes[subjects.of_rows].astype(float))
            columns += [self._sizes, *_averages([each for each in columns if each not in self._counters], subjects)]
            fixed = {self._sizes, *plan.given}
            constants = [each for each in columns if each in fixed or subjects.is_constant(each)]
            one_each = _one_row_each(subjects, table, rng)
            self._heads = Drawer(plan, constants, one_each, settings, deadline.share(_TIME_FOR_SUBJECTS), rng)
            by_subject = Design(subjects.of_rows, np.zeros(subjects.sizes.size, np.int64), True)
            training = TrainingRows(training.rows, table.row_weights, by_subject)
        criticised = self._sizes is None and not plan.given and table.rows >= _FEWEST_TO_CRITICISE
        self._rows = Drawer(plan, columns, training, settings, deadline.share(_TIME_FOR_ROWS**criticised), rng)
        if self._sizes is None:
            self._heads = self._rows
        self.model = self._heads.model  # that evidence is put to
        # Evidence may lie where there are no real rows, and filters know only those, so with it there are none.
        self._filters: list[Critic | Spacing | Copies] = []
        self._subject_filter: Copies | None = None
        if criticised and not deadline.passed() and (critic := self._trained_critic(table, deadline, rng)):
            self._filters.append(critic)

    def _pilot(self, count: int) -> tuple[Cells, int]:
        """Those of so many draws that are kept, and their number. What they go against is not counted."""
        cells, subjects = self._some(count, NO_EVIDENCE)
        self._misses.clear()
        self._tried = 0
        return cells, subjects.size

    def _add_spacing(self, count: int) -> None:
        columns = [column for column in self._plan.columns if column.variable is not None]
        if self._plan.given or not may_lean(columns):
            return
        pilot, kept = self._pilot(PILOT_ROWS)
        if not kept:
            return
        if self._sizes is None and needs_spacing(columns, count):
            self._filters.append(Spacing(columns, pilot))
            return
        subjects = self._plan.subjects
        columns = [column for column in columns if column not in self._plan.codes]
        constants = [column for column in columns if subjects.is_constant(column)]
        if len(constants) > 1:
            self._subject_filter = Copies(constants, subjects, pilot, self._rng)
            pilot = self._pilot(PILOT_ROWS)[0]
        if len(columns) > max(len(constants), 1):
            self._filters.append(Copies(columns, subjects, pilot, self._rng))

    def _trained_critic(self, table: EncodedTable, deadline: Deadline, rng: np.random.Generator) -> Critic | None:
        """None where hardly any draw is kept as it is."""
        plan = self._plan
        columns = plan.columns[:_MOST_COLUMNS_TO_CRITICISE]
        count = min(table.rows, _MOST_TO_CRITICISE)
        drawn, kept = self._pilot(_DRAWS_A_REAL_ROW * count)
        if kept < count:
            return None
        # Each row has its weight's chance, and none comes twice, or the held-out rows would be seen in training.
        chances = table.row_weights / table.row_weights.max()
        rows = rng.permutation(np.flatnonzero(rng.random(table.rows) < chances))[:count]
        real = {column: plan.margin(column).safe_values[rows] for column in columns}
        return Critic(columns, real, drawn, deadline, rng) if rows.size >= _FEWEST_TO_CRITICISE else None

    def blocks(self, count: int, evidence: Evidence) -> Iterator[Block]:
        """Blocks that come to so many rows. There is always one."""
        self._refuse_rare(evidence)
        self._add_spacing(count)
        most = max(_CELLS_A_BLOCK // len(self._plan.columns), 1000)
        done = 0
        subjects_done = 0
        asked = 0
        while True:
            size = int(min((count - done) * 1.1 * (asked + 1) / (done + 1) + 100, most))
            asked += size
            cells, subjects = self._some(size, evidence)
            wanted = np.arange(min(subjects.size, count - done))
            if wanted.size or not count:
                yield Block(taken(cells, wanted), subjects_done + subjects[wanted], done)
            done += wanted.size
            subjects_done += int(subjects.max(initial=-1)) + 1
            if done == count:
                return
            if self._tried >= _ROWS_TO_GIVE_UP and done < _LEAST_KEPT * self._tried:
                [(worst, misses)] = self._misses.most_common(1)
                raise CliquewiseError(
                    f"Too few rows can be made: {misses:,} of {self._tried:,} that were drawn go against {worst}."
                )

    def _refuse_rare(self, evidence: Evidence) -> None:
        for at, logs in evidence.likelihoods.items():
            column = self._heads.columns[at]
            holders = self._plan.subjects.count(self._heads.allows(at, logs, column.values))
            if column.is_label and holders < FEWEST_SUBJECTS:
                raise CliquewiseError(
                    f"Fewer than {FEWEST_SUBJECTS} subjects have the given {column.name}, so rows like theirs would "
                    "describe them."
                )

    def _given(self, cells: Cells, evidence: Evidence) -> np.ndarray:
        """Set the numbers that were given exactly. Returns which rows go against the evidence."""
        broken = np.zeros(len(cells[self._heads.columns[0]]), bool)
        for at, logs in evidence.likelihoods.items():
            values = cells[self._heads.columns[at]]
            if at in evidence.exact:
                values[:] = evidence.ranges[at][0]
            elif at in evidence.ranges:
                low, high = evidence.ranges[at]
                broken |= ~((low <= values) & (values <= high))
            else:
                broken |= ~self._heads.allows(at, logs, values)
        self._misses["the given values"] += int(broken.sum())
        return broken

    def _some(self, count: int, evidence: Evidence) -> tuple[Cells, np.ndarray]:
        return self._some_subjects(count, evidence) if self._sizes else self._some_rows(count, evidence)

    def _some_rows(self, count: int, evidence: Evidence) -> tuple[Cells, np.ndarray]:
        drawn = self._rows.draw(count, evidence)
        cells = self._rows.cells(drawn)
        broken = self._given(cells, evidence)
        cells, kept = self._finished(drawn, cells, {column: cells[column] for column in self._plan.given})
        rows = np.flatnonzero(kept & ~broken)
        return taken(cells, rows), np.arange(rows.size)

    def _some_subjects(self, count: int, evidence: Evidence) -> tuple[Cells, np.ndarray]:
        """About so many rows, and each one's subject. A row that cannot be drawn in a few tries is left out."""
        assert self._sizes is not None
        heads = self._heads.cells(self._heads.draw(int(count / self._plan.subjects.sizes.mean()) + 1, evidence))
        sizes = heads[self._sizes].astype(np.int64) * ~self._given(heads, evidence)
        self._tried += int(np.count_nonzero(sizes == 0))
        subjects = np.repeat(np.arange(sizes.size), sizes)
        fixed = taken(heads, subjects)
        for column in (each for each in self._heads.columns if each in self._plan.given):
            if not self._plan.subjects.is_constant(column):  # it must meet the evidence, and still vary
                fixed[column] = self._rng.permutation(fixed[column])
        for counter in (each for each in self._counters if each not in fixed):
            fixed[counter] = counter.distinct[0] + np.arange(subjects.size) - (np.cumsum(sizes) - sizes)[subjects]
        cells = {column: np.empty(subjects.size) for column in self._plan.columns}
        waiting = np.arange(subjects.size)
        for _ in range(_TRIES_A_ROW):
            if not waiting.size:
                break
            known = taken(fixed, waiting)
            drawn = self._rows.complete(known)
            tried, kept = self._finished(drawn, self._rows.cells(drawn) | known, known)
            for column, values in cells.items():
                values[waiting] = tried[column]
            waiting = waiting[~kept]
        rows = np.setdiff1d(np.arange(subjects.size), waiting)
        if self._subject_filter is not None:
            _, firsts, owners = np.unique(subjects[rows], return_index=True, return_inverse=True)
            rows = rows[self._subject_filter.keeps(taken(cells, rows[firsts]))[owners]]
        return taken(cells, rows), np.unique(subjects[rows], return_inverse=True)[1]

    def _finished(self, drawn: Scored, cells: Cells, fixed: Cells) -> tuple[Cells, np.ndarray]:
        """With the derived columns too, and which rows may be kept. Only the `fixed` cells stay if a row is shaken."""
        cells = self._plan.completed(cells)
        revealing = self._revealing(cells)
        for shake in _SHAKES:
            rows = np.flatnonzero(revealing)
            again = self._plan.completed(self._rows.cells(drawn.take(rows), shake) | taken(fixed, rows))
            revealing[rows] = self._revealing(again)
            for column in again.keys() - fixed.keys():
                cells[column][rows] = again[column]
        failing = [(_TRACEABLE, revealing), ("the ranges of the real columns", self._outside(cells))]
        failing += [(condition.phrase, condition.broken(cells)) for condition in self._plan.conditions]
        self._tried += len(drawn)
        for phrase, broken in failing:
            self._misses[phrase] += int(broken.sum())
        kept = ~np.any([broken for _, broken in failing], axis=0)
        for each in self._filters:
            kept[kept] = each.keeps(taken(cells, np.flatnonzero(kept)))
        return cells, kept

    def _guarded(self) -> list[Column]:
        """The table's own columns, but for those that the caller or a count sets."""
        exempt = {*self._plan.given, *self._counters}
        return [column for column in self._plan.columns if column.variable is not None and column not in exempt]

    def _revealing(self, cells: Cells) -> np.ndarray:
        revealing = np.zeros(len(cells[self._plan.columns[0]]), bool)
        for column in self._guarded():
            revealing |= self._plan.margin(column).reveals(cells[column])
        return revealing

    def _outside(self, cells: Cells) -> np.ndarray:
        outside = np.zeros(len(cells[self._plan.columns[0]]), bool)
        for column in self._guarded():
            derived = column in self._plan.derivations and column.is_quantity
            if derived and self._plan.sources(column).isdisjoint(self._plan.given):
                outside |= self._plan.margin(column).outside(cells[column])
        return outside


def _one_row_each(subjects: Subjects, table: EncodedTable, rng: np.random.Generator) -> TrainingRows:
    order = rng.permutation(table.rows)
    rows = order[np.unique(subjects.of_rows[order], return_index=True)[1]]
    if table.design is None:
        return TrainingRows(rows, None, None)
    return TrainingRows(rows, table.row_weights[rows], table.design.take(rows))


def _counts_rows(column: Column, subjects: Subjects) -> bool:
    """Whether it numbers each subject's rows, as a visit's number does."""
    if not (subjects.have_several_rows and column.is_quantity and column.known.all()):
        return False
    order = np.lexsort((column.values, subjects.of_rows))
    starts = np.cumsum(subjects.sizes) - subjects.sizes
    return bool(
        (column.values[order] - column.distinct[0] == np.arange(order.size) - starts.repeat(subjects.sizes)).all()
    )


def _averages(columns: list[Column], subjects: Subjects) -> list[Column]:
    """Each subject's mean rank in the numbers on which its rows agree most. Drawn with it, they make its rows agree."""
    found = []
    for column in columns:
        if column.is_quantity and not subjects.is_constant(column):
            ranks = np.searchsorted(np.sort(column.values), column.values[column.known]).astype(float)
            owners = subjects.of_rows[column.known]
            counts = np.bincount(owners, minlength=subjects.sizes.size)
            means = np.where(counts, np.bincount(owners, ranks, counts.size) / counts.clip(1), np.nan)
            degrees = ranks.size - np.count_nonzero(counts)
            agreement = 1 - np.sum((ranks - means[owners]) ** 2) / max(degrees, 1) / ranks.var()
            if degrees and agreement > _LEAST_AGREEMENT:
                found.append((agreement, Column(f"the average of {column.name}", means[subjects.of_rows])))
    return [average for _, average in sorted(found, key=lambda each: -each[0])[:_MOST_AVERAGES]]
