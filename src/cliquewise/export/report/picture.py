"""One drawing as SVG, PNG or PDF."""

from collections.abc import Iterator, Sequence

import numpy as np

from cliquewise.export.report.arrangement import graphviz
from cliquewise.export.report.dot import POINTS_AN_INCH, with_opacity
from cliquewise.export.report.markup import render
from cliquewise.export.report.shapes import DASH, GAP, Curve, Drawing, Group, Plate, Polygon, Shape, Text, along, arc

_PIXELS_AN_INCH = 144
_MOST_PIXELS = 6000
_ALIGNMENTS = {"start": -1, "middle": 0, "end": 1}


def _listed(points: np.ndarray) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def svg(drawing: Drawing, **attributes: str) -> str:
    """Written here, so that the page can find each variable and link in it."""
    return render("picture.svg.jinja", drawing=drawing, attributes=attributes, listed=_listed, dashes=f"{DASH} {GAP}")


def _dashes(curve: Curve) -> Iterator[np.ndarray]:
    """The points of each dash, since Graphviz has only its own length of dash."""
    places = along(curve.points, np.linspace(0, 1, 100))
    reached = np.append(0, np.linalg.norm(np.diff(places, axis=0), axis=1).cumsum())
    for start in np.arange(0, reached[-1], DASH + GAP):
        lengths = np.linspace(start, min(start + DASH, reached[-1]), 4)
        yield np.column_stack([np.interp(lengths, reached, axis) for axis in places.T])


def _outline(plate: Plate) -> np.ndarray:
    """Its four corners and four sides, as a closed curve."""
    circle = arc(plate.x, plate.y, plate.radius, 1)
    inner = np.array([plate.width, plate.height]) / 2 - plate.radius
    signs = [(1, -1), (1, 1), (-1, 1), (-1, -1)]
    corners = [circle[3 * at : 3 * at + 4] + inner * sign for at, sign in enumerate(signs)]
    points = []
    for corner, following in zip(corners, corners[1:] + corners[:1]):
        points += [corner, corner[-1:], following[:1]]
    return np.concatenate([*points, corners[0][:1]])


def _word(text: str) -> str:
    return f"{len(text.encode())} -{text}"


def _xdot(shapes: Sequence[Shape], left: float, top: float) -> Iterator[str]:
    """Graphviz's drawing operations, in which y runs up."""

    def placed(points: np.ndarray) -> str:
        return f"{len(points)} " + " ".join(f"{left + x:.2f} {top - y:.2f}" for x, y in points)

    def pen(colour: str, width: float) -> str:
        return f"c {_word(colour)} S {_word(f'setlinewidth({width})')}"

    for shape in shapes:
        match shape:
            case Group():
                yield from _xdot(shape.shapes, left + shape.x, top - shape.y)
            case Curve():
                yield pen(with_opacity(shape.colour, shape.opacity), shape.width)
                yield from (f"B {placed(points)}" for points in (_dashes(shape) if shape.dashed else [shape.points]))
            case Polygon():
                fill = with_opacity(shape.fill, shape.opacity)
                yield f"{pen('transparent', 1)} C {_word(fill)} P {placed(shape.points)}"
            case Plate():
                yield f"{pen(shape.border, shape.border_width)} C {_word(shape.fill)} b {placed(_outline(shape))}"
            case Text() if shape.text:
                yield f"c {_word(shape.colour)} F {shape.size} {_word('Helvetica-Bold' if shape.bold else 'Helvetica')}"
                yield f"T {left + shape.x:.2f} {top - shape.y:.2f} {_ALIGNMENTS[shape.anchor]} 0 {_word(shape.text)}"


def rendered(drawing: Drawing, kind: str) -> bytes:
    """`kind` is "svg", "png" or "pdf". Graphviz paints the last two as the background of an empty graph."""
    if kind == "svg":
        return svg(drawing).encode()
    width = round(drawing.width)
    height = round(drawing.height)
    graph = graphviz().AGraph()
    graph.graph_attr.update(_background=" ".join(_xdot(drawing.shapes, 0, height)), pad=0, margin=0, notranslate="true")
    size = {"width": width / POINTS_AN_INCH, "height": height / POINTS_AN_INCH}
    graph.add_node("sheet", pos=f"{width / 2},{height / 2}", shape="box", style="invis", label="", **size)
    if kind == "png":
        graph.graph_attr.update(dpi=_PIXELS_AN_INCH, size=_MOST_PIXELS / _PIXELS_AN_INCH)
    return bytes(graph.draw(format=kind, prog="nop2"))
