"""`audit`: synthetic rows, from any tool, beside the real ones."""

from __future__ import annotations

from itertools import combinations
from typing import Any, Unpack

import numpy as np

from cliquewise.data.encoded import EncodedTable
from cliquewise.errors import CliquewiseError, listing, no_notices
from cliquewise.export.report.audit import Audit, BrokenOrder, ColumnGap, PairGap
from cliquewise.model.names import Names
from cliquewise.runtime.extras import require
from cliquewise.runtime.options import generator
from cliquewise.synthesis import measures
from cliquewise.tables.case_reading import read_cases
from cliquewise.tables.encode import encode_table
from cliquewise.tables.options import FILE_OPTIONS, ROW_ROLES, TableOptions, check_option_names, reading_of

_BINS, _MOST_STATES, _PAIRS, _COLUMNS_FOR_PAIRS = 10, 14, 6, 80
_FEWEST_ROWS = 10


def _shown_states(real: EncodedTable, other: EncodedTable, at: int) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The commonest states in their order, then one for all the rest; and each table's rows among those."""
    variable, card = real.variables[at], real.cards[at]
    kept = np.sort(np.argsort(-np.bincount(real.codes[at], minlength=card), kind="stable")[:_MOST_STATES])
    places = np.full(card + 1, kept.size)
    places[kept] = np.arange(kept.size)
    first, second = (places.take(table.codes[at], mode="clip") for table in (real, other))
    rest = ["(other)"] * bool(max(first.max(), second.max()) == kept.size)
    return [*map(variable.describe, kept.tolist()), *rest], first, second


def _gaps(real: EncodedTable, synthetic: EncodedTable) -> tuple[tuple[ColumnGap, ...], tuple[PairGap, ...]]:
    shown, names = (
        [_shown_states(real, synthetic, at) for at in range(len(real.cards))],
        Names(each.name for each in real.variables),
    )
    columns, pairs = [], []
    for name, (states, *codes) in zip(names, shown):
        ours, theirs = (np.bincount(each, minlength=len(states)) / each.size for each in codes)
        columns.append(
            ColumnGap(
                name,
                float(np.abs(ours - theirs).sum() / 2),
                tuple(states),
                tuple(ours.tolist()),
                tuple(theirs.tolist()),
            )
        )
    for a, b in combinations(range(min(len(shown), _COLUMNS_FOR_PAIRS)), 2):
        shape = len(shown[a][0]), len(shown[b][0])
        ours, theirs = (
            np.bincount(first * shape[1] + second, minlength=shape[0] * shape[1]).reshape(shape) / first.size
            for first, second in zip(shown[a][1:], shown[b][1:])
        )
        pairs.append(
            PairGap(
                names.link((a, b)),
                float(np.abs(ours - theirs).sum() / 2),
                tuple(map(tuple, ours.tolist())),
                tuple(map(tuple, theirs.tolist())),
            )
        )
    return tuple(sorted(columns, key=lambda each: -each.distance)), tuple(
        sorted(pairs, key=lambda each: -each.distance)[:_PAIRS]
    )


def audit(
    real: Any,
    synthetic: Any,
    held_out: Any = None,
    *,
    target: str | None = None,
    seed: int | None = 0,
    **options: Unpack[TableOptions],
) -> Audit:
    """How like the real rows the synthetic ones are, and how near to them they lie. It is no guarantee of privacy.

    `held_out` are real rows that the synthesiser never saw. A model of `target`, by default the last column, is trained
    on the synthetic rows and judged on real ones. The options say how the real table is read.
    """
    check_option_names(options, audit)
    require("sklearn", "An audit", "cliquewise[sklearn]")
    if weighting := next((role for role in ROW_ROLES if role in options), None):
        raise CliquewiseError(f"An audit counts each row once, so it takes no {weighting}.")
    table, rng = encode_table(real, {"bins": _BINS, "min_count": 0, **options, "missing": "state"}), generator(seed)

    def read(data: Any, role: str) -> EncodedTable:
        reading = reading_of(
            {name: value for name, value in options.items() if name not in FILE_OPTIONS or role != "synthetic"}
        )
        with no_notices():
            cases = read_cases(data, table.variables, reading)
        if cases.absent:
            raise CliquewiseError(
                f"The {role} table lacks {listing(cases.absent)}. Leave such columns out with exclude."
            )
        return cases.encoded

    made, held = read(synthetic, "synthetic"), None if held_out is None else read(held_out, "held-out")
    if min(table.rows, made.rows, held.rows if held else made.rows) < _FEWEST_ROWS:
        raise CliquewiseError(f"An audit needs at least {_FEWEST_ROWS} rows in each table.")
    names = Names(variable.name for variable in table.variables)
    position = len(names) - 1 if target is None else names.position(target)
    ours, theirs, fresh = measures.matrix(table), measures.matrix(made), measures.matrix(held) if held else None
    shuffled = rng.permutation(ours)
    training, test = (shuffled[len(ours) // 4 :], shuffled[: len(ours) // 4]) if fresh is None else (shuffled, fresh)
    error, real_error = (
        measures.prediction_error(table, position, each, test) for each in (rng.permutation(theirs), training)
    )
    return Audit(
        measures.detection(table, ours if fresh is None else fresh, theirs, rng),
        measures.closeness(table, ours, theirs, fresh, rng),
        measures.copied_share(ours, theirs),
        measures.copied_share(training, test),
        names[position],
        error,
        real_error,
        *_gaps(table, made),
        tuple(
            BrokenOrder((names[low], names[high]), share)
            for low, high, share in measures.broken_orders(table, ours, theirs)
        ),
        held is not None,
    )
