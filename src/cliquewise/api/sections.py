"""Multiply sectioned networks: `join`, `split`, and what they return."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

from cliquewise.api.kinds import model_of
from cliquewise.api.model import Model, compiled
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

if TYPE_CHECKING:
    from cliquewise.api.network import MarkovNetwork

_DISAGREEMENT_TO_NOTE = 0.05  # of total variation; two samples of one population seldom differ by more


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
        return {name: model_of(agent.record(), self._model.memory_limit) for name, agent in parts}

    def merge(self) -> MarkovNetwork:
        """The one network with the same distribution."""
        from cliquewise.inference.sections.engine import SectionEngine

        engine = self._model.engine
        assert isinstance(engine, SectionEngine)
        record = ModelRecord(self._model.variables, engine.merged.forest, library=self._model.record.library)
        merged: MarkovNetwork = model_of(record, self._model.memory_limit)
        return merged

    def __repr__(self) -> str:
        from cliquewise.export.report.sectioned import sections_summary

        return sections_summary(self._model, self._sections)

    def draw(self, path: PathLike, *, title: str | None = None) -> None:
        """Write a picture (.svg, .png, .pdf or .dot) of the sections and their interfaces."""
        from cliquewise.export.report.draw import write_scene
        from cliquewise.export.report.sectioned import sections_scene

        write_scene(sections_scene(self._model, self._sections), path, title)


def _local_agents(sources: Mapping[str, Any], budget: int) -> dict[str, Any]:
    """For each record or file, its section in this process."""
    from cliquewise.inference.sections.agent import Agent

    return {
        name: Agent(source if isinstance(source, ModelRecord) else read_model(source, budget), budget)
        for name, source in sources.items()
    }


def _remote_agents(sources: Mapping[str, Any], budget: int, client: Any) -> dict[str, Any]:
    """For each record or file, its section on one of a Dask client's workers."""
    from cliquewise.api.actors import Remote

    workers = sorted(client.nthreads())
    if not workers:
        raise CliquewiseError("The Dask client has no worker for the sections to live on.")
    return {
        name: Remote(name, source, budget, client, worker)
        for (name, source), worker in zip(sources.items(), cycle(workers))
    }


def _note_interfaces(model: CompiledModel, sections: Sections) -> None:
    """Say where a section shares nothing with those before it, or disagrees with them."""
    for at, (disagreement, parent) in enumerate(zip(sections.disagreements, sections.parents)):
        if parent < 0:
            continue
        name = sections.names[at]
        interface = model.names.of(sections.interface(at, parent))
        if not interface:
            notify(f"{name!r} shares no variable with those before it, so is independent of them.")
        elif disagreement > _DISAGREEMENT_TO_NOTE:
            believed = sections.names[parent]
            notify(
                f"{believed!r} and {name!r} differ on {listing(interface, 5)}: {disagreement:.0%} of the rows "
                f"would have to change. The distribution in {believed!r} is believed."
            )


def join(networks: Mapping[str, Any], *, client: Any = None, memory_limit: MemoryLimit = None) -> SectionedNetwork:
    """One distribution from networks, or their files, that were learned apart and share some columns.

    It assumes that the sections are independent given what they share. Where they differ on that, the one nearer the
    first is believed. With a Dask `client`, each section lives on a worker, and reads its own file there.
    """
    if not isinstance(networks, Mapping) or not networks:
        raise CliquewiseError("join takes a name for each network, as in {'income': first, 'spending': second}.")
    budget = memory_budget(memory_limit)
    sources = {
        str(name): each if isinstance(each, str | os.PathLike) else compiled(each, f"The section {name!r}").record
        for name, each in networks.items()
    }
    agents = _local_agents(sources, budget) if client is None else _remote_agents(sources, budget, client)
    first = next(iter(sources.values()))
    library = first.library if isinstance(first, ModelRecord) else "polars"
    result = SectionedNetwork(CompiledModel(joined(agents, library), memory_limit))
    _note_interfaces(result._model, result._sections)
    return result


def _named_parts(model: CompiledModel, sections: Mapping[str, Iterable[str]]) -> dict[str, tuple[int, ...]]:
    """Each section's variables by position, once they are known to hold every table and to form a hypertree."""
    parts = {str(name): tuple(sorted(model.names.positions(variables))) for name, variables in sections.items()}
    if not parts or not all(parts.values()):
        raise CliquewiseError("Every section needs at least one variable.")
    if left := sorted(set(range(len(model.cards))).difference(*parts.values())):
        raise CliquewiseError(
            f"Every variable must be in a section, and these are in none: {listing(model.names.of(left))}."
        )
    hypertree(list(parts), list(parts.values()), model.variables)
    factor_set = model.network.factor_set
    scopes = [factor.scope for factor in factor_set.factors] if factor_set else model.tree.cliques
    sets = [set(part) for part in parts.values()]
    for scope in scopes:
        if not any(each.issuperset(scope) for each in sets):
            name, nearest = max(zip(parts, sets), key=lambda item: len(item[1].intersection(scope)))
            raise CliquewiseError(
                f"{listing(model.names.of(sorted(scope)))} share a table, so one section must hold them all. Add "
                f"{listing(model.names.of(sorted(set(scope) - nearest)))} to {name!r}."
            )
    return parts


def _even_parts(model: CompiledModel, count: int) -> dict[str, tuple[int, ...]]:
    """So many sections with small interfaces, each with its variables by position."""
    from cliquewise.chordal.partition import partition

    if count > len(model.tree.cliques):
        raise CliquewiseError(f"The network has {len(model.tree.cliques):,} cliques, and so at most as many sections.")
    interface_cells = [cells_of(model.cards, separator) for separator in model.tree.separators]
    return {f"section {at + 1}": part for at, part in enumerate(partition(model.tree, interface_cells, count))}


def split(model: CompiledModel, sections: int | Mapping[str, Iterable[str]]) -> SectionedNetwork:
    """The network's distribution in so many sections, or in those named."""
    from cliquewise.inference.joints import SummingOut

    if isinstance(sections, Mapping):
        parts = _named_parts(model, sections)
    else:
        parts = _even_parts(model, whole_number("The number of sections", sections, 1))
    records = {
        name: ModelRecord(
            tuple(model.variables[at] for at in part),
            SummingOut(model.network.whole, part, model.budget).engine().forest,
            library=model.record.library,
        )
        for name, part in parts.items()
    }
    record = rejoined(records, [0.0] * len(parts), model.budget, model.names)
    return SectionedNetwork(CompiledModel(record, model.memory_limit))
