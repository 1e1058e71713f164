"""One latent class model, with as many classes as were asked for, to be read as segments."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cliquewise.data.encoded import EncodedTable
from cliquewise.fitting.mixture.em import RunFit
from cliquewise.fitting.mixture.scales import training_rows
from cliquewise.inference.mixture.batches import Batches
from cliquewise.inference.mixture.cases import scored
from cliquewise.inference.mixture.runs import families_of, group_lengths
from cliquewise.inference.protocol import Rows
from cliquewise.model.mixture import Classes, MixtureFit, Run, Setting
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.interrupts import defer_interrupts
from cliquewise.runtime.policy import give_up
from cliquewise.runtime.threads import parallel_map
from cliquewise.training.mixture.runs import Runs
from cliquewise.training.settings import MixtureSettings

# EM finds a local peak, so many starts take a few rounds each, and the best of them go on until they settle.
_MOST_STARTS = 32
_FINALISTS = 4
_CYCLES_FOR_STARTS = 3e10  # some ten seconds of one core
_FIRST_ROUNDS = 30
_MOST_ROUNDS = 3000
_ROUNDS_WITH_DRAWN_GAPS = 90  # there the likelihood wanders and never settles
_SETTLED = 2e-8  # nats a row, in one round
_NEARLY_NO_ROWS = 1e-3  # of shrinkage at width 0, so that the fit is that of maximum likelihood, as BIC assumes
_ROUNDS_TO_REFIT = 60  # for each table of a multiple imputation


def _latent_classes(
    runs: Runs, count: int, width: int, deadline: Deadline, show: Callable[[str], None]
) -> tuple[Run, int]:
    """The likeliest run, with its largest class first, and the number of starts that it was chosen from."""
    shrinkage = _NEARLY_NO_ROWS if width == 0 else 1.0
    setting = Setting(count, width, states=shrinkage, tables=4 * shrinkage, numbers=1.0, rounds=0, apart=width == 0)
    settled = _SETTLED * runs.sample.weights.sum()

    def climb(fit: RunFit, rounds: int) -> RunFit:
        for _ in range(rounds):
            before = fit.log_likelihood
            if fit.rounds > 1 and deadline.passed():
                break
            fit.step()
            if abs(fit.log_likelihood - before) < settled:
                break
        return fit

    def begin(number: int) -> RunFit | None:
        if number and deadline.left() <= (deadline.time_limit or 0) / 2:
            return None
        show(f"start {number + 1}")
        fit = runs.prepared(setting, number)
        fit.start(count, runs.pooled)
        return climb(fit, _FIRST_ROUNDS)

    first = begin(0)
    assert first is not None
    defer_interrupts()
    starts = 1
    if count > 1:
        starts = int(np.clip(_CYCLES_FOR_STARTS / (_FIRST_ROUNDS * first.cycles(count)), _FINALISTS, _MOST_STARTS))
    fits = [first, *filter(None, parallel_map(begin, range(1, starts)))]
    fits.sort(key=lambda fit: -fit.log_likelihood)
    rounds = _MOST_ROUNDS if first.exact else _ROUNDS_WITH_DRAWN_GAPS
    finalists = parallel_map(lambda fit: climb(fit, rounds), fits[:_FINALISTS])
    run = max(finalists, key=lambda fit: fit.log_likelihood).run()
    order = np.argsort(-run.weights, kind="stable")
    arrays = (each.take(order, axis=-1) for each in (run.weights, run.tables, run.means, run.roots))
    return Run(run.tree, *arrays), len(fits)


def _free_parameters(classes: Classes, run: Run, apart: bool) -> int:
    """As BIC counts them. With `apart`, the numbers are independent within a class."""
    numbers = len(classes.scales)
    tables = (group_lengths(families_of(run.tree, classes.levels)) - 1).sum()
    means = numbers * (classes.first_terms[-1] - len(classes.shifters))
    covariances = numbers if apart else numbers * (numbers + 1) // 2
    return int(run.classes * (1 + tables + means + covariances) - 1)


def segments(
    table: EncodedTable, runs: Runs, settings: MixtureSettings, deadline: Deadline, show: Callable[[str], None]
) -> Classes:
    """The mixture of one run, with its likelihood on the table."""
    count = settings.classes or 1
    width = settings.treewidth or 0
    run, starts = _latent_classes(runs, count, width, deadline, show)
    if count > 1 and starts < _MOST_STARTS:
        give_up(f"There was time for {starts} of the usual {_MOST_STARTS} starts.")
    if deadline.passed():
        give_up("Time ran out, so the classes may not have settled.")

    classes = replace(runs.classes, runs=(run,))
    rows, stretch = scored(classes, Rows.of(table))
    # A wild value was unknown to the fit, and would decide the criterion alone.
    wild = np.isnan(training_rows(classes, table, np.random.default_rng(0)).scores)
    rows.scores[wild] = np.nan
    logs = Batches(classes).log_likelihoods(rows) + stretch
    fit = MixtureFit(
        Setting(run.classes, width, states=1.0, tables=4.0, numbers=1.0, rounds=_ROUNDS_TO_REFIT, apart=width == 0),
        log_likelihood=float(np.average(logs, weights=table.weights)),
        parameters=_free_parameters(classes, run, apart=width == 0),
    )
    return replace(classes, fit=fit)
