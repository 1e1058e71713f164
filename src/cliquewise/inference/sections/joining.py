"""Put sections on a hypertree, and make them agree on their interfaces."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from cliquewise.errors import CliquewiseError, ImpossibleEvidenceError, listing
from cliquewise.inference.protocol import NO_EVIDENCE
from cliquewise.model.factors import cells_of
from cliquewise.model.record import ModelRecord
from cliquewise.model.sections import Sections
from cliquewise.model.variable import Variable

_MOST_CELLS_TO_COMPARE = 1_000_000


def hypertree(names: Sequence[str], members: Sequence[Sequence[int]], variables: Sequence[Variable]) -> dict[int, int]:
    """Each section's parent, parents first. If any tree is a hypertree, one of largest interfaces is."""
    sets, parents, seen = [set(each) for each in members], {0: -1}, dict.fromkeys(members[0], 0)
    offers = {at: (len(sets[at] & sets[0]), 0) for at in range(1, len(sets))}
    while offers:
        new = max(offers, key=lambda at: offers[at][0])
        parent = parents[new] = offers.pop(new)[1]
        if stray := sorted(member for member in sets[new] - sets[parent] if member in seen):
            name, other = variables[stray[0]].name, names[seen[stray[0]]]
            raise CliquewiseError(
                f"The sections form no hypertree: {names[new]!r} and {other!r} share {name!r}, but the way between "
                f"them leads through {names[parent]!r}, which lacks it. Add {name!r} to {names[parent]!r}, "
                "leave it out of one of the two, or make one section of them."
            )
        seen |= dict.fromkeys(sets[new] - seen.keys(), new)
        offers = {
            at: (len(sets[at] & sets[new]), new) if len(sets[at] & sets[new]) > size else (size, to)
            for at, (size, to) in offers.items()
        }
    return parents


def _require_same_states(first: Variable, second: Variable, names: tuple[str, str]) -> None:
    cuts = [each.bins and each.bins.cuts for each in (first, second)]
    if set(first.states) == set(second.states) and cuts[0] == cuts[1]:
        return
    if cuts[0] and cuts[1] and cuts[0] != cuts[1]:
        cure = f"Learn both with the same edges, such as bins={{{first.name!r}: {[round(cut, 6) for cut in cuts[0]]}}}."
    else:
        cure = f"Spell the labels alike, and list any unused ones with types={{{first.name!r}: [...]}}."
    raise CliquewiseError(
        f"{first.name!r} has the states {listing(first.states, 6)} in {names[0]!r}, but {listing(second.states, 6)} in "
        f"{names[1]!r}. {cure}"
    )


def assembled(
    agents: Mapping[str, Any], order: Sequence[str] = (), library: str = "polars"
) -> tuple[ModelRecord, dict[int, int]]:
    """Also the hypertree. The variables come in the given `order`, or else as the sections have them."""
    names, own = tuple(agents), [agent.variables() for agent in agents.values()]
    first: dict[str, tuple[Variable, str]] = {}
    for name, variables in zip(names, own):
        for variable in variables:
            earlier, holder = first.setdefault(variable.name, (variable, name))
            _require_same_states(earlier, variable, (holder, name))
    variables, places = (
        tuple(first[name][0] for name in order or first),
        {name: at for at, name in enumerate(order or first)},
    )
    members = tuple(tuple(places[variable.name] for variable in each) for each in own)
    parents = hypertree(names, members, variables)
    for agent, positions in zip(agents.values(), members):
        agent.adopt(positions, [variables[at] for at in positions])
    cards, tree = tuple(len(variable.states) for variable in variables), tuple(parents[at] for at in range(len(names)))
    return ModelRecord(
        variables, Sections(cards, names, members, tree, tuple(agents.values()), (0.0,) * len(names)), library=library
    ), parents


def joined(agents: Mapping[str, Any], library: str) -> ModelRecord:
    """The first section's distribution, times each other's conditional given its interface."""
    record, parents = assembled(agents, library=library)
    sections = record.distribution
    assert isinstance(sections, Sections)
    gaps = [0.0] * len(agents)
    pairs = [(at, parent, sections.interface(at, parent)) for at, parent in parents.items() if parent >= 0]
    for at, parent, interface in pairs:
        parts = (
            [interface]
            if cells_of(sections.cards, interface) <= _MOST_CELLS_TO_COMPARE
            else [(each,) for each in interface]
        )
        for part in filter(None, parts):
            ours, theirs = (sections.agents[each].posterior(part, NO_EVIDENCE) for each in (at, parent))
            gaps[at] = max(gaps[at], float(np.abs(ours - theirs).sum() / 2))
    for at, parent, interface in pairs:
        mass = 0.0
        with suppress(ImpossibleEvidenceError):
            mass = sections.agents[at].align(interface, sections.agents[parent].prior(interface))
        if mass < 1 - 1e-9:
            shared = listing(record.variables[member].name for member in interface)
            raise CliquewiseError(
                f"{sections.names[parent]!r} allows states of {shared} that are impossible in {sections.names[at]!r}, "
                f"which so says nothing of them. Learn {sections.names[at]!r} with some smoothing, or name it first."
            )
    return replace(record, distribution=replace(sections, disagreements=tuple(gaps)))


def rejoined(
    records: Mapping[str, ModelRecord], disagreements: Sequence[float], budget: int, order: Sequence[str] = ()
) -> ModelRecord:
    """Of sections that agree already."""
    from cliquewise.inference.sections.agent import Agent

    agents = {name: Agent(record, budget) for name, record in records.items()}
    record = assembled(agents, order, next(iter(records.values())).library)[0]
    assert isinstance(record.distribution, Sections)
    return replace(record, distribution=replace(record.distribution, disagreements=tuple(disagreements)))
