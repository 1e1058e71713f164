"""A scene as shapes: its boxes and lines, its legend, and the sheet that holds them with a title and a caption."""

import math
from collections.abc import Sequence

import numpy as np

from cliquewise.export.report.arrangement import arranged
from cliquewise.export.report.look import CAPTION_SIZE, FAINT_INK, INK, LINE_HEIGHT, WHITE, text_width, wrapped
from cliquewise.export.report.routes import MARK_RADIUS, mark_places, route
from cliquewise.export.report.scene import MOST_LINKS_TO_TIDY, RING_ROOM, Box, Line, Scene
from cliquewise.export.report.shapes import (
    Curve,
    Drawing,
    Group,
    Plate,
    Polygon,
    Shape,
    Text,
    along,
    arc,
    part_of,
    segment,
)
from cliquewise.runtime.text import printable

_MARGIN = 14
_LEAST_WIDTH = 440  # that a caption needs
_TITLE_SIZE = 16
_SMALL_LINE = 14
_RING_WIDTH = 4
_SMALL_RING = 6.5  # its radius
_SAMPLE = 38  # the width of a legend's sample
_KEY_COLUMN = 250
_LONGEST_LABEL = 120


def _ring(x: float, radius: float, share: float, colour: str) -> list[Shape]:
    shapes: list[Shape] = [Curve(arc(x, 0, radius, 1), WHITE, _RING_WIDTH)]
    if share > 0:
        shapes.append(Curve(arc(x, 0, radius, share), colour, _RING_WIDTH, role="ring"))
    return shapes


def _box(box: Box, centre: np.ndarray, size: np.ndarray, is_disc: bool) -> Group:
    width, height, radius = size
    fill, dark = box.tint
    is_centre = box.style == "centre"
    shapes: list[Shape] = [
        Plate(0, 0, width, height, radius, fill, INK if is_centre else dark, 3 if is_centre else 0.8)
    ]
    middle = 0.0
    if box.ring is not None and is_disc:
        shapes += _ring(0, radius - _RING_WIDTH / 2 - 0.4, box.ring, dark)
    elif box.ring is not None:
        shapes += _ring(radius - width / 2, _SMALL_RING, box.ring, dark)
        middle = RING_ROOM / 2 - 1
    for at, text in enumerate(box.lines):
        shapes.append(Text(middle, LINE_HEIGHT * (at - (len(box.lines) - 1) / 2) + 4.5, text))
    return Group(shapes, centre[0], centre[1], {"class": "node", "data-key": str(box.key)}, box.hint)


def _stroke(line: Line, curve: np.ndarray) -> list[Shape]:
    """The line, and its head if it has one."""
    head: list[Shape] = []
    if line.head is not None:
        curve = curve if line.head == line.ends[1] else curve[::-1]
        reach = 7 + 1.4 * line.width
        shares = np.linspace(0.3, 1, 141)
        neck = shares[np.abs(np.linalg.norm(along(curve, shares) - curve[-1], axis=1) - reach).argmin()]
        tip = curve[-1]
        curve = part_of(curve, 0, neck)
        run = tip - curve[-1]
        wing = np.array([-run[1], run[0]]) / max(float(np.hypot(*run)), 1e-9) * (3 + 0.8 * line.width)
        head = [Polygon(np.array([tip, curve[-1] + wing, curve[-1] - wing]), line.colour, line.opacity, "head")]
    return [Curve(curve, line.colour, line.width, line.sign == "−", line.opacity, "line"), *head]


def _mark(line: Line) -> list[Shape]:
    """A plus, or an empty ring for a line with no sign."""
    reach = MARK_RADIUS - 1.8
    shapes: list[Shape] = [Plate(0, 0, 2 * MARK_RADIUS, 2 * MARK_RADIUS, MARK_RADIUS, WHITE, WHITE, 0.1)]
    shapes.append(Curve(arc(0, 0, MARK_RADIUS, 1), line.colour, 0.8, opacity=line.opacity))
    if line.sign:
        bars = (segment(-reach, 0, reach, 0), segment(0, -reach, 0, reach))
        shapes += [Curve(bar, line.colour, 1.2, opacity=line.opacity) for bar in bars]
    return shapes


def _marked_sign(scene: Scene) -> str:
    """In grey, dashes show the negative lines. Of positive lines and those with no sign, the fewer need a mark."""
    signs = [line.sign for line in scene.lines]
    return min(("+", ""), key=signs.count)


def _attributes(role: str, line: Line) -> dict[str, str]:
    return {"class": role, "data-ends": f"{line.ends[0]} {line.ends[1]}"}


