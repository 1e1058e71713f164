"""Learn a mixture of some columns, and draw their cells from it.

The mixture decides a cell's level and its rank there. The cell is then the stand-in of the real row of that rank,
which gives each column its own shape: its steps, its tails and its shared values.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cliquewise.data.design import Design
from cliquewise.data.encoded import EncodedTable, code_type
from cliquewise.data.points import RawPoints
from cliquewise.errors import no_notices
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.mixture.batches import Batches
from cliquewise.inference.mixture.cases import Scored, scored
from cliquewise.inference.mixture.question import Question
from cliquewise.inference.protocol import NO_EVIDENCE, Evidence, Rows
from cliquewise.model.mixture import ORDINARY, Classes
from cliquewise.runtime.clock import Deadline
from cliquewise.synthesis.columns import Cells, Column
from cliquewise.synthesis.regularities.plan import Plan
from cliquewise.synthesis.states import States, states_of
from cliquewise.training.mixture.exposure import never_handed_over
from cliquewise.training.mixture.train import fitting_rows, train_mixture_on
from cliquewise.training.settings import MixtureSettings

_CARE = 4.0  # times a mixture's usual effort: a classifier finds faults that hardly move a prediction
_PILOT_CELLS = 1_000_000
_FEWEST_IN_A_PILOT, _MOST_IN_A_PILOT = 5000, 60_000
_RUNS_TO_COMPLETE = 16  # completing a row weighs it under every run


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """Which of the real rows a mixture learns from, and how they count."""

    rows: np.ndarray
    weights: np.ndarray | None
    design: Design | None


@dataclass(frozen=True, eq=False)
class Ranking:
    """One column's real rows, by level and then by value."""

    codes: np.ndarray  # of the rows, in that order
    reached: np.ndarray  # the weight of the rows before each, and then of all
    bounds: np.ndarray  # the same at the start of each level

    @classmethod
    def of(cls, codes: np.ndarray, levels: np.ndarray, weights: np.ndarray, level_count: int) -> Ranking:
        order = np.lexsort((codes, levels))
        reached = np.append(0, np.cumsum(weights[order]))
        return cls(codes[order], reached, reached[np.searchsorted(levels[order], np.arange(level_count + 1))])

    def at(self, levels: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """The code of the row at that share of each level."""
        targets = self.bounds[levels] + shares * (self.bounds[levels + 1] - self.bounds[levels])
        return self.codes.take(np.searchsorted(self.reached, targets, "right") - 1, mode="clip")


class Drawer:
    def __init__(
        self,
        plan: Plan,
        columns: Sequence[Column],
        training: TrainingRows,
        settings: MixtureSettings,
        deadline: Deadline,
        rng: np.random.Generator,
    ) -> None:
        self.columns = list(columns)
        self._plan = plan
        self._rng = rng
        self._states: list[States] = states_of(plan, self.columns, training.rows)
        rows = self._encoded({column: plan.margin(column).safe_values[training.rows] for column in columns})
        points = {at: RawPoints(values) for at, values in rows.points.items()}
        variables = tuple(states.variable for states in self._states)
        table = EncodedTable(variables, rows.codes, training.weights, raw_points=points, design=training.design)
        with never_handed_over():
            record = train_mixture_on(fitting_rows(table), settings, deadline, care=_CARE)
        assert isinstance(record.distribution, Classes)
        self.model = CompiledModel(record, settings.memory_limit)
        self._classes = record.distribution
        self._batches = Batches(self._classes)
        self._completing = Batches(replace(self._classes, runs=self._classes.runs[:_RUNS_TO_COMPLETE]))
        self._real = scored(self._classes, rows)[0]
        self._rankings = [
            Ranking.of(column.codes[training.rows], levels, table.row_weights, count)
            for column, levels, count in zip(columns, self._real.levels.T, self._classes.levels)
        ]
        pilot = self.draw(int(np.clip(_PILOT_CELLS // len(columns), _FEWEST_IN_A_PILOT, _MOST_IN_A_PILOT)))
        # A large draw, from which the rank of a drawn score is read.
        self._pilot_scores = {
            at: np.sort(pilot.scores[pilot.levels[:, at] == ORDINARY, number])
            for number, at in enumerate(self._classes.scales)
        }

    def _encoded(self, cells: Cells) -> Rows:
        """With a gap for each column that the cells lack."""
        dtype = code_type(max(len(states.variable.states) for states in self._states))
        codes = np.full((len(self.columns), len(next(iter(cells.values())))), np.iinfo(dtype).max, dtype)
        points = {}
        for at, (column, states) in enumerate(zip(self.columns, self._states)):
            if column in cells:
                codes[at] = states.codes(cells[column])
            if column in cells and states.variable.bins is not None:
                points[at] = states.points(cells[column])
        return Rows(codes, points)

    def allows(self, position: int, logs: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Which values of a column have a state whose log-likelihood is finite."""
        return np.asarray(np.isfinite(logs)[self._states[position].codes(values)])

    def draw(self, count: int, evidence: Evidence = NO_EVIDENCE) -> Scored:
        with no_notices():
            return Question(self._batches, evidence).draw(count, self._rng)

    def complete(self, cells: Cells) -> Scored:
        """Rows that agree with these cells of some of the columns."""
        return self._completing.completed(scored(self._classes, self._encoded(cells))[0], self._rng)

    def cells(self, rows: Scored, shake: float = 0.0) -> Cells:
        """The values of the drawn rows. `shake` is the deviation of a little noise on their scores."""
        scores = dict(zip(self._classes.scales, rows.scores.T))
        cells = {}
        for at, (column, levels) in enumerate(zip(self.columns, rows.levels.T)):
            shares = self._rng.random(len(rows))
            if at in scores:
                pilot = self._pilot_scores[at]
                ranks = np.searchsorted(pilot, scores[at] + shake * self._rng.standard_normal(len(rows)))
                shares = np.where(levels == ORDINARY, (ranks + shares) / (pilot.size + 1), shares)
            cells[column] = self._plan.margin(column).draw(self._rankings[at].at(levels, shares), self._rng)
        return cells
