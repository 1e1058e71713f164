"""Which arrows of a network have the same direction in every network that states the same independences."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations

from cliquewise.chordal.arrows import Parents, arrows_of
from cliquewise.chordal.junction import Edge, neighbours_of


def undecided_links(parents: Parents, is_fixed: Callable[[int, int], bool] = lambda *_: False) -> tuple[Edge, ...]:
    """The links that some equivalent network has the other way, among those that keep the fixed (parent, child) ones.

    Colliders and fixed arrows are known, and the rest follow by Meek's four rules (1995).
    """
    arrows = arrows_of(parents)
    adjacent = neighbours_of(len(parents), arrows)
    known: list[set[int]] = [set() for _ in parents]  # each variable's parents whose direction is settled
    for parent, child in arrows:
        in_collider = any(other != parent and other not in adjacent[parent] for other in parents[child])
        if in_collider or is_fixed(parent, child):
            known[child].add(parent)

    def follows(a: int, b: int) -> bool:
        """Whether b -> a would make a new collider or a cycle, at once or whichever way other links point."""
        if known[a] - adjacent[b]:
            return True
        if any(a in known[middle] for middle in known[b]):
            return True
        shared = known[b] & adjacent[a]
        if any(d not in adjacent[c] for c, d in combinations(shared - known[a], 2)):
            return True
        return any(c in adjacent[a] and c not in adjacent[b] for d in shared for c in known[d])

    undecided = [(a, b) for a, b in arrows if a not in known[b]]
    while True:
        for a, b in undecided:
            if follows(a, b):
                known[b].add(a)
        left = [(a, b) for a, b in undecided if a not in known[b]]
        if len(left) == len(undecided):
            return tuple(sorted((min(arrow), max(arrow)) for arrow in left))
        undecided = left
