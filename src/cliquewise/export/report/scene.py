"""What a picture shows: as much of a model as stays legible, and a sentence on the rest."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass

from cliquewise.chordal.junction import Edge
from cliquewise.export.report.effects import conditions_text, link_effect_text, link_effects, link_sizes, sign_sentences
from cliquewise.export.report.layout import counted
from cliquewise.export.report.markup import isolated, legible, link_text
from cliquewise.export.report.stability import STABLE, how_often
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import NO_EVIDENCE
from cliquewise.model.factors import entropy
from cliquewise.runtime.text import shortened

MOST_VARIABLES = 120
MOST_LINKS = 150
MOST_CLIQUES = 30

_EXCERPT_VARIABLES = 60  # of a model that has more than MOST_VARIABLES
_ALWAYS_ROOM, _LINKS_A_VARIABLE = 110, 1.7  # the links that any picture has room for, and that a larger one has
_NAME_WIDTH = 32
_NAMES_A_BOX = 12
_THINNEST, _THICKEST = 0.8, 6.5
_UNMEASURED = 1.5  # the width of every line in a model with neither effects nor strengths
_CROWDED = 60  # links, by which lines are at their thinnest


@dataclass(frozen=True)
class Box:
    key: int  # in a picture of the network, the variable's position
    lines: tuple[str, ...]
    hint: str
    style: str = "plain"  # or "centre" or "separator"


@dataclass(frozen=True)
class Line:
    ends: Edge  # the keys of two boxes
    width: float
    hint: str
    dashed: bool = False
    sign: str = ""  # of the partial correlation


@dataclass(frozen=True)
class Scene:
    boxes: list[Box]
    lines: list[Line]
    caption: list[str]


def known_strengths(model: CompiledModel) -> dict[Edge, float] | None:
    """None for a model too wide for inference, which can still be drawn."""
    return None if model.network.refusal else model.strengths


def line_sizes(model: CompiledModel) -> dict[Edge, float] | None:
    """What lines are ranked and drawn by, largest first: the effects, or else the information. None without either."""
    return link_sizes(model) or known_strengths(model)


def short_names(model: CompiledModel) -> list[str]:
    """What a box has room for, by position."""
    return [legible(name) for name in shortened(model.names, _NAME_WIDTH).values()]


def _first_names(model: CompiledModel, variables: Sequence[int]) -> str:
    short = short_names(model)
    return ", ".join(isolated(short[at]) for at in variables[:3])


def link_frequencies(model: CompiledModel) -> dict[Edge, float]:
    links = model.record.stability.links if model.record.stability else ()
    ends = (sorted(model.names.positions(each.link)) for each in links)
    return {(a, b): each.frequency for (a, b), each in zip(ends, links)}


def _width(share: float, lines: int) -> float:
    """Of one of so many lines, with this share of the largest size."""
    return round(_THINNEST + (_THICKEST - _THINNEST) * share * (1 - 0.45 * min(lines / _CROWDED, 1)), 2)


def _share_of_information(nats: float, most: float) -> float:
    """Information goes as the square of a correlation."""
    return math.sqrt(max(nats, 0) / max(most, 1e-3))


def _neighbourhood(ranked: Sequence[Edge], centres: Sequence[int], radius: int) -> tuple[set[int], set[Edge], bool]:
    """The variables near the centres, the links by which they were reached, and whether all had room."""
    reached, paths = set(centres), set[Edge]()
    for _ in range(radius):
        outward = [edge for edge in ranked if len(reached.intersection(edge)) == 1]
        for edge in outward:
            if not reached.issuperset(edge):
                if len(reached) >= MOST_VARIABLES:
                    return reached, paths, False
                reached.update(edge)
                paths.add(edge)
        if not outward:
            break
    return reached, paths, True


def _thinned(ranked: Sequence[Edge], paths: set[Edge]) -> list[Edge]:
    """As many as stay legible: a spanning forest, so that nothing looks cut off that is not, and then the strongest."""
    components: dict[int, set[int]] = {end: {end} for edge in ranked for end in edge}
    spanning = set()
    for a, b in sorted(ranked, key=lambda edge: edge not in paths):
        if components[a] is not components[b]:
            spanning.add((a, b))
            joined = components[a] | components[b]
            components.update(dict.fromkeys(joined, joined))
    room = min(max(int(_LINKS_A_VARIABLE * len(components)), _ALWAYS_ROOM), MOST_LINKS)
    chosen = set(sorted(ranked, key=lambda edge: edge not in spanning)[:room])
    return [edge for edge in ranked if edge in chosen]


def _choose(
    model: CompiledModel, ranked: list[Edge], centres: Sequence[int], radius: int, strongest: int | None
) -> tuple[set[int], list[Edge], str]:
    """The variables and links to draw, and the rule that chose them."""
    variables, paths, rule = set(range(len(model.cards))), set[Edge](), ""
    if centres:
        variables, paths, whole = _neighbourhood(ranked, centres, radius)
        names = _first_names(model, centres)
        rule = f"{'those' if whole else 'the nearest of those'} within {counted(radius, 'link')} of {names}"
        rule += f" and {len(centres) - 3:,} more" * (len(centres) > 3)
        ranked = [edge for edge in ranked if variables.issuperset(edge)]
    if strongest is not None:
        links = ranked[:strongest]
        rule = f"the strongest links{' among ' * bool(rule)}{rule}"
        return {*centres, *(end for edge in links for end in edge)}, links, rule
    if centres or len(variables) <= MOST_VARIABLES:
        links = _thinned(ranked, paths)
        thinning = "the strongest, and enough others to join the variables up" * (links != ranked)
        return variables, links, "; ".join(filter(None, [rule, thinning]))
    if not ranked:
        return set(range(MOST_VARIABLES)), [], "the first columns"
    variables, links = set(), []
    for edge in ranked[:MOST_LINKS]:
        if len(variables.union(edge)) > _EXCERPT_VARIABLES:
            break
        variables.update(edge)
        links.append(edge)
    return variables, links, "the strongest links"


def _part(shown: int, count: int, noun: str) -> str:
    return f"{'all' if shown == count else f'{shown:,} of'} {counted(count, noun)}" if count else f"no {noun}s"


def network_scene(
    model: CompiledModel, centres: Sequence[int] = (), radius: int = 1, strongest: int | None = None
) -> Scene:
    """The variables and links, with a line as thick as its link's effect is large."""
    sizes = line_sizes(model)
    by_effect = link_sizes(model) is not None
    frequencies = link_frequencies(model)
    effects = link_effects(model)
    variables, links, rule = _choose(model, list(sizes or model.edges), centres, radius, strongest)
    top = sizes[links[0]] if sizes and links else 0.0

    def line(edge: Edge) -> Line:
        found = effects.get(edge)
        notes = []
        width = _UNMEASURED
        if sizes and by_effect:
            width = _width(sizes[edge] / max(top, 1e-3), len(links))
        elif sizes:
            width = _width(_share_of_information(sizes[edge], top), len(links))
            notes.append(f"{sizes[edge]:.3g} nats")
        sign = ""
        if found and found.effect is not None:
            notes.append(f"partial correlation {link_effect_text(found, interval=False)}")
            if found.signed and found.effect:
                sign = "+" if found.effect > 0 else "−"
        if edge in frequencies:
            notes.append(f"in {how_often(frequencies[edge])} of resamples")
        hint = ": ".join(filter(None, [link_text(model.names.link(edge)), ", ".join(notes)]))
        return Line(edge, width, hint, frequencies.get(edge, 1) < STABLE, sign)

    caption = []
    if len(variables) < len(model.cards) or len(links) < len(model.edges):
        rule = rule if sizes is not None else rule.replace("strongest", "first")
        caption.append(
            f"Shows {_part(len(variables), len(model.cards), 'variable')} "
            f"and {_part(len(links), len(model.edges), 'link')}: {rule}. The rest are left out."
        )
    if sizes is None:
        caption.append("The model is too wide for exact inference, so the lines show no strengths.")
    elif links and by_effect:
        caption.append(f"Thicker lines have larger partial correlations, up to {top:.2f}.")
    elif links:
        caption.append(f"Thicker lines share more information, up to {top:.3g} nats.")
    lines = [line(edge) for edge in links]
    if any(each.sign for each in lines):
        caption.append(f"+ and − show whether two columns rise together, given {conditions_text(model)}.")
        caption += map(legible, sign_sentences(model, links))
    if any(each.dashed for each in lines):
        caption.append(f"Dashed links were found in under {STABLE:.0%} of resamples.")
    boxes = [
        Box(
            at,
            (short,),
            legible(": ".join(filter(None, [name, model.variables[at].title]))),
            "centre" if at in centres else "plain",
        )
        for at, (name, short) in enumerate(zip(model.names, short_names(model)))
        if at in variables
    ]
    return Scene(boxes, lines, caption)


