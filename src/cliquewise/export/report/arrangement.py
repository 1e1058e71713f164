"""Have Graphviz lay a scene out several ways, and keep the clearest."""

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

from cliquewise.export.report.dot import MOST_LINKS_TO_CURVE, POINTS_AN_INCH, box_size, dot_source
from cliquewise.export.report.scene import Scene
from cliquewise.runtime.extras import require

Rung = tuple[int, int, float]  # an invisible link between two boxes, and its length in points

_ASPECT = 1.45  # of the frame that a picture should fill
_CLEARANCE = 6  # points between a line and a box that it passes
_MOST_SEEDS, _BOXES_TO_TRY = 16, 400
_ANGLES = range(0, 180, 20)
_LONGEST_STRAIGHT = 16
_GAPS_BETWEEN_ROWS, _STEP_BEYOND_BOX = (1, 2.5), 20  # in steps along the route; in points
_ALONG = np.linspace(0, 1, 25)[:, None]


def graphviz() -> ModuleType:
    return require("pygraphviz", "Drawing", "cliquewise[draw]")


def numbers(text: str) -> list[float]:
    """A point or a bounding box, as Graphviz writes it."""
    return [float(part) for part in text.split(",")]


def clutter(centres: np.ndarray, sizes: np.ndarray, ends: np.ndarray) -> int:
    """For straight lines between boxes: the crossings, and twice the boxes that stand in a line's way."""
    starts, runs = centres[ends[:, 0]], centres[ends[:, 1]] - centres[ends[:, 0]]
    offsets = centres[None] - starts[:, None]
    sides = np.sign(runs[:, None, 0] * offsets[..., 1] - runs[:, None, 1] * offsets[..., 0])
    straddles = sides[:, ends[:, 0]] * sides[:, ends[:, 1]] < 0
    gaps = np.abs((_ALONG * runs[:, None])[:, :, None] - offsets[:, None])
    in_the_way = (gaps < sizes / 2 + _CLEARANCE).all(axis=3).any(axis=1)
    np.put_along_axis(in_the_way, ends, False, axis=1)
    return int((straddles & straddles.T).sum() // 2 + 2 * in_the_way.sum())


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


def _laid_out(source: str, trial: _Trial, **settings: str) -> Any:
    graph = graphviz().AGraph(string=source)
    graph.graph_attr.update(start=trial.seed, normalize=trial.angle, **settings)
    for a, b, points in trial.rungs:
        graph.add_edge(f"n{a}", f"n{b}", len=points / POINTS_AN_INCH, style="invis")
    graph.layout("neato")
    return graph


def arranged(scene: Scene, **settings: str) -> Any:
    """A graph with positions and no text. Seeds and folds are tried, then angles; trials do not route their lines."""
    source, keys = dot_source(scene, text=False), [box.key for box in scene.boxes]
    if not 0 < len(scene.lines) <= MOST_LINKS_TO_CURVE:
        return _laid_out(source, _Trial(), **settings)
    sizes = np.array([box_size(box) for box in scene.boxes])
    ends = np.array([[keys.index(end) for end in line.ends] for line in scene.lines])

    def cost(trial: _Trial) -> float:
        graph = _laid_out(source, trial, splines="false")
        left, bottom, right, top = numbers(graph.graph_attr["bb"])
        centres = np.array([numbers(graph.get_node(f"n{key}").attr["pos"]) for key in keys])
        return max(right - left, _ASPECT * (top - bottom)) * (len(ends) + clutter(centres, sizes, ends))

    folds = _folds([keys[at] for at in _longest_route(ends, len(keys))], sizes[:, 0].mean() + _STEP_BEYOND_BOX)
    trials = [_Trial(seed + 1) for seed in range(min(_BOXES_TO_TRY // len(keys) + 1, _MOST_SEEDS))]
    best = min(trials + [_Trial(rungs=rungs) for rungs in folds], key=cost)
    return _laid_out(source, min((best._replace(angle=angle) for angle in _ANGLES), key=cost), **settings)
