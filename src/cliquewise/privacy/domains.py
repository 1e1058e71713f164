"""Settle each column's states from what was declared, and pay for the rest."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from cliquewise.model.bins import DAY
from cliquewise.model.rarity import on_grid
from cliquewise.model.spelling import GAP_SPELLINGS, Spelling, as_text, parse_number
from cliquewise.model.variable import Label, Variable
from cliquewise.privacy.accounts import Noisy
from cliquewise.privacy.binning import binned_variable, few_values
from cliquewise.privacy.cells import BOOLEAN, INTEGER, NUMBER, TEXT, Coding, Forms, Intervals, Labels, View
from cliquewise.privacy.curator import Curator
from cliquewise.privacy.declared import LABEL, Declared
from cliquewise.privacy.ranges import USUAL_LEVELS, find_pieces
from cliquewise.tables.schema.levels import POOLED

# For each kind, the steps that its values may be multiples of, coarsest first. 0 is no step.
_GRAINS = {
    NUMBER: (1.0, 0.1, 0.01, 0.001, 0.0001, 0.0),
    "date": (DAY,),
    "datetime": (DAY, 60.0, 1.0, 0.0),
    "time": (60.0, 1.0, 0.0),
    "duration": (60.0, 1.0, 0.0),
}
_KINDS_OF_TEXT = (NUMBER, "datetime", "time")
_MOST_WORDS = 0.1  # the share of a column of numbers or dates that may be other text, which is then a gap
_MOST_LABELS = 1000
_MOST_BOUNDED_VALUES = 50  # whole numbers between bounds that each get a state
_MOST_BINS = 16
_FEWEST_BINS = 4
_ROWS_A_BIN = 15  # in deviations of a table that has a column's whole budget
_PRESENT = 4.5  # deviations: a form or a state that no row has passes once in 300,000


@dataclass(frozen=True)
class _Price:
    """What a step may cost. A large table needs less than the most."""

    share: float  # at most, of one column's part of the budget
    noise: float  # the deviation that is small enough, as a share of the rows


_FORMS = _Price(0.08, 1 / 150)
_LABELS = _Price(0.4, 1 / 3000)
_RANGE = _Price(0.36 / USUAL_LEVELS, 1 / 500)
_STATES = _Price(0.1, 1 / 5000)


@dataclass(frozen=True, eq=False)
class Domain:
    """A column's states, how its cells find them, and their noisy counts."""

    variable: Variable
    view: View
    counts: np.ndarray
    precisions: np.ndarray  # of each count: one over its variance
    kind: str
    treatment: str
    unnamed: float  # the rows whose label is none of the states


@dataclass(frozen=True, eq=False)
class _Draft:
    """The states but for those of gaps and of other labels, which only rows can earn."""

    variable: Variable
    coding: Coding
    kind: str
    treatment: str = ""
    found: Noisy | None = None  # the counts of labels that were found, not declared


def _is_plain_number(text: str) -> bool:
    number = parse_number(text)
    return number is not None and abs(number) < 2**53 and as_text(number) == text


def _typed(labels: tuple[str, ...], column: Declared) -> tuple[Label, ...]:
    stored = column.stored
    if stored.kind == BOOLEAN:
        return False, True
    numbers = tuple(map(parse_number, labels))
    if stored.kind != TEXT and None not in numbers and len(set(numbers)) == len(numbers):
        return numbers
    return numbers if stored.dtype is None and all(map(_is_plain_number, labels)) else labels


