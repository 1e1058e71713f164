"""A scene in Graphviz's DOT language."""

import math

import numpy as np

from cliquewise.chordal.junction import neighbours_of
from cliquewise.export.report.look import CAPTION_SIZE, FAINT_INK, FONT_SIZE, INK, wrapped
from cliquewise.export.report.scene import MOST_LINKS_TO_TIDY, Line, Scene

POINTS_AN_INCH = 72

_CAPTION_WIDTH = 550
_APART = 1.3  # what is added to a link between communities, in their radii, where such links are many
_MANY_BETWEEN = 1.5  # links a box


def quoted(*lines: str) -> str:
    """Graphviz reads backslash escapes and HTML entities inside a quoted label."""
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'


def with_opacity(colour: str, opacity: float) -> str:
    return f"{colour}{round(255 * opacity):02x}"


def _lengths(scene: Scene) -> list[float]:
    """In points, for each line: short inside a community, and long enough between two to keep them apart."""
    widths, heights, _ = scene.sizes.T
    communities = np.array([box.community for box in scene.boxes])
    inside = communities[scene.ends[:, 0]] == communities[scene.ends[:, 1]]
    beside = neighbours_of(len(scene.boxes), scene.ends[inside].tolist())
    areas = (widths + 20) * (heights + 20)
    rooms = [sum(areas[other] for other in others) for others in beside]
    radii = np.sqrt(np.bincount(communities, areas) / math.pi)[communities]
    density = min(np.count_nonzero(~inside) / len(scene.boxes) / _MANY_BETWEEN, 1)
    slack = max(24 - len(scene.boxes) / 2, 4)  # a small picture can afford to be loose
    lengths = []
    for (a, b), is_inside in zip(scene.ends.tolist(), inside):
        # Wide boxes, boxes with many links and the members of a large clique need more room around them.
        shared = min(len(set(beside[a]) & set(beside[b])), 3)
        length = (widths[a] + widths[b] + heights[a] + heights[b]) / 4 + 11 * math.sqrt(len(beside[a]) + len(beside[b]))
        length += (slack / 2 + 6 * density) * shared
        if "separator" not in (scene.boxes[a].style, scene.boxes[b].style):
            length += slack
        # A hub's neighbours must have room to lie side by side around it.
        length = max(length, 0.75 * math.sqrt(max(rooms[a], rooms[b]) / math.pi))
        if not is_inside:
            length += (radii[a] + radii[b]) * (0.05 + density * _APART)
        lengths.append(length)
    return lengths


def _line_style(line: Line) -> str:
    style = f'color="{with_opacity(line.colour, line.opacity)}"'
    if line.hidden:
        style += ", style=invis"
    elif line.sign == "−":
        style += ", style=dashed"
    if line.head is not None:
        style += f", dir={'forward' if line.head == line.ends[1] else 'back'}"
    return style


def dot_source(scene: Scene, title: str | None = None, text: bool = True) -> str:
    """Without `text` the layout is the same, no line is routed, and Graphviz loads no font."""
    curved = str(text and len(scene.lines) <= MOST_LINKS_TO_TIDY).lower()
    shape = "circle" if scene.has_discs else "box"
    statements = [
        f'graph [layout=neato, mode=sgd, overlap=vpsc, sep="+13", esep="+4", splines={curved}, pack=12]',
        f'graph [outputorder=edgesfirst, pad=0.2, fontname="Helvetica", fontsize={CAPTION_SIZE}]',
        f'node [shape={shape}, style="rounded,filled", fixedsize=shape, label="", fontname="Helvetica", '
        f'fontsize={FONT_SIZE}, fontcolor="{INK}"]',
    ]
    if text:
        label = quoted(title or " ", *wrapped(" ".join(scene.caption), _CAPTION_WIDTH))
        statements.append(f'graph [label={label}, fontcolor="{FAINT_INK}"]')
    for box, (width, height, _) in zip(scene.boxes, scene.sizes / POINTS_AN_INCH):
        fill, border = box.tint
        label = f"label={quoted(*box.lines)}, tooltip={quoted(box.hint)}, " * text
        look = f'fillcolor="{fill}", color="{border}"' + ", peripheries=2" * (text and box.style == "centre")
        statements.append(f"n{box.key} [{label}width={width:.3f}, height={height:.3f}, {look}]")
    for line, length in zip(scene.lines, _lengths(scene)):
        a, b = line.ends
        style = f", {_line_style(line)}" * text
        statements.append(f"n{a} -- n{b} [penwidth={line.width}, len={length / POINTS_AN_INCH:.2f}{style}]")
    return "graph {\n" + "".join(f"  {statement};\n" for statement in statements) + "}\n"
