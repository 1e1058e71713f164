"""What the training rows say about a model: each link's effect, the check of fit, and the sample's sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.data.dataset import Dataset
from cliquewise.data.design import kish_size
from cliquewise.data.encoded import EncodedTable, gap_code
from cliquewise.errors import notify
from cliquewise.fitting.pair_fit import PairFit, PairStates, affordable_states, pair_fit
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.assessment import Assessment, Deferred, PairTable
from cliquewise.model.factors import cells_of
from cliquewise.model.forest import table_ends
from cliquewise.model.rarity import FEWEST_SUBJECTS
from cliquewise.model.record import ModelRecord
from cliquewise.runtime.threads import thread_count, thread_limit
from cliquewise.training.link_effects import assess_links

_VARIABLES_AT_ONCE = 32  # whose pairs are checked while the user waits, or where each pair is a request
_MOST_STATES = 1500  # of the variables whose pairs are checked
_MOST_PAIR_CELLS = 40_000  # that a model keeps, for its intervals
_PAIR_DECIMALS = 3
# Rows are kept until the assessment is wanted, unless they are both this long and this large.
_MOST_ROWS_TO_KEEP = 50_000
_MOST_CELLS_TO_KEEP = 50_000_000
# A notice is given when this share of the pairs is off, and at least so many.
_MANY_OFF = 0.25
_FEWEST_OFF = 5


def observed_pairs(dataset: Dataset, states: PairStates) -> np.ndarray:
    """For every two of the states, the rows that have both."""
    if dataset.table is None:
        return states.of_source(dataset.source)
    return states.of_rows(dataset.table.codes, dataset.table.weights)


def _observed_tables(dataset: Dataset, pairs: Sequence[Edge]) -> Iterator[np.ndarray]:
    """Each pair's table, over the rows that have both."""
    cards = dataset.cards
    if dataset.table is None:
        flat = np.split(dataset.source.known_counts(pairs), table_ends(cards, pairs)[1:-1]) if pairs else []
        yield from (table.reshape(cards[a], cards[b]) for table, (a, b) in zip(flat, pairs))
        return
    for a, b in pairs:
        with_gaps = cards[a] + 1, cards[b] + 1
        cells = np.ravel_multi_index((dataset.table.codes[a], dataset.table.codes[b]), with_gaps, "clip")
        yield np.bincount(cells, dataset.table.weights, with_gaps[0] * with_gaps[1]).reshape(with_gaps)[:-1, :-1]


def _check(dataset: Dataset, model: CompiledModel, most_variables: int) -> PairFit | None:
    """Of the pairs among so many variables, chosen at random. None if the model is too large to ask."""
    room = min(_MOST_STATES, affordable_states(model))
    members = []
    for variable in np.random.default_rng(0).permutation(len(model.cards))[:most_variables].tolist():
        if model.cards[variable] <= room:
            members.append(variable)
            room -= model.cards[variable]
    if len(members) < 2 or model.network.refusal:
        return None
    states = PairStates(model.cards, sorted(members))
    return pair_fit(model, states, observed_pairs(dataset, states))


def _pair_table(pair: Edge, counts: np.ndarray, dataset: Dataset) -> PairTable:
    """Without the states that few rows have, whose tables together would spell those rows out."""
    row_weight = 1.0 if dataset.table is None else min(dataset.size / dataset.table.rows, 1.0)
    common = [counts.sum(axis=axis, keepdims=True) >= FEWEST_SUBJECTS * row_weight for axis in (0, 1)]
    return PairTable(pair, tuple((counts * common[0] * common[1]).round(_PAIR_DECIMALS).ravel().tolist()))


def _pair_errors(dataset: Dataset, model: CompiledModel, fit: PairFit) -> tuple[tuple[PairTable, ...], float]:
    """The tables of the pairs that the model is likeliest to misstate, and the dispersion of the others."""
    checked = fit.worst_first(np.ones(len(fit.pairs), bool))
    graph = model.record.graph
    members = set(fit.states.members)
    unchecked = [pair for pair in graph.unheld if not members.issuperset(pair)] if graph else []
    off = int(fit.beyond_chance.sum())
    ranked = [*checked[:off], *unchecked, *checked[off:]]
    room = _MOST_PAIR_CELLS
    kept = []
    for pair in ranked:
        if cells_of(model.cards, pair) <= room:
            kept.append(pair)
            room -= cells_of(model.cards, pair)

    to_count = sorted(set(kept).intersection(unchecked))
    tables = dict(zip(to_count, _observed_tables(dataset, to_count)))
    tables |= {pair: fit.states.block(fit.observed, pair) for pair in kept if pair not in tables}
    others = np.array([tuple(pair) not in tables for pair in fit.pairs.tolist()], bool)
    dispersion = fit.deviances[others].sum() / max(fit.freedom[others].sum(), 1)
    if len(fit.states.members) < len(model.cards):  # the pairs that were not checked are like all those that were
        dispersion = fit.deviances.sum() / max(fit.freedom.sum(), 1)
    stored = tuple(_pair_table(pair, tables[pair], dataset) for pair in sorted(tables))
    return stored, float(np.clip(dispersion, 1, max(dataset.size, 1)))


