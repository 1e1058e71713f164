"""The report: one page that holds everything it needs."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from cliquewise.chordal.junction import Edge
from cliquewise.export.report.arrows import arrow_sentences
from cliquewise.export.report.centrality import model_communities
from cliquewise.export.report.centrality_plot import centrality_section
from cliquewise.export.report.effects import (
    AFTER_THE_SEARCH,
    doubts,
    effect_sentences,
    hidden_dependence,
    link_effect_text,
    link_effects,
    link_sizes,
    p_text,
    probability_text,
)
from cliquewise.export.report.figure import graph, legend
from cliquewise.export.report.layout import counted
from cliquewise.export.report.link_facts import doubt_text, line_sizes, link_name, links_in_doubt
from cliquewise.export.report.markup import isolated, legible, link_text, render
from cliquewise.export.report.page_data import is_interactive, page_data
from cliquewise.export.report.page_forest import MOST_CELLS, fits_in_page
from cliquewise.export.report.picture import svg
from cliquewise.export.report.plot import line_plot
from cliquewise.export.report.scene import Scene
from cliquewise.export.report.sections import Finding, Section
from cliquewise.export.report.stability import stability_sections
from cliquewise.export.report.summary import rows_seen, search_sentences
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.independences import Independence, stated_independences
from cliquewise.model.columns import ColumnReport
from cliquewise.model.record import ModelRecord, Search
from cliquewise.model.skips import filter_links
from cliquewise.search.learners import LEARNERS

# Each imports only from earlier ones.
_SCRIPTS = (
    "infer elements skips model names address distributions evidence search viewport picture sliders pairs details main"
)
_IMPORT = re.compile(r"^import [^;]*;\n", re.MULTILINE)
_CODE = re.compile("`([^`]*)`")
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
    if record.graph is not None or record.learned_arrows is not None:  # neither search goes by steps, or has a bound
        return Section("How the model was found", sentences, entry="How it was found")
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
    filters = filter_links(model.variables)
    columns = {
        "link": [link_name(model, edge) for edge in edges],
        "partial correlation (95%)": [
            link_effect_text(effects[edge]) or "skip rule" * (edge in filters) for edge in edges
        ],
        "probability": [probability_text(model.probabilities.get(edge)) for edge in edges],
        "p-value": [p_text(effects[edge].p_value) for edge in edges],
    }
    shown = {title: cells for title, cells in columns.items() if any(cells)}
    about = [*map(legible, effect_sentences(model, edges)), AFTER_THE_SEARCH]
    if len(model.edges) > _MOST_ROWS:
        about.append(f"The table has the strongest {_MOST_ROWS} of {len(model.edges):,} links.")
    rows = list(zip(*shown.values()))
    labels = [_labels(model, edge) for edge in edges]
    return Section("How strong, and how sure", about, list(shown), rows, range(1, 4), entry="Effects", labels=labels)


def _labels(model: CompiledModel, edge: Edge) -> str:
    ends = [model.variables[end] for end in edge]
    return link_text((ends[0].title or ends[0].name, ends[1].title or ends[1].name)) * any(end.title for end in ends)


def _verdict(model: CompiledModel) -> list[str]:
    """What was found, and how far to believe it."""
    if not model.edges:
        return ["The model links no two variables."]
    sentences = []
    groups = sum(size > 1 for size in Counter(model_communities(model)).values())
    if groups > 1:
        sentences.append(f"The variables form {groups:,} communities.")
    if sizes := line_sizes(model):
        strongest = next(iter(sizes))
        effect = link_effect_text(link_effects(model).get(strongest), interval=False)
        size = f", with a partial correlation of {effect}" * bool(effect)
        sentences.append(f"The strongest link is {link_name(model, strongest)}{size}.")
    if reason := doubt_text(model):
        doubtful = len(links_in_doubt(model))
        sentences.append(f"In doubt ({reason}): {doubtful:,} of the {counted(len(model.edges), 'link')}.")
    return sentences


def _cautions(model: CompiledModel) -> list[str]:
    sentences = doubts(model)
    if apart := model.record.graph.never_together if model.record.graph else ():
        pair = link_text(model.names.link(apart[0]))
        pairs = counted(len(apart), "pair")
        sentences.append(f"No row has both columns of {pairs}, such as {pair}, so nothing is known of a link there.")
    return [_CODE.sub(r"“\1”", legible(sentence)) for sentence in sentences]


def _controls(model: CompiledModel, least: float, min_effect: float) -> list[dict[str, Any]]:
    """A slider for each of the links' figures by which they can be hidden."""
    controls: list[dict[str, Any]] = []
    if model.probabilities:
        controls.append({"fact": "probability", "name": "Probability", "most": 1, "value": least})
    elif model.record.stability:
        controls.append({"fact": "frequency", "name": "Share of resamples", "most": 1, "value": 0})
    if sizes := line_sizes(model):
        most = max(math.ceil(100 * max(sizes.values())) / 100, min_effect, 0.01)
        fact, name = ("size", "Size") if link_sizes(model) else ("nats", "Nats")
        controls.append({"fact": fact, "name": name, "most": most, "value": min_effect})
    return controls if len(model.edges) > 1 else []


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


def _sections(model: CompiledModel) -> list[Section]:
    record = model.record
    sections = []
    if model.edges and link_effects(model):
        sections += [_effects(model), centrality_section(model)]
    if record.stability:
        sections += stability_sections(record.stability)
    if record.search:
        sections.append(_course(record.search, record))
    if titles := [[isolated(each.name), isolated(each.title)] for each in model.variables if each.title]:
        sections.append(Section("What each variable is", (), ["variable", "label"], titles, entry="Labels"))
    if record.columns:
        sections.append(column_section(record.columns))
    return sections


def webpage(
    model: CompiledModel, scene: Scene, title: str | None, findings: Sequence[Finding], least: float, min_effect: float
) -> str:
    record = model.record
    facts = [counted(len(model.cards), "variable"), counted(len(model.edges), "link"), f"width {model.tree.width}"]
    if record.rows is not None:
        facts.append(rows_seen(record, record.rows))
    return render(
        "report.html.jinja",
        title=title or "What depends on what",
        kind="A Markov network" if model.arrows is None else "A Bayesian network",
        facts=facts,
        verdict=_verdict(model),
        privacy=[legible(sentence) for sentence in record.privacy.sentences] if record.privacy else [],
        arrows=model.arrows and arrow_sentences(model),
        picture=svg(graph(scene)),
        legend=[(svg(sample, **{"aria-hidden": "true"}), meaning) for sample, meaning in legend(scene)],
        caption=scene.caption,
        controls=_controls(model, least, min_effect),
        interactive=is_interactive(model),
        too_large=not fits_in_page(model) and f"{MOST_CELLS:,}",
        unheld=len(record.graph.unheld) if record.graph else 0,
        independences=_independences(model),
        hidden=hidden_dependence(record),
        doubts=_cautions(model),
        sections=[section for finding in findings for section in finding._sections()] + _sections(model),
        data=page_data(model),
        styles=_asset("report.css"),
        script="\n".join(_IMPORT.sub("", _asset(f"{name}.js")) for name in _SCRIPTS.split()),
    )
