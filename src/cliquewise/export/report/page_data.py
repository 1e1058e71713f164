"""What the page's script is told about a model."""

from typing import Any

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.export.report.centrality import model_centralities
from cliquewise.export.report.effects import (
    conditions_text,
    effect_text,
    is_no_trend,
    link_effect_text,
    link_effects,
    link_sizes,
)
from cliquewise.export.report.link_facts import (
    known_strengths,
    link_frequencies,
    link_heads,
    link_signs,
    links_in_doubt,
    short_names,
)
from cliquewise.export.report.look import DOUBTFUL_OPACITY, LINE_COLOURS, SURE_OPACITY
from cliquewise.export.report.markup import legible
from cliquewise.export.report.page_forest import fits_in_page, forest_data, skip_data
from cliquewise.export.report.stability import STABLE
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import NO_EVIDENCE
from cliquewise.inference.skips import among_asked, asked_marginals
from cliquewise.model.effects import LinkEffect
from cliquewise.model.factors import cells_of
from cliquewise.model.variable import Variable

_MOST_CELLS_A_PAIR = 2_500
_MOST_PAIR_CELLS = 200_000


def is_interactive(model: CompiledModel) -> bool:
    return fits_in_page(model) and not model.network.refusal


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f"{value:.6g}") for value in values.ravel().tolist()]


def _effect_data(found: LinkEffect | None) -> dict[str, Any]:
    if found is None or not (text := link_effect_text(found)):
        return {}
    data: dict[str, Any] = {"effect": text, "plain": effect_text(found.correlation, signed=found.signed)}
    if is_no_trend(found):
        data["noTrend"] = True
    if found.low is not None and found.high is not None and found.low <= 0 <= found.high:
        data["maybeNone"] = True
    return data


def _pair_table(model: CompiledModel, edge: Edge) -> list[float] | None:
    """Among those to whom both ends apply, as a query gives it."""
    if model.rules.keys().isdisjoint(edge):
        return _rounded(model.pair_table(edge))
    asked = among_asked(model, NO_EVIDENCE, edge)
    return None if asked is None else _rounded(model.engine.posterior(edge, asked))


def _links(model: CompiledModel) -> list[dict[str, Any]]:
    """Largest first. `size` is that of the effect, in a model that has effects. What a link lacks is left out."""
    sizes = link_sizes(model)
    strengths = known_strengths(model)
    effects = link_effects(model)
    facts: dict[str, Any] = {
        "size": sizes or {},
        "nats": {edge: float(f"{nats:.6g}") for edge, nats in (strengths or {}).items()},
        "probability": model.probabilities,
        "frequency": link_frequencies(model),
        "sign": link_signs(model),
        "head": link_heads(model),
        "doubtful": dict.fromkeys(links_in_doubt(model), True),
        "unheld": dict.fromkeys(model.unheld, True),
    }
    room = _MOST_PAIR_CELLS
    links = []
    for edge in sizes or strengths or model.edges:
        link = {"ends": edge, **_effect_data(effects.get(edge))}
        link |= {name: values[edge] for name, values in facts.items() if edge in values}
        cells = cells_of(model.cards, edge)
        if strengths and edge in strengths and cells <= min(_MOST_CELLS_A_PAIR, room):
            link["table"] = _pair_table(model, edge)
            room -= cells
        links.append(link)
    return links


def _poles(variable: Variable) -> list[str] | None:
    """Its lowest and highest states, where "higher" would not say which they are. Just two, if it has no others."""
    states = [at for at, state in enumerate(variable.states) if state is not None]
    if variable.bins is not None or (variable.numeric and len(states) != 2):
        return None
    if len(states) == 2:
        return [legible(variable.describe(at)) for at in states]
    if not variable.ordered or not states:
        return None
    return [legible(variable.describe(states[0])), "", legible(variable.describe(states[-1]))]


def _marginals(model: CompiledModel) -> list[float]:
    beliefs = asked_marginals(model, NO_EVIDENCE)
    tables = [np.zeros(card) if each is None else each for each, card in zip(beliefs, model.cards)]
    return _rounded(np.concatenate(tables))


def _predictability(model: CompiledModel) -> dict[int, float]:
    measures = model_centralities(model)
    shares = () if measures is None else measures[2].round(3).tolist()
    return {at: share for at, share in enumerate(shares) if not np.isnan(share)}


def page_data(model: CompiledModel) -> dict[str, Any]:
    interactive = is_interactive(model)
    variables = model.variables
    return {
        "names": [legible(name) for name in model.names],
        "shortNames": {at: short for at, short in enumerate(short_names(model)) if short != model.names[at]},
        "labels": {at: legible(each.title) for at, each in enumerate(variables) if each.title},
        "states": [[legible(each.describe(state)) for state in range(len(each.states))] for each in variables],
        "poles": {at: poles for at, each in enumerate(variables) if (poles := _poles(each))},
        "explained": _predictability(model),
        "learned": model.record.rows is not None,
        "arrows": model.arrows is not None,
        "links": _links(model),
        "conditions": conditions_text(model),
        "skips": skip_data(model),
        "stable": STABLE,
        "look": {"colours": LINE_COLOURS, "sure": SURE_OPACITY, "doubtful": DOUBTFUL_OPACITY},
        "forest": forest_data(model) if interactive else None,
        "marginals": None if interactive or model.network.refusal else _marginals(model),
    }
