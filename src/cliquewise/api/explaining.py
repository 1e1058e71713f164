"""`explain`: from a user's words to an explainer, and from its arrays to frames and pictures."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from cliquewise.api import cases
from cliquewise.errors import CliquewiseError, notify
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.explanation import Explainer, Explanation
from cliquewise.inference.protocol import Rows
from cliquewise.model.bins import DAY
from cliquewise.model.variable import Variable
from cliquewise.runtime import policy
from cliquewise.runtime.files import PathLike
from cliquewise.runtime.options import generator, whole_number
from cliquewise.tables.cases import Cases
from cliquewise.tables.options import ReadOptions
from cliquewise.tables.remote.opening import is_dask

if TYPE_CHECKING:
    from cliquewise.export.report.explanation import ExplanationPicture


def make_explainer(model: CompiledModel, target: str, state: Any, samples: int | None, seed: Any) -> Explainer:
    """With no `state`: of the second of two states, of a number's mean, or else of each row's likeliest state."""
    position = model.names.position(target)
    variable = model.variables[position]
    labelled = [at for at, label in enumerate(variable.states) if label is not None]
    is_mean = state is None and variable.numeric and (variable.bins is not None or len(labelled) > 2)
    chosen = None if state is None else variable.index(state)
    if state is None and not is_mean and len(labelled) == 2:
        chosen = labelled[1]
        notify(
            f"The parts are in log-odds that {variable.name!r} is {variable.states[chosen]!r}. state picks the label."
        )
    elif state is None and not is_mean:
        notify(f"Each row's parts are in log-odds of its likeliest {variable.name!r}. state picks one for all rows.")
    if samples is not None:
        samples = whole_number("samples", samples, 1)
    return Explainer(model, position, is_mean, chosen, samples, int(generator(seed).integers(2**63)))


def unit_of(variable: Variable) -> float:
    """The length on a number's line of one unit of its parts: a day for dates, with or without a time."""
    return DAY if variable.bins and variable.bins.kind in ("date", "datetime") else 1.0


def explained(explainer: Explainer, table: Cases, picture: ExplanationPicture | None) -> Explanation:
    """The rows' explanation, which the picture hears of too. Only its parts are in the units that users see."""
    found = explainer.explain(Rows.of(table.encoded))
    cases.unanswered(explainer.model, table, explainer.target, np.isnan(found.answers), "have no explanation")
    if rough := np.count_nonzero(found.errors > policy.ROUGH_EXPLANATION):
        notify(
            f"In {rough:,} of the rows, a part's standard error is over {policy.ROUGH_EXPLANATION:.1%} of the largest "
            f"part, and up to {found.errors.max():.1%}. More samples bring it down."
        )
    if picture is not None:
        picture.add(found, table.codes, table.cell)
    if explainer.is_mean:
        return replace(found, parts=found.parts / unit_of(explainer.model.variables[explainer.target]))
    return found


def parts_by_name(explainer: Explainer, found: Explanation) -> Mapping[str, np.ndarray]:
    """Each variable's parts, but the target's."""
    names = explainer.model.names
    return {name: parts for at, (name, parts) in enumerate(zip(names, found.parts)) if at != explainer.target}


def picture_for(explainer: Explainer, plot: PathLike | None) -> ExplanationPicture | None:
    """An empty picture, if one is wanted. A bad path is refused before any work."""
    if plot is None:
        return None
    from cliquewise.export.report.explanation import ExplanationPicture

    variables = explainer.model.variables
    return ExplanationPicture(plot, variables, explainer.target, unit_of(variables[explainer.target]))


def explain(explainer: Explainer, data: Any, plot: PathLike | None, threads: int | None, reading: ReadOptions) -> Any:
    """A frame of the parts, in the table's library."""
    if plot is not None and is_dask(data):
        raise CliquewiseError("A picture needs its rows now, and a Dask result is lazy. Draw frame.head(1000).")
    picture = picture_for(explainer, plot)

    def ask(table: Cases) -> Any:
        return table.numbers(parts_by_name(explainer, explained(explainer, table, picture)))

    target = explainer.model.variables[explainer.target].name
    parts = cases.answered(explainer.model, data, reading, threads, ask, target)
    if picture is not None:
        picture.write()
    return parts
