"""A scene in Graphviz's DOT language."""

import math
import textwrap

from rich.cells import cell_len

from cliquewise.chordal.junction import neighbours_of
from cliquewise.export.report.scene import Box, Scene

POINTS_AN_INCH = 72
FONT_SIZE, LINE_HEIGHT, CAPTION_SIZE = 13, 16, 11
LINE_COLOUR, NEGATIVE, INK, FAINT_INK = "#71869b", "#c65400", "#17242f", "#55636f"
# The fill and the border.
COLOURS = {"plain": ("#e6f1f9", "#0072b2"), "centre": ("#ffe3ad", "#9a6200"), "separator": ("#f3f4f6", "#c2c9d0")}
MOST_LINKS_TO_CURVE = 250  # routing around boxes takes cubic time

_CAPTION_WIDTH = 550


def _ems(letter: str) -> float:
    if cell_len(letter) != 1:
        return cell_len(letter) / 2
    if letter in "ijlftrI.,:;'!|()[]/\\- ":
        return 0.35
    return 0.95 if letter in "mwMW@%…<=>+#&~" else 0.72 if letter.isupper() else 0.61


def box_size(box: Box) -> tuple[float, float]:
    """In points. It is estimated, because the reader's fonts are not this machine's."""
    widest = max(sum(map(_ems, line)) for line in box.lines)
    return round(max(FONT_SIZE * widest + 14, 30)), LINE_HEIGHT * len(box.lines) + 10


def quoted(*lines: str) -> str:
    """Graphviz reads backslash escapes and HTML entities inside a quoted label."""
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'


def caption_lines(scene: Scene, width: float) -> list[str]:
    return textwrap.wrap(" ".join(scene.caption), int(width / (0.54 * CAPTION_SIZE)))


def _edges(scene: Scene, text: bool) -> list[str]:
    widths = {box.key: box_size(box)[0] for box in scene.boxes}
    beside = neighbours_of(max(widths) + 1, (line.ends for line in scene.lines))
    separators = {box.key for box in scene.boxes if box.style == "separator"}
    room = [sum((widths[other] + 20) * 46 for other in others) for others in beside]
    slack, statements = max(36 - len(widths) / 2, 4), []  # a small picture can afford to be loose
    for line in scene.lines:
        a, b = line.ends
        # Wide boxes, boxes with many links and the members of a large clique need more room around them.
        crowd = 13 * math.sqrt(len(beside[a]) + len(beside[b])) + slack / 2 * min(
            len(set(beside[a]) & set(beside[b])), 3
        )
        # A hub's neighbours must have room to lie side by side around it.
        hub = 0.75 * math.sqrt(max(room[a], room[b]) / math.pi)
        length = (
            max(slack * separators.isdisjoint(line.ends) + (widths[a] + widths[b]) / 4 + crowd, hub) / POINTS_AN_INCH
        )
        style = ", style=dashed" * line.dashed + f', color="{NEGATIVE}"' * (line.sign == "−")
        style += f', label="{line.sign}", fontname="Helvetica-Bold", fontcolor="{INK}"' * bool(line.sign and text)
        statements.append(f"n{a} -- n{b} [penwidth={line.width}, len={length:.2f}{style}]")
    return statements


def dot_source(scene: Scene, title: str | None = None, text: bool = True) -> str:
    """Without `text` the layout is the same, and Graphviz loads no font."""
    curved = str(len(scene.lines) <= MOST_LINKS_TO_CURVE).lower()
    statements = [
        f'graph [layout=neato, mode=sgd, overlap=vpsc, sep="+10", esep="+4", splines={curved}, pack=12]',
        f'graph [outputorder=edgesfirst, pad=0.2, fontname="Helvetica", fontsize={CAPTION_SIZE}]',
        f'node [shape=box, style="rounded,filled", fixedsize=shape, label="", fontname="Helvetica", '
        f'fontsize={FONT_SIZE}, fontcolor="{INK}"]',
        f'edge [color="{LINE_COLOUR}"]',
    ]
    if text:
        label = quoted(title or " ", *caption_lines(scene, _CAPTION_WIDTH))
        statements.append(f'graph [label={label}, fontcolor="{FAINT_INK}"]')
    for box in scene.boxes:
        (width, height), (fill, border) = (side / POINTS_AN_INCH for side in box_size(box)), COLOURS[box.style]
        label = f"label={quoted(*box.lines)}, tooltip={quoted(box.hint)}, " * text
        statements.append(
            f'n{box.key} [{label}width={width:.3f}, height={height:.3f}, fillcolor="{fill}", color="{border}"]'
        )
    return "graph {\n" + "".join(f"  {statement};\n" for statement in statements + _edges(scene, text)) + "}\n"
