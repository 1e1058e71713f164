"""What the page's script is told about a model."""

from typing import Any

import numpy as np

from cliquewise.export.report.effects import (
    conditions_text,
    higher_sentence,
    higher_states,
    link_effect_text,
    link_effects,
    link_sizes,
)
from cliquewise.export.report.markup import legible
from cliquewise.export.report.page_forest import fits_in_page, forest_data
from cliquewise.export.report.scene import known_strengths, link_frequencies, short_names
from cliquewise.export.report.stability import STABLE
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import NO_EVIDENCE
from cliquewise.model.factors import cells_of

_MOST_CELLS_A_PAIR = 2_500
_MOST_PAIR_CELLS = 200_000


def is_interactive(model: CompiledModel) -> bool:
    return fits_in_page(model) and not model.network.refusal


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f"{value:.6g}") for value in values.ravel().tolist()]


def _links(model: CompiledModel) -> list[dict[str, Any]]:
    """Largest first. `size` is that of the effect, in a model that has effects."""
    sizes = link_sizes(model)
    strengths = known_strengths(model)
    frequencies = link_frequencies(model)
    effects = link_effects(model)
    room = _MOST_PAIR_CELLS
    links = []
    for edge in sizes or strengths or model.edges:
        link: dict[str, Any] = {"ends": edge, "frequency": frequencies.get(edge)}
        if text := link_effect_text(effects.get(edge)):
            link["effect"] = text
            if effects[edge].signed and (named := higher_states(model.variables[end] for end in edge)):
                link["higher"] = legible(higher_sentence(named))
        if sizes:
            link["size"] = round(sizes[edge], 4)
        if strengths:
            link["nats"] = float(f"{strengths[edge]:.6g}")
            cells = cells_of(model.cards, edge)
            if cells <= min(_MOST_CELLS_A_PAIR, room):
                link["table"] = _rounded(model.engine.posterior(edge, NO_EVIDENCE))
                room -= cells
        links.append(link)
    return links


def _skips(model: CompiledModel) -> list[list[Any]]:
    """For each skip rule: the question, its filter, and the filter's states in which the question does not apply."""
    return [
        [question, at, np.flatnonzero(skip.shares(model.variables[at]) > 0.5).tolist()]
        for question, rules in model.rules.items()
        for at, skip in rules
    ]


def page_data(model: CompiledModel) -> dict[str, Any]:
    interactive = is_interactive(model)
    return {
        "names": [legible(name) for name in model.names],
        "shortNames": {at: short for at, short in enumerate(short_names(model)) if short != model.names[at]},
        "learned": model.record.rows is not None,
        "states": [[legible(each.describe(state)) for state in range(len(each.states))] for each in model.variables],
        "links": _links(model),
        "conditions": conditions_text(model),
        "skips": _skips(model),
        "stable": STABLE,
        "forest": forest_data(model) if interactive else None,
        "marginals": None
        if interactive or model.network.refusal
        else _rounded(np.concatenate(model.engine.marginals(NO_EVIDENCE))),
    }
