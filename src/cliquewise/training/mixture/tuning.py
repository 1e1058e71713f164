"""Choose a mixture's settings on held-out rows, and then fit as many runs as the effort allows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from cliquewise.inference.mixture.batches import log_sums
from cliquewise.model.mixture import Run, Setting
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.interrupts import defer_interrupts
from cliquewise.runtime.threads import parallel_map, thread_count
from cliquewise.training.mixture.runs import Runs, Sample, held_out_logs

WIDTHS = (0, 1, 2, 3, 4, 6, 8, 11, 15)
_ROWS_A_CLASS, _MOST_CLASSES = 4, 1024
_SHARE_TO_SEARCH = 0.45
_FEWEST_RUNS, _MOST_RUNS = 4, 200
_WORTH_OF_MORE_RUNS = 1.5  # what many runs gain over two, as a multiple of what two gain over one


@dataclass
class Effort:
    """Cycles, so that the result does not depend on the machine; or else the time that is left."""

    cycles: float
    deadline: Deadline
    spent: float = 0.0

    def left(self) -> float:
        if self.deadline.limited or self.deadline.interrupted:
            return self.deadline.left()
        return self.cycles - self.spent

    def share(self, fraction: float) -> Effort:
        return Effort(self.left() * fraction, self.deadline.share(fraction))


@dataclass(frozen=True, eq=False)
class Trial:
    setting: Setting
    runs: list[Run]
    logs: np.ndarray  # of each held-out row, under the runs together
    worth: float
    cost: float  # of one run, in the effort's unit


class Tuner:
    def __init__(self, runs: Runs, held: Sample, effort: Effort, most_size: int, show: Callable[[str], None]) -> None:
        self._runs, self._held, self._most_size, self._show = runs, held, most_size, show
        self._whole, self.effort = effort.left(), effort.share(_SHARE_TO_SEARCH)
        self._trials: dict[Setting, Trial | None] = {}

    def _try(self, setting: Setting) -> Trial | None:
        def one(number: int) -> tuple[Run | None, float, np.ndarray | None]:
            run, cycles = self._runs.fit(setting, number, self.effort.deadline)
            return run, cycles, held_out_logs(self._runs.classes, run, self._held) if run else None

        self._show(f"{setting.classes} classes at width {setting.width}")
        before, count = self.effort.left(), max(thread_count(), 2) if self.effort.deadline.limited else 2
        runs, cycles, found = zip(*parallel_map(one, range(count)))
        self.effort.spent += sum(cycles)
        if None in runs:
            return None
        defer_interrupts()
        logs, cost = np.array(found), (before - self.effort.left()) / count
        single, pair = (
            np.average(each.mean(axis=0), weights=self._held.weights)
            for each in (logs, np.logaddexp(logs, np.roll(logs, 1, axis=0)) - math.log(2))
        )
        affordable = min((1 - _SHARE_TO_SEARCH) * self._whole / max(cost, 1e-9), self._most_size / runs[0].size)
        worth = pair + _WORTH_OF_MORE_RUNS * (pair - single) * min(math.log2(max(affordable, 0.1) / 2) / 3, 1)
        return Trial(
            setting, list(runs), log_sums(logs.T) - math.log(count), worth if affordable >= 2 else -math.inf, cost
        )

    def trial(self, setting: Setting) -> Trial | None:
        if setting not in self._trials:
            self._trials[setting] = self._try(setting)
        return self._trials[setting]

    def _climb(self, best: Trial, moves: Iterator[Callable[[Setting], Setting | None]]) -> Trial:
        """Repeat the first move that helps, for as long as it does."""
        for move in moves:
            start = best
            while (setting := move(best.setting)) and self.effort.left() > 2 * best.cost * max(
                setting.classes / best.setting.classes, 1
            ):
                if (trial := self.trial(setting)) is None or trial.worth <= best.worth:
                    break
                best = trial
            if best is not start:
                break
        return best

    def best(self, treewidth: int | None) -> Trial | None:
        rows, levels = self._runs.sample.weights.sum(), self._runs.classes.levels
        labels, numbers = int(np.count_nonzero(levels > 1)), len(self._runs.classes.scales)
        widths = [width for width in WIDTHS if width < max(labels, 1)] if treewidth is None else [treewidth]
        most = max(min(int(rows / _ROWS_A_CLASS), _MOST_CLASSES, len(self._runs.sample.rows)), 1)
        first = Setting(
            min(2 ** round(math.log2(max(math.sqrt(min(rows, 30_000)) / 4, 1))), most),
            widths[min(2, len(widths) - 1)],
            apart=treewidth == 0,
        )

        def scaled(field: str, factor: float, low: float, high: float) -> Callable[[Setting], Setting | None]:
            def move(setting: Setting) -> Setting | None:
                value = type(getattr(setting, field))(getattr(setting, field) * factor)
                return replace(setting, **{field: value}) if low <= value <= high else None

            return move

        def widened(step: int) -> Callable[[Setting], Setting | None]:
            def move(setting: Setting) -> Setting | None:
                at = widths.index(setting.width) + step
                return replace(setting, width=widths[at]) if 0 <= at < len(widths) else None

            return move

        axes = [[scaled("classes", 2, 1, most), scaled("classes", 0.5, 1, most)], [widened(1), widened(-1)]]
        axes += [[scaled("numbers", factor, 0.5, 512) for factor in (1 / 3, 3)]] * bool(numbers)
        axes += [[scaled("states", factor, 0.2, 300) for factor in (1 / 3, 3)]] * bool(labels)
        axes += [[scaled("tables", factor, 1, 3000) for factor in (1 / 4, 4)]] * (labels > 1)
        axes += [[scaled("rounds", 2, 6, 100), scaled("rounds", 0.5, 6, 100)]]
        best = self.trial(first)
        for _ in range(3):
            start = best
            for moves in axes:
                best = best and self._climb(best, iter(moves))
            if best is start:
                break
        return best


def many_runs(runs: Runs, trial: Trial, effort: Effort, most_size: int, show: Callable[[str], None]) -> list[Run]:
    room = int(np.clip(most_size // trial.runs[0].size, 1, _MOST_RUNS))
    count = room if effort.deadline.limited else min(max(2 * round(effort.left() / trial.cost / 2), _FEWEST_RUNS), room)

    def one(number: int) -> Run | None:
        show(f"run {number + 1:,}; Ctrl-C keeps those so far")
        return runs.fit(trial.setting, 1000 + number, effort.deadline)[0]

    return [run for run in parallel_map(one, range(count)) if run is not None]
