"""What each class of a latent class model is like, beside all the rows together."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cliquewise.export.report.bars import percent
from cliquewise.export.report.figure import sheet
from cliquewise.export.report.look import INK, PLAIN, RULE, text_width
from cliquewise.export.report.markup import isolated, labelled, legible
from cliquewise.export.report.picture import svg
from cliquewise.export.report.sections import Gauges, Section
from cliquewise.export.report.shapes import Curve, Drawing, Group, Shape, Text, segment
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.mixture.profiles import class_engines
from cliquewise.inference.protocol import NO_EVIDENCE, Rows
from cliquewise.model.bins import point_text
from cliquewise.model.mixture import Classes
from cliquewise.runtime.text import shortened

MOST_CLASSES_SHOWN = 12
IN_A_SUMMARY = 4  # traits of each class

_ON_A_CARD = 8
_MOST_IN_A_PICTURE = 60
_NAME_LETTERS = 38
_SIZE = 12
_ROW = 19
_BAR = 56
_KEY = "A bar is a state's share of the class, or a number's mean rank; the tick is the same among all rows."


class Trait(NamedTuple):
    """A state's probability, or a number's mean, in each class and last among all rows."""

    variable: int
    state: int | None
    values: np.ndarray
    shares: np.ndarray  # the same from 0 to 1: for a number, its mean rank

    def excess(self, own: int) -> float:
        """How far it sets a class apart. A state that the class lacks shows in the states that it has."""
        difference = float(self.shares[own] - self.shares[-1])
        return abs(difference) if self.state is None else difference


def classes_of(model: CompiledModel) -> Classes:
    assert isinstance(model.record.distribution, Classes)
    return model.record.distribution


def class_shares(model: CompiledModel) -> np.ndarray:
    weights = classes_of(model).runs[0].weights.astype(float)
    return np.asarray(weights / weights.sum())


def traits(model: CompiledModel) -> list[Trait]:
    """Of every variable, in order."""
    engines = class_engines(classes_of(model))
    weights = class_shares(model)
    marginals = [engine.marginals(NO_EVIDENCE) for engine in engines]
    blank = Rows(np.full((len(model.cards), 1), 65535, np.uint16))
    found = []
    for at, variable in enumerate(model.variables):
        chances = np.array([each[at] for each in marginals])
        chances = np.vstack([chances, weights @ chances])
        bins = 0 if variable.bins is None else len(variable.bins)
        if bins:
            overall = chances[-1, :bins]
            present = chances[:, :bins].sum(axis=1).clip(1e-300)
            ranks = chances[:, :bins] @ (np.cumsum(overall) - overall / 2) / overall.sum() / present
            means = np.array([engine.estimates(blank, at, variable, ())[0, 0] for engine in engines])
            found.append(Trait(at, None, np.append(means, np.average(means, weights=weights * present[:-1])), ranks))
        found += [Trait(at, state, chances[:, state], chances[:, state]) for state in range(bins, len(variable.states))]
    return found


def _state(model: CompiledModel, trait: Trait) -> str:
    return "mean" if trait.state is None else model.variables[trait.variable].describe(trait.state)


def _name(model: CompiledModel, trait: Trait) -> str:
    return legible(f"{model.names[trait.variable]}: {_state(model, trait)}")


def _row(model: CompiledModel, trait: Trait, own: int) -> list[str]:
    name = f"{labelled(model.variables[trait.variable])}: {isolated(_state(model, trait))}"
    return [name, _figure(model, trait, own), _figure(model, trait, -1)]


def _figure(model: CompiledModel, trait: Trait, own: int) -> str:
    """In one class, or among all rows for -1."""
    value = float(trait.values[own])
    if trait.state is not None:
        return percent(value)
    bins = model.variables[trait.variable].bins
    kind = bins.kind if bins else "number"
    return point_text(float(f"{value:.4g}") if kind == "number" else round(value), kind)


def _telling(every: list[Trait], own: int, most: int) -> list[Trait]:
    """The traits that set a class apart most, and of each variable only one."""
    best: dict[int, Trait] = {}
    for trait in sorted(every, key=lambda trait: -trait.excess(own)):
        best.setdefault(trait.variable, trait)
    return list(best.values())[:most]


def class_table(model: CompiledModel) -> Section:
    """A few traits of every class, for a summary."""
    every = traits(model)
    rows = []
    for own, share in enumerate(class_shares(model)):
        heading = [f"{own + 1}", percent(share)]
        for trait in _telling(every, own, IN_A_SUMMARY):
            rows.append([*heading, _name(model, trait), _figure(model, trait, own), _figure(model, trait, -1)])
            heading = ["", ""]
    header = ["class", "share", "trait", "in the class", "overall"]
    return Section("What sets each class apart", (), header, rows, {0, 1, 3, 4})


def class_sections(model: CompiledModel) -> list[Section]:
    """For the page: a card for each class, and then all of them side by side."""
    every = traits(model)
    shares = class_shares(model)
    sections = []
    for own, share in enumerate(shares):
        telling = _telling(every, own, _ON_A_CARD)
        rows = [_row(model, each, own) for each in telling]
        name, figure, overall = rows[0]
        headline = f"Class {own + 1}, with {percent(share)} of the rows, stands out most in “{name}”"
        headline += f": {figure}, against {overall} overall."
        sections.append(
            Section(
                f"Class {own + 1}",
                [f"{percent(share)} of the rows. What sets it apart comes first."],
                ["trait", "in the class", "overall"],
                rows,
                {1, 2},
                gauges=Gauges(1, [each.shares[own] for each in telling], [each.shares[-1] for each in telling], _KEY),
                headline=headline if 1 < shares.size <= MOST_CLASSES_SHOWN else "",
            )
        )
    body, caption = _profiles(model, every)
    plot = svg(body, **{"class": "plot profiles", "role": "img", "aria-label": "What each class is like"})
    return [*sections, Section("The classes side by side", caption, plot=plot, entry="Side by side")]


def _bar(share: float, overall: float) -> list[Shape]:
    return [
        Curve(segment(0, -4, _BAR, -4), RULE, 11),
        Curve(segment(0, -4, _BAR * share, -4), PLAIN[1], 11),
        Curve(segment(_BAR * overall, -12, _BAR * overall, 4), INK, 1.5),
    ]


def _profiles(model: CompiledModel, every: list[Trait]) -> tuple[Drawing, list[str]]:
    """A row for each trait and a column for each class, with the caption. The variables that differ most come first."""
    shares = class_shares(model)[:MOST_CLASSES_SHOWN]
    every = [each for each in every if each.state != 0 or model.cards[each.variable] != 2]
    kept = sorted(every, key=lambda each: -np.ptp(each.shares))[:_MOST_IN_A_PICTURE]
    order = {variable: at for at, variable in enumerate(dict.fromkeys(each.variable for each in kept))}
    kept.sort(key=lambda each: (order[each.variable], -1 if each.state is None else each.state))
    short = shortened((_name(model, each) for each in kept), _NAME_LETTERS)
    names = [short[_name(model, each)] for each in kept]
    figure_room = max(text_width(_figure(model, each, own), _SIZE) for each in kept for own in (0, -1)) + 8
    names_end = max(text_width(name, _SIZE) for name in names) + 6
    first = names_end + max(figure_room, 52) + 18
    step = max(_BAR + figure_room + 14, 124)
    shapes: list[Shape] = [Text(first - 14, 20, "overall", _SIZE, "end", bold=True)]
    for own, share in enumerate(shares):
        shapes.append(Text(first + step * own, 20, f"class {own + 1}: {percent(share)}", _SIZE, "start", bold=True))
    for row, (trait, name) in enumerate(zip(kept, names)):
        parts: list[Shape] = [Text(names_end, 0, name, _SIZE, "end")]
        parts.append(Text(first - 14, 0, _figure(model, trait, -1), _SIZE, "end"))
        for own in range(shares.size):
            figure = Text(_BAR + 4, 0, _figure(model, trait, own), _SIZE, "start")
            parts.append(Group([*_bar(trait.shares[own], trait.shares[-1]), figure], first + step * own))
        shapes.append(Group(parts, 0, 42 + _ROW * row, hint=labelled(model.variables[trait.variable])))
    caption = [_KEY]
    if len(kept) < len(every):
        caption.append(f"Shows the {len(kept)} of {len(every):,} traits that differ most.")
    if shares.size < class_shares(model).size:
        caption.append(f"Shows the first {shares.size} classes.")
    return Drawing(first + step * shares.size, 34 + _ROW * len(kept), shapes), caption


def profile_figure(model: CompiledModel, title: str | None) -> Drawing:
    """The picture of the classes that stands alone."""
    body, caption = _profiles(model, traits(model))
    return sheet(body, title, caption)
