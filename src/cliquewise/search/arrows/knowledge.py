"""What the user knows of the arrows before any row is seen."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from cliquewise.chordal.arrows import Arrow, parents_first, parents_of
from cliquewise.errors import CliquewiseError
from cliquewise.model.names import Names


@dataclass(frozen=True)
class Knowledge:
    required: frozenset[Arrow] = frozenset()
    forbidden: frozenset[Arrow] = frozenset()
    tiers: Mapping[int, int] = field(default_factory=dict)  # of the variables that are in one, from 0

    def allows(self, parent: int, child: int) -> bool:
        if parent in self.tiers and child in self.tiers and self.tiers[parent] > self.tiers[child]:
            return False
        return (parent, child) not in self.forbidden and (child, parent) not in self.required

    def allowed(self, count: int) -> np.ndarray:
        """`allows`, for every parent and child."""
        tiers = np.array([self.tiers.get(variable, np.nan) for variable in range(count)])
        allowed = ~(tiers[:, None] > tiers)
        for parent, child in [*self.forbidden, *(arrow[::-1] for arrow in self.required)]:
            allowed[parent, child] = False
        return np.asarray(allowed)

    def is_fixed(self, parent: int, child: int) -> bool:
        """Whether this arrow could not point the other way."""
        return not self.allows(child, parent)

    def renumbered(self, numbers: Mapping[int, int]) -> Knowledge:
        """With each variable under its new number."""
        return Knowledge(
            frozenset((numbers[a], numbers[b]) for a, b in self.required),
            frozenset((numbers[a], numbers[b]) for a, b in self.forbidden),
            {numbers[variable]: tier for variable, tier in self.tiers.items()},
        )

    def order(self, count: int) -> list[int]:
        """The variables in an order that keeps to the tiers and the required arrows, or else `CycleError`."""
        earlier = dict(enumerate(map(list, parents_of(count, sorted(self.required)))))
        # A fence, numbered below 0, stands after each tier.
        for variable, tier in sorted(self.tiers.items()):
            earlier.setdefault(~tier, []).append(variable)
            if tier:
                earlier[variable].append(~(tier - 1))
        return [each for each in TopologicalSorter(earlier).static_order() if each >= 0]


def _path(names: Names, variables: Iterable[int]) -> str:
    return " -> ".join(map(repr, names.of(variables)))


def read_arrows(names: Names, pairs: Any, option: str) -> frozenset[Arrow]:
    """From (parent, child) pairs of names, or a networkx `DiGraph`."""
    if hasattr(pairs, "is_directed"):
        if not pairs.is_directed():
            raise CliquewiseError(f"{option} needs directions, and this graph has none. Give a DiGraph, or pairs.")
        pairs = list(pairs.edges())
    if isinstance(pairs, Iterable) and not isinstance(pairs, str):
        pairs = list(pairs)
        for pair in pairs:
            if isinstance(pair, set | frozenset):
                raise CliquewiseError(f"A set has no direction. Write each arrow of {option} as (parent, child).")
            if isinstance(pair, tuple | list) and len(pair) == 2 and pair[0] == pair[1]:
                raise CliquewiseError(f"There is a cycle in {option}: {pair[0]!r} -> {pair[1]!r}.")
    return frozenset((parent, child) for parent, child in names.groups(pairs, option, 2))


def check_no_cycle(names: Names, arrows: Iterable[Arrow], option: str) -> None:
    try:
        parents_first(parents_of(len(names), arrows))
    except CycleError as error:
        raise CliquewiseError(f"There is a cycle in {option}: {_path(names, error.args[1])}.") from None


def _read_tiers(names: Names, tiers: Any) -> dict[int, int]:
    if tiers is None:
        return {}
    if isinstance(tiers, str | set | frozenset | Mapping) or not isinstance(tiers, Iterable):
        raise CliquewiseError("tiers must be lists of names, earliest first, such as [['age'], ['diet', 'weight']].")
    found: dict[int, int] = {}
    for tier, members in enumerate(filter(None, map(names.positions, tiers))):
        for member in members:
            if member in found:
                raise CliquewiseError(f"{names[member]!r} is in two tiers.")
            found[member] = tier
    return found


def _against_tiers(names: Names, knowledge: Knowledge) -> CliquewiseError | None:
    """The error for a chain of required arrows that leads to an earlier tier, if there is one."""
    parents = parents_of(len(names), knowledge.required)
    chains: dict[int, tuple[int, ...]] = {}  # to each variable, from its ancestor in the latest tier
    for child in parents_first(parents):
        leading = [chains[parent] for parent in parents[child] if parent in chains]
        if leading:
            chains[child] = (*max(leading, key=lambda chain: knowledge.tiers[chain[0]]), child)
        if child in knowledge.tiers:
            if leading and knowledge.tiers[chains[child][0]] > knowledge.tiers[child]:
                return CliquewiseError(
                    f"required has {_path(names, chains[child])}, but tiers puts {names[child]!r} before "
                    f"{names[chains[child][0]]!r}."
                )
            chains[child] = (child,)
    return None


def read_knowledge(names: Names, required: Any, forbidden: Any, tiers: Any) -> Knowledge:
    """From the options of those names. Any conflict among them is an error that names it."""
    knowledge = Knowledge(
        read_arrows(names, required, "required"), read_arrows(names, forbidden, "forbidden"), _read_tiers(names, tiers)
    )
    if both := knowledge.required & knowledge.forbidden:
        raise CliquewiseError(f"The arrow {_path(names, min(both))} is both required and forbidden.")
    check_no_cycle(names, knowledge.required, "required")
    if error := _against_tiers(names, knowledge):
        raise error
    return knowledge
