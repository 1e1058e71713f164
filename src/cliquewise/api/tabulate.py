"""`tabulate`: shares and means by group, straight from the rows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np
import polars as pl

from cliquewise.api.diagnostics.testing import TOO_FEW_CLUSTERS, as_names, only_columns, rows_of
from cliquewise.api.evidence import log_likelihood
from cliquewise.api.ranges import Between
from cliquewise.api.typed_evidence import parse_value
from cliquewise.data.dataset import Dataset
from cliquewise.data.encoded import EncodedTable
from cliquewise.errors import CliquewiseError, listing, notify
from cliquewise.model.names import OneOrMany
from cliquewise.model.spelling import parse_number
from cliquewise.model.variable import Variable
from cliquewise.runtime.options import positive_number
from cliquewise.runtime.text import unused_name
from cliquewise.statistics.estimates import Estimate, Group
from cliquewise.statistics.samples import Sample
from cliquewise.tables.frames.decode import decode_column, frame_of, from_polars
from cliquewise.tables.options import TableOptions, check_option_names
from cliquewise.tables.schema.draft import for_column

_MOST_ESTIMATES = 100_000  # each is a pass over its group's rows, and over the design's clusters
_MOST_POINTS_OF_A_RATING = 10


class Typed(NamedTuple):
    """Evidence as it is typed after --given, which can be read only once its column's states are known."""

    text: str

    def parsed(self, variable: Variable) -> Any:
        numbers = [parse_number(part.strip()) for part in self.text.split(",")]
        value = parse_value(variable, self.text)
        # A model takes several numbers as their bins, where rows have the numbers themselves.
        return numbers if variable.bins and isinstance(value, list) and None not in numbers else value


def typed_given(texts: Sequence[str] | None) -> dict[str, Typed]:
    """From texts of the form NAME=VALUE."""
    given = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise CliquewiseError(f"Write evidence as NAME=VALUE, not {text!r}.")
        if name in given:
            raise CliquewiseError(f"{name!r} is given twice. For any of several states, write {name}=A,B.")
        given[name] = Typed(value)
    return given


def _likelihood(table: EncodedTable, position: int, value: Any) -> np.ndarray:
    """Of one piece of evidence, in each row. A number is compared as it stands, not by its bin."""
    variable = table.variables[position]
    if isinstance(value, Typed):
        value = value.parsed(variable)
    if value is None and None not in variable.states:
        return np.ones(table.rows)
    if variable.bins is not None:
        if isinstance(value, Between):
            low, high = value.ends(variable)
            return np.asarray((low <= table.points[position]) & (table.points[position] <= high), float)
        if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
            return np.max([np.zeros(table.rows), *(_likelihood(table, position, each) for each in value)], axis=0)
        point = None if value is None or isinstance(value, Mapping) else variable.point(value)
        if point is not None:
            return np.asarray(table.points[position] == point, float)
    by_state = np.append(np.exp(log_likelihood(variable, value)), 0)
    return by_state.take(table.codes[position], mode="clip")


def _wants_mean(variable: Variable, options: TableOptions) -> bool:
    """A number has a mean, unless it has few values or was given bins of its own."""
    if variable.bins is None:
        asked = for_column(options.get("types"), variable.name) == "number"
        return variable.numeric and (asked or (variable.counted and len(variable.states) > _MOST_POINTS_OF_A_RATING))
    bins = options.get("bins")
    return variable.bins.kind == "number" and not (isinstance(bins, Mapping) and variable.name in bins)


def _numbers(table: EncodedTable, position: int) -> np.ndarray:
    """Each row's value of a numeric variable, with NaN for a gap."""
    variable = table.variables[position]
    if variable.bins is not None:
        return table.points[position]
    return np.array([*variable.states, None], float).take(table.codes[position], mode="clip")


