"""A multiply sectioned network (Xiang, Poole and Beddoes 1993): networks that overlap in interfaces, on a hypertree."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Sections:
    """Each section holds the whole distribution's marginal on its own variables."""

    cards: tuple[int, ...]
    names: tuple[str, ...]
    members: tuple[tuple[int, ...], ...]
    parents: tuple[int, ...]  # -1 for the first
    agents: tuple[Any, ...]  # each does its section's work, here or in another process
    disagreements: tuple[float, ...]  # with its parent on their interface, before they were joined: total variation

    def interface(self, first: int, second: int) -> tuple[int, ...]:
        return tuple(sorted(set(self.members[first]).intersection(self.members[second])))
