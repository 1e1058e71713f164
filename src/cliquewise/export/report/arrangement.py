"""Have Graphviz lay a scene out several ways, and keep the clearest."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from types import ModuleType
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

from cliquewise.export.report.dot import POINTS_AN_INCH, dot_source
from cliquewise.export.report.scene import MOST_LINKS_TO_TIDY, Scene
from cliquewise.runtime.extras import require

Rung = tuple[int, int, float]  # an invisible link between two boxes, and its length in points

_ASPECT = 1.45  # of the frame that a picture should fill
_CLEARANCE = 6  # points between a line and a box that it passes
_MOST_SEEDS, _BOXES_TO_TRY = 16, 400
_ANGLES = range(0, 180, 20)
_LONGEST_STRAIGHT = 16
_ROUNDS_OF_SWAPS = 3
_GAPS_BETWEEN_ROWS, _STEP_BEYOND_BOX = (1, 2.5), 20  # in steps along the route; in points
_ALONG = np.linspace(0, 1, 25)[:, None]


def graphviz() -> ModuleType:
    return require("pygraphviz", "Drawing", "cliquewise[draw]")


def clutter(centres: np.ndarray, sizes: np.ndarray, ends: np.ndarray, weights: np.ndarray) -> float:
    """For straight lines between boxes: the crossings, and twice the boxes in a line's way, by the lines' weights."""
    starts, runs = centres[ends[:, 0]], centres[ends[:, 1]] - centres[ends[:, 0]]
    offsets = centres[None] - starts[:, None]
    sides = np.sign(runs[:, None, 0] * offsets[..., 1] - runs[:, None, 1] * offsets[..., 0])
    straddles = sides[:, ends[:, 0]] * sides[:, ends[:, 1]] < 0
    gaps = np.abs((_ALONG * runs[:, None])[:, :, None] - offsets[:, None])
    in_the_way = (gaps < sizes / 2 + _CLEARANCE).all(axis=3).any(axis=1)
    np.put_along_axis(in_the_way, ends, False, axis=1)
    return float(weights @ (straddles & straddles.T) @ weights / 2 + 2 * weights @ in_the_way.sum(axis=1))


def _longest_route(ends: np.ndarray, count: int) -> list[int]:
    """The boxes along the shortest route between the two that are furthest apart."""
    rows, columns = ends.T.astype(np.int32)  # scipy 1.13 takes no wider index here
    links = coo_array((np.ones(len(ends)), (rows, columns)), shape=(count, count))
    steps, before = shortest_path(links.tocsr(), directed=False, return_predecessors=True)
    start, stop = np.unravel_index(np.where(np.isfinite(steps), steps, 0).argmax(), steps.shape)
    route = [int(stop)]
    while route[-1] != start:
        route.append(int(before[start, route[-1]]))
    return route


def _folds(route: list[int], step: float) -> list[list[Rung]]:
    """Ways to wind a long route to and fro, which the layout would otherwise pull into one thin line."""
    folds = []
    for gap in _GAPS_BETWEEN_ROWS if len(route) > _LONGEST_STRAIGHT else ():
        row = math.ceil(len(route) / max(round(math.sqrt(len(route) / (gap * _ASPECT))), 2))
        below = ((at, 2 * row * (at // row + 1) - 1 - at) for at in range(len(route)))
        folds.append([(route[a], route[b], gap * step) for a, b in below if a + 1 < b < len(route)])
    return folds


class _Trial(NamedTuple):
    seed: int = 1
    rungs: Sequence[Rung] = ()
    angle: int = 0


def _laid_out(scene: Scene, source: str, trial: _Trial) -> np.ndarray:
    graph = graphviz().AGraph(string=source)
    graph.graph_attr.update(start=trial.seed, normalize=trial.angle)
    for a, b, points in trial.rungs:
        graph.add_edge(f"n{a}", f"n{b}", len=points / POINTS_AN_INCH, style="invis")
    graph.layout("neato")
    return np.array([graph.get_node(f"n{box.key}").attr["pos"].split(",") for box in scene.boxes], float)


def _swapped(scene: Scene, centres: np.ndarray) -> np.ndarray:
    """With the discs of a community changing places wherever that shortens the thick lines.

    Graphviz's layout takes no account of a line's width.
    """
    centres = centres.copy()
    weights = np.array([line.width for line in scene.lines]) ** 2
    communities = [box.community for box in scene.boxes]
    pairs = [[a, b] for a, b in combinations(range(len(centres)), 2) if communities[a] == communities[b]]

    def ink() -> float:
        return float(weights @ np.hypot(*(centres[scene.ends[:, 0]] - centres[scene.ends[:, 1]]).T))

    least = ink()
    for pair in pairs * _ROUNDS_OF_SWAPS:
        centres[pair] = centres[pair[::-1]]
        if (reached := ink()) < least:
            least = reached
        else:
            centres[pair] = centres[pair[::-1]]
    return centres


def arranged(scene: Scene) -> np.ndarray:
    """The centre of each box. Seeds and folds are tried, and then angles."""
    source = dot_source(scene, text=False)
    if not 0 < len(scene.lines) <= MOST_LINKS_TO_TIDY:
        return _laid_out(scene, source, _Trial())
    keys = [box.key for box in scene.boxes]
    sizes = scene.sizes[:, :2]
    widths = np.array([line.width for line in scene.lines])

    def cost(centres: np.ndarray) -> float:
        width, height = (centres + sizes / 2).max(axis=0) - (centres - sizes / 2).min(axis=0)
        in_the_way = clutter(centres, sizes, scene.ends, widths / widths.mean())
        return float(max(width, _ASPECT * height) * (len(widths) + in_the_way))

    @cache
    def tried(trial: _Trial) -> np.ndarray:
        centres = _laid_out(scene, source, trial)
        return min(centres, _swapped(scene, centres), key=cost) if scene.has_discs else centres

    route = [keys[at] for at in _longest_route(scene.ends, len(keys))]
    trials = [_Trial(seed + 1) for seed in range(min(_BOXES_TO_TRY // len(keys) + 1, _MOST_SEEDS))]
    trials += [_Trial(rungs=tuple(rungs)) for rungs in _folds(route, sizes[:, 0].mean() + _STEP_BEYOND_BOX)]
    best = min(trials, key=lambda trial: cost(tried(trial)))
    return min((tried(best._replace(angle=angle)) for angle in _ANGLES), key=cost)
