"""Points that lie in tight clusters, as places do. The cluster is drawn as a label, and then a place within it."""

from __future__ import annotations

from functools import partial
from itertools import combinations, pairwise

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from cliquewise.model.rarity import FEWEST_SUBJECTS, is_rare, on_grid
from cliquewise.synthesis.columns import LABEL, Column
from cliquewise.synthesis.regularities.plan import Derivation, Plan

_MOST_COLUMNS = 40  # of which every pair is tried; of the rest, only neighbours are
_FEWEST_VALUES = 30
_MOST_POINTS = 6000
_MOST_FILLED = 0.85  # of the cells of a grid that the two columns would fill if they were unrelated
_LONGEST_LINK = 4  # times the usual distance to a point's fourth neighbour
_LEAST_CLUSTERED = 0.7  # of the points
_FEWEST_CLUSTERS = 3
_LARGEST_CLUSTER = 0.7  # of the points; one that is larger is a cloud with some outliers
_TIGHTNESS = 6  # the usual distance to the next cluster, in a cluster's own deviations
_STRAY_REACH = 2  # times the longest link, within which a point that was not sampled joins a cluster


def find_clusters(plan: Plan) -> list[Column]:
    """Returns the hidden labels of the clusters."""
    numbers = [each for each in plan.free if each.kind == "number" and each.is_quantity and each not in plan.given]
    numbers = [each for each in numbers if each.distinct.size >= _FEWEST_VALUES]
    pairs = [*pairwise(numbers), *combinations(numbers[:_MOST_COLUMNS], 2)]
    found = []
    for pair in dict.fromkeys(pairs):
        if any(each in plan.derivations for each in pair) or (pair[0].known != pair[1].known).any():
            continue
        if plan.subjects.is_constant(pair[0]) != plan.subjects.is_constant(pair[1]) or not _leave_room(*pair):
            continue
        if (clusters := _clusters(plan, pair)) is not None:
            label = Column(f"the cluster of {pair[0].name} and {pair[1].name}", clusters, LABEL)
            members = [*pair, *(each for each in numbers if each not in pair and _keeps_to(plan, each, label))]
            for member in members:
                _derive_from_cluster(plan, member, label)
            names = " and ".join(member.name for member in members)
            plan.note(f"{names} lie in {np.count_nonzero(label.distinct):,} clusters")
            found.append(label)
    return found


def _leave_room(first: Column, second: Column) -> bool:
    """A quick screen: whether, by rank, the points fill much less of the plane than unrelated ones would."""
    rows = np.flatnonzero(first.known)
    rows = rows[:: rows.size // _MOST_POINTS + 1]
    side = int(np.sqrt(rows.size / 2)) + 1
    across, down = (column.codes[rows] * side // column.distinct.size for column in (first, second))
    shuffled = np.random.default_rng(0).permutation(down)
    return np.unique(across * side + down).size < _MOST_FILLED * np.unique(across * side + shuffled).size


def _clusters(plan: Plan, pair: tuple[Column, Column]) -> np.ndarray | None:
    """Each row's cluster, with 0 for a point that lies in none; or None if there are no tight clusters."""
    known = pair[0].known
    widths = [np.ptp(np.quantile(column.distinct, [0.02, 0.98])) for column in pair]
    points = np.column_stack([column.values[known] for column in pair]) / widths
    sample = np.unique(points[:: len(points) // _MOST_POINTS + 1], axis=0)
    if len(sample) <= FEWEST_SUBJECTS or not np.isfinite(sample).all():
        return None
    longest = _LONGEST_LINK * np.quantile(KDTree(sample).query(sample, [FEWEST_SUBJECTS])[0], 0.6)
    # The lines of a grid are no clusters.
    longest = max(longest, *(_LONGEST_LINK * column.grain / width for column, width in zip(pair, widths)))
    tree = KDTree(np.unique(on_grid(sample / longest, 0.5), axis=0) * longest)  # thinned, so that links are few
    links = tree.query_pairs(1.01 * longest, output_type="ndarray")
    components = connected_components(coo_array((np.ones(len(links)), links.T), (tree.n, tree.n)), directed=False)[1]
    if components.max() + 1 < _FEWEST_CLUSTERS:
        return None
    away, closest = tree.query(points)
    clusters = np.full(known.size, np.nan)
    clusters[known] = np.where(away <= _STRAY_REACH * longest, components[closest] + 1, 0)
    label = Column("", clusters, LABEL)
    clusters[known] *= ~is_rare(plan.subjects.holders(label))[label.codes[known]]
    inside = clusters[known] > 0
    if inside.mean() < _LEAST_CLUSTERED:
        return None
    return clusters if _are_tight(points[inside], clusters[known][inside]) else None


def _are_tight(points: np.ndarray, clusters: np.ndarray) -> bool:
    members, sizes = np.unique(clusters, return_inverse=True, return_counts=True)[1:]
    if sizes.size < _FEWEST_CLUSTERS or sizes.max() > _LARGEST_CLUSTER * sizes.sum():
        return False
    centres = np.column_stack([np.bincount(members, each) / sizes for each in points.T])
    deviations = np.sqrt(np.bincount(members, ((points - centres[members]) ** 2).mean(axis=1)) / sizes)
    apart = KDTree(centres).query(centres, 2)[0][:, 1]
    tight = apart > _TIGHTNESS * deviations
    return bool(min(tight.mean(), tight[members].mean()) > 0.5)


def _centres(column: Column, label: Column) -> tuple[np.ndarray, np.ndarray]:
    """The column's mean and deviation in each cluster. Those of points in none are the whole column's."""
    codes, values = label.codes[label.known], column.values[label.known]
    sizes = np.bincount(codes)
    means = np.bincount(codes, values) / sizes
    deviations = np.sqrt(np.bincount(codes, (values - means[codes]) ** 2) / sizes)
    if label.distinct[0] == 0:
        means[0], deviations[0] = values.mean(), values.std()
    return np.append(means, np.nan), np.append(deviations, np.nan)


def _keeps_to(plan: Plan, column: Column, label: Column) -> bool:
    """Whether a further column, such as a height, is all but the same within each cluster."""
    if not plan.can_derive(column, [label]) or (column.known != label.known).any():
        return False
    return bool(_TIGHTNESS**2 * np.nanmedian(_centres(column, label)[1]) < np.nanstd(column.values))


def _derive_from_cluster(plan: Plan, column: Column, label: Column) -> None:
    means, deviations = _centres(column, label)
    offsets = (column.values - means[label.codes]) / deviations[label.codes].clip(1e-300)
    offset = Column(f"the place of {column.name} in its cluster", np.nan_to_num(offsets))
    plan.derive(Derivation(column, [label, offset], partial(_in_cluster, column, label, means, deviations)))


def _in_cluster(
    column: Column, label: Column, means: np.ndarray, deviations: np.ndarray, clusters: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    places = label.places(clusters)
    return on_grid(means[places] + deviations[places] * offsets, column.grain)