def graph(scene: Scene) -> Drawing:
    """The boxes and lines alone, with the strongest lines on top and the marks above them all."""
    centres = arranged(scene)
    sizes = scene.sizes
    may_bend = len(scene.lines) <= MOST_LINKS_TO_TIDY
    curves = [route(centres, sizes, ends, line, may_bend) for line, ends in zip(scene.lines, scene.ends)]
    reached = [centres - sizes[:, :2] / 2, centres + sizes[:, :2] / 2]
    reached += [along(curve, np.linspace(0, 1, 9)) for line, curve in zip(scene.lines, curves) if not line.hidden]
    corner = np.concatenate(reached).min(axis=0) - _MARGIN
    width, height = np.concatenate(reached).max(axis=0) + _MARGIN - corner
    centres = centres - corner
    curves = [curve - corner for curve in curves]

    shapes: list[Shape] = []
    for line, curve in zip(scene.lines[::-1], curves[::-1]):
        if not line.hidden:
            shapes.append(Group(_stroke(line, curve), attributes=_attributes("link", line), hint=line.hint))
    sign = _marked_sign(scene)
    marked = [at for at, line in enumerate(scene.lines) if line.sign == sign]
    for at, (x, y) in mark_places(curves, marked, centres, sizes).items():
        line = scene.lines[at]
        if not line.hidden:
            shapes.append(Group(_mark(line), x, y, _attributes("sign", line), line.hint))
    shapes += [_box(*each, scene.has_discs) for each in zip(scene.boxes, centres, sizes)]
    return Drawing(width, height, shapes)


def legend(scene: Scene) -> list[tuple[Drawing, str]]:
    """A small drawing of each sample, with its meaning."""
    entries = []
    for sample, meaning in scene.legend:
        if isinstance(sample, Line):
            width = _SAMPLE
            shapes = _stroke(sample, segment(0, 0, _SAMPLE, 0))
            if sample.sign == _marked_sign(scene) and not sample.doubtful and sample.head is None:
                shapes.append(Group(_mark(sample), _SAMPLE / 2))
        else:
            width = 20
            fill, dark = sample.tint
            shapes = [Plate(10, 0, 18, 18, 9, fill, dark, 0.8), *_ring(10, _SMALL_RING, sample.ring or 0, dark)]
        entries.append((Drawing(width, 20, [Group(shapes, 0, 10)]), meaning))
    return entries


def _legend_rows(scene: Scene, width: float) -> Drawing:
    shapes: list[Shape] = []
    x = 0.0
    y = 0.0
    for sample, meaning in legend(scene):
        room = sample.width + 5 + text_width(meaning, CAPTION_SIZE)
        if x and x + room > width:
            x = 0
            y += sample.height
        shapes.append(Group([*sample.shapes, Text(sample.width + 5, 14, meaning, CAPTION_SIZE, "start")], x, y))
        x += room + 14
    return Drawing(width, y + 26 if shapes else 0, shapes)


def label_key(boxes: Sequence[Box], width: float) -> Drawing:
    """What each name stands for, by community, in columns."""
    columns = max(int(width // _KEY_COLUMN), 1)
    entries = []
    for box in sorted((box for box in boxes if box.label), key=lambda box: box.community):
        text = f"{box.lines[0]}: {printable(box.label, _LONGEST_LABEL)}"
        entries.append((box, wrapped(text, width / columns - 22)))
    lines_a_column = math.ceil(sum(len(lines) for _, lines in entries) / columns)
    shapes: list[Shape] = []
    column = 0
    row = 0
    deepest = 0
    for box, lines in entries:
        if row >= lines_a_column:
            column += 1
            row = 0
        parts: list[Shape] = [Plate(5, 7, 9, 9, 4.5, *box.tint, 0.8)]
        parts += [Text(14, _SMALL_LINE * at + 11, line, CAPTION_SIZE, "start") for at, line in enumerate(lines)]
        shapes.append(Group(parts, column * width / columns, _SMALL_LINE * row))
        row += len(lines)
        deepest = max(deepest, row)
    return Drawing(width, _SMALL_LINE * deepest + 8 if shapes else 0, shapes)


def text_room(body: Drawing, title: str | None) -> float:
    """The width that a sheet has for what stands below its body."""
    return max(body.width - 2 * _MARGIN, 1.15 * text_width(title or "", _TITLE_SIZE), _LEAST_WIDTH)


def sheet(body: Drawing, title: str | None, caption: Sequence[str], keys: Sequence[Drawing] = ()) -> Drawing:
    """The title, the body, its keys and the caption, from top to bottom."""
    room = text_room(body, title)
    width = room + 2 * _MARGIN
    shapes: list[Shape] = []
    top = 0.0
    if title:
        shapes.append(Text(width / 2, 28, title, _TITLE_SIZE, bold=True))
        top = 34
    shapes.append(Group(body.shapes, (width - body.width) / 2, top))
    top += body.height
    for key in keys:
        shapes.append(Group(key.shapes, _MARGIN, top, {"class": "key"}))
        top += key.height
    for line in wrapped(" ".join(caption), room):
        shapes.append(Text(_MARGIN, top + 11, line, CAPTION_SIZE, "start", FAINT_INK))
        top += _SMALL_LINE
    return Drawing(width, top + _MARGIN, shapes)


def figure(scene: Scene, title: str | None = None) -> Drawing:
    """The picture that stands alone."""
    body = graph(scene)
    room = text_room(body, title)
    return sheet(body, title, scene.caption, [_legend_rows(scene, room), label_key(scene.boxes, room)])
