"""The report: one page that holds everything it needs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files

from cliquewise.export.report.effects import (
    AFTER_THE_SEARCH,
    doubts,
    effect_sentences,
    hidden_dependence,
    link_effect_text,
    link_effects,
    p_text,
)
from cliquewise.export.report.layout import counted
from cliquewise.export.report.markup import isolated, legible, link_text, render
from cliquewise.export.report.page_data import is_interactive, page_data
from cliquewise.export.report.page_forest import MOST_CELLS, fits_in_page
from cliquewise.export.report.picture import svg
from cliquewise.export.report.plot import line_plot
from cliquewise.export.report.scene import Scene, line_sizes
from cliquewise.export.report.sections import Finding, Section
from cliquewise.export.report.stability import stability_sections
from cliquewise.export.report.summary import search_sentences
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.independences import Independence, stated_independences
from cliquewise.model.columns import ColumnReport
from cliquewise.model.record import ModelRecord, Search
from cliquewise.search.learners import LEARNERS

# Each imports only from earlier ones.
_SCRIPTS = "infer elements model address distributions evidence search viewport picture details main"
_IMPORT = re.compile(r"^import [^;]*;\n", re.MULTILINE)
_INDEPENDENCES = 8
_MOST_ROWS = 500
_MOST_NAMES = 40


def _asset(name: str) -> str:
    return files("cliquewise.export.report").joinpath("page", name).read_text(encoding="utf-8")


def _independences(model: CompiledModel) -> list[str]:
    sentences = []
    for each in stated_independences(model, _INDEPENDENCES):
        others = each.others if len(each.others) <= 3 else ("all the other variables",)
        sides = (tuple(map(isolated, names)) for names in (each.variables, others, each.given))
        sentences.append(f"{Independence(*sides)}.")
    return sentences


def _why_no_bound(record: ModelRecord) -> str:
    gaps = any(column.gaps and column.states for column in record.columns)
    if gaps and not any(None in variable.states for variable in record.variables):
        return "No bound on the best possible score can be proved, because the table has gaps."
    return "No bound on the best possible score was proved."


def _course(search: Search, record: ModelRecord) -> Section:
    sentences = search_sentences(search)
    if search.upper_bound is None:
        sentences.append(_why_no_bound(record))
    if len(search.stages) > 1:
        reached = ", ".join(f"{legible(stage.name)} {stage.score:,.7g}" for stage in search.stages)
        sentences.append(f"The score after each stage: {reached}.")
    if search.steps and not (search.method in LEARNERS and LEARNERS[search.method].stepwise):
        sentences.append("The steps below rebuild its result, most telling link first.")
    if len(search.steps) > _MOST_ROWS:
        sentences.append(f"The table has the first {_MOST_ROWS} of {len(search.steps):,} steps.")
    rows = [
        [
            f"{number:,}",
            "remove " * step.removed + ", ".join(map(link_text, step.links)),
            ", ".join(map(isolated, step.separator)),
            f"{step.entropy:,.4f}",
        ]
        for number, step in enumerate(search.steps[:_MOST_ROWS], 1)
    ]
    entropies = [search.empty_entropy, *(step.entropy for step in search.steps)]
    plot = line_plot(range(len(entropies)), entropies, "Step", "Entropy left, nats a row") if rows else ""
    header = ["step", "link", "given", "entropy"]
    return Section("How the model was found", sentences, header, rows, {0, 3}, plot, "How it was found")


def _effects(model: CompiledModel) -> Section:
    effects = link_effects(model)
    edges = [edge for edge in line_sizes(model) or model.edges if edge in effects][:_MOST_ROWS]
    rows = [
        [link_text(effects[edge].link), link_effect_text(effects[edge]), p_text(effects[edge].p_value)]
        for edge in edges
    ]
    about = [*map(legible, effect_sentences(model, edges)), AFTER_THE_SEARCH]
    header = ["link", "partial correlation (95%)", "p-value"]
    return Section("How strong, and how sure", about, header, rows, {1, 2}, entry="Effects")


def column_section(columns: Sequence[ColumnReport]) -> Section:
    """Many columns that were treated alike share a row, below those that stand out."""
    alike = defaultdict(list)
    for at, column in enumerate(columns):
        treatment = legible(column.treatment) or ("constant" if column.states == 1 else "labels kept")
        facts = (treatment, legible(column.kind), f"{column.states:,}" if column.states else "", f"{column.gaps:,}")
        alike[at * (len(columns) <= _MOST_NAMES), facts].append(isolated(column.name))
    groups = sorted(alike.items(), key=lambda item: len(item[1]))
    rows = [[", ".join(names), *facts] for (_, facts), names in groups]
    if len(commonest := groups[-1][1]) > _MOST_NAMES:
        rows[-1][0] = f"all {len(commonest):,} {'others' if len(rows) > 1 else 'columns'}"
    used = f"The model uses {sum(column.states > 0 for column in columns):,} of {counted(len(columns), 'column')}."
    header = ["column", "treatment", "kind", "states", "gaps"]
    return Section("What was done to each column", [used], header, rows, {3, 4}, entry="Columns")


def results_page(title: str, kind: str, facts: Sequence[str], sections: Sequence[Section]) -> str:
    """A report with no network in it, and so with no script."""
    styles = _asset("report.css")
    return render("document.html.jinja", title=title, kind=kind, facts=facts, sections=sections, styles=styles)


def webpage(model: CompiledModel, scene: Scene, title: str | None, findings: Sequence[Finding]) -> str:
    record = model.record
    sections = [section for finding in findings for section in finding._sections()]
    sections += stability_sections(record.stability) if record.stability else []
    sections += [_effects(model)] if model.edges and link_effects(model) else []
    sections += [_course(record.search, record)] if record.search else []
    if titles := [[isolated(each.name), isolated(each.title)] for each in model.variables if each.title]:
        sections.append(Section("What each variable is", (), ["variable", "label"], titles, entry="Labels"))
    sections += [column_section(record.columns)] if record.columns else []
    facts = [counted(len(model.cards), "variable"), counted(len(model.edges), "link"), f"width {model.tree.width}"]
    return render(
        "report.html.jinja",
        title=title or "What depends on what",
        kind="A Markov network",
        facts=facts + ([] if record.rows is None else [counted(record.rows, "row")]),
        picture=svg(scene, captioned=False),
        caption=scene.caption,
        interactive=is_interactive(model),
        too_large=not fits_in_page(model) and f"{MOST_CELLS:,}",
        independences=_independences(model),
        hidden=hidden_dependence(record),
        doubts=[legible(sentence).replace("`", "") for sentence in doubts(model)],
        sections=sections,
        data=page_data(model),
        styles=_asset("report.css"),
        script="\n".join(_IMPORT.sub("", _asset(f"{name}.js")) for name in _SCRIPTS.split()),
    )
