"""A network's links as a table."""

from __future__ import annotations

from typing import Any

from cliquewise.export.report.effects import link_effects
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.link_information import link_information
from cliquewise.tables.frames.results import result_frame


def link_frame(model: CompiledModel, library: str) -> Any:
    ranked, effects = sorted(link_information(model).items(), key=lambda item: -round(item[1], 12)), link_effects(model)
    ends = {end: [model.names[edge[at]] for edge, _ in ranked] for at, end in enumerate("ab")}
    fields = ("effect", "low", "high", "p_value")
    numbers = {field: [getattr(effects.get(edge), field, None) for edge, _ in ranked] for field in fields}
    return result_frame(ends, {"information": [nats for _, nats in ranked], **numbers}, library)


def link_rows(network: Any) -> list[dict[str, Any]] | None:
    """None for a network too wide for inference."""
    return None if network._model.network.refusal else link_frame(network._model, "polars").to_dicts()
