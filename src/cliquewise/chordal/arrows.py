"""What the arrows of a Bayesian network say about separation."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from cliquewise.chordal.junction import Neighbours, neighbours_of

Parents = Sequence[Sequence[int]]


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
