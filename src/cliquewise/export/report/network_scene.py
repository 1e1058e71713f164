"""A picture of a network: communities by colour, effects by width, doubt by faintness, and a caption that says so."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.export.report.centrality import model_centralities, model_communities
from cliquewise.export.report.effects import (
    conditions_text,
    link_effect_text,
    link_effects,
    link_sizes,
    privacy_claim,
    probability_text,
    sign_sentences,
)
from cliquewise.export.report.excerpt import excerpt
from cliquewise.export.report.layout import counted
from cliquewise.export.report.link_facts import (
    doubt_text,
    line_sizes,
    link_frequencies,
    link_heads,
    link_name,
    link_signs,
    links_in_doubt,
    short_names,
)
from cliquewise.export.report.look import COMMUNITY_TINTS, FAINT_INK, GREY, RULE, Tint
from cliquewise.export.report.markup import legible
from cliquewise.export.report.scene import Box, Line, Scene, line_width, share_of_information
from cliquewise.export.report.stability import how_often
from cliquewise.inference.compiled import CompiledModel

_UNMEASURED = 1.5  # the width of every line in a model with neither effects nor strengths
# The largest effect sets the scale, within limits: weak effects must not look strong, nor a near copy shrink the rest.
_FULL_WIDTH = (0.3, 0.6)
_SAMPLE_WIDTH = 3
_CROWD = 2  # links a variable


def _tints(communities: Sequence[int], shown: Sequence[int]) -> dict[int, Tint]:
    """For each variable shown. One that is alone in its community, or in one too small to get a colour, is grey."""
    members = Counter(communities)
    groups = [community for community in sorted(members) if members[community] > 1]
    # Where there are colours for all, each keeps its own in every picture of the model.
    if len(groups) > len(COMMUNITY_TINTS):
        counts = Counter(communities[at] for at in shown)
        groups.sort(key=lambda community: -counts[community])
    coloured = dict(zip(groups, COMMUNITY_TINTS))
    return {at: coloured.get(communities[at], GREY) for at in shown}


def variable_boxes(model: CompiledModel, shown: Sequence[int], centres: Sequence[int] = ()) -> list[Box]:
    """A box for each of these variables, in their order."""
    communities = model_communities(model)
    colours = _tints(communities, shown)
    measures = model_centralities(model)
    short = short_names(model)
    boxes = []
    for at in shown:
        variable = model.variables[at]
        explained = math.nan if measures is None else float(measures[2, at])
        box = Box(
            key=at,
            lines=(short[at],),
            hint=legible(": ".join(filter(None, [variable.name, variable.title]))),
            style="centre" if at in centres else "plain",
            tint=colours[at],
            community=communities[at],
            ring=None if math.isnan(explained) else explained,
            label=legible(variable.title),
        )
        boxes.append(box)
    return boxes


def _lines(model: CompiledModel, links: Sequence[Edge], least: float, min_effect: float) -> list[Line]:
    sizes = line_sizes(model) or {}
    by_effect = link_sizes(model) is not None
    top = max((sizes.get(edge, 0) for edge in links), default=0)
    # Where most effects are large, the usual one must still leave room around its line.
    scale = max(float(np.clip(top, *_FULL_WIDTH)), 2 * float(np.median([sizes.get(edge, 0) for edge in links] or 0)))
    effects = link_effects(model)
    frequencies = link_frequencies(model)
    signs = link_signs(model)
    heads = link_heads(model)
    doubtful = links_in_doubt(model)
    crowded = len(links) > _CROWD * len({end for edge in links for end in edge})
    lines = []
    for edge in links:
        notes = []
        width = _UNMEASURED
        if by_effect:
            width = line_width(sizes[edge] / scale)
        elif sizes:
            width = line_width(share_of_information(sizes[edge], top))
            notes.append(f"{sizes[edge]:.3g} nats")
        if effect := link_effect_text(effects.get(edge), interval=False):
            notes.append(f"partial correlation {effect}")
        if edge in model.probabilities:
            notes.append(f"probability {probability_text(model.probabilities[edge])}")
        if edge in frequencies:
            notes.append(f"in {how_often(frequencies[edge])} of resamples")
        hint = ": ".join(filter(None, [link_name(model, edge), ", ".join(notes)]))
        hidden = model.probabilities.get(edge, 1) < least or sizes.get(edge, 0) < min_effect
        lines.append(Line(edge, width, hint, signs.get(edge, ""), edge in doubtful, heads.get(edge), hidden, crowded))
    return lines


def _legend(model: CompiledModel, boxes: Sequence[Box], lines: Sequence[Line]) -> list[tuple[Line | Box, str]]:
    def sample(sign: str, doubtful: bool = False, head: int | None = None) -> Line:
        return Line((0, 1), _SAMPLE_WIDTH, "", sign, doubtful, head)

    signs = {line.sign for line in lines}
    usual = "+" if "+" in signs else ""
    legend: list[tuple[Line | Box, str]] = []
    if signs - {""}:
        meanings = {"+": "positive", "−": "negative", "": "no order, or no trend"}
        legend += [(sample(sign), meaning) for sign, meaning in meanings.items() if sign in signs]
    if any(line.doubtful for line in lines):
        legend.append((sample(usual, doubtful=True), f"in doubt: {doubt_text(model)}"))
    if any(line.head is not None for line in lines):
        legend.append((sample(usual, head=1), "direction known"))
    if any(box.ring is not None for box in boxes):
        legend.append((Box(0, (), "", tint=(RULE, FAINT_INK), ring=0.3), "variance explained by neighbours"))
    return legend


def _part(shown: int, count: int, noun: str) -> str:
    return f"{'all' if shown == count else f'{shown:,} of'} {counted(count, noun)}" if count else f"no {noun}s"


def _width_sentences(model: CompiledModel, links: Sequence[Edge]) -> list[str]:
    sizes = line_sizes(model)
    if sizes is None:
        return ["The model is too wide for exact inference, so the lines show no strengths."]
    if not links:
        return []
    top = sizes[links[0]]
    if link_sizes(model) is None:
        sentences = [f"Thicker lines share more information, up to {top:.3g} nats."]
    else:
        sentences = [f"Width is the partial correlation given {conditions_text(model)}, up to {top:.2f}."]
    return sentences + [legible(sentence) for sentence in sign_sentences(model, links)]


def _hidden_sentences(lines: Sequence[Line], least: float, min_effect: float) -> list[str]:
    reasons = []
    if least:
        reasons.append(f"a probability under {least:g}")
    if min_effect:
        reasons.append(f"an effect under {min_effect:g}")
    hidden = counted(sum(line.hidden for line in lines), "link")
    return [f"Hidden, for {' or '.join(reasons)}: {hidden}."] if reasons else []


def network_scene(
    model: CompiledModel,
    centres: Sequence[int] = (),
    radius: int = 1,
    strongest: int | None = None,
    least: float = 0,
    min_effect: float = 0,
) -> Scene:
    """The variables and links that have room. Those under `least` in probability or `min_effect` in size are hidden."""
    sizes = line_sizes(model)
    variables, links, rule = excerpt(model, list(sizes or model.edges), centres, radius, strongest)
    boxes = variable_boxes(model, sorted(variables), centres)
    lines = _lines(model, links, least, min_effect)
    caption = []
    if len(variables) < len(model.cards) or len(links) < len(model.edges):
        rule = rule if sizes is not None else rule.replace("strongest", "first")
        caption.append(
            f"Shows {_part(len(variables), len(model.cards), 'variable')} "
            f"and {_part(len(links), len(model.edges), 'link')}: {rule}. The rest are left out."
        )
    caption += _hidden_sentences(lines, least, min_effect)
    if len({box.tint for box in boxes} - {GREY}) > 1:
        caption.append("Each colour is a community: variables that are linked most to each other.")
    caption += _width_sentences(model, links)
    if model.directions and any(line.head is None for line in lines):
        caption.append("The rows cannot tell the direction of a link with no head.")
    caption += privacy_claim(model)
    return Scene(
        boxes, lines, caption, _legend(model, boxes, [line for line in lines if not line.hidden]), of_variables=True
    )
