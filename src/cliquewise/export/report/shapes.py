"""The shapes that a picture is made of. Lengths are in points, and y runs down."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cliquewise.export.report.look import FONT_SIZE, INK

DASH = 7
GAP = 3


@dataclass(frozen=True)
class Curve:
    points: np.ndarray  # of cubic Bézier pieces: the start, and three more for each piece
    colour: str
    width: float
    dashed: bool = False
    opacity: float = 1
    role: str = ""  # its class in SVG


@dataclass(frozen=True)
class Polygon:
    points: np.ndarray
    fill: str
    opacity: float = 1
    role: str = ""


@dataclass(frozen=True)
class Plate:
    """A rectangle with round corners, given by its centre. With the largest radius, a square one is a disc."""

    x: float
    y: float
    width: float
    height: float
    radius: float
    fill: str
    border: str
    border_width: float = 1


@dataclass(frozen=True)
class Text:
    x: float
    y: float  # of the baseline
    text: str
    size: float = FONT_SIZE
    anchor: str = "middle"  # or "start" or "end"
    colour: str = INK
    bold: bool = False


@dataclass(frozen=True)
class Group:
    """Shapes that are moved together. Its attributes and hint appear only in SVG."""

    shapes: Sequence[Shape]
    x: float = 0
    y: float = 0
    attributes: Mapping[str, str] = field(default_factory=dict)
    hint: str = ""


Shape = Curve | Polygon | Plate | Text | Group


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    shapes: Sequence[Shape]


def segment(x: float, y: float, to_x: float, to_y: float) -> np.ndarray:
    """A straight line, as a curve's points."""
    return np.linspace((x, y), (to_x, to_y), 4)


def arc(x: float, y: float, radius: float, share: float) -> np.ndarray:
    """That share of a circle, clockwise from the top, as a curve of four pieces."""
    angles = np.linspace(0, 2 * np.pi * share, 5)
    places = np.column_stack([np.sin(angles), -np.cos(angles)])
    handles = 4 / 3 * np.tan(angles[1] / 4) * np.column_stack([np.cos(angles), np.sin(angles)])
    points = np.stack([places - handles, places, places + handles], axis=1).reshape(-1, 2)[1:-1]
    return np.asarray((x, y) + radius * points)


def along(points: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The places at these shares of the way along a curve of one piece, or along each of several."""
    rest = 1 - shares
    weights = np.column_stack([rest**3, 3 * rest**2 * shares, 3 * rest * shares**2, shares**3])
    return np.asarray(weights @ points)


def part_of(points: np.ndarray, start: float, stop: float) -> np.ndarray:
    """The curve between two shares of the way along a curve of one piece."""
    thirds = np.linspace(0, 1, 4)
    places = along(points, start + (stop - start) * thirds)
    return np.linalg.solve(along(np.eye(4), thirds), places)
