"""A picture of the junction forest."""

import heapq
from collections.abc import Sequence

from cliquewise.export.report.effects import privacy_claim
from cliquewise.export.report.link_facts import first_names, line_sizes, short_names
from cliquewise.export.report.look import GREY, PLAIN
from cliquewise.export.report.markup import legible
from cliquewise.export.report.scene import Box, Line, Scene, line_width, share_of_information
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import NO_EVIDENCE
from cliquewise.model.factors import entropy

MOST_CLIQUES = 30

_NAMES_A_BOX = 12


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
        return Box(key, tuple(lines), ", ".join(map(legible, names)), style, GREY if style == "separator" else PLAIN)

    def shared(clique: int) -> float:
        """The mutual information of a clique and its parent is the entropy of their separator."""
        return max(entropy(model.engine.posterior(tree.separators[clique], NO_EVIDENCE)), 0.0)

    boxes = [box(at, tree.cliques[at], "centre" if set(centres) & set(tree.cliques[at]) else "plain") for at in chosen]
    joined = {at: shared(at) if answers else 0.0 for at in chosen if tree.parents[at] in chosen}
    lines = []
    for clique, nats in joined.items():
        between = box(len(tree.cliques) + clique, tree.separators[clique], "separator")
        boxes.append(between)
        width = line_width(share_of_information(nats, max(joined.values())))
        lines += [
            Line(ends, width, between.hint) for ends in ((tree.parents[clique], between.key), (between.key, clique))
        ]
    caption = ["Each blue box is a clique, and each grey box holds the variables that two cliques share."]
    if answers and model.edges:
        caption.append("Thicker lines share more information.")
    if len(chosen) < len(tree.cliques):
        near = first_names(model, starts)
        caption.insert(0, f"Shows {len(chosen)} of {len(tree.cliques):,} cliques: those nearest to {near}.")
    return Scene(boxes, lines, caption + privacy_claim(model))
