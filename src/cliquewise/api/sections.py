"""Multiply sectioned networks: `join`, `split`, and what they return."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

from cliquewise.api.model import Model, compiled
from cliquewise.api.network import MarkovNetwork
from cliquewise.errors import CliquewiseError, listing, notify
from cliquewise.export.formats.registry import read_model
from cliquewise.inference.compiled import NEEDS_MERGING, CompiledModel
from cliquewise.inference.sections.joining import hypertree, joined, rejoined
from cliquewise.model.factors import cells_of
from cliquewise.model.record import ModelRecord
from cliquewise.model.sections import Sections
from cliquewise.runtime.files import PathLike
from cliquewise.runtime.memory import MemoryLimit, memory_budget
from cliquewise.runtime.options import whole_number

_WORTH_A_NOTICE = 0.05  # of total variation


class SectionedNetwork(Model):
    """Networks that overlap in interfaces, each with its own forest. Make one with `join`, `split` or `load`."""

    _lacks = NEEDS_MERGING

    @property
    def _sections(self) -> Sections:
        assert isinstance(self._model.record.distribution, Sections)
        return self._model.record.distribution

    @property
    def sections(self) -> dict[str, MarkovNetwork]:
        """Each section's network: the whole distribution's marginal on its variables."""
        parts = zip(self._sections.names, self._sections.agents)
        return {name: MarkovNetwork(CompiledModel(agent.record(), self._model.memory_limit)) for name, agent in parts}

    def merge(self) -> MarkovNetwork:
        """The one network with the same distribution."""
        engine: Any = self._model.engine
        record = ModelRecord(self._model.variables, engine.merged.forest, library=self._model.record.library)
        return MarkovNetwork(CompiledModel(record, self._model.memory_limit))

    def __repr__(self) -> str:
        from cliquewise.export.report.sectioned import sections_summary

        return sections_summary(self._model, self._sections)

    def draw(self, path: PathLike, *, title: str | None = None) -> None:
        """Write a picture (.svg, .png, .pdf or .dot) of the sections and their interfaces."""
        from cliquewise.export.report.draw import write_scene
        from cliquewise.export.report.sectioned import sections_scene

        write_scene(self._model, sections_scene(self._model, self._sections), path, title)


def join(networks: Mapping[str, Any], *, client: Any = None, memory_limit: MemoryLimit = None) -> SectionedNetwork:
    """One distribution from networks, or their files, that were learned apart and share some columns.

    It assumes that the sections are independent given what they share. Where they differ on that, the one nearer the
    first is believed. With a Dask `client`, each section lives on a worker, and reads its own file there.
    """
    from cliquewise.inference.sections.agent import Agent

    if not isinstance(networks, Mapping) or not networks:
        raise CliquewiseError("join takes a name for each network, as in {'income': first, 'spending': second}.")
    budget = memory_budget(memory_limit)
    sources = {
        str(name): each if isinstance(each, str | os.PathLike) else compiled(each, f"The section {name!r}").record
        for name, each in networks.items()
    }
    if client is None:
        sources = {
            name: each if isinstance(each, ModelRecord) else read_model(each, budget) for name, each in sources.items()
        }
        agents: dict[str, Any] = {name: Agent(record, budget) for name, record in sources.items()}  # type: ignore[arg-type]
    else:
        from cliquewise.api.actors import Remote

        if not (workers := sorted(client.nthreads())):
            raise CliquewiseError("The Dask client has no worker for the sections to live on.")
        agents = {
            name: Remote(name, source, budget, client, worker)
            for (name, source), worker in zip(sources.items(), cycle(workers))
        }
    result = SectionedNetwork(
        CompiledModel(joined(agents, getattr(next(iter(sources.values())), "library", "polars")), memory_limit)
    )
    sections = result._sections
    for at, (gap, parent) in enumerate(zip(sections.disagreements, sections.parents)):
        if parent >= 0 and not sections.interface(at, parent):
            notify(f"{sections.names[at]!r} shares no variable with those before it, so is independent of them.")
        elif gap > _WORTH_A_NOTICE:
            shared = listing(result._model.names.of(sections.interface(at, parent)), 5)
            notify(
                f"{sections.names[parent]!r} and {sections.names[at]!r} differ on {shared}: {gap:.0%} of the rows "
                f"would have to change. The distribution in {sections.names[parent]!r} is believed."
            )
    return result


def _named_parts(model: CompiledModel, sections: Mapping[str, Iterable[str]]) -> dict[str, tuple[int, ...]]:
    parts = {str(name): tuple(sorted(model.names.positions(variables))) for name, variables in sections.items()}
    if not parts or not all(parts.values()):
        raise CliquewiseError("Every section needs at least one variable.")
    if left := sorted(set(range(len(model.cards))).difference(*parts.values())):
        raise CliquewiseError(
            f"Every variable must be in a section, and these are in none: {listing(model.names.of(left))}."
        )
    hypertree(list(parts), list(parts.values()), model.variables)
    factor_set, sets = model.network.factor_set, [set(part) for part in parts.values()]
    for scope in [factor.scope for factor in factor_set.factors] if factor_set else model.tree.cliques:
        if not any(each.issuperset(scope) for each in sets):
            name, nearest = max(zip(parts, sets), key=lambda item: len(item[1].intersection(scope)))
            raise CliquewiseError(
                f"{listing(model.names.of(sorted(scope)))} share a table, so one section must hold them all. Add "
                f"{listing(model.names.of(sorted(set(scope) - nearest)))} to {name!r}."
            )
    return parts


def split(model: CompiledModel, sections: int | Mapping[str, Iterable[str]]) -> SectionedNetwork:
    from cliquewise.chordal.partition import partition
    from cliquewise.inference.joints import SummingOut

    if isinstance(sections, Mapping):
        parts = _named_parts(model, sections)
    elif (count := whole_number("The number of sections", sections, 1)) > len(model.tree.cliques):
        raise CliquewiseError(f"The network has {len(model.tree.cliques):,} cliques, and so at most as many sections.")
    else:
        found = partition(model.tree, [cells_of(model.cards, each) for each in model.tree.separators], count)
        parts = {f"section {at + 1}": part for at, part in enumerate(found)}
    records = {
        name: ModelRecord(
            tuple(model.variables[at] for at in part),
            SummingOut(model.network.whole, part, model.budget).engine().forest,
            library=model.record.library,
        )
        for name, part in parts.items()
    }
    return SectionedNetwork(
        CompiledModel(rejoined(records, [0.0] * len(parts), model.budget, model.names), model.memory_limit)
    )
