"""A mixture on one screen, and its page."""

from __future__ import annotations

import math
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Any

from cliquewise.errors import CliquewiseError
from cliquewise.export.report.draw import findings_of
from cliquewise.export.report.layout import counted
from cliquewise.export.report.markup import legible
from cliquewise.export.report.picture import rendered
from cliquewise.export.report.sections import Finding, Section
from cliquewise.export.report.segments import (
    IN_A_SUMMARY,
    MOST_CLASSES_SHOWN,
    class_sections,
    class_table,
    classes_of,
    profile_figure,
)
from cliquewise.export.report.summary import data_lines
from cliquewise.export.report.webpage import column_section, results_page
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.columns import ColumnReport
from cliquewise.runtime.files import PathLike, replacing
from cliquewise.runtime.text import printable


def bic(model: CompiledModel) -> float | None:
    fit, rows = classes_of(model).fit, model.record.rows or 1
    if fit.log_likelihood is None or fit.parameters is None:
        return None
    return -2 * rows * fit.log_likelihood + fit.parameters * math.log(rows)


def _rows_seen(model: CompiledModel) -> str:
    """How many rows the mixture was learned from, in words."""
    fit = classes_of(model).fit
    size = model.record.rows or 0
    phrase = counted(fit.rows or size, "row")
    if fit.sampled_from:
        phrase += f" drawn at random from {fit.sampled_from:,}"
    if fit.rows and round(fit.rows) != round(size):
        phrase += f", which their weights make as good as {size:,.0f}"
    return phrase


def _sentences(model: CompiledModel) -> list[str]:
    """The heading of the summary, and then what there is to say of the model."""
    classes = classes_of(model)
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
    if classes.covariates:
        lines.append(
            f"The numbers also follow {counted(len(classes.covariates), 'label')} as covariates. "
            "Where some of those are unknown, answers that involve numbers are close, not exact."
        )
    lines.append("It predicts, imputes and samples, and states no independences: for links, learn a network.")
    return lines


def mixture_summary(model: CompiledModel) -> str:
    lines = [
        textwrap.fill(line, 100, subsequent_indent="    ")
        for line in _sentences(model) + data_lines(model, keeps_numbers=True)
    ]
    return "\n".join(
        lines + ([] if bic(model) is None else ["", class_table(model).text(IN_A_SUMMARY * MOST_CLASSES_SHOWN)])
    )


def _with_numbers_kept(model: CompiledModel) -> list[ColumnReport]:
    numbers = {each.name for each in model.variables if each.bins}
    return [
        replace(each, treatment=f"kept as numbers; a query shows {each.treatment}") if each.name in numbers else each
        for each in model.record.columns
    ]


def _mixture_page(model: CompiledModel, title: str | None, findings: list[Finding]) -> str:
    sentences = [legible(sentence) for sentence in _sentences(model)[1:]]
    sections = [] if bic(model) is None else class_sections(model)
    sections.append(Section("What it is", sentences))
    sections += [section for finding in findings for section in finding._sections()]
    sections.append(column_section(_with_numbers_kept(model)))
    heading = "A mixture" if bic(model) is None else "Segments"
    facts = [counted(len(model.cards), "variable"), _rows_seen(model)]
    return results_page(title or heading, "A mixture of classes", facts, sections)


def draw_mixture(model: CompiledModel, path: PathLike, title: str | None, results: Any) -> None:
    kind = Path(path).suffix.lower().lstrip(".")
    if kind not in ("svg", "png", "pdf", "html"):
        raise CliquewiseError(
            f"Cannot draw {path}: for a mixture, end the name in .svg, .png or .pdf, or in .html for a report."
        )
    title = title and legible(title)
    findings = findings_of(results, kind)
    with replacing(path) as scratch:
        if kind == "html":
            scratch.write_bytes(_mixture_page(model, title, findings).encode())
        else:
            scratch.write_bytes(rendered(profile_figure(model, title), kind))
