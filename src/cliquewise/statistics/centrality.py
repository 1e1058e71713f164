"""How central each variable is in a graph, and which variables form communities."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.model.record import CentralityStability

MEASURES = ("strength", "expected_influence", "predictability")
_STARTS_TIMES_LINKS = 5000  # Louvain's method ends where its order takes it, so a small graph gets several starts
_MOST_STARTS = 10
_RESOLUTION = 1.25  # at 1, modularity merges small scales whose traits are correlated
_WORST_SHARE = 0.05  # of the halves, which the order by strength may fail in


def centralities(
    links: Sequence[Edge], effects: np.ndarray, signed: np.ndarray, predictability: np.ndarray
) -> np.ndarray:
    """A row for each of MEASURES. An effect with no sign counts toward strength, and not toward influence."""
    ends = np.array(links, np.int64).reshape(-1)
    known = np.nan_to_num(effects)
    strength = np.bincount(ends, np.repeat(np.abs(known), 2), predictability.size)
    influence = np.bincount(ends, np.repeat(known * signed, 2), predictability.size)
    return np.array([strength, influence, predictability], float)


def communities(count: int, links: Sequence[Edge], weights: np.ndarray) -> list[int]:
    """Each variable's community, by the best modularity that Louvain's method finds. The largest is 1."""
    import networkx

    graph = networkx.empty_graph(count)
    graph.add_weighted_edges_from((a, b, weight) for (a, b), weight in zip(links, weights.tolist()) if weight > 0)
    groups = [{variable} for variable in range(count)]
    if graph.number_of_edges():
        starts = int(np.clip(_STARTS_TIMES_LINKS // graph.number_of_edges(), 1, _MOST_STARTS))
        louvain = partial(networkx.community.louvain_communities, graph, resolution=_RESOLUTION)
        modularity = partial(networkx.community.modularity, graph, resolution=_RESOLUTION)
        partitions = [louvain(seed=seed) for seed in range(starts)]
        groups = max(partitions, key=lambda partition: round(modularity(partition), 9))
    numbers = [0] * count
    for number, group in enumerate(sorted(groups, key=lambda group: (-len(group), min(group))), 1):
        for variable in group:
            numbers[variable] = number
    return numbers


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """0 where either is constant, and so has no order."""
    if not (np.ptp(first) > 0 and np.ptp(second) > 0):
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])


def centrality_stability(whole: np.ndarray, halves: np.ndarray) -> CentralityStability | None:
    """From `centralities` of the whole table and of random halves, which vary about as much as other tables would."""
    if len(halves) < 2:
        return None
    errors = np.nan_to_num(halves).std(axis=0, ddof=1).round(6)
    agreement = np.quantile([_correlation(whole[0], half[0]) for half in halves], _WORST_SHARE)
    return CentralityStability(tuple(map(tuple, errors.tolist())), round(float(agreement), 6))
