"""`independence_test`: a test on the rows themselves, with no model between."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from cliquewise.data.dataset import Dataset, table_dataset
from cliquewise.data.encoded import EncodedTable
from cliquewise.data.skipped import with_skip_states
from cliquewise.errors import CliquewiseError, listing, no_notices, notify
from cliquewise.export.report.effects import higher_states
from cliquewise.export.report.layout import counted
from cliquewise.export.report.tests import IndependenceTest
from cliquewise.model.names import OneOrMany
from cliquewise.runtime.memory import MemoryLimit
from cliquewise.runtime.options import generator
from cliquewise.runtime.threads import thread_limit
from cliquewise.statistics.gaps import moments_of, too_scarce
from cliquewise.statistics.independence import judge_pair
from cliquewise.statistics.samples import NEARLY_ALL, Sample, Samples
from cliquewise.tables.encode import encode_table, load_table
from cliquewise.tables.options import TableOptions, check_option_names, role_columns
from cliquewise.tables.weighting import role_position

TOO_FEW_CLUSTERS = "no stratum has two clusters that hold any, so nothing shows how much they vary"


def as_names(names: OneOrMany | None) -> list[str]:
    """One name, several or none, as a list."""
    if names is None:
        return []
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [str(names)]
    return [str(name) for name in names]


def rows_of(data: Any, options: TableOptions, needed: Sequence[str], memory_limit: MemoryLimit = None) -> Dataset:
    """A table's rows in memory. It is an error if a column that is needed was left out.

    A needed column that names the strata or the clusters serves as that, and as a column of labels too.
    """
    loaded = load_table(data, options, memory_limit)
    changes: dict[str, Any] = {}
    types = loaded.options.get("types") or {}
    for name, role in role_columns(options).items():
        if name in needed and role in ("strata", "clusters"):
            [column] = loaded.table.columns([role_position(loaded.table.names, name, role)])
            changes[role] = column.by_row()
            if isinstance(types, Mapping):
                types = {name: "label", **types}
            changes["types"] = types
    return _dataset_with(loaded.encode(**changes), needed)


def _dataset_with(table: EncodedTable, needed: Sequence[str]) -> Dataset:
    for column in table.columns:
        if column.name in needed and not column.states:
            raise CliquewiseError(f"{column.name!r} cannot be used: it is {column.treatment}.")
    dataset = table_dataset(table)
    if dataset.exact:
        raise CliquewiseError("This needs rows, and weights that sum to 1 are an exact distribution.")
    return dataset


def only_columns(names: Sequence[str], options: TableOptions) -> TableOptions:
    """The options, made to read just these columns. It is an error if they say to leave one out."""
    chosen = as_names(options.get("columns")) or names
    if refused := [name for name in names if name not in chosen or name in as_names(options.get("exclude"))]:
        raise CliquewiseError(f"The options columns and exclude leave out {listing(refused)}, which is asked about.")
    return {**options, "columns": names}


def _rows_to_test(data: Any, options: TableOptions, names: list[str]) -> Dataset:
    """The rows, in which a condition has a level for where it does not apply. Its filter may be any column."""
    only = only_columns(names, options)
    piped = load_table(data, options) if isinstance(data, str) and data == "-" else None  # it can be read but once
    dataset = _dataset_with(piped.encode(columns=names) if piped else encode_table(data, only), names)
    gapped = {column.name for column in dataset.columns if column.gaps}
    if gapped.isdisjoint(names[2:]) or options.get("missing") in ("unknown", "state"):
        return dataset
    with no_notices():
        whole = _dataset_with(piped.encode() if piped else encode_table(data, options), names)
    skipping = [name for name in names[2:] if whole.variables[whole.names.position(name)].skips]
    if not skipping:
        return dataset
    notify(
        f"The rows to which {listing(skipping)} does not apply are tested as a group of their own. "
        "If those gaps are only unknown, pass --missing NAME=unknown (missing= in Python)."
    )
    table = with_skip_states(whole.rows_in_memory, whole.names.positions(skipping))
    return replace(whole, variables=table.variables, table=table)


def _sample(dataset: Dataset, names: list[str]) -> Sample:
    """The rows to test. Complete ones need no model of the gaps, so they serve unless gaps are scattered."""
    sample = Samples(dataset.rows_in_memory).of(dataset.names.positions(names))
    if not sample.weights.size:
        raise CliquewiseError(f"There is nothing to test: no row has both {names[0]!r} and {names[1]!r}.")
    complete = sample.complete
    rows_with = sample.known.sum(axis=1)
    if not complete.all() and (complete.sum() >= NEARLY_ALL * rows_with.min() or too_scarce(sample).any()):
        sample = sample.take(complete)
    if not sample.weights.size:
        scarcest = names[int(rows_with.argmin())]
        raise CliquewiseError(f"There is nothing to test: no row has all these columns. The fewest have {scarcest!r}.")
    if sample.design is not None and not sample.design.degrees:
        raise CliquewiseError(f"The rows that have these columns cannot be tested: {TOO_FEW_CLUSTERS}.")
    return sample


def independence_test(
    data: Any, a: str, b: str, given: OneOrMany | None = None, *, seed: int | None = 0, **options: Unpack[TableOptions]
) -> IndependenceTest:
    """Test whether `a` and `b` are independent given other columns, and measure their partial correlation.

    It looks for a trend first of all, but also for any other shape of dependence. It uses the rows that have all the
    columns or, where scattered gaps in the conditions would leave out many, all that have `a` and `b`. In a large table
    of many states, `seed` picks the rows from which the degrees of freedom are estimated. The options are those for
    reading a table, a survey's design among them.
    """
    check_option_names(options, independence_test)
    names = [str(a), str(b), *as_names(given)]
    if isinstance(given, dict) or len(set(names)) < len(names):
        raise CliquewiseError(f"a, b and given must be the names of different columns, not {listing(names)}.")
    sample = _sample(_rows_to_test(data, options, names), names)
    with thread_limit(None):
        found = judge_pair(moments_of(sample), generator(seed))
    if math.isnan(found.verdict.p_value):
        given_others = " once the others are known" if len(names) > 2 else ""
        raise CliquewiseError(
            f"There is nothing to test: in the {counted(sample.rows, 'row')} with these columns, {a!r} or {b!r} "
            f"varies too little{given_others}."
        )
    return IndependenceTest(
        a=names[0],
        b=names[1],
        given=tuple(names[2:]),
        statistic=float(found.verdict.statistic),
        p_value=found.verdict.p_value,
        effect=found.effect,
        low=found.low,
        high=found.high,
        rows=round(sample.rows),
        against=found.verdict.against,
        signed=found.signed,
        higher=higher_states(column.variable for column in sample.columns[:2]) if found.signed else (),
    )
