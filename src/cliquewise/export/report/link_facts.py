"""What pictures and the page say of each link and name."""

from collections.abc import Sequence

from cliquewise.chordal.junction import Edge
from cliquewise.export.report.effects import is_no_trend, link_effects, link_sizes
from cliquewise.export.report.markup import LINK_MARK, isolated, legible
from cliquewise.export.report.stability import STABLE
from cliquewise.inference.compiled import CompiledModel
from cliquewise.runtime import policy
from cliquewise.runtime.text import shortened

SURE = 0.9  # the least probability of a link that is drawn in full colour

_NAME_WIDTH = 32
_MARKS = {"->": " → ", "<-": " ← ", None: LINK_MARK}


def known_strengths(model: CompiledModel) -> dict[Edge, float] | None:
    """None for a model too wide for inference, which can still be drawn. A large one lacks its unheld links."""
    if model.network.refusal:
        return None
    if len(model.unheld) * model.cells <= policy.MOST_CELLS_FOR_UNHELD_LINKS:
        return model.strengths
    return model.strengths_of([edge for edge in model.edges if edge not in model.unheld])


def line_sizes(model: CompiledModel) -> dict[Edge, float] | None:
    """What lines are ranked and drawn by, largest first: the effects, or else the information. None without either."""
    return link_sizes(model) or (None if model.network.refusal else model.strengths)


def short_names(model: CompiledModel) -> list[str]:
    """What a box has room for, by position."""
    return [legible(name) for name in shortened(model.names, _NAME_WIDTH).values()]


def first_names(model: CompiledModel, variables: Sequence[int]) -> str:
    short = short_names(model)
    return ", ".join(isolated(short[at]) for at in variables[:3])


def link_name(model: CompiledModel, edge: Edge) -> str:
    """The names of its ends, with an arrow between them if its direction is known."""
    return _MARKS[model.directions.get(edge)].join(map(isolated, model.names.of(edge)))


def link_frequencies(model: CompiledModel) -> dict[Edge, float]:
    links = model.record.stability.links if model.record.stability else ()
    ends = (sorted(model.names.positions(each.link)) for each in links)
    return {(a, b): each.frequency for (a, b), each in zip(ends, links)}


def link_signs(model: CompiledModel) -> dict[Edge, str]:
    """A plus or a minus for each link that is a trend."""
    trends = {edge: each.effect for edge, each in link_effects(model).items() if each.signed and not is_no_trend(each)}
    return {edge: "+" if effect > 0 else "−" for edge, effect in trends.items() if effect}


def link_heads(model: CompiledModel) -> dict[Edge, int]:
    """The end that each link points to, where that is known."""
    return {edge: edge[direction == "->"] for edge, direction in model.directions.items() if direction}


def links_in_doubt(model: CompiledModel) -> set[Edge]:
    """Those with a low probability, and those that resamples often lack."""
    frequencies = link_frequencies(model)
    return {
        edge for edge in model.edges if model.probabilities.get(edge, 1) < SURE or frequencies.get(edge, 1) < STABLE
    }


def doubt_text(model: CompiledModel) -> str:
    """What puts a link of this model in doubt."""
    reasons = []
    if model.probabilities:
        reasons.append(f"probability under {SURE}")
    if model.record.stability:
        reasons.append(f"found in under {STABLE:.0%} of resamples")
    return ", or ".join(reasons)
