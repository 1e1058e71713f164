"""Tell codes from quantities where no row may be fetched.

The test sets a column of whole numbers against one other at a time. So rows that have the same table for each of
those pairs do as well as the real ones.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from cliquewise.data.source import Source
from cliquewise.model.variable import Variable
from cliquewise.tables.schema.codes import SAMPLE_ROWS, SampledColumn, find_codes

_MOST_NUMBERS = SAMPLE_ROWS // 5  # with more, a sample has too few rows of each to show anything
_MOST_CELLS = 1_000_000  # of a pair's table
_NEAR = 20  # columns on each side, whose pairs are counted in one trip


def codes_from_pairs(
    variables: Sequence[Variable],
    candidates: Sequence[int],
    tallied: Callable[[Variable], tuple[np.ndarray, np.ndarray]],
    counting: Callable[[Sequence[Variable]], Source],
) -> list[int]:
    """What `find_codes` gives.

    `tallied` gives a candidate's numbers, in order, and the rows of each. `counting` gives a source for variables.
    """
    tallies = {at: tallied(variables[at]) for at in candidates}
    possible = [at for at in candidates if tallies[at][0].size <= _MOST_NUMBERS]
    if not possible:
        return []
    numbered = [replace(variables[at], states=(*tallies[at][0].tolist(), None), bins=None) for at in possible]
    gapped = [each if None in each.states else replace(each, states=(*each.states, None)) for each in variables]
    source = cache(lambda: counting([*gapped, *numbered]))
    places = {at: at for at in range(len(variables))}  # where each variable is in the source
    variables = list(variables)
    found = []
    # The densest first, so that a product's code is known for a label when its price is judged.
    for at in sorted(possible, key=lambda at: np.ptp(tallies[at][0])):
        place = len(gapped) + possible.index(at)
        if find_codes(variables, [at], _made_up_rows(source, {**places, at: place}, at, *tallies[at])):
            found.append(at)
            places[at] = place
            variables[at] = Variable(variables[at].name, tuple(tallies[at][0].tolist()), nominal=True)
    return sorted(found)


def _made_up_rows(
    source: Callable[[], Source], places: Mapping[int, int], candidate: int, numbers: np.ndarray, counts: np.ndarray
) -> SampledColumn:
    """Rows in order of the candidate's numbers, in which each other column is spread as it is among the real ones."""
    rng = np.random.default_rng(0)
    thinned = counts.sum() > SAMPLE_ROWS
    sizes = rng.multinomial(SAMPLE_ROWS, counts / counts.sum()) if thinned else counts.round().astype(int)

    def pair(other: int) -> tuple[int, ...]:
        return tuple(sorted((places[candidate], places[other])))

    def is_small(other: int) -> bool:
        return bool(source().cards[list(pair(other))].prod() <= _MOST_CELLS)

    @cache
    def count_near() -> None:
        """The source keeps what it has counted."""
        if near := [pair(other) for other in places if 0 < abs(other - candidate) <= _NEAR and is_small(other)]:
            source().counts(near)

    def column(other: int) -> tuple[np.ndarray, np.ndarray]:
        if other == candidate:
            return np.repeat(np.arange(sizes.size), sizes), np.repeat(numbers.astype(float), sizes)
        states = np.full(sizes.sum(), -1)
        if is_small(other):
            count_near()
            first, second = source().cards[list(pair(other))].tolist()
            table = source().counts([pair(other)]).reshape(first, second)
            table = (table if places[candidate] < places[other] else table.T)[: sizes.size]
            drawn = rng.multinomial(sizes, table / counts[:, None]) if thinned else table.round().astype(int)
            states = np.repeat(np.tile(np.arange(table.shape[1]), sizes.size), drawn.ravel())
            states[states == table.shape[1] - 1] = -1  # the last state is that of gaps
        return states, states

    return column