class Surveyor:
    """`total` is the noisy number of rows, and `delta` what each column's labels may cost."""

    def __init__(self, curator: Curator, total: float, columns: int, delta: float) -> None:
        self._curator = curator
        self._total = total
        self._part = curator.accounts.rho / columns
        self._delta = delta

    def _rho(self, price: _Price) -> float:
        return min(price.share * self._part, self._curator.accounts.cost(price.noise * self._total))

    def _form(self, column: Declared) -> tuple[str, float]:
        """The kind that nearly all its cells have, or else LABEL; and their step."""
        if column.stored.kind == INTEGER:
            return NUMBER, 1.0
        kinds = _KINDS_OF_TEXT if column.kind is None else (column.kind,)
        forms = tuple((kind, grain) for kind in kinds for grain in _GRAINS[kind])
        if len(forms) == 1:
            return forms[0]
        noisy = self._curator.histogram(column.name, Forms(column.reading, forms), self._rho(_FORMS))
        counts = np.where(noisy.counts > _PRESENT * noisy.deviation, noisy.counts, 0)
        totals = {kind: sum(count for form, count in zip(forms, counts) if form[0] == kind) for kind in kinds}
        kind = max(totals, key=totals.__getitem__)
        if column.kind is None and totals[kind] <= (1 - _MOST_WORDS) * counts[:-1].sum():
            return LABEL, 0.0
        grain = min((form[1] for form, count in zip(forms, counts) if count and form[0] == kind), default=0.0)
        if kind == NUMBER:
            return kind, grain
        is_date = grain == DAY and not column.stored.zone
        return "date" if is_date else kind, grain or 1.0

    def _labelled(self, column: Declared) -> _Draft:
        if column.labels:
            states = _typed(column.labels, column)
            is_numeric = not isinstance(states[0], str) and all(abs(float(each)) < 2**53 for each in column.labels)
            variable = Variable(column.name, states, ordered=column.ordered)
            return _Draft(variable, Labels(column.reading, column.labels, is_numeric), LABEL)
        texts, noisy = self._curator.labels(column.name, column.reading, self._rho(_LABELS), self._delta)
        commonest = np.sort(np.argsort(-noisy.counts, kind="stable")[:_MOST_LABELS])
        kept = [at for at in commonest if texts[at] != POOLED]
        labels = tuple(texts[at] for at in kept)
        variable = Variable(column.name, _typed(labels, column), nominal=True)
        found = Noisy(noisy.counts[kept], noisy.deviation)
        return _Draft(variable, Labels(column.reading, labels), LABEL, found=found)

    def _valued(self, column: Declared, values: np.ndarray, grain: float) -> _Draft:
        """A state for each value. Any other counts as the nearest."""
        states = tuple(values.astype(np.int64 if grain >= 1 else float).tolist())
        cuts = tuple((values[:-1] / 2 + values[1:] / 2).tolist())
        variable = Variable(column.name, states, counted=True)
        return _Draft(variable, Intervals(column.reading, NUMBER, cuts), NUMBER)

    def _measured(self, column: Declared, kind: str, grain: float) -> _Draft | None:
        """None where the noise hides its range."""
        bounds = column.bounds
        cuts = np.array(column.cuts)
        if grain:
            cuts = np.unique(on_grid(np.ceil(cuts / grain - 1e-9) * grain, grain))
        if grain and bounds:
            steps = np.array([math.ceil(bounds[0] / grain - 1e-9), math.floor(bounds[1] / grain + 1e-9)])
            low, high = on_grid(steps * grain, grain)
            bounds = low, max(low, high)
        wants_values = kind == NUMBER and not cuts.size and column.bins is None
        if wants_values and bounds and grain == 1 and bounds[1] - bounds[0] < _MOST_BOUNDED_VALUES:
            return self._valued(column, np.arange(bounds[0], bounds[1] + 1), grain)

        def histogram(inner: np.ndarray) -> Noisy:
            coding = Intervals(column.reading, kind, tuple(inner.tolist()))
            noisy = self._curator.histogram(column.name, coding, self._rho(_RANGE))
            return Noisy(noisy.counts[:-1], noisy.deviation)

        pieces = find_pieces(histogram, kind, grain, bounds, cuts, self._total)
        if pieces is None:
            return None
        if wants_values and (values := few_values(pieces)) is not None:
            return self._valued(column, values, grain)
        affordable = self._total / (_ROWS_A_BIN * self._curator.accounts.deviation(self._part))
        most = column.bins or int(np.clip(affordable, _FEWEST_BINS, _MOST_BINS))
        variable = binned_variable(column.name, kind, column.stored.zone, pieces, cuts, most)
        assert variable.bins is not None
        treatment = "bins at the given edges" if cuts.size else "bins from noisy counts"
        return _Draft(variable, Intervals(column.reading, kind, variable.bins.cuts), kind, treatment)

    def _completed(self, column: Declared, draft: _Draft) -> Domain | None:
        """With a state for gaps, and one for other labels, if they show. If not, they count as the commonest."""
        noisy = self._curator.histogram(column.name, draft.coding, self._rho(_STATES))
        known = len(draft.variable.states)
        counts = noisy.counts.copy()
        precisions = np.full(counts.size, noisy.deviation**-2)
        if draft.found is not None:
            precisions[:known] += draft.found.deviation**-2
            counts[:known] += (draft.found.counts - counts[:known]) * draft.found.deviation**-2 / precisions[:known]

        # Only text can stand for other labels. Among declared labels, or numbers, they are gaps.
        pools = draft.found is not None and all(isinstance(state, str) for state in draft.variable.states)
        spare: list[Label] = [
            POOLED if pools and code < counts.size - 1 else None for code in range(known, counts.size)
        ]
        shown = [label for label, count in zip(spare, counts[known:]) if count > _PRESENT * noisy.deviation]
        states = (*draft.variable.states, *dict.fromkeys(shown))
        if not states:
            return None
        commonest = int(counts[:known].argmax()) if known else 0
        groups = np.array([*range(known), *(states.index(each) if each in shown else commonest for each in spare)])

        reading = column.reading
        spelling = Spelling(
            na=None if reading.gaps == GAP_SPELLINGS else reading.gaps,
            decimal=None if reading.decimal == "." else reading.decimal,
            dayfirst=reading.dayfirst,
        )
        variable = replace(draft.variable, states=states, spelling=spelling)
        treatment = f"labels too rare to be named are {POOLED}" if POOLED in shown else draft.treatment
        view = View(column.name, draft.coding, groups)
        variances = np.bincount(groups, 1 / precisions)
        others = counts[known:-1].sum()
        unnamed = others if others > _PRESENT * noisy.deviation else 0.0
        return Domain(variable, view, np.bincount(groups, counts), 1 / variances, draft.kind, treatment, unnamed)

    def domain(self, column: Declared) -> Domain | None:
        """None for a column of which the noise hides everything."""
        kind, grain = (LABEL, 0.0) if column.kind == LABEL else self._form(column)
        draft = self._labelled(column) if kind == LABEL else self._measured(column, kind, grain)
        return None if draft is None else self._completed(column, draft)
