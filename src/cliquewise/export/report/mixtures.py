"""A mixture on one screen, and a picture of its classes."""

from __future__ import annotations

import math
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cliquewise.errors import CliquewiseError
from cliquewise.export.report.bars import percent
from cliquewise.export.report.draw import findings_of
from cliquewise.export.report.layout import counted
from cliquewise.export.report.markup import legible, render
from cliquewise.export.report.sections import Section
from cliquewise.export.report.summary import data_lines
from cliquewise.export.report.webpage import column_section, results_page
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.mixture.profiles import class_engines
from cliquewise.inference.protocol import NO_EVIDENCE, Rows
from cliquewise.model.bins import point_text
from cliquewise.model.mixture import Classes
from cliquewise.runtime.files import PathLike, replacing
from cliquewise.runtime.text import printable, shortened

_TELLING, _MOST_IN_A_PICTURE, _MOST_CLASSES_SHOWN = 4, 60, 12


class Trait(NamedTuple):
    """A state's probability, or a number's mean, in each class."""

    variable: int
    state: int | None
    values: np.ndarray
    shares: np.ndarray  # the same from 0 to 1: for a number, its mean rank


def _classes(model: CompiledModel) -> Classes:
    assert isinstance(model.record.distribution, Classes)
    return model.record.distribution


def class_shares(model: CompiledModel) -> np.ndarray:
    weights = _classes(model).runs[0].weights.astype(float)
    return np.asarray(weights / weights.sum())


def traits(model: CompiledModel) -> list[Trait]:
    engines, found = class_engines(_classes(model)), []
    marginals, blank = (
        [engine.marginals(NO_EVIDENCE) for engine in engines],
        Rows(np.full((len(model.cards), 1), 65535, np.uint16)),
    )
    for at, variable in enumerate(model.variables):
        chances = np.array([each[at] for each in marginals])
        if variable.bins is not None:
            overall = class_shares(model) @ chances[:, : len(variable.bins)]
            ranks = chances[:, : overall.size] @ (np.cumsum(overall) - overall / 2) / overall.sum()
            means = np.array([engine.estimates(blank, at, variable, ())[0, 0] for engine in engines])
            found.append(Trait(at, None, means, ranks / chances[:, : overall.size].sum(axis=1).clip(1e-300)))
        states = range(0 if variable.bins is None else len(variable.bins), len(variable.states))
        found += [Trait(at, state, chances[:, state], chances[:, state]) for state in states]
    return found


def _describe(model: CompiledModel, trait: Trait, own: int) -> tuple[str, str]:
    variable = model.variables[trait.variable]
    if trait.state is not None:
        return f"{variable.name}: {variable.describe(trait.state)}", percent(trait.values[own])
    kind = variable.bins.kind if variable.bins else "number"
    return f"{variable.name}: mean", point_text(
        float(f"{trait.values[own]:.4g}") if kind == "number" else round(trait.values[own]), kind
    )


def bic(model: CompiledModel) -> float | None:
    fit, rows = _classes(model).fit, model.record.rows or 1
    if fit.log_likelihood is None or fit.parameters is None:
        return None
    return -2 * rows * fit.log_likelihood + fit.parameters * math.log(rows)


def class_section(model: CompiledModel) -> Section:
    shares, every = class_shares(model), traits(model)
    rows = []
    for own, share in enumerate(shares):
        excess = [(each.shares[own] - shares @ each.shares, each) for each in every]
        ranked = sorted(excess, key=lambda item: -(abs(item[0]) if item[1].state is None else item[0]))[:_TELLING]
        rows += [
            [f"{own + 1}" * (not at), percent(share) * (not at), *_describe(model, each, own)]
            for at, (_, each) in enumerate(ranked)
        ]
    return Section(
        "What sets each class apart", (), ["class", "share", "trait", "in the class"], rows, {0, 1, 3}, entry="Classes"
    )


