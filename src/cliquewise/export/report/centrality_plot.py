"""Each variable's centralities as dots, with their intervals after a bootstrap."""

from collections.abc import Sequence

import numpy as np

from cliquewise.export.report.centrality import (
    centrality_intervals,
    measured_centralities,
    model_communities,
    strength_order,
)
from cliquewise.export.report.figure import label_key, sheet, text_room
from cliquewise.export.report.look import FAINT_INK, RULE, text_width
from cliquewise.export.report.markup import isolated, legible
from cliquewise.export.report.network_scene import variable_boxes
from cliquewise.export.report.picture import svg
from cliquewise.export.report.plot import ticks
from cliquewise.export.report.scene import Box
from cliquewise.export.report.sections import Section
from cliquewise.export.report.shapes import Curve, Drawing, Group, Plate, Shape, Text, segment
from cliquewise.inference.compiled import CompiledModel
from cliquewise.runtime.text import shortened

_TITLES = ("Strength", "Expected influence", "Predictability")
_MEANINGS = (
    "Strength is the sum of the sizes of a variable's partial correlations, and expected influence their sum with "
    "signs. Predictability is the share of its variance that its neighbours explain."
)
_MOST_DOTS = 40
_MOST_ROWS = 500
_NAME_LETTERS = 20
_SIZE = 12
_ROW = 16
_TOP = 28
_AXIS = 160  # with the longest name, a panel still fits a phone


class _Plot:
    def __init__(self, model: CompiledModel) -> None:
        measures = measured_centralities(model)
        self.measures = measures
        self.order = np.argsort(-measures[0].round(9), kind="stable").tolist()
        self.shown = self.order[:_MOST_DOTS]
        self.intervals = centrality_intervals(model, measures)
        self.boxes: Sequence[Box] = variable_boxes(model, self.shown)
        self.names = [legible(name) for name in shortened(model.names.of(self.shown), _NAME_LETTERS).values()]
        self.caption = [_MEANINGS, "A dot has the colour of its community."]
        if self.intervals is not None:
            self.caption.append("A line is a 95% interval, from resamples.")
        if model.record.stability:
            self.caption += strength_order(model.record.stability)
        if len(self.shown) < len(self.order):
            self.caption.append(f"The plot has the strongest {len(self.shown)} of {len(self.order):,} variables.")

    def panel(self, measure: int, named: bool) -> Drawing:
        values = self.measures[measure, self.shown]
        ends = values[None] if self.intervals is None else self.intervals[:, measure, self.shown]
        reached = np.append(ends[np.isfinite(ends)], 0)
        marks, decimals = ticks(reached.min(), reached.max(), max(np.ptp(reached) / 3, 0.01))
        left = 16 + named * max(text_width(name, _SIZE) for name in self.names)
        bottom = _TOP + _ROW * len(self.shown)

        def place(value: float) -> float:
            return left + _AXIS * (value - marks[0]) / (marks[-1] - marks[0])

        shapes: list[Shape] = [Text(left + _AXIS / 2, 18, _TITLES[measure], _SIZE, bold=True)]
        for mark in marks:
            shapes.append(Curve(segment(place(mark), _TOP, place(mark), bottom), RULE if mark else FAINT_INK, 0.8))
            shapes.append(Text(place(mark), bottom + 15, f"{mark:.{decimals}f}", _SIZE, colour=FAINT_INK))
        for row, (box, name, value) in enumerate(zip(self.boxes, self.names, values)):
            parts: list[Shape] = [Curve(segment(left, 0, left + _AXIS, 0), RULE, 0.6)]
            if named:
                parts.append(Text(left - 9, 4, name, _SIZE, "end"))
            if np.isfinite(value):
                if self.intervals is not None:
                    parts.append(Curve(segment(place(ends[0, row]), 0, place(ends[1, row]), 0), box.tint[1], 1.5))
                parts.append(Plate(place(value), 0, 9, 9, 4.5, *box.tint))
            shapes.append(Group(parts, 0, _TOP + _ROW * (row + 0.5), {"class": "dot"}, box.hint))
        return Drawing(left + _AXIS + 16, bottom + 26, shapes)


def centrality_figure(model: CompiledModel, title: str | None) -> Drawing:
    """The three measures side by side, with the strongest variable first."""
    plot = _Plot(model)
    shapes = []
    left = 0.0
    for measure in range(len(_TITLES)):
        panel = plot.panel(measure, named=not measure)
        shapes.append(Group(panel.shapes, left))
        left += panel.width
    body = Drawing(left, panel.height, shapes)
    return sheet(body, title, plot.caption, [label_key(plot.boxes, text_room(body, title))])


def centrality_section(model: CompiledModel) -> Section:
    """For the page, where each panel has the names, so that they can stand one below another."""
    plot = _Plot(model)
    panels = [
        svg(plot.panel(measure, named=True), **{"class": "plot", "role": "img", "aria-label": f"{title}, by variable"})
        for measure, title in enumerate(_TITLES)
    ]
    communities = model_communities(model)
    listed = plot.order[:_MOST_ROWS]
    rows = []
    for at in listed:
        figures = ["" if np.isnan(value) else f"{value:.2f}" for value in plot.measures[:, at]]
        rows.append([isolated(model.names[at]), str(communities[at]), *figures])
    labels = [isolated(model.variables[at].title) for at in listed]
    header = ["variable", "commu\xadnity", "strength", "influence", "predict\xadability"]  # may break, on a phone
    return Section(
        "Which variables are central",
        plot.caption,
        header,
        rows,
        range(1, 5),
        "".join(panels),
        "Centrality",
        labels=labels,
    )
