"""Settle each column's states from what was declared, and pay for the rest."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from cliquewise.model.bins import DAY
from cliquewise.model.rarity import on_grid
from cliquewise.model.spelling import GAP_SPELLINGS, Spelling, as_text, parse_number
from cliquewise.model.variable import Label, Variable
from cliquewise.privacy.accounts import Noisy
from cliquewise.privacy.binning import binned_variable, every_value, few_values
from cliquewise.privacy.cells import BOOLEAN, INTEGER, NUMBER, TEXT, Coding, Forms, Intervals, Labels, Reading, View
from cliquewise.privacy.curator import Curator
from cliquewise.privacy.declared import LABEL, Declared
from cliquewise.privacy.ranges import FAINTEST_END, MOST_REFINEMENTS, Histogram, Line, occupied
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
_PRESENT = 4.0  # deviations: a form or a state that no row has passes once in 30,000
_SOME = 2.0  # deviations: a smaller count, in a cell that gets no state, is taken for noise alone
_NAMED = 6.5  # deviations: about where the threshold of labels lies


@dataclass(frozen=True)
class _Price:
    """What a step may cost. A large table needs less than the most."""

    share: float  # at most, of one column's part of the budget
    noise: float  # the deviation that is small enough, as a share of the rows


# A column's shares come to 0.95 at most: its forms, range, refinements and values.
_FORMS = _Price(0.08, 1 / 150)
_LABELS = _Price(0.4, 1 / 3000)
_RANGE = _Price(0.25, 1 / 500)
_REFINEMENT = _Price(0.42 / MOST_REFINEMENTS, 1 / 500)
_VALUES = _Price(0.2, 1 / 5000)  # in place of _STATES, where the counts also decide which values there are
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
    faintest: float  # about the fewest rows by which a label, or an end of the range, could be found


@dataclass(frozen=True, eq=False)
class _Draft:
    """The states but for those of gaps and of other labels, which only rows can earn."""

    variable: Variable
    coding: Coding
    kind: str
    treatment: str = ""
    found: Noisy | None = None  # the counts of labels that were found, not declared
    trims: bool = False  # the values at either end are states only if rows show there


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


def _spelling(reading: Reading) -> Spelling:
    return Spelling(
        na=None if reading.gaps == GAP_SPELLINGS else reading.gaps,
        decimal=None if reading.decimal == "." else reading.decimal,
        dayfirst=reading.dayfirst,
    )


def _states(draft: _Draft, noisy: Noisy) -> tuple[tuple[Label, ...], np.ndarray, np.ndarray]:
    """The states; each code's position among them; and whether that state is the code's own.

    Gaps, and other labels, get a state if they show. If not, they count as the commonest.
    """
    known = len(draft.variable.states)
    span = occupied(Noisy(noisy.counts[:known], noisy.deviation)) if draft.trims else None
    span = span or slice(0, known)
    codes = np.arange(known)
    positions = codes.clip(span.start, span.stop - 1) - span.start
    commonest = int(noisy.counts[span].argmax()) if known else 0

    # Only text can stand for other labels. Among declared labels, or numbers, they are gaps.
    pools = draft.found is not None and all(isinstance(state, str) for state in draft.variable.states)
    other = POOLED if pools else None
    spare = [other] * (noisy.counts.size - known - 1) + [None]
    shows = noisy.counts[known:] > _PRESENT * noisy.deviation
    shown = dict.fromkeys(compress(spare, shows))
    states = (*draft.variable.states[span], *shown)
    groups = np.array([*positions, *(states.index(each) if each in shown else commonest for each in spare)], np.int64)
    return states, groups, np.concatenate([positions + span.start == codes, shows])


class Surveyor:
    """`total` is the noisy number of rows, and `delta` what each column's labels may cost."""

    def __init__(self, curator: Curator, total: float, columns: int, delta: float) -> None:
        self._curator = curator
        self._total = total
        self._part = curator.accounts.rho / columns
        self._delta = delta

    def _rho(self, price: _Price) -> float:
        return min(price.share * self._part, self._curator.accounts.cost(price.noise * self._total))

    def _deviation(self, price: _Price) -> float:
        return self._curator.accounts.deviation(self._rho(price))

    def _form(self, column: Declared) -> tuple[str, float]:
        """The kind that nearly all its cells have, or else LABEL; and their step."""
        if column.stored.kind == INTEGER:
            return NUMBER, 1.0
        kinds = _KINDS_OF_TEXT if column.kind is None else (column.kind,)
        forms = tuple((kind, grain) for kind in kinds for grain in _GRAINS[kind])
        if len(forms) == 1:
            return forms[0]
        noisy = self._curator.histogram(column.name, Forms(column.reading, forms), self._rho(_FORMS))
        counts = dict(zip(forms, noisy.counts))
        totals = {kind: sum(counts[kind, grain] for grain in _GRAINS[kind]) for kind in kinds}
        kind = max(totals, key=totals.__getitem__)
        clear = _PRESENT * noisy.deviation
        words = noisy.counts[-2]
        has_words = words > max(clear, _MOST_WORDS * (words + totals[kind]))
        if column.kind is None and (has_words or totals[kind] <= max(words, clear * len(_GRAINS[kind]) ** 0.5)):
            return LABEL, 0.0
        grain = min((grain for grain in _GRAINS[kind] if counts[kind, grain] > clear), default=0.0)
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
        return _Draft(variable, Intervals(column.reading, NUMBER, cuts), NUMBER, trims=column.bounds is None)

    def _histogram(self, column: Declared, kind: str, price: _Price) -> Histogram:
        def histogram(cuts: np.ndarray) -> Noisy:
            coding = Intervals(column.reading, kind, tuple(cuts.tolist()))
            noisy = self._curator.histogram(column.name, coding, self._rho(price))
            return Noisy(noisy.counts[:-1], noisy.deviation)  # without the gaps

        return histogram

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

        line = Line(kind, grain, bounds, cuts)
        first = line.first_pieces(self._histogram(column, kind, _REFINEMENT if bounds else _RANGE))
        if first is None:
            return None
        if wants_values and (values := every_value(first.edges, grain)) is not None:
            return self._valued(column, values, grain)
        pieces = line.refined(
            first, self._histogram(column, kind, _REFINEMENT), self._deviation(_REFINEMENT), self._total
        )
        if wants_values and (values := few_values(pieces)) is not None:
            return self._valued(column, values, grain)
        affordable = self._total / (_ROWS_A_BIN * self._curator.accounts.deviation(self._part))
        most = column.bins or int(np.clip(affordable, _FEWEST_BINS, _MOST_BINS))
        variable = binned_variable(column.name, kind, column.stored.zone, pieces, cuts, most)
        assert variable.bins is not None
        treatment = "bins at the given edges" if cuts.size else "bins from noisy counts"
        return _Draft(variable, Intervals(column.reading, kind, variable.bins.cuts), kind, treatment)

    def _faintest(self, column: Declared, draft: _Draft) -> float:
        if draft.found is not None:
            return _NAMED * draft.found.deviation
        if column.labels or column.bounds:
            return 0.0
        return FAINTEST_END * self._deviation(_VALUES if draft.trims else _RANGE)

    def _completed(self, column: Declared, draft: _Draft) -> Domain | None:
        noisy = self._curator.histogram(column.name, draft.coding, self._rho(_VALUES if draft.trims else _STATES))
        known = len(draft.variable.states)
        counts = noisy.counts.copy()
        precisions = np.full(counts.size, noisy.deviation**-2)
        if draft.found is not None:
            precisions[:known] += draft.found.deviation**-2
            counts[:known] += (draft.found.counts - counts[:known]) * draft.found.deviation**-2 / precisions[:known]
        states, groups, earned = _states(draft, Noisy(counts, noisy.deviation))
        if not states:
            return None

        counted = earned | (counts > _SOME * noisy.deviation)
        others = counts[known:-1].sum()
        return Domain(
            replace(draft.variable, states=states, spelling=_spelling(column.reading)),
            View(column.name, draft.coding, groups),
            np.bincount(groups, counts * counted),
            1 / np.bincount(groups, counted / precisions),
            draft.kind,
            f"labels too rare to be named are {POOLED}" if POOLED in states and draft.found else draft.treatment,
            others if others > _PRESENT * noisy.deviation else 0.0,
            self._faintest(column, draft),
        )

    def domain(self, column: Declared) -> Domain | None:
        """None for a column of which the noise hides everything."""
        kind, grain = (LABEL, 0.0) if column.kind == LABEL else self._form(column)
        draft = self._labelled(column) if kind == LABEL else self._measured(column, kind, grain)
        return None if draft is None else self._completed(column, draft)
