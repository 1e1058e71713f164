"""A sectioned network in words, and as a picture."""

from __future__ import annotations

import textwrap

from cliquewise.export.report.layout import aligned_rows, counted
from cliquewise.export.report.link_facts import short_names
from cliquewise.export.report.look import GREY
from cliquewise.export.report.markup import legible
from cliquewise.export.report.scene import Box, Line, Scene
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.sections import Sections
from cliquewise.runtime.text import printable

_NAMES_SHOWN = 8


def _some(names: list[str]) -> list[str]:
    return (
        names
        if len(names) <= _NAMES_SHOWN
        else [*names[: _NAMES_SHOWN - 1], f"and {len(names) - _NAMES_SHOWN + 1:,} more"]
    )


def sections_summary(model: CompiledModel, sections: Sections) -> str:
    short, rows, claims = short_names(model), [["section", "variables", "joined to", "by", "they differed by"]], []
    for at, (name, members, parent) in enumerate(zip(sections.names, sections.members, sections.parents)):
        rows.append([printable(name, 30), f"{len(members):,}", "", "", ""])
        if parent >= 0:
            shared, other = (
                ", ".join(_some([short[each] for each in sections.interface(at, parent)])),
                sections.names[parent],
            )
            rows[-1][2:] = printable(other, 30), printable(shared or "nothing", 50), f"{sections.disagreements[at]:.1%}"
            claims.append(f"{name} is independent of {other}" + f", given {shared}" * bool(shared))
    lines = [
        f"Sectioned network of {counted(len(model.cards), 'variable')} in {counted(len(sections.names), 'section')}",
        "",
    ]
    lines += aligned_rows(rows, right={1, 4})
    if claims:
        words = f"It assumes that {'; that '.join(_some(claims))}. No table that lacks either side can confirm that."
        words += " Where two sections differed on their interface, the one nearer the first is believed." * (
            max(sections.disagreements) > 1e-9
        )
        lines += ["", textwrap.fill(printable(words), 100)]
    return "\n".join(lines)


def sections_scene(model: CompiledModel, sections: Sections) -> Scene:
    short, count, boxes, lines = short_names(model), len(sections.names), [], []
    for at, (name, members, parent) in enumerate(zip(sections.names, sections.members, sections.parents)):
        boxes.append(Box(at, (legible(printable(name, 32)), counted(len(members), "variable")), legible(name)))
        if parent >= 0 and (shared := [short[each] for each in sections.interface(at, parent)]):
            boxes.append(Box(count + at, tuple(_some(shared)), ", ".join(shared), "separator", GREY))
            lines += [Line(ends, 2.0, ", ".join(shared)) for ends in ((parent, count + at), (count + at, at))]
    return Scene(boxes, lines, ["Each blue box is a section, and each grey box the interface that two of them share."])
