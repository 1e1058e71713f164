"""What the arrows of a Bayesian network say about separation."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from graphlib import TopologicalSorter

from cliquewise.chordal.junction import Edge, Neighbours, neighbours_of

Parents = Sequence[Sequence[int]]
Arrow = tuple[int, int]  # a parent and its child


def arrows_of(parents: Parents) -> list[Arrow]:
    """In column order."""
    return sorted((parent, child) for child, family in enumerate(parents) for parent in family)


def parents_of(count: int, arrows: Iterable[Arrow]) -> list[tuple[int, ...]]:
    """For each of so many variables, ascending."""
    parents: list[set[int]] = [set() for _ in range(count)]
    for parent, child in arrows:
        parents[child].add(parent)
    return [tuple(sorted(family)) for family in parents]


def parents_first(parents: Parents) -> list[int]:
    """The variables, each after its parents. A cycle raises `graphlib.CycleError`."""
    return list(TopologicalSorter(dict(enumerate(parents))).static_order())


def other_parents(parents: Parents, link: Edge) -> tuple[int, ...]:
    """Those of whichever end is the link's child, ascending."""
    a, b = link
    return tuple(sorted(set(parents[b if a in parents[b] else a]).difference(link)))


def ancestry(parents: Parents, members: Iterable[int]) -> set[int]:
    """The members and all their ancestors. Nothing else can matter to a question about them."""
    found, waiting = set[int](), list(members)
    while waiting:
        if (member := waiting.pop()) not in found:
            found.add(member)
            waiting += parents[member]
    return found


def moral_ancestry(parents: Parents, members: Iterable[int]) -> Neighbours:
    """The graph in which separation among these members is d-separation (Lauritzen and others 1990)."""
    return neighbours_of(len(parents), [(*parents[child], child) for child in ancestry(parents, members)])