def _rows_seen(model: CompiledModel) -> str:
    """How many rows the mixture was learned from, in words."""
    fit = _classes(model).fit
    size = model.record.rows or 0
    phrase = counted(fit.rows or size, "row")
    if fit.sampled_from:
        phrase += f" drawn at random from {fit.sampled_from:,}"
    if fit.rows and round(fit.rows) != round(size):
        phrase += f", which their weights make as good as {size:,.0f}"
    return phrase


def _sentences(model: CompiledModel) -> list[str]:
    """The heading of the summary, and then what there is to say of the model."""
    classes = _classes(model)
    fit = classes.fit
    count = sum(run.classes for run in classes.runs)
    numbers = f" ({counted(len(classes.scales), 'number')})" if classes.scales else ""
    lines = [f"Mixture of {counted(len(model.cards), 'variable')}{numbers}, from {_rows_seen(model)}"]
    if (criterion := bic(model)) is None:
        lines.append(
            f"{count:,} class{'es' * (count > 1)} in {counted(len(classes.runs), 'run')}, "
            f"{sum(run.size for run in classes.runs):,} parameters. "
            f"Each run starts from {fit.setting.classes:,}, at width {fit.setting.width}."
        )
    else:
        lines.append(
            f"{count:,} latent class{'es' * (count > 1)} at width {fit.setting.width}. Log-likelihood "
            f"{(fit.log_likelihood or 0) * (model.record.rows or 0):,.1f}, "
            f"{fit.parameters:,} parameters, BIC {criterion:,.1f} (lower is better)."
        )
    lines += map(printable, fit.omissions)
    if classes.shifters:
        lines.append(
            printable(f"Labels that shift the numbers within a class: {', '.join(model.names.of(classes.shifters))}.")
        )
    lines.append("It predicts, imputes and samples, and states no independences: for links, learn a network.")
    return lines


def mixture_summary(model: CompiledModel) -> str:
    lines = [
        textwrap.fill(line, 100, subsequent_indent="    ")
        for line in _sentences(model) + data_lines(model, keeps_numbers=True)
    ]
    return "\n".join(
        lines + ([] if bic(model) is None else ["", class_section(model).text(_TELLING * _MOST_CLASSES_SHOWN)])
    )


def profile_picture(model: CompiledModel, title: str | None) -> str:
    """A row for each trait and a column for each class. In a large model, the traits that differ most."""
    shares, every = class_shares(model)[:_MOST_CLASSES_SHOWN], traits(model)
    every = [each for each in every if each.state != 0 or model.cards[each.variable] != 2]
    kept = sorted(np.argsort([-np.ptp(each.shares) for each in every], kind="stable")[:_MOST_IN_A_PICTURE])
    names = shortened((legible(_describe(model, every[at], 0)[0]) for at in kept), 38)
    rows = [
        (
            names[legible(_describe(model, every[at], 0)[0])],
            [(float(every[at].shares[own]), _describe(model, every[at], own)[1]) for own in range(shares.size)],
        )
        for at in kept
    ]
    caption = "A bar is a state's probability in the class, or a number's mean rank."
    caption += f" Shows the {len(kept)} of {len(every):,} traits that differ most." * (len(kept) < len(every))
    return render(
        "profiles.svg.jinja",
        title=title,
        heads=[f"class {at + 1}: {percent(share)}" for at, share in enumerate(shares)],
        rows=rows,
        caption=caption,
    )


def draw_mixture(model: CompiledModel, path: PathLike, title: str | None, results: Any) -> None:
    if (kind := Path(path).suffix.lower().lstrip(".")) not in ("svg", "html"):
        raise CliquewiseError(f"Cannot draw {path}: for a mixture, end the name in .svg, or in .html for a report.")
    title, findings = title and legible(title), findings_of(results, kind)
    if kind == "svg":
        content = profile_picture(model, title)
    else:
        heading, *sentences = map(legible, _sentences(model))
        sections = [Section("What it is", sentences)]
        if bic(model) is not None:
            sections += [Section("Profiles", plot=profile_picture(model, None), entry="Profiles"), class_section(model)]
        sections += [section for finding in findings for section in finding._sections()]
        content = results_page(
            title or "A mixture", "A mixture", [heading], [*sections, column_section(model.record.columns)]
        )
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode())
