"""Count fewer, larger sets. A database spends as long on a table of four cells as on one of a thousand."""

from collections.abc import Sequence
from functools import reduce
from math import log, prod
from operator import and_

import numpy as np

from cliquewise.data.source import Members


def cover(sets: Sequence[Members], cards: Sequence[int], most_cells: int) -> tuple[list[Members], list[int]]:
    """Sorted sets of which each given one is part, and for each given one the position of its holder."""
    # Sets in one request come in runs that share most members; so do pairs, once they are sorted into square blocks.
    side = max(1, int(log(most_cells) / max(float(np.log(cards).mean()), log(2)) / 2))

    def rank(at: int) -> tuple:
        members = sets[at]
        return -len(members), [member // side for member in members] if len(members) <= 2 else []

    groups: list[set[int]] = []
    groups_of = [0] * len(cards)  # for each variable, a bit for each group that has it
    holders = [0] * len(sets)
    for at in sorted(range(len(sets)), key=rank):
        members = sets[at]
        holding = reduce(and_, (groups_of[member] for member in members), (1 << len(groups)) - 1)
        if not holding:
            if not groups or prod(cards[member] for member in groups[-1].union(members)) > most_cells:
                groups.append(set())
            groups[-1].update(members)
            holding = 1 << (len(groups) - 1)
            for member in members:
                groups_of[member] |= holding
        holders[at] = holding.bit_length() - 1
    return [tuple(sorted(group)) for group in groups], holders


def marginal(table: np.ndarray, group: Members, members: Members, cards: Sequence[int]) -> np.ndarray:
    """The flat table of some members of a sorted group."""
    group = tuple(member for member in group if cards[member] > 1)  # numpy allows only so many axes
    others = tuple(axis for axis, member in enumerate(group) if member not in members)
    return np.asarray(table.reshape([cards[member] for member in group]).sum(axis=others)).ravel()
