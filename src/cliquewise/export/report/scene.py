"""What a picture shows, before anything has a place."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.export.report.look import (
    DOUBTFUL_OPACITY,
    HAIRLINE_OPACITY,
    LINE_COLOURS,
    LINE_HEIGHT,
    PLAIN,
    SURE_OPACITY,
    Tint,
    text_width,
)

MOST_LINKS_TO_TIDY = 250  # by comparing layouts and bending lines, which takes quadratic time or more
RING_ROOM = 20  # points beside a name that is too long to stand inside its ring

_THINNEST = 0.6
_THICKEST = 8.0
_FADING_WIDTHS = (1.2, 3)
_LONGEST_IN_A_DISC = 34
_LEAST_DISC = 42


@dataclass(frozen=True)
class Box:
    key: int  # in a picture of the network, the variable's position
    lines: tuple[str, ...]
    hint: str
    style: str = "plain"  # or "centre" or "separator"
    tint: Tint = PLAIN
    community: int = 0
    ring: float | None = None  # the share of it that its neighbours explain
    label: str = ""  # what a survey file says that it is


@dataclass(frozen=True)
class Line:
    ends: Edge  # the keys of two boxes
    width: float
    hint: str
    sign: str = ""  # of the partial correlation
    doubtful: bool = False
    head: int | None = None  # the end that it points to
    hidden: bool = False  # it still shapes the layout, so that hiding it moves nothing
    crowded: bool = False  # among so many lines that the thin ones must be paler

    @property
    def colour(self) -> str:
        return LINE_COLOURS[self.sign]

    @property
    def opacity(self) -> float:
        if self.doubtful:
            return DOUBTFUL_OPACITY
        if not self.crowded:
            return SURE_OPACITY
        return round(float(np.interp(self.width, _FADING_WIDTHS, (HAIRLINE_OPACITY, SURE_OPACITY))), 2)


@dataclass(frozen=True)
class Scene:
    boxes: list[Box]
    lines: list[Line]
    caption: list[str]
    legend: Sequence[tuple[Line | Box, str]] = ()  # a sample, and what it means
    of_variables: bool = False

    @cached_property
    def has_discs(self) -> bool:
        """Whether the boxes are variables whose names all fit inside a ring."""
        return self.of_variables and all(text_width(box.lines[0]) <= _LONGEST_IN_A_DISC for box in self.boxes)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The width, height and corner radius of each box."""
        texts = np.array([max(map(text_width, box.lines)) for box in self.boxes])
        if self.has_discs:
            across = max(math.ceil(texts.max()) + 20, _LEAST_DISC)
            return np.tile([across, across, across / 2], (len(self.boxes), 1))
        rings = np.array([box.ring is not None for box in self.boxes])
        widths = np.maximum(texts + 16 + RING_ROOM * rings, 30).round()
        heights = np.array([LINE_HEIGHT * len(box.lines) + 10 for box in self.boxes])
        return np.column_stack([widths, heights, np.full(widths.size, 13 if self.of_variables else 8)])

    @cached_property
    def ends(self) -> np.ndarray:
        """For each line, the positions of its two boxes."""
        positions = {box.key: at for at, box in enumerate(self.boxes)}
        return np.array([[positions[end] for end in line.ends] for line in self.lines], int).reshape(-1, 2)


def line_width(share: float) -> float:
    """Of a line with this share of the largest size."""
    return round(max(_THICKEST * share, _THINNEST), 2)


def share_of_information(nats: float, most: float) -> float:
    """Information goes as the square of a correlation. Its lines are kept thinner, since they differ less."""
    return 0.7 * math.sqrt(max(nats, 0) / max(most, 1e-3))
