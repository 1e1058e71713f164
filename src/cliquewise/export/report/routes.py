"""The course of each line around the boxes, and a clear place on it for its sign."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from cliquewise.export.report.scene import Line
from cliquewise.export.report.shapes import along, part_of

MARK_RADIUS = 4.5

_CLEARANCE = 5  # points between a line and a box that it passes
# How far each of a curve's two handles is moved, in points: along the line, and to its side. The gentlest come first.
_SIDESTEPS = sorted(product((0, 14, -14, 30, -30, 50, -50, 75, -75, 110, -110), repeat=2), key=np.linalg.norm)
_ARCS = np.array([[(0, first), (0, second)] for first, second in _SIDESTEPS])
_DETOURS = np.random.default_rng(0).uniform(-1, 1, (1200, 2, 2)) * (90, 260)  # for a line that no arc gets through
# Beside a squared point of clearance lost: a point of bend, and passing behind a box, which looks like two links.
_COST_OF_BENDING = 0.03
_COST_OF_HIDING = 500
_COARSE = np.linspace(0, 1, 49)
_FINE = np.linspace(0, 1, 401)
_MARK_PLACES = np.linspace(0.15, 0.85, 29)


def distances(points: np.ndarray, centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """From each point to the edge of each box, along a new last axis; negative inside it."""
    radii = sizes[:, 2]
    across = np.abs(points[..., None, 0] - centres[:, 0]) - sizes[:, 0] / 2 + radii
    down = np.abs(points[..., None, 1] - centres[:, 1]) - sizes[:, 1] / 2 + radii
    return np.asarray(np.hypot(across.clip(0), down.clip(0)) + np.maximum(across, down).clip(max=0) - radii)


def _clearest(
    straight: np.ndarray, bends: np.ndarray, centres: np.ndarray, sizes: np.ndarray, clearance: float
) -> tuple[np.ndarray, bool]:
    """The best of these bends of a line, and whether it passes behind none of the boxes."""
    run = straight[-1] - straight[0]
    length = max(float(np.hypot(*run)), 1)
    curves = np.tile(straight, (len(bends), 1, 1))
    curves[:, 1:3] += bends @ np.array([run, [-run[1], run[0]]]) / length
    gaps = distances(along(curves, _COARSE), centres, sizes).min(axis=1)
    behind = (gaps < 1).sum(axis=1)
    # An arc reads more easily than an S.
    bending = np.abs(bends).sum(axis=(1, 2)) + 2 * np.abs(bends[:, 0, 1] - bends[:, 1, 1])
    costs = _COST_OF_HIDING * behind + ((clearance - gaps).clip(0) ** 2).sum(axis=1) + _COST_OF_BENDING * bending
    return curves[costs.argmin()], not behind[costs.argmin()]


def route(centres: np.ndarray, sizes: np.ndarray, ends: np.ndarray, line: Line, may_bend: bool = True) -> np.ndarray:
    """A curve from the edge of one box to that of another: the gentlest that keeps clear of the rest."""
    straight = np.linspace(centres[ends[0]], centres[ends[1]], 4)
    clearance = _CLEARANCE + line.width / 2
    gaps = distances(along(straight, _COARSE), centres, sizes).min(axis=0)
    gaps[ends] = np.inf
    curve = straight
    for bends in (_ARCS, _DETOURS) if may_bend and gaps.min() < clearance else ():
        near = gaps < clearance + 0.75 * np.abs(bends).max()
        curve, is_clear = _clearest(straight, bends, centres[near], sizes[near], clearance)
        if is_clear:
            break
    # A blunt end is tucked under its box, and a head touches it.
    depths = [0 if end == line.head else -line.width / 2 - 1 for end in line.ends]
    outside = _FINE[(distances(along(curve, _FINE), centres[ends], sizes[ends]) > depths).all(axis=1)]
    return part_of(curve, outside[0], outside[-1]) if outside.size > 1 else curve


def mark_places(
    curves: Sequence[np.ndarray], marked: Sequence[int], centres: np.ndarray, sizes: np.ndarray
) -> dict[int, np.ndarray]:
    """For each of the marked curves, a place near its middle that is off the boxes, other marks and other lines."""
    from scipy.spatial import KDTree

    if not marked:
        return {}
    points = along(np.array(curves), _FINE[::4])
    owners = np.repeat(np.arange(len(curves)), points.shape[1])
    tree = KDTree(points.reshape(-1, 2))
    places: dict[int, np.ndarray] = {}
    for at in marked:
        candidates = along(curves[at], _MARK_PLACES)
        crossing = [len(set(owners[near]) - {at}) for near in tree.query_ball_point(candidates, MARK_RADIUS + 2)]
        room = distances(candidates, centres, sizes).min(axis=1) - MARK_RADIUS
        if places:
            apart = np.linalg.norm(candidates[:, None] - np.array(list(places.values())), axis=2)
            room = np.minimum(room, apart.min(axis=1) - 2 * MARK_RADIUS)
        cost = 10 * (2 - room).clip(0) + np.array(crossing) + np.abs(_MARK_PLACES - 0.5)
        places[at] = candidates[cost.argmin()]
    return places
