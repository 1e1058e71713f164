"""A linear or integer programme to maximise, on HiGHS. Rows and columns can be added between solves."""

from collections.abc import Sequence

import highspy
import numpy as np

from cliquewise.runtime.clock import Deadline

Entries = Sequence[tuple[Sequence[int] | np.ndarray, Sequence[float] | np.ndarray]]


def _compressed(lines: Entries) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    starts = np.cumsum([0, *(len(indices) for indices, _ in lines)])
    indices, values = (np.concatenate([[], *(line[part] for line in lines)]) for part in (0, 1))
    return int(starts[-1]), starts[:-1].astype(np.int32), indices.astype(np.int32), values


class Programme:
    def __init__(self, **options: bool | float | str) -> None:
        self._highs = highspy.Highs()
        self._highs.silent()
        for name, value in {"mip_rel_gap": 0.0, "mip_abs_gap": 1e-7, **options}.items():
            self._highs.setOptionValue(name, value)
        self._highs.changeObjectiveSense(highspy.ObjSense.kMaximize)

    def add_columns(
        self, costs: Sequence[float] | np.ndarray, upper: float = np.inf, entries: Entries | None = None
    ) -> range:
        """Variables from 0 to `upper`, each with its (rows, coefficients) in rows that exist."""
        first = self._highs.getNumCol()
        count = len(costs)
        matrix = _compressed(entries) if entries else (0, np.zeros(count, np.int32), np.empty(0, np.int32), np.empty(0))
        self._highs.addCols(count, np.asarray(costs, float), np.zeros(count), np.full(count, upper), *matrix)
        return range(first, first + count)

    def add_rows(self, entries: Entries, upper: float | Sequence[float], lower: float = -np.inf) -> range:
        first = self._highs.getNumRow()
        count = len(entries)
        self._highs.addRows(count, np.full(count, lower), np.full(count, upper, float), *_compressed(entries))
        return range(first, first + count)

    def make_integer(self, columns: Sequence[int], start: np.ndarray | None = None) -> None:
        kinds = np.full(len(columns), highspy.HighsVarType.kInteger, np.uint8)
        self._highs.changeColsIntegrality(len(columns), np.array(columns, np.int32), kinds)
        self._highs.clearSolver()
        # None of these looks at the clock, and on a large programme each can take minutes.
        for step in ("mip_detect_symmetry", "mip_heuristic_run_feasibility_jump"):
            self._highs.setOptionValue(step, False)
        self._highs.setOptionValue("presolve", "off")
        if start is not None:
            self._highs.setSolution(len(start), np.arange(len(start), dtype=np.int32), start)

    def solve(self, deadline: Deadline) -> bool:
        """Whether it reached the optimum."""
        # HiGHS measures the limit of a linear programme against all of its runs together, and an integer one's alone.
        is_linear = not len(self._highs.getLp().integrality_) if deadline.limited else True
        self._highs.setOptionValue("time_limit", deadline.left() + is_linear * self._highs.getRunTime())
        if deadline.interrupted:
            return False
        # highspy's own handling of Ctrl-C shares its locks between solvers, so that only one could run at a time.
        polls = (self._highs.cbSimplexInterrupt, self._highs.cbIpmInterrupt, self._highs.cbMipInterrupt)
        for poll in polls:
            poll.subscribe(lambda event: event.interrupt(deadline.passed()))
        try:
            self._highs.run()
        finally:
            for poll in polls:
                poll.clear()
        return bool(self._highs.getModelStatus() == highspy.HighsModelStatus.kOptimal)

    @property
    def feasible(self) -> bool:
        return bool(self._highs.getInfo().primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible)

    @property
    def value(self) -> float:
        return float(self._highs.getInfo().objective_function_value)

    @property
    def integer_bound(self) -> float:
        return float(self._highs.getInfo().mip_dual_bound)

    @property
    def solution(self) -> np.ndarray:
        return np.array(self._highs.getSolution().col_value)

    @property
    def prices(self) -> np.ndarray:
        """Each row's dual: what a unit more of its upper bound would gain; never negative."""
        return np.maximum(np.nan_to_num(np.array(self._highs.getSolution().row_dual)), 0)
