"""The rows in which a question does not apply."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from cliquewise.data.encoded import EncodedTable, code_type, gap_code
from cliquewise.model.skips import Skip, rules_of
from cliquewise.model.variable import Variable


def skipped_rows(
    variables: Sequence[Variable],
    rules: Iterable[tuple[int, Skip]],
    codes: np.ndarray,
    points: Mapping[int, np.ndarray],
) -> np.ndarray:
    """A mask of the rows that any of the rules skips. A gap in a filter skips nothing."""
    skipped = np.zeros(codes.shape[1], bool)
    for at, skip in rules:
        if skip.span is None:
            skipped |= np.append(skip.shares(variables[at]) > 0, False).take(codes[at], mode="clip")
        else:
            skipped |= skip.covers(points[at])
    return skipped


def with_skip_states(table: EncodedTable, positions: Iterable[int]) -> EncodedTable:
    """The table in which each of these variables has a last state for the gaps that do not apply, if it has any."""
    rules = rules_of(table.variables)
    variables = list(table.variables)
    codes = table.codes.astype(code_type(max(table.cards) + 1))
    codes[table.codes == gap_code(table.codes)] = gap_code(codes)
    for at in rules.keys() & set(positions):
        skipped = skipped_rows(table.variables, rules[at], table.codes, table.points)
        codes[at, skipped & (codes[at] == gap_code(codes))] = table.cards[at]
        variables[at] = replace(variables[at], states=(*variables[at].states, None), skips=())
    return replace(table, variables=tuple(variables), codes=codes)
