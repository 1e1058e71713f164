"""A network's links as a table."""

from __future__ import annotations

from typing import Any

from cliquewise.chordal.junction import Edge
from cliquewise.export.report.effects import link_effects
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.link_information import link_information
from cliquewise.tables.frames.results import result_frame

EVEN_ODDS = 0.5


def _listed(model: CompiledModel, least: float) -> list[Edge]:
    """The pairs that are at least so probable. Up to even odds, every link of the graph is among them."""
    if model.record.graph is None:
        return model.edges
    probable = {pair for pair, probability in model.probabilities.items() if probability >= least}
    return sorted(probable.union(model.edges if least <= EVEN_ODDS else ()))


def link_frame(model: CompiledModel, library: str, least: float = EVEN_ODDS) -> Any:
    """The links, most informative first, and then any doubtful pairs, most probable first."""
    information = link_information(model, _listed(model, least))
    probabilities = model.probabilities
    effects = link_effects(model)

    def rank(pair: Edge) -> tuple[bool, float]:
        linked = pair[1] in model.neighbours[pair[0]]
        return not linked, -round(information[pair] if linked else probabilities[pair], 12)

    pairs = sorted(information, key=rank)
    ends: dict[str, Any] = {"a": [model.names[a] for a, _ in pairs], "b": [model.names[b] for _, b in pairs]}
    if model.arrows is not None:
        ends["direction"] = [model.directions[pair] for pair in pairs]
    numbers: dict[str, Any] = {"probability": [probabilities.get(pair) for pair in pairs]}
    for field in ("effect", "low", "high", "p_value"):
        numbers[field] = [getattr(effects.get(pair), field, None) for pair in pairs]
    numbers["information"] = [information[pair] for pair in pairs]
    return result_frame(ends, numbers, library)


def link_rows(network: Any) -> list[dict[str, Any]] | None:
    """The same as dictionaries. None for a network too wide for inference."""
    if network._model.network.refusal and not (network._model.arrows and network._model.record.rows):
        return None
    return list(link_frame(network._model, "polars").to_dicts())