def _state_rows(table: EncodedTable, position: int) -> tuple[float, ...]:
    """In a survey: for each state, the independent rows that would give its proportion as surely."""
    assert table.design is not None
    codes = table.codes[position]
    card = table.cards[position]
    weights = table.row_weights * (codes < card)
    if not weights.any():
        return (1.0,) * card
    sizes = []
    for state in range(card):
        marks = codes == state
        share = np.average(marks, weights=weights)
        variance = table.design.variances((weights * (marks - share))[None])[0] / weights.sum() ** 2
        # A variance from a handful of rows is too unsure to go by.
        is_sure = min(marks.sum(), (weights > 0).sum() - marks.sum()) >= 10 and variance > 0
        sizes.append(float(share * (1 - share) / variance) if is_sure else kish_size(weights))
    return tuple(sizes)


def _state_degrees(table: EncodedTable, position: int) -> tuple[int, ...]:
    """In a survey: for each state, the degrees of freedom of the clusters that hold its rows."""
    assert table.design is not None
    codes = table.codes[position]
    return tuple(table.design.take(np.flatnonzero(codes == state)).degrees for state in range(table.cards[position]))


def _assess_on(threads: int, dataset: Dataset, record: ModelRecord, first_check: PairFit | None) -> Assessment:
    """With the threads that learning was given, however much later it is."""
    with thread_limit(threads):
        return _assess(dataset, record, first_check)


def _assess(dataset: Dataset, record: ModelRecord, first_check: PairFit | None) -> Assessment:
    model = CompiledModel(record)
    table = dataset.table
    links = assess_links(dataset, model)
    assessment = Assessment(links.effects, predictability=links.predictability, effect_omissions=links.omissions)

    most_variables = _VARIABLES_AT_ONCE if table is None else len(model.cards)
    fit = first_check
    if fit is None or most_variables > _VARIABLES_AT_ONCE:
        fit = _check(dataset, model, most_variables)
    if fit is not None:
        tables, dispersion = _pair_errors(dataset, model, fit)
        assessment = replace(assessment, pair_tables=tables, pair_dispersion=dispersion)
        assessment = replace(assessment, pairs_checked=len(fit.pairs), pairs_off=int(fit.beyond_chance.sum()))

    if table is not None and (table.design or dataset.has_gaps):
        seen = [np.average(codes != gap_code(codes), weights=table.weights) for codes in table.codes]
        assessment = replace(assessment, seen=tuple(max(float(share), 1e-9) for share in seen))
    if table is None and dataset.source.observed is not dataset.source:
        known = dataset.source.known_counts([(variable,) for variable in range(len(model.cards))])
        shares = np.add.reduceat(known, np.cumsum(model.cards) - model.cards) / dataset.size
        assessment = replace(assessment, seen=tuple(shares.clip(1e-9, 1).tolist()))
    if table is not None and table.design:
        sizes = tuple(_state_rows(table, position) for position in range(len(table.variables)))
        assessment = replace(assessment, state_rows=sizes, degrees=table.design.degrees)
    if table is not None and table.design and table.design.clustered:
        degrees = tuple(_state_degrees(table, position) for position in range(len(table.variables)))
        assessment = replace(assessment, state_degrees=degrees)
    return assessment


def _can_wait(dataset: Dataset) -> bool:
    """Whether the rows will still be there later, and are few enough to hold on to."""
    if dataset.table is None:
        return not dataset.source.remote
    return dataset.table.rows <= _MOST_ROWS_TO_KEEP or dataset.table.codes.size <= _MOST_CELLS_TO_KEEP


def assessed(record: ModelRecord, dataset: Dataset, check_now: bool) -> ModelRecord:
    """The record with its assessment, which waits until it is wanted. A poor fit gets a notice if it is checked now."""
    if not dataset.is_observed:
        return record
    fit = _check(dataset, CompiledModel(record), _VARIABLES_AT_ONCE) if check_now else None
    if fit is not None and fit.beyond_chance.sum() >= max(_MANY_OFF * len(fit.pairs), _FEWEST_OFF):
        notify(misfit_sentence(len(fit.pairs), int(fit.beyond_chance.sum())))
    rows = dataset if dataset.table is None else replace(dataset.as_rows, completion=None)
    assess = Deferred(partial(_assess_on, thread_count(), rows, record, fit))
    if not _can_wait(dataset) and (check_now or dataset.table is None):
        assess()
    return replace(record, assess=assess)


def with_new_rows(
    record: ModelRecord, new: Dataset, moved: Callable[[np.ndarray, Sequence[int]], np.ndarray]
) -> Deferred | None:
    """What intervals need, once a model has these rows too. `moved` takes a table over old states to the new."""
    assessment = record.assessment
    if assessment is None or not assessment.pair_dispersion or not record.rows:
        return None
    cards = record.distribution.cards
    pairs = [table.pair for table in assessment.pair_tables]
    tables = []
    for table, more in zip(assessment.pair_tables, _observed_tables(new, pairs)):
        earlier = moved(np.reshape(table.counts, [cards[end] for end in table.pair]), table.pair)
        tables.append(_pair_table(table.pair, earlier + more, new))
    # The model's error stays as it was, while that of chance falls.
    dispersion = 1 + (assessment.pair_dispersion - 1) * (1 + new.size / record.rows)
    return Deferred(Assessment(pair_tables=tuple(tables), pair_dispersion=dispersion))


def misfit_sentence(checked: int, off: int) -> str:
    """What to tell the user when so many of the checked pairs are off."""
    return (
        f"Of {checked:,} pairs that were checked, {off:,} differ from the model by more than chance, so its "
        "independences are only approximate. `check` lists the worst, and `independence_test` tests one. To predict, "
        "`learn_mixture` fits more closely."
    )
