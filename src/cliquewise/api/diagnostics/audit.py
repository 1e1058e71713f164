"""`audit`: synthetic rows, from any tool, beside the real ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from cliquewise.errors import CliquewiseError, not_found
from cliquewise.export.report.audit import Audit, BrokenOrder
from cliquewise.runtime.extras import require
from cliquewise.runtime.options import generator
from cliquewise.runtime.threads import thread_count, thread_limit
from cliquewise.synthesis.auditing import fidelity
from cliquewise.synthesis.auditing.leaks import Leaks
from cliquewise.synthesis.auditing.samples import NEW, Sample, of_other_subjects, read_sample, real_sample
from cliquewise.synthesis.auditing.shares import gaps
from cliquewise.synthesis.columns import Column
from cliquewise.synthesis.real import RealTable, read_real
from cliquewise.tables.encode import load_table
from cliquewise.tables.options import FILE_OPTIONS, ROW_ROLES, TableOptions, check_option_names, reading_of

_FEWEST_ROWS = 10
_TEST_SHARE = 0.25  # of the real rows, that stand in for held-out ones
_NO_SECRETS = "whether a column can be guessed better for the real rows than for others: that needs held-out rows"


def audit(
    real: Any,
    synthetic: Any,
    held_out: Any = None,
    *,
    subject: str | None = None,
    target: str | None = None,
    seed: int | None = 0,
    threads: int | None = None,
    **options: Unpack[TableOptions],
) -> Audit:
    """Whether synthetic rows leak the real ones, and how faithful they are. Passing is no guarantee of privacy.

    Parameters
    ----------
    held_out
        Real rows, of other subjects, that the synthesiser never saw.
    subject
        The column that says whose row it is. By default it is found, as in `synthesize`.
    target
        The column that a model is trained to predict from the synthetic rows; by default the last.
    options
        How the real table is read.
    """
    check_option_names(options, audit)
    require("sklearn", "An audit", "cliquewise[sklearn]")
    if weighting := next((role for role in ROW_ROLES if role in options), None):
        raise CliquewiseError(f"An audit counts each row once, so it takes no {weighting}.")
    with thread_limit(threads):
        table = read_real(load_table(real, options), subject)
        # The synthetic file need not be laid out as the real one is.
        by_default = {name: value for name, value in options.items() if name not in FILE_OPTIONS}
        made = read_sample(synthetic, table, reading_of(by_default), "synthetic")
        held = None if held_out is None else read_sample(held_out, table, reading_of(options), "held-out")
        if min(table.table.rows, len(made), len(made if held is None else held)) < _FEWEST_ROWS:
            raise CliquewiseError(f"An audit needs at least {_FEWEST_ROWS} rows in each table.")
        return _audit(table, made, held, target, generator(seed), threads)


def _target(columns: Sequence[Column], name: str | None) -> Column:
    named = {column.name: column for column in columns}
    if name is not None and name not in named:
        raise not_found("target names no column that both tables model:", name, named)
    return columns[-1] if name is None else named[name]


def _audit(
    table: RealTable, made: Sample, held: Sample | None, name: str | None, rng: np.random.Generator, threads: int | None
) -> Audit:
    import sklearn.ensemble  # noqa: F401 - its pool of threads can be limited only once it is loaded
    from threadpoolctl import threadpool_limits

    unchecked = [_NO_SECRETS] if held is None else []
    if held is not None and len(held := of_other_subjects(held, table)) < _FEWEST_ROWS:
        unchecked = [f"{_NO_SECRETS} of other subjects, and those given are the real subjects' own"]
        held = None
    columns = [each for each in table.columns if each in made.cells and (held is None or each in held.cells)]
    # Codes that are new throughout are meant to differ.
    alike = [each for each in columns if each not in table.codes or np.mean(made.cells[each] == NEW) < 0.5] or columns
    target = _target(alike, name)
    checks = Leaks(table, columns, made, held, rng).checks([target, *(each for each in columns if each is not target)])

    real = real_sample(table)
    shuffled = real.take(np.argsort(rng.permutation(len(real))[real.subjects], kind="stable"))
    training = shuffled
    test = held
    if test is None:
        border = int(_TEST_SHARE * len(real))
        test = shuffled.take(np.arange(border))
        training = shuffled.take(np.arange(border, len(real)))
    boosters = fidelity.Boosters(alike, table.subjects)
    # OpenMP's threads spin while they wait, and stall for minutes if other programs have the cores.
    with threadpool_limits(thread_count() if threads else 1):
        detection = boosters.detection(real if held is None else held, made, rng)
        error = boosters.error(target, made.take(rng.permutation(len(made))), test)
        real_error = boosters.error(target, training, test)
    column_gaps, pair_gaps = gaps(alike, table.subjects, made)
    orders = fidelity.broken_orders(alike, table.subjects, made)
    return Audit(
        passed=all(check.passed for check in checks),
        findings=tuple(check for check in checks if not check.passed),
        checks=tuple(checks),
        unchecked=tuple(unchecked),
        subject=table.subjects.name if table.subjects.have_several_rows else None,
        detection=detection,
        closeness=fidelity.closeness(alike, real, made, held, rng),
        copies=fidelity.copied_share(alike, real, made),
        chance_copies=fidelity.copied_share(alike, training, test),
        target=target.name,
        error=error,
        real_error=real_error,
        columns=column_gaps,
        pairs=pair_gaps,
        orders=tuple(BrokenOrder((low.name, high.name), share) for low, high, share in orders),
        held_out=held is not None,
    )
