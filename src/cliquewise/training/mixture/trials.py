"""What the tuner needs to know of a mixture: its settings, how one does on held-out rows, and what it costs."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cliquewise.inference.mixture.batches import log_sums
from cliquewise.model.mixture import Run, Setting
from cliquewise.model.rarity import FEWEST_SUBJECTS
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.interrupts import defer_interrupts
from cliquewise.runtime.policy import give_up
from cliquewise.runtime.threads import parallel_map, thread_count
from cliquewise.training.mixture.exposure import Exposure, is_limited
from cliquewise.training.mixture.runs import Runs, Sample, held_out_logs
from cliquewise.training.tuning import Axis, ladder, tune

# The rungs of each setting. Shrinkages fall, because less is tried first.
_CLASSES = tuple(2**power for power in range(11))
_WIDTHS = (0, 1, 2, 3, 4, 6, 8, 11, 15)
_NUMBERS = (648.0, 216.0, 72.0, 24.0, 8.0, 8 / 3, 8 / 9)
_STATES = (*_NUMBERS[1:], 8 / 27)
_TABLES = (1024.0, 256.0, 64.0, 16.0, 4.0, 1.0)
_ROUNDS = (8, 16, 32, 64)
_PASSES = 3  # over all the axes; a fourth seldom moves

_FIRST_WIDTH = 2
_FIRST_CLASSES_A_ROOT = 0.25  # times the square root of the rows: on the cheap side of where most tables end
_MOST_ROWS_FOR_THE_FIRST = 30_000  # so that the first trial of a long table is still quick

_COST_OF_EXPOSURE = 1000.0  # nats a row for a whole unit past its limit: no gain in fit outweighs a hundredth
_EXPOSURE_TO_MENTION = 0.01
_SLIGHT_EXPOSURE = 0.001
_RETREATS = (("numbers", "states", "tables"), ("classes",), ("width",))  # the axes that step back together
_SHARE_TO_TUNE = 0.45  # of the effort; the rest is for the final runs
_RUNS_A_TRIAL = 2  # the fewest that show what averaging gains
_GAIN_OF_MANY_RUNS = 1.5  # over two, as a multiple of what two gain over one
_DOUBLINGS_TO_MANY = 3  # from two runs, by which nearly all of that is gained


@dataclass
class Effort:
    """Cycles, so that the result does not depend on the machine; or else the time that is left."""

    cycles: float
    deadline: Deadline
    spent: float = 0.0

    def left(self) -> float:
        """Seconds under a time limit, and otherwise cycles."""
        if self.deadline.limited or self.deadline.interrupted:
            return self.deadline.left()
        return self.cycles - self.spent

    def share(self, fraction: float) -> Effort:
        """A part of what is left."""
        return Effort(self.left() * fraction, self.deadline.share(fraction))


@dataclass(frozen=True, eq=False)
class Trial:
    setting: Setting
    runs: list[Run]
    logs: np.ndarray  # of each held-out row, under the runs together
    value: float  # the mean of those that is expected from as many runs as can be afforded
    cost: float  # of one run, in the effort's unit
    exposure: float  # past its limit


class Trials:
    """Settings fitted to some rows and judged on the rest."""

    def __init__(
        self, runs: Runs, held_out: Sample, effort: Effort, most_parameters: int, show: Callable[[str], None]
    ) -> None:
        self._runs = runs
        self._held_out = held_out
        self._exposure = Exposure(runs, held_out) if is_limited(runs, held_out) else None
        self._most_parameters = most_parameters
        self._show = show
        self._for_final_runs = (1 - _SHARE_TO_TUNE) * effort.left()
        self._finished: dict[Setting, Trial] = {}
        self.effort = effort.share(_SHARE_TO_TUNE)
        self.cut_short = False  # whether a setting went untried for lack of effort

    def __len__(self) -> int:
        return len(self._finished)

    def _expected_value(self, logs: np.ndarray, final_runs: float) -> float:
        """The held-out log-likelihood of so many runs, from the `logs` of a few as (runs, rows)."""
        if final_runs < _RUNS_A_TRIAL:
            return -math.inf
        in_pairs = np.logaddexp(logs, np.roll(logs, 1, axis=0)) - math.log(2)
        of_one = np.average(logs.mean(axis=0), weights=self._held_out.weights)
        of_two = np.average(in_pairs.mean(axis=0), weights=self._held_out.weights)
        progress = min(math.log2(final_runs / 2) / _DOUBLINGS_TO_MANY, 1)
        return float(of_two + _GAIN_OF_MANY_RUNS * (of_two - of_one) * progress)

    def _try(self, setting: Setting) -> None:
        """Add a trial, unless time runs out."""

        def one(number: int) -> tuple[Run | None, float, np.ndarray | None]:
            run, cycles = self._runs.fit(setting, number, self.effort.deadline)
            if run is None:
                return None, cycles, None
            return run, cycles, held_out_logs(self._runs.classes, run, self._held_out)

        self._show(f"{setting.classes} classes at width {setting.width}")
        before = self.effort.left()
        count = max(thread_count(), _RUNS_A_TRIAL) if self.effort.deadline.limited else _RUNS_A_TRIAL
        runs, cycles, by_run = zip(*parallel_map(one, range(count)))
        self.effort.spent += sum(cycles)
        if None in runs:
            self.cut_short = True
            return
        defer_interrupts()
        logs = np.array(by_run)
        cost = (before - self.effort.left()) / count
        final_runs = min(self._for_final_runs / max(cost, 1e-9), self._most_parameters / runs[0].size)
        if not self._finished:  # the first setting is the one to beat, and gets its runs whatever they cost
            final_runs = max(final_runs, _RUNS_A_TRIAL)
        value = self._expected_value(logs, final_runs)
        together = log_sums(logs.T) - math.log(count)
        exposure = self._exposure.excess(runs, together) if self._exposure else 0.0
        self._finished[setting] = Trial(setting, list(runs), together, value, cost, exposure)

    def _penalised(self, setting: Setting) -> float:
        trial = self._finished[setting]
        return trial.value - _COST_OF_EXPOSURE * trial.exposure

    def _value_of(self, setting: Setting) -> float | None:
        """None if time ran out."""
        if setting not in self._finished:
            self._try(setting)
        return self._penalised(setting) if setting in self._finished else None

    def _retreat(self, setting: Setting, axes: Mapping[str, Axis]) -> Setting:
        """A setting within the limit on exposure, by the steps back that lose least for what they hide.

        A step is taken to cost what it did when last tried. This takes whatever effort it needs, but obeys the clock.
        """
        prices = dict.fromkeys(_RETREATS, 0.0)
        while prices and self._value_of(setting) is not None:
            here = self._finished[setting]
            if not _COST_OF_EXPOSURE * here.exposure:
                break
            names = min(prices, key=prices.__getitem__)
            tighter = setting
            for name in axes.keys() & names:
                _, step_back = axes[name]
                tighter = step_back(tighter) or tighter
            if tighter == setting:
                del prices[names]
                continue
            if self._value_of(tighter) is None:
                break
            there = self._finished[tighter]
            prices[names] = max(0.0, here.value - there.value) / max(here.exposure - there.exposure, _SLIGHT_EXPOSURE)
            if prices[names] == min(prices.values()):
                setting = tighter
        return max(self._finished, key=self._penalised, default=setting)

    def _affordable(self, best: Setting, candidate: Setting) -> bool:
        if best not in self._finished:
            return False
        if candidate in self._finished:
            return True
        cost = _RUNS_A_TRIAL * self._finished[best].cost * max(candidate.classes / best.classes, 1)
        affordable = self.effort.left() > cost
        self.cut_short |= not affordable
        return affordable

    def best(self, treewidth: int | None) -> Trial | None:
        """The trial that the tuner ends on, or None if there was no time for any."""
        rows = self._runs.sample.weights.sum()
        labels = int(np.count_nonzero(self._runs.classes.levels > 1))
        most_classes = max(min(rows / FEWEST_SUBJECTS, len(self._runs.sample.rows)), 1)
        classes = [count for count in _CLASSES if count <= most_classes]
        widths = [width for width in _WIDTHS if width < max(labels, 1)] if treewidth is None else [treewidth]

        rungs: dict[str, Sequence[float]] = {"classes": classes, "width": widths}
        if self._runs.classes.scales:
            rungs["numbers"] = _NUMBERS
        if labels:
            rungs["states"] = _STATES
        if labels > 1:
            rungs["tables"] = _TABLES
        rungs["rounds"] = _ROUNDS
        axes = {name: ladder(name, each) for name, each in rungs.items()}

        wanted = _FIRST_CLASSES_A_ROOT * math.sqrt(min(rows, _MOST_ROWS_FOR_THE_FIRST))
        first_classes = min(classes, key=lambda count: abs(math.log(count / wanted)))
        first_width = min(widths, key=lambda width: abs(width - _FIRST_WIDTH))
        # A covariance needs about as many imagined rows as it has columns.
        shrinkage = max(self._runs.classes.normals, Setting.numbers)
        first_numbers = min(_NUMBERS, key=lambda rung: abs(math.log(rung / shrinkage)))
        start = Setting(first_classes, first_width, numbers=first_numbers, apart=treewidth == 0)
        start = self._retreat(start, axes)
        best = self._finished.get(tune(start, list(axes.values()), self._value_of, self._affordable, _PASSES))
        if best is not None and any(trial.value > best.value for trial in self._finished.values()):
            give_up("A closer fit was passed over, since its likelihood would tell training rows from others.")
        if best is not None and best.exposure > _EXPOSURE_TO_MENTION:
            give_up("Its likelihood tells training rows from others more than it should. More time would lessen that.")
        return best
