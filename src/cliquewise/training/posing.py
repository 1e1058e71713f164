"""Turn settings, which speak of names, into the problem that a learner is given."""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

from cliquewise.chordal.junction import Edge, edges_of, junction_forest, neighbours_of
from cliquewise.chordal.triangulation import triangulate
from cliquewise.errors import CliquewiseError, listing, notify
from cliquewise.fitting.hierarchical import Hierarchical
from cliquewise.fitting.smoothing import Estimator, FlatPrior
from cliquewise.model.factors import cells_of
from cliquewise.model.names import Names
from cliquewise.scoring.score import NOISE_THRESHOLD, Score, make_score
from cliquewise.search.problem import Limits
from cliquewise.training.material import Material
from cliquewise.training.settings import HIERARCHICAL, Settings

_DEFAULT_ALPHA = 0.05


def _need_size(material: Material, what: str) -> None:
    if material.rows is None:
        raise CliquewiseError(f"{what} needs a number of rows, and an exact distribution has none. Give sample_size.")


def choose_score(material: Material, settings: Settings) -> Score:
    name = settings.named_score or ("entropy" if material.rows is None else "bic")
    if name != "entropy":
        _need_size(material, f"score={name!r}" if settings.validation is None else "validation")
    prior = settings.smoothing if isinstance(settings.smoothing, int | float) and settings.smoothing else 1.0
    threshold, alpha = settings.threshold or NOISE_THRESHOLD, settings.alpha or _DEFAULT_ALPHA
    return make_score(name, float(material.rows or 1), len(material.variables), threshold, alpha, float(prior))


def choose_estimator(material: Material, smoothing: float | str | None) -> Estimator:
    if smoothing:
        _need_size(material, "smoothing")
    if smoothing == HIERARCHICAL:
        return Hierarchical()
    return FlatPrior(float(not material.exact if smoothing is None else smoothing))


def links_within(groups: Iterable[Sequence[int]]) -> frozenset[Edge]:
    return frozenset(edge for group in groups for edge in combinations(sorted(group), 2))


def chordal_cover(
    names: Names, cards: Sequence[int], edges: frozenset[Edge], subject: str, avoid: frozenset[Edge] = frozenset()
) -> list[Edge]:
    """The edges with, under a notice, any that must be added to make them chordal."""
    covered = edges_of(triangulate(neighbours_of(len(cards), edges), cards, avoid))
    if added := [" -- ".join(names.of(edge)) for edge in covered if edge not in edges]:
        notify(f"{subject} leave a cycle without a chord, so these links were added: {listing(added, 6)}.")
    return covered


def _check_fits(names: Names, cards: Sequence[int], edges: Sequence[Edge], limits: Limits, subject: str) -> None:
    if banned := limits.forbidden.intersection(edges):
        raise CliquewiseError(f"{subject} need the link {' -- '.join(names.of(min(banned)))}, which is forbidden.")
    for clique in junction_forest(neighbours_of(len(cards), edges)).cliques if edges else ():
        members, cells = listing(names.of(sorted(clique))), cells_of(cards, clique)
        if limits.width is not None and len(clique) > limits.width + 1:
            raise CliquewiseError(f"{subject} make the clique {members}, which is wider than {limits.width}.")
        if len(clique) > 1 and cells > limits.max_cells:
            size = f"{cells:,}" if cells < 10**15 else f"over 10^{int(math.log10(cells))}"
            raise CliquewiseError(f"{subject} make the clique {members}, whose {size} cells are more than max_cells.")


def choose_limits(material: Material, settings: Settings) -> Limits:
    names, cards, width = material.names, material.cards, settings.treewidth
    if settings.method == "chow-liu":
        width = min(width, 1) if width is not None else 1
    required = links_within(names.groups(settings.required, "required", 2))
    forbidden = links_within(names.groups(settings.forbidden, "forbidden", 2))
    base = chordal_cover(names, cards, required, "The required links", forbidden) if required else []
    limits = Limits(None if width is None else int(width), int(settings.max_cells), required, forbidden, tuple(base))
    _check_fits(names, cards, base, limits, "The required links")
    return limits


def structure_of(structure: Any, names: Names, option: str) -> list[tuple[int, ...]]:
    """The groups in a list of cliques or links, a model, or a networkx graph."""
    return names.groups(structure.edges if hasattr(structure, "edges") else structure, option)


def choose_start(material: Material, settings: Settings, limits: Limits) -> list[Edge] | None:
    if settings.start is None:
        return None
    names, subject = material.names, "The links of start"
    edges = links_within(structure_of(settings.start, names, "start")) | limits.required
    start = chordal_cover(names, material.cards, edges, subject, limits.forbidden)
    _check_fits(names, material.cards, start, limits, subject)
    return start


def choose_order(material: Material, settings: Settings) -> list[int] | None:
    if settings.order is None:
        return None
    order = material.names.positions(settings.order)
    if absent := sorted(set(range(len(material.variables))) - set(order)):
        raise CliquewiseError(f"order must list every variable, and lacks {listing(material.names.of(absent))}.")
    return order
