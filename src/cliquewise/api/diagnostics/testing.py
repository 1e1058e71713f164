"""`independence_test` and `differences`: tests on the rows themselves, with no model between."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from cliquewise.api.options import split_options
from cliquewise.chordal.junction import Edge, neighbours_of
from cliquewise.data.dataset import Dataset, table_dataset
from cliquewise.data.encoded import EncodedTable
from cliquewise.errors import CliquewiseError, listing, no_notices
from cliquewise.export.report.tests import IndependenceTest
from cliquewise.model.names import OneOrMany
from cliquewise.runtime.clock import Deadline, supervised
from cliquewise.runtime.options import generator, positive_number
from cliquewise.runtime.text import unused_name
from cliquewise.runtime.threads import parallel_map, thread_limit
from cliquewise.statistics.effects import effect_of
from cliquewise.statistics.groups import compare_groups
from cliquewise.statistics.independence import judge_independence
from cliquewise.statistics.samples import Samples
from cliquewise.tables.encode import encode_table
from cliquewise.tables.frames.results import result_frame
from cliquewise.tables.options import TableOptions, check_option_names
from cliquewise.training.plan import make_plan
from cliquewise.training.resolution import auto_columns
from cliquewise.training.settings import Settings
from cliquewise.training.structure import find_structure

_MOST_GROUPS = 20
_EFFORT_IN_A_GROUP = 0.2


def _rows_of(data: Any, options: TableOptions, needed: list[str]) -> Dataset:
    table = encode_table(data, auto_columns(options)[1])
    for column in table.columns:
        if column.name in needed and not column.states:
            raise CliquewiseError(f"{column.name!r} cannot be used: it is {column.treatment}.")
    if (dataset := table_dataset(table)).exact:
        raise CliquewiseError("A test needs rows, and weights that sum to 1 are an exact distribution.")
    return dataset


def independence_test(
    data: Any, a: str, b: str, given: OneOrMany | None = None, *, seed: int | None = 0, **options: Unpack[TableOptions]
) -> IndependenceTest:
    """Test whether `a` and `b` are independent given other columns, on the rows that have all of them.

    It looks for a trend first of all, but also for any other shape of dependence. A sparse table is judged by
    shuffling, with `seed`. The options are those for reading a table, a survey's design among them.
    """
    check_option_names(options, independence_test)
    names = [str(name) for name in (a, b, *([] if given is None else [given] if isinstance(given, str) else given))]
    if isinstance(given, dict) or len(set(names)) < len(names):
        raise CliquewiseError(f"a, b and given must be the names of different columns, not {listing(names)}.")
    dataset = _rows_of(data, {**options, "columns": names}, names)
    sample = Samples(dataset.rows_in_memory).of(dataset.names.positions(names))
    verdict, effect = judge_independence(sample, generator(seed)), effect_of(sample)
    if math.isnan(verdict.p_value):
        raise CliquewiseError(
            f"There is nothing to test: in the {sample.rows:,.0f} rows that have all these columns, {a!r} or {b!r} "
            f"does not vary{' once the others are known' * (len(names) > 2)}."
        )
    found = verdict.statistic, verdict.p_value, effect.value, *effect.interval()
    return IndependenceTest(names[0], names[1], tuple(names[2:]), *found, round(sample.rows), verdict.against)


def _links_of(table: EncodedTable, settings: Settings, deadline: Deadline, effort: float) -> list[Edge]:
    dataset = table_dataset(table)
    return find_structure(dataset, replace(make_plan(dataset, settings), effort=effort), deadline).found.edges


def _without(table: EncodedTable, position: int) -> EncodedTable:
    return replace(
        table,
        variables=table.variables[:position] + table.variables[position + 1 :],
        codes=np.delete(table.codes, position, axis=0),
        raw_points={at - (at > position): raw for at, raw in table.raw_points.items() if at != position},
    )


def differences(data: Any, by: str, *, level: float = 0.05, **options: Any) -> Any:
    """A frame of the links that differ between the groups of the column `by`, surest first.

    It has `a`, `b`, each group's partial correlation under the group's label, and a `p_value` that is corrected for
    the links tried. Only those below `level` are listed; with `level=1`, all. The options are those of `learn`.
    """
    level = 1.0 if level == 1 else positive_number("level", level, below=1)
    settings, table_options = split_options(options, ["level"])
    if "columns" in table_options and by not in table_options["columns"]:
        table_options["columns"] = [*table_options["columns"], by]
    with supervised(settings.time_limit) as deadline, thread_limit(settings.threads):
        dataset = _rows_of(data, table_options, [by])
        position, whole = dataset.names.position(by), dataset.rows_in_memory
        grouping, table = whole.variables[position], _without(whole, position)
        states = [state for state in range(len(grouping.states)) if (whole.codes[position] == state).any()]
        if not 2 <= len(states) <= _MOST_GROUPS or len(table.variables) < 2:
            raise CliquewiseError(
                f"differences needs two other columns, and 2 to {_MOST_GROUPS} groups: {by!r} has {len(states):,}."
            )
        masks = [whole.codes[position] == state for state in states]
        pooled = _links_of(table, settings, deadline.share(0.4), 1.0)
        with no_notices():  # links of opposite signs cancel in the pooled rows
            own = [
                _links_of(table.take(mask), settings, deadline.share(0.8 / len(masks)), _EFFORT_IN_A_GROUP)
                for mask in masks
            ]
        tried = sorted(set(pooled).union(*own))
        neighbours, samples = neighbours_of(len(table.variables), pooled), Samples(table)

        def compare(edge: Edge) -> tuple[float, Edge, list[float]]:
            members = [*edge, *sorted(neighbours[edge[0]] & neighbours[edge[1]])]
            effects, p_value = compare_groups([samples.of(members, mask) for mask in masks])
            # Each kind of link has half of the level. One that a single group showed was picked from among all pairs.
            rivals = len(pooled) if edge[1] in neighbours[edge[0]] else math.comb(len(table.variables), 2)
            return min(2 * rivals * p_value, 1.0), edge, [each.value for each in effects]

        found = sorted(each for each in parallel_map(compare, tried) if each[0] <= level)
    ends = {end: [table.variables[edge[at]].name for _, edge, _ in found] for at, end in enumerate("ab")}
    numbers: dict[str, list[float]] = {}
    for at, state in enumerate(states):
        numbers[unused_name(grouping.describe(state), {*ends, *numbers, "p_value"})] = [each[2][at] for each in found]
    return result_frame(ends, numbers | {"p_value": [each[0] for each in found]}, table.library)