def _nearest_cliques(model: CompiledModel, starts: Sequence[int]) -> list[int]:
    """Those that hold one of the variables, then those fewest steps from them, then the largest of the others."""
    tree = model.tree
    beside = [[parent] * (parent >= 0) for parent in tree.parents]
    for clique, parent in enumerate(tree.parents):
        if parent >= 0:
            beside[parent].append(clique)
    wanted, far = set(starts), len(beside)
    waiting = sorted((far * wanted.isdisjoint(each), -len(each), at) for at, each in enumerate(tree.cliques))
    chosen: set[int] = set()
    while waiting and len(chosen) < MOST_CLIQUES:
        steps, _, clique = heapq.heappop(waiting)
        if clique not in chosen:
            chosen.add(clique)
            for other in beside[clique]:
                heapq.heappush(waiting, (steps % far + 1, -len(tree.cliques[other]), other))
    return sorted(chosen)


def forest_scene(model: CompiledModel, centres: Sequence[int] = ()) -> Scene:
    """Cliques, with each separator as a small box on the line between two."""
    tree = model.tree
    answers = not model.network.refusal
    starts = centres or next(iter(line_sizes(model) or model.edges), (0,))
    chosen, short = _nearest_cliques(model, starts), short_names(model)

    def box(key: int, members: Sequence[int], style: str) -> Box:
        names = model.names.of(sorted(members))
        lines = [short[at] for at in sorted(members)]
        if len(lines) > _NAMES_A_BOX:
            lines[_NAMES_A_BOX - 1 :] = [f"and {len(lines) - _NAMES_A_BOX + 1:,} more"]
        return Box(key, tuple(lines), ", ".join(map(legible, names)), style)

    def shared(clique: int) -> float:
        """The mutual information of a clique and its parent is the entropy of their separator."""
        return max(entropy(model.engine.posterior(tree.separators[clique], NO_EVIDENCE)), 0.0)

    boxes = [box(at, tree.cliques[at], "centre" if set(centres) & set(tree.cliques[at]) else "plain") for at in chosen]
    joined = {at: shared(at) if answers else 0.0 for at in chosen if tree.parents[at] in chosen}
    lines = []
    for clique, nats in joined.items():
        between = box(len(tree.cliques) + clique, tree.separators[clique], "separator")
        boxes.append(between)
        width = _width(_share_of_information(nats, max(joined.values())), len(joined))
        lines += [
            Line(ends, width, between.hint) for ends in ((tree.parents[clique], between.key), (between.key, clique))
        ]
    caption = ["Each blue box is a clique, and each grey box holds the variables that two cliques share."]
    if answers and model.edges:
        caption.append("Thicker lines share more information.")
    if len(chosen) < len(tree.cliques):
        near = _first_names(model, starts)
        caption.insert(0, f"Shows {len(chosen)} of {len(tree.cliques):,} cliques: those nearest to {near}.")
    return Scene(boxes, lines, caption)
