"""The memory that propagation on a junction forest takes, worked out without allocating any of it."""

from collections.abc import Sequence

from cliquewise.chordal.junction import JunctionForest
from cliquewise.errors import TooLargeError
from cliquewise.model.factors import cells_of
from cliquewise.runtime.memory import memory_refusal

_SLOT_BYTES = 64  # eight lanes
_MOST_BYTES_A_CELL = 400  # of the largest table that each variable could bring
_MOST_BYTES = 2**38  # slots are numbered in 32 bits


def senders_of(cards: Sequence[int], tree: JunctionForest) -> list[list[int]]:
    """Each clique's inputs: its new variables, then its children, which are numbered after the variables."""
    senders = [list(residual) for residual in tree.residuals]
    for child, parent in enumerate(tree.parents):
        if parent >= 0:
            senders[parent].append(len(cards) + child)
    return senders


def plan_bytes(cards: Sequence[int], tree: JunctionForest) -> int:
    """What it takes to hold the tables and answer one question."""
    total, widest = 2 * _SLOT_BYTES * sum(cards), 0
    for separator, residual, senders in zip(tree.separators, tree.residuals, senders_of(cards, tree)):
        rows, columns = cells_of(cards, separator), cells_of(cards, residual)
        total += 24 * rows * columns + 2 * _SLOT_BYTES * rows + 4 * len(senders) * (rows + columns)
        widest = max(widest, columns)
    return total + _SLOT_BYTES * widest


def plan_refusal(cards: Sequence[int], tree: JunctionForest, budget: int, subject: str) -> str | None:
    if _MOST_BYTES_A_CELL * len(cards) * max(cards) ** (tree.width + 1) < min(budget, _MOST_BYTES):
        return None
    advice = f"Its largest clique has {tree.width + 1} variables."
    return memory_refusal(plan_bytes(cards, tree), min(budget, _MOST_BYTES), subject, advice)


def require_room(cards: Sequence[int], tree: JunctionForest, budget: int, subject: str) -> None:
    if refusal := plan_refusal(cards, tree, budget, subject):
        raise TooLargeError(refusal)
