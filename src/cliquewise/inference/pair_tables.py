"""The model's tables of many pairs, from one row of evidence for each state of one end."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.data.encoded import code_type, gap_code
from cliquewise.inference.protocol import Engine, Rows

_STATES_A_BATCH = 256


def joints_with_states(
    engine: Engine, cards: Sequence[int], owners: np.ndarray, states: np.ndarray, members: Sequence[int]
) -> np.ndarray:
    """For each of these variables' states, its probability together with each state of the members, end to end."""
    codes = np.empty((len(cards), states.size), code_type(max(cards)))
    codes[:] = gap_code(codes)
    codes[owners, np.arange(states.size)] = states
    given, logs = engine.posteriors(Rows(codes), members)
    return np.asarray(np.nan_to_num(given, copy=False) * np.exp(logs)[:, None])


def pair_tables(engine: Engine, cards: Sequence[int], pairs: Sequence[Edge]) -> dict[Edge, np.ndarray]:
    """It takes a pass over the whole model for each state of a first end, however many partners that has."""
    partners = defaultdict(list)
    for a, b in pairs:
        partners[a].append(b)
    batches = defaultdict(list)
    for first, reached in zip(partners, np.cumsum([cards[first] for first in partners]).tolist()):
        batches[reached // _STATES_A_BATCH].append(first)

    tables = {}
    for firsts in batches.values():
        seconds = sorted({second for first in firsts for second in partners[first]})
        sizes = [cards[first] for first in firsts]
        states = np.concatenate([np.arange(size) for size in sizes])
        joints = joints_with_states(engine, cards, np.repeat(firsts, sizes), states, seconds)
        stops = dict(zip(seconds, np.cumsum([cards[second] for second in seconds]).tolist()))
        for first, rows in zip(firsts, np.split(joints, np.cumsum(sizes))):
            for second in partners[first]:
                tables[first, second] = rows[:, stops[second] - cards[second] : stops[second]].copy()
    return tables
