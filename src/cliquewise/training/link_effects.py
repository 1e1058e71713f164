"""Each link's effect and p-value in the training rows, given its common neighbours."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from cliquewise.data.dataset import Dataset
from cliquewise.data.source import Members
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.factors import cells_of
from cliquewise.model.record import LinkEffect
from cliquewise.runtime.threads import spans

if TYPE_CHECKING:
    from cliquewise.statistics.samples import Sample

_MOST_CELLS_TO_FETCH = 200_000  # for one link
_MOST_MEMBERS_IN_A_BATCH, _CELLS_A_BATCH = 12, 100_000
Figures = Sequence[float]  # effect, low, high and p-value


def observed_tables(dataset: Dataset, sets: Sequence[Members]) -> Iterator[np.ndarray]:
    """Over the rows that have all the members."""
    cards, end = dataset.cards, 0
    flat = None if dataset.has_gaps else dataset.source.counts(sets)
    for members in sets:
        shape = [cards[member] for member in members]
        if flat is not None:
            yield flat[end : (end := end + math.prod(shape))].reshape(shape)
        else:
            table, wider = dataset.rows_in_memory, [card + 1 for card in shape]
            cells = np.ravel_multi_index(tuple(table.codes[list(members)]), wider, "clip")
            yield np.bincount(cells, table.weights, math.prod(wider)).reshape(wider)[tuple(map(slice, shape))]


def _in_batches(dataset: Dataset, sets: Sequence[Members]) -> Iterator[tuple[Members, Figures]]:
    from cliquewise.statistics.two_state import judge_two_state_links

    if dataset.table is not None and dataset.table.design:
        return
    plain = [len(each.states) == 2 and not each.bins and None not in each.states for each in dataset.variables]
    by_size = defaultdict(list)
    for members in sets:
        if len(members) <= _MOST_MEMBERS_IN_A_BATCH and all(plain[member] for member in members):
            by_size[len(members)].append(members)
    for size, alike in by_size.items():
        for span in spans(len(alike), _CELLS_A_BATCH >> size):
            tables = np.array(list(observed_tables(dataset, batch := alike[slice(*span)])), float)
            found = judge_two_state_links(tables.reshape(len(batch), -1))
            yield from ((members, each) for members, each in zip(batch, found.tolist()) if math.isfinite(sum(each)))


def _one_by_one(dataset: Dataset, sets: Sequence[Members]) -> Iterator[tuple[Members, Figures]]:
    from cliquewise.statistics.effects import effect_of
    from cliquewise.statistics.independence import judge_independence
    from cliquewise.statistics.samples import Samples, sample_of_counts

    if dataset.table is not None:
        samples: Iterator[Sample] = map(Samples(dataset.table).of, sets)
    else:
        samples = (
            sample_of_counts([dataset.variables[each] for each in members], table)
            for members, table in zip(sets, observed_tables(dataset, sets))
        )
    for members, sample in zip(sets, samples):
        effect = effect_of(merged := sample.merged() if sample.rows else sample)
        yield members, (effect.value, *effect.interval(), judge_independence(merged).p_value)


def link_effects(dataset: Dataset, model: CompiledModel) -> tuple[LinkEffect, ...]:
    sets = [(a, b, *sorted(model.neighbours[a] & model.neighbours[b])) for a, b in model.edges]
    if dataset.table is None:
        sets = [members for members in sets if cells_of(model.cards, members) <= _MOST_CELLS_TO_FETCH]
    found = {} if dataset.table is None and dataset.source.remote else dict(_in_batches(dataset, sets))
    found.update(_one_by_one(dataset, [members for members in sets if members not in found]))
    return tuple(
        LinkEffect(
            model.names.link((members[0], members[1])), *(None if each != each else each for each in found[members])
        )
        for members in sets
    )
