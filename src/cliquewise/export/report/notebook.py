"""Models and posteriors as a notebook shows them: HTML with no script."""

from collections.abc import Sequence

import numpy as np

from cliquewise.errors import CliquewiseError
from cliquewise.export.report.arrangement import graphviz
from cliquewise.export.report.bars import likeliest_cells, percent
from cliquewise.export.report.figure import figure
from cliquewise.export.report.markup import legible, render
from cliquewise.export.report.network_scene import network_scene
from cliquewise.export.report.picture import svg
from cliquewise.export.report.summary import summary
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.variable import Variable


def model_html(model: CompiledModel) -> str:
    try:
        graphviz()
    except CliquewiseError as error:
        return render("model.html.jinja", picture="", summary=f"{summary(model)}\n\n{error}")
    return render("model.html.jinja", picture=svg(figure(network_scene(model))), summary=summary(model))


def distribution_html(variables: Sequence[Variable], table: np.ndarray) -> str:
    rows = [
        ([legible(each.describe(state)) for each, state in zip(variables, states)], table[states])
        for states in likeliest_cells(table)
    ]
    names = [legible(each.name) for each in variables]
    return render("distribution.html.jinja", names=names, rows=rows, percent=percent, rest=table.size - len(rows))
