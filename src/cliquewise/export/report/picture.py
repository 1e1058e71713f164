"""A scene as SVG, PNG or PDF, all from one arrangement."""

from cliquewise.export.report import dot
from cliquewise.export.report.arrangement import arranged, graphviz, numbers
from cliquewise.export.report.dot import LINE_HEIGHT, box_size, caption_lines, dot_source, quoted
from cliquewise.export.report.markup import render
from cliquewise.export.report.scene import Scene

_MARGIN, _LEAST_WIDTH, _TITLE_HEIGHT = 14, 420, 30
_TITLE_LETTER = 10  # points across
_PIXELS_AN_INCH, _MOST_PIXELS = 144, 6000


def rendered(scene: Scene, title: str | None, kind: str) -> bytes:
    """`kind` is "png" or "pdf"."""
    layout = arranged(scene, splines="false")
    left, _, right, top = numbers(layout.graph_attr["bb"])
    heading = (
        f'title [label={quoted(title or "")}, pos="{(left + right) / 2},{top + _TITLE_HEIGHT}", shape=plain, '
        'style="", fixedsize=false, fontname="Helvetica-Bold", fontsize=16];'
    )
    graph = graphviz().AGraph(string=dot_source(scene).removesuffix("}\n") + heading * bool(title) + "}")
    for node in layout.nodes():
        graph.get_node(node).attr["pos"] = node.attr["pos"]
    # "nop" keeps the positions, and routes the lines around the boxes.
    graph.graph_attr.update(layout="nop", overlap="true", pack="false")
    if kind == "png":
        graph.graph_attr.update(dpi=_PIXELS_AN_INCH, size=_MOST_PIXELS / _PIXELS_AN_INCH)
    return bytes(graph.draw(format=kind, prog="nop"))


def svg(scene: Scene, title: str | None = None, captioned: bool = True) -> str:
    """Written here from Graphviz's positions, so that the page can find each variable and link in it."""
    graph = arranged(scene)
    left, bottom, right, top = numbers(graph.graph_attr["bb"])
    width = max(max(right - left, _TITLE_LETTER * len(title or "")) + 2 * _MARGIN, _LEAST_WIDTH * captioned)
    above = _MARGIN + _TITLE_HEIGHT * bool(title)

    def point(text: str) -> tuple[float, float]:
        x, y = numbers(text)
        return round(x - (left + right - width) / 2, 1), round(top - y + above, 1)

    def course(ends: tuple[int, int]) -> tuple[str, tuple[float, float]]:
        """The path of a line, and its middle."""
        points = [point(each) for each in graph.get_edge(*map("n{}".format, ends)).attr["pos"].split()]
        first, *rest = ("{},{}".format(*each) for each in points)
        piece = points[3 * (len(points) // 6) :][:4]
        x, y = (round((a + 3 * b + 3 * c + d) / 8, 1) for a, b, c, d in zip(*piece))
        return f"M{first}C{' '.join(rest)}", (x, y)

    caption, below = caption_lines(scene, width - 2 * _MARGIN) if captioned else [], above + top - bottom + _MARGIN
    return render(
        "picture.svg.jinja",
        title=title,
        width=round(width),
        height=round(below + (LINE_HEIGHT * len(caption) + _MARGIN if caption else 0)),
        boxes=[(box, *point(graph.get_node(f"n{box.key}").attr["pos"]), *box_size(box)) for box in scene.boxes],
        lines=[(line, *course(line.ends)) for line in reversed(scene.lines)],
        caption=[(text, round(below + LINE_HEIGHT * (number + 0.8))) for number, text in enumerate(caption)],
        look=dot,
    )
