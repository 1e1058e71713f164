"""Columns that say the same thing, such as a label and its code. One of them takes part in the search for both."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.data.source import Source
from cliquewise.model.variable import Variable

_FEWEST_STATES = 3  # columns of two have equal counts by chance, and the sampler deals with their copies
_MOST_COPIES = 100


def find_copies(variables: Sequence[Variable], source: Source) -> list[Edge]:
    """Each column whose states match another's one to one, after that other. An ordered one is the original."""
    discrete = [at for at, each in enumerate(variables) if each.bins is None and len(each.states) >= _FEWEST_STATES]
    if len(discrete) < 2:
        return []
    discrete.sort(key=lambda at: not variables[at].ordered)
    tallies = np.split(source.counts([(at,) for at in discrete]), np.cumsum(source.cards[discrete])[:-1])
    alike = defaultdict(list)
    for position, tally in zip(discrete, tallies):
        if np.count_nonzero(tally) >= _FEWEST_STATES:
            alike[np.sort(tally[tally > 0]).round(6).tobytes()].append(position)
    suspects = [(first, other) for first, *others in alike.values() for other in others][:_MOST_COPIES]
    if not suspects:
        return []
    tables = np.split(source.counts(suspects), np.cumsum(source.cards[suspects].prod(axis=1))[:-1])
    occurring = [table.reshape(source.cards[list(pair)]) > 1e-9 for pair, table in zip(suspects, tables)]
    return [pair for pair, cells in zip(suspects, occurring) if cells.sum(axis=1).max() == 1]
