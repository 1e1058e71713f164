"""The default mixture: choose a setting on held-out rows, and average as many runs of it as the effort allows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cliquewise.data.encoded import EncodedTable
from cliquewise.errors import CliquewiseError
from cliquewise.inference.mixture.cases import Scored
from cliquewise.model.mixture import Classes, MixtureFit, Run, Setting
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.options import generator
from cliquewise.runtime.policy import give_up, omissions
from cliquewise.runtime.threads import parallel_map
from cliquewise.training.mixture.network import Network
from cliquewise.training.mixture.plan import ROWS_FOR_A_FOREST, MixturePlan
from cliquewise.training.mixture.runs import Runs, Sample, held_out_logs
from cliquewise.training.mixture.trials import Effort, Trial, Trials
from cliquewise.training.settings import MixtureSettings
from cliquewise.training.tuning import Split

_FEWEST_RUNS = 4  # most of what averaging gains
_MOST_RUNS = 200  # past which it gains nothing that can be measured
_MOST_RUNS_WITH_COVARIATES = 12  # one run outweighs the rest in a wide row, and every answer pays for them all
_UNTUNED_RUNS = 8  # of two classes each, for a table too small to tune on
_FIRST_FINAL_RUN = 1000  # runs are seeded by their number, and those below are the trials'

_RUNS_TO_SPARE = 4  # under a time limit, the network is tried only if so many runs would still fit
_SHARE_FOR_THE_NETWORK = 0.06  # of the time that is left
_NETWORK_SHARES = np.array([0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9])  # of the mixture's weight, to choose from


def _split(table: EncodedTable, share: float, rng: np.random.Generator) -> Split:
    """Hold out clusters or, in a survey of too few of them, rows."""
    try:
        return Split.at_random(table, share, rng)
    except CliquewiseError:
        rows = Split.at_random(replace(table, weights=None, design=None), max(share, 2 / table.rows), rng)
        return Split(table, table.row_weights * rows.held_weights)


def _untuned(runs: Runs, treewidth: int | None) -> Classes:
    """A mixture of very few rows."""
    setting = Setting(2, min(treewidth or 0, 1), apart=treewidth == 0)
    fitted = [runs.fit(setting, number, Deadline())[0] for number in range(_UNTUNED_RUNS)]
    give_up("The rows were too few to hold some out, so no setting was tuned.")
    return replace(runs.classes, runs=tuple(filter(None, fitted)), fit=MixtureFit(setting))


def _network_share(best: Trial, logs: np.ndarray, weights: np.ndarray) -> float:
    """The network's weight that best predicts the held-out rows, allowing for what more runs will gain."""
    of_the_classes = best.logs + best.value - np.average(best.logs, weights=weights)
    shares = _NETWORK_SHARES[:, None]
    with np.errstate(divide="ignore"):
        together = np.logaddexp(np.log(shares) + logs, np.log1p(-shares) + of_the_classes)
    return float(_NETWORK_SHARES[(together @ weights).argmax()])


def _run_counts(classes: Classes, best: Trial, effort: Effort, plan: MixturePlan) -> tuple[int, int]:
    """How many runs to start, and how many there is room for. Under a time limit the clock stops them."""
    most = _MOST_RUNS_WITH_COVARIATES if classes.covariates else _MOST_RUNS
    room = int(np.clip(plan.most_parameters // best.runs[0].size, 1, most))
    if effort.deadline.limited:
        return room, room
    cost = best.cost * (1 + plan.passes / best.setting.rounds)
    affordable = 2 * round(effort.left() / cost / 2)  # an even number keeps two threads busy
    return min(max(affordable, _FEWEST_RUNS), room), room


def _record_limits(trials: Trials, best: Trial, rows: float, finished: int, room: int) -> None:
    """Say what the limits cost, for the summary."""
    if trials.cut_short:
        give_up(f"Tuning stopped at setting {len(trials):,}. Given more time by time_limit, it would try others.")
    if finished < min(_FEWEST_RUNS, room):
        give_up("Time ran short, so some runs are those of tuning, which did not see the held-out rows.")
    elif finished == room < _MOST_RUNS:
        give_up(f"It stopped at {room:,} runs, which is as large as a model of this table may be.")
    if best.setting.width and rows > ROWS_FOR_A_FOREST:
        give_up(f"Each forest was chosen on {ROWS_FOR_A_FOREST:,} of the rows, and fitted to them all.")


def ensemble(
    table: EncodedTable,
    rows: Scored,
    runs: Runs,
    settings: MixtureSettings,
    plan: MixturePlan,
    deadline: Deadline,
    show: Callable[[str], None],
) -> Classes:
    """The mixture, with its runs and how they were chosen. `runs` fits to all the `rows`."""
    if not plan.held_out_share:
        return _untuned(runs, settings.treewidth)
    classes = runs.classes
    rng = generator(settings.seed)
    effort = Effort(plan.cycles, deadline)

    held_weights = _split(table, plan.held_out_share, rng).held_weights
    training = Runs(classes, Sample.of(rows, table.row_weights - held_weights), int(rng.integers(2**62)))
    held_out = Sample.of(rows, held_weights)
    trials = Trials(training, held_out, effort, plan.most_parameters, show)
    best = trials.best(settings.treewidth)
    if best is None:
        give_up("Time ran out before any setting was tried, so there is one class.")
        return replace(classes, runs=(runs.pooled,), fit=MixtureFit(Setting(1, 0, apart=settings.treewidth == 0)))
    effort.spent += trials.effort.spent

    network_share = 0.0
    time_needed = _RUNS_TO_SPARE * best.cost if deadline.limited else 0.0
    if plan.network_effort is not None and deadline.left() > time_needed:
        show("one network")
        its_deadline = deadline.share(_SHARE_FOR_THE_NETWORK)
        with omissions():  # nobody reads its links, so what its search leaves out is not for the summary
            network = Network(table.variables, training, settings.treewidth, plan.network_effort, its_deadline)
        network_share = _network_share(best, held_out_logs(classes, network.run(training), held_out), held_out.weights)
    network_runs = [network.run(runs)] if network_share else []

    def fit_run(number: int) -> Run | None:
        show(f"run {number + 1:,}; Ctrl-C keeps those so far")
        return runs.fit(best.setting, _FIRST_FINAL_RUN + number, deadline)[0]

    count, room = _run_counts(classes, best, effort, plan)
    fitted = list(filter(None, parallel_map(fit_run, range(count))))
    _record_limits(trials, best, table.row_weights.sum(), len(fitted), room)
    fitted += best.runs[: max(min(_FEWEST_RUNS, room) - len(fitted), 0)]
    # The weights of each run sum to one.
    network_weight = np.array([len(fitted) * network_share / (1 - network_share)], np.float32)
    fitted += [replace(run, weights=network_weight) for run in network_runs]
    return replace(classes, runs=tuple(fitted), fit=MixtureFit(best.setting))
