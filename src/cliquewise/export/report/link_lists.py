"""A network's links as lines of text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from cliquewise.export.report.arrows import link_mark
from cliquewise.export.report.bars import bar
from cliquewise.export.report.effects import (
    AFTER_THE_SEARCH,
    conditions_text,
    effect_sentences,
    link_effect_text,
    link_effects,
    link_sizes,
    p_text,
    sign_sentences,
)
from cliquewise.export.report.layout import aligned_rows
from cliquewise.export.report.stability import how_often
from cliquewise.inference.compiled import CompiledModel
from cliquewise.runtime.text import printable, shortened

_LINKS = 10
_NAME_WIDTH = 28
_BAR_WIDTH = 16


def strongest_link_lines(model: CompiledModel) -> list[str]:
    """For a summary: the links with the largest effects or, in a model without effects, the most information."""
    sizes = link_sizes(model)
    if sizes is None and model.network.refusal:
        return ["", f"Link strengths are left out. {model.network.refusal}"]
    strongest = dict(list((sizes or model.strengths).items())[:_LINKS])
    if not strongest:
        return []
    frequencies = model.record.stability.links if model.record.stability else ()
    resampled = {each.link: f"in {how_often(each.frequency)} of resamples" for each in frequencies}
    short = shortened(model.names, _NAME_WIDTH)
    effects = link_effects(model)
    largest = max(*strongest.values(), 1e-3)
    rows = [
        [
            f" {link_mark(model, edge)} ".join(short[name] for name in model.names.of(edge)),
            link_effect_text(effects.get(edge), interval=False) if sizes else f"{size:.3f}",
            bar(size / largest, _BAR_WIDTH),
            resampled.get(model.names.link(edge), ""),
        ]
        for edge, size in strongest.items()
    ]
    title = "Links" if len(model.edges) <= _LINKS else f"Strongest {_LINKS} links"
    measure = "partial correlation" if sizes else "mutual information, nats"
    notes = [f"  {printable(sentence)}" for sentence in sign_sentences(model, strongest)]
    return ["", f"{title} ({measure})", *aligned_rows(rows, right={1}), *notes]


def link_table_lines(model: CompiledModel, links: Sequence[Mapping[str, Any]]) -> list[str]:
    """The rows of `links()`, without the columns that are empty, and what the others mean."""
    effects = link_effects(model)
    edges = [(model.names.position(link["a"]), model.names.position(link["b"])) for link in links]
    columns = {
        "link": [printable(link["a"]) for link in links],
        " ": [link_mark(model, edge) if model.directions else "" for edge in edges],
        "": [printable(link["b"]) for link in links],
        "probability": ["" if link["probability"] is None else f"{link['probability']:.2f}" for link in links],
        "partial correlation (95%)": [link_effect_text(effects.get(edge)) for edge in edges],
        "p-value": [p_text(link["p_value"]) for link in links],
        "nats": [f"{link['information']:.4f}" for link in links],
    }
    shown = {title: cells for title, cells in columns.items() if any(cells) or title in ("link", "")}
    right = {at for at, title in enumerate(shown) if title in ("probability", "p-value", "nats")}
    lines = aligned_rows([list(shown), *map(list, zip(*shown.values()))], right=right, indent="")
    given = "their common neighbours" if model.arrows is None else conditions_text(model)
    notes = [f"nats is what a pair shares in the model, once {given} are known."]
    if "p-value" in shown:
        notes += [*effect_sentences(model, edges), AFTER_THE_SEARCH]
    return [*lines, "", *map(printable, notes)]
