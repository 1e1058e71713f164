"""The links that the rows give evidence for. They need not be chordal, nor all be in the forest that answers."""

from dataclasses import dataclass

Pair = tuple[int, int]  # positions, ascending


@dataclass(frozen=True)
class LinkGraph:
    links: tuple[Pair, ...]  # strongest first
    probabilities: tuple[tuple[int, int, float], ...]  # of the links, and of the other pairs that have some
    unheld: tuple[Pair, ...] = ()  # the links that the forest had no room for
    never_together: tuple[Pair, ...] = ()  # no row has both, so nothing is known of their dependence


@dataclass(frozen=True)
class LearnedArrows:
    """Marks arrows that nobody vouches for as causes: a search chose them, or an export made them up."""

    undecided: tuple[Pair, ...]  # the links that an equally good network has the other way
    never_together: tuple[Pair, ...] = ()
