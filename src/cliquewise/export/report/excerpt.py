"""As much of a network as stays legible."""

from collections.abc import Sequence

from cliquewise.chordal.junction import Edge
from cliquewise.export.report.layout import counted
from cliquewise.export.report.link_facts import first_names
from cliquewise.inference.compiled import CompiledModel

MOST_VARIABLES = 120
MOST_LINKS = 150

_EXCERPT_VARIABLES = 60  # of a model that has more than MOST_VARIABLES
_ALWAYS_ROOM = 110  # the links that any picture has room for
_LINKS_A_VARIABLE = 1.7  # in a larger one
# A questionnaire's figure is expected whole, and its many weak links are hairlines.
_FEW_VARIABLES = 36
_ROOM_AMONG_FEW = 220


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
    if len(components) <= _FEW_VARIABLES:
        room = _ROOM_AMONG_FEW
    chosen = set(sorted(ranked, key=lambda edge: edge not in spanning)[:room])
    return [edge for edge in ranked if edge in chosen]


def excerpt(
    model: CompiledModel, ranked: list[Edge], centres: Sequence[int], radius: int, strongest: int | None
) -> tuple[set[int], list[Edge], str]:
    """The variables and links to draw, and the rule that chose them."""
    variables, paths, rule = set(range(len(model.cards))), set[Edge](), ""
    if centres:
        variables, paths, whole = _neighbourhood(ranked, centres, radius)
        names = first_names(model, centres)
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
