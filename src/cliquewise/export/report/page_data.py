"""What the page's script is told about a model."""

from typing import Any

import numpy as np

from cliquewise.export.report.effects import effect_text, link_effects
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
    return fits_in_page(model) and known_strengths(model) is not None


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f"{value:.6g}") for value in values.ravel().tolist()]


def page_data(model: CompiledModel) -> dict[str, Any]:
    strengths, frequencies = known_strengths(model), link_frequencies(model)
    links, room, effects = [], _MOST_PAIR_CELLS, link_effects(model)
    for edge in strengths or model.edges:
        link: dict[str, Any] = {"ends": edge, "frequency": frequencies.get(edge)}
        if (own := effects.get(edge)) and own.effect:
            link["effect"] = effect_text(own.effect, own.low, own.high)
        if strengths:
            link["nats"] = float(f"{strengths[edge]:.6g}")
            if (cells := cells_of(model.cards, edge)) <= min(_MOST_CELLS_A_PAIR, room):
                link["table"], room = _rounded(model.engine.posterior(edge, NO_EVIDENCE)), room - cells
        links.append(link)
    interactive = is_interactive(model)
    return {
        "names": [legible(name) for name in model.names],
        "shortNames": {at: short for at, short in enumerate(short_names(model)) if short != model.names[at]},
        "learned": model.record.rows is not None,
        "states": [[legible(each.describe(state)) for state in range(len(each.states))] for each in model.variables],
        "links": links,
        "stable": STABLE,
        "forest": forest_data(model) if interactive else None,
        "marginals": None
        if interactive or strengths is None
        else _rounded(np.concatenate(model.engine.marginals(NO_EVIDENCE))),
    }