def _groups(codes: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """These rows, split by their joint state in (variables, rows) of codes, in the order of the states."""
    if len(codes):
        rows = rows[np.lexsort(codes[::-1, rows])]
    changes = (codes[:, rows[1:]] != codes[:, rows[:-1]]).any(axis=0)
    yield from np.split(rows, np.flatnonzero(changes) + 1)


def _report_unsure(dataset: Dataset, by: list[int], unsure: list[int], groups: int) -> None:
    """Refuse, or give a notice of, the groups that have no interval. `unsure` has a row of each."""
    table = dataset.rows_in_memory
    reason = TOO_FEW_CLUSTERS if table.design and table.design.clustered else "a lone row shows nothing of a variance"
    if len(unsure) == groups:
        raise CliquewiseError(f"No interval can be given for these rows: {reason}.")
    labels = [", ".join(table.variables[at].describe(table.codes[at, row]) for at in by) for row in unsure]
    notify(f"There is no interval for the rows of {listing(labels, 4)}: {reason}.")


def _frame(states: Sequence[tuple[Variable, np.ndarray]], found: list[Estimate], rows: np.ndarray, library: str) -> Any:
    columns = {variable.name: decode_column(variable, codes, library) for variable, codes in states}
    for name, numbers in zip(("estimate", "low", "high", "rows"), (*np.array(found).T, rows)):
        columns[unused_name(name, columns)] = from_polars(pl.Series(numbers, nan_to_null=True), library)
    return frame_of(columns, library)


def tabulate(
    data: Any,
    target: str,
    by: OneOrMany | None = None,
    given: Mapping[str, Any] | None = None,
    *,
    interval: float = 0.95,
    **options: Unpack[TableOptions],
) -> Any:
    """A frame of the target's shares, or of its mean, in each group of the columns `by`. No model comes between.

    It has the `by` columns, the target's state (absent for a mean), `estimate`, the interval's `low` and `high`, and
    the `rows` of the group that have the target. `given` keeps some rows only, and is written as for `query`. The
    options are those for reading a table, a survey's design among them.

    >>> cw.tabulate("health.csv", "diabetes", by="race", survey_weights="w")  # doctest: +SKIP
    """
    check_option_names(options, tabulate)
    level = positive_number("interval", interval, below=1)
    if given is not None and not isinstance(given, Mapping):
        raise CliquewiseError(f"given must map names to values, such as {{'age': 39}}, not {given!r}.")
    evidence = {str(name): value for name, value in (given or {}).items()}
    asked = [*as_names(by), *as_names(target)]
    if isinstance(by, Mapping) or len(set(asked)) < len(asked) or len(as_names(target)) != 1:
        raise CliquewiseError(f"target must name one column, and by other columns, not {listing(asked)}.")
    names = list(dict.fromkeys([*asked, *evidence]))
    dataset = rows_of(data, only_columns(names, {"min_count": 0, **options}), names)
    table = dataset.rows_in_memory
    *grouping, position = dataset.names.positions(asked)
    variable = table.variables[position]
    numbers = _numbers(table, position) if _wants_mean(variable, options) else None

    likelihood = np.ones(table.rows)
    for name, value in evidence.items():
        likelihood *= _likelihood(table, dataset.names.position(name), value)
    for member in (*grouping, position):
        likelihood *= table.codes[member] < table.cards[member]
    if numbers is not None:
        likelihood *= np.isfinite(numbers)
    if not likelihood.any():
        raise CliquewiseError(f"No row has a value of {listing(asked)}{' and meets the evidence' * bool(evidence)}.")

    groups = list(_groups(table.codes[grouping], np.flatnonzero(likelihood)))
    states = len(variable.states) if numbers is None else 1
    if len(groups) * states > _MOST_ESTIMATES:
        raise CliquewiseError(f"That makes {len(groups) * states:,} estimates, and the most is {_MOST_ESTIMATES:,}.")
    weights = table.row_weights
    found: list[Estimate] = []
    sizes = []
    unsure = []
    for rows in groups:
        sample = Sample((), np.empty((0, rows.size), np.uint8), weights[rows], table.design and table.design.take(rows))
        group = Group(sample, likelihood[rows], level)
        if numbers is None:
            codes = table.codes[position, rows]
            found += [group.share(codes == state) for state in range(states)]
        else:
            found.append(group.mean(numbers[rows]))
        sizes.append(round(sample.rows))
        if math.isnan(found[-1].low):
            unsure.append(int(rows[0]))
    if unsure:
        _report_unsure(dataset, grouping, unsure, len(groups))

    firsts = np.repeat([rows[0] for rows in groups], states)
    labels = [(table.variables[member], table.codes[member, firsts]) for member in grouping]
    if numbers is None:
        labels.append((variable, np.tile(np.arange(states), len(groups))))
    return _frame(labels, found, np.repeat(sizes, states), table.library)
