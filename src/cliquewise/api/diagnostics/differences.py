"""`differences`: the links whose partial correlations differ between groups of rows."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cliquewise.api.diagnostics.testing import TOO_FEW_CLUSTERS, rows_of
from cliquewise.api.options import NOT_FOR_DIFFERENCES, split_options
from cliquewise.chordal.junction import Edge
from cliquewise.data.dataset import table_dataset
from cliquewise.data.encoded import EncodedTable
from cliquewise.errors import CliquewiseError, listing, no_notices, notify
from cliquewise.runtime.clock import Deadline, supervised
from cliquewise.runtime.options import positive_number
from cliquewise.runtime.text import unused_name
from cliquewise.runtime.threads import thread_limit
from cliquewise.search.graph.find import find_graph
from cliquewise.statistics.graph import link_members, most_neighbours, neighbour_lists, usable_sample
from cliquewise.statistics.groups import compare_groups
from cliquewise.statistics.samples import Samples
from cliquewise.tables.frames.results import result_frame
from cliquewise.training.plan import make_graph_plan, make_plan, wants_any_graph
from cliquewise.training.settings import Settings
from cliquewise.training.structure import find_structure

_MOST_GROUPS = 20
_EFFORT_IN_A_GROUP = 0.2  # its search only proposes pairs to test
_SEARCH_SHARE = 0.4  # of a time limit, for the pooled rows; the groups' searches get as much again


class _Difference(NamedTuple):
    p_value: float
    edge: Edge
    effects: list[float]


def _links_of(table: EncodedTable, settings: Settings, deadline: Deadline, effort: float) -> list[Edge]:
    dataset = table_dataset(table)
    if wants_any_graph(dataset, settings):
        plan = make_graph_plan(dataset, settings)
        return find_graph(dataset, plan.limits, plan.seed, deadline, effort).links
    return find_structure(dataset, replace(make_plan(dataset, settings), effort=effort), deadline).found.edges


def _without(table: EncodedTable, position: int) -> EncodedTable:
    return replace(
        table,
        variables=table.variables[:position] + table.variables[position + 1 :],
        codes=np.delete(table.codes, position, axis=0),
        raw_points={at - (at > position): raw for at, raw in table.raw_points.items() if at != position},
    )


def _groups(table: EncodedTable, position: int) -> dict[int, np.ndarray]:
    """For each state of this variable that has rows, which they are."""
    variable = table.variables[position]
    codes = table.codes[position]
    states = [state for state in np.unique(codes).tolist() if state < len(variable.states)]
    if not 2 <= len(states) <= _MOST_GROUPS or len(table.variables) < 3:
        raise CliquewiseError(
            f"differences needs two other columns, and 2 to {_MOST_GROUPS} groups: {variable.name!r} has "
            f"{len(states):,}."
        )
    groups = {state: codes == state for state in states}
    if table.design is None:
        return groups
    untestable = [variable.describe(state) for state, rows in groups.items() if not table.design.take(rows).degrees]
    if len(groups) - len(untestable) < 2:
        raise CliquewiseError(f"The rows of {listing(untestable, 4)} cannot be compared: {TOO_FEW_CLUSTERS}.")
    if untestable:
        notify(f"The p-values leave out the rows of {listing(untestable, 4)}: {TOO_FEW_CLUSTERS}.")
    return groups


def _compare(
    table: EncodedTable, groups: list[np.ndarray], settings: Settings, deadline: Deadline
) -> list[_Difference]:
    """Every link of the pooled rows or of a group, with a p-value that allows for their number."""
    pooled = _links_of(table, settings, deadline.share(_SEARCH_SHARE), 1.0)
    tried = dict.fromkeys(pooled, len(pooled))
    count = len(table.variables)
    with no_notices():
        for rows in groups:  # links of opposite signs cancel in the pooled rows
            time = deadline.share(_SEARCH_SHARE / (1 - _SEARCH_SHARE) / len(groups))
            for edge in _links_of(table.take(rows), settings, time, _EFFORT_IN_A_GROUP):
                tried.setdefault(edge, math.comb(count, 2))  # it was picked from among all pairs
    neighbours = neighbour_lists(list(tried), count)
    typical_rows = float(np.median([table.row_weights[rows].sum() for rows in groups]))
    most = most_neighbours(list(tried), count, typical_rows)
    samples = Samples(table)
    found = []
    for edge, rivals in tried.items():
        # Every group is given the same conditions, or their effects would differ for that reason alone.
        members = link_members(edge, neighbours, most)
        for rows in groups if samples.has_gaps(members) else ():
            _, members = usable_sample(samples, members, among=rows)
        effects, p_value = compare_groups([samples.of(members, among=rows) for rows in groups])
        if not math.isnan(p_value):
            found.append(_Difference(min(2 * rivals * p_value, 1.0), edge, effects))  # each kind has half of the level
    return found


def differences(data: Any, by: str, *, level: float = 0.05, **options: Any) -> Any:
    """A frame of the links that differ between the groups of the column `by`, surest first.

    It has `a`, `b`, each group's partial correlation under the group's label, and a `p_value` that is corrected for
    the links tried. Only those below `level` are listed; with `level=1`, all. The options are those of `learn` that
    bear on which links are found.
    """
    level = 1.0 if level == 1 else positive_number("level", level, below=1)
    settings, table_options = split_options(options, ["level"])
    if refused := [
        name for name in NOT_FOR_DIFFERENCES if options.get(name) is not None and options[name] is not False
    ]:
        raise CliquewiseError(f"differences tests the rows and builds no model, so it takes no {refused[0]}.")
    if table_options.get("columns") is not None and by not in table_options["columns"]:
        table_options["columns"] = [*table_options["columns"], by]
    with supervised(settings.time_limit) as deadline, thread_limit(settings.threads):
        dataset = rows_of(data, table_options, [by], settings.memory_limit)
        position = dataset.names.position(by)
        groups = _groups(dataset.rows_in_memory, position)
        table = _without(dataset.rows_in_memory, position)
        compared = _compare(table, list(groups.values()), settings, deadline)
    found = sorted(each for each in compared if each.p_value <= level)
    ends = {end: [table.variables[each.edge[at]].name for each in found] for at, end in enumerate("ab")}
    numbers: dict[str, list[float]] = {}
    for at, state in enumerate(groups):
        name = unused_name(dataset.variables[position].describe(state), {*ends, *numbers, "p_value"})
        numbers[name] = [each.effects[at] for each in found]
    numbers["p_value"] = [each.p_value for each in found]
    return result_frame(ends, numbers, table.library)
