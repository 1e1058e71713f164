"""How often each link is found again in resampled rows.

Rows drawn with replacement repeat, and a score takes each repeat for fresh evidence: chance dependence doubles and
links are invented. A random half of the rows varies about the whole table just as much, and repeats nothing.
"""

import math
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.data.dataset import Dataset
from cliquewise.data.encoded import EncodedTable, gap_code
from cliquewise.data.rows import RowSource
from cliquewise.data.weights import are_repeats
from cliquewise.errors import CliquewiseError, no_notices, notify
from cliquewise.model.record import LinkFrequency, Stability
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.interrupts import Stopped
from cliquewise.runtime.progress import progress
from cliquewise.runtime.threads import parallel_map, spans, thread_count
from cliquewise.training.structure import Outcome, find_structure

_FEWEST_ROWS = 4
_EFFORT = 0.1  # of annealing, in each round
_FEW_GAPS = 0.1  # of any one column
_WORTH_LISTING = 0.1  # the frequency of a link that the model lacks
_ROUNDS_A_THREAD = 8


def check_resampling(dataset: Dataset) -> None:
    if dataset.exact:
        raise CliquewiseError("bootstrap resamples rows, and an exact distribution has none. Its links are certain.")
    if dataset.table is None:
        raise CliquewiseError("bootstrap needs the rows in memory. Learn from a frame, or a sample of the rows.")
    weights = dataset.table.weights
    if (weights.sum() if weights is not None and are_repeats(weights) else dataset.table.rows) < _FEWEST_ROWS:
        raise CliquewiseError(f"bootstrap needs at least {_FEWEST_ROWS} rows.")


def _with_few_gaps_filled(dataset: Dataset) -> EncodedTable:
    """Gaps that were filled from the model vote for its links, so many gaps are left for each round to fill again."""
    table, source = dataset.rows_in_memory, dataset.source
    worst = max(np.average(column == gap_code(table.codes), weights=table.weights) for column in table.codes)
    if 0 < worst <= _FEW_GAPS and isinstance(source, RowSource):
        return replace(table, codes=np.ascontiguousarray(source.rows.codes[:, : table.rows]))
    return table


def _half(table: EncodedTable, rng: np.random.Generator) -> EncodedTable:
    weights = table.weights
    if table.design is not None:
        half = table.take(table.design.random_part(0.5, rng))
        return replace(half, weights=half.row_weights * (table.row_weights.sum() / 2 / half.row_weights.sum()))
    if weights is not None and are_repeats(weights):
        weights = rng.binomial(weights.astype(np.int64), 0.5).astype(np.float64)
        rows = np.flatnonzero(weights)
    else:
        rows = rng.choice(table.rows, table.rows // 2, replace=False, shuffle=False)
    return replace(table, weights=weights).take(rows)


def link_stability(outcome: Outcome, rounds: int, deadline: Deadline) -> Stability | None:
    """With a time limit, the rounds share what is left of it."""
    dataset, table = outcome.dataset, _with_few_gaps_filled(outcome.dataset)
    # A start from validation, or from an earlier model, has seen every row, and would hand its links to each round.
    plan = replace(outcome.plan, start=None, effort=outcome.plan.effort * _EFFORT)
    seconds = deadline.left() / math.ceil(rounds / thread_count()) if deadline.limited else None

    def relearn(number: int) -> list[Edge] | None:
        """None once Ctrl-C is pressed or, after the first round, the time is up."""
        if deadline.interrupted or (number and deadline.passed()):
            return None
        rng = np.random.default_rng([plan.seed, number])
        half = replace(dataset, rows=dataset.size / 2, own_source=None, table=_half(table, rng), half=True)
        with no_notices(), suppress(Stopped):
            found = find_structure(half, replace(plan, seed=int(rng.integers(2**62))), Deadline(seconds)).found
            return None if deadline.interrupted else found.edges
        return None

    in_model = set(outcome.found.edges)
    found, done = Counter(dict.fromkeys(in_model, 0)), 0
    with progress("Resampling") as show:
        for start, stop in spans(rounds, _ROUNDS_A_THREAD * thread_count()):
            for edges in parallel_map(relearn, range(start, stop)):
                found.update(edges or ())
                done += edges is not None
            show(f"{stop:,} of {rounds:,} rounds")
    if done < rounds:
        notify(f"bootstrap had time for {done:,} of its {rounds:,} rounds.")
    if not done:
        return None
    names = dataset.names
    links = [
        LinkFrequency(names.link(edge), found[edge] / done, edge in in_model)
        for edge in sorted(found, key=lambda edge: (-found[edge], edge))
    ]
    return Stability(done, tuple(link for link in links if link.in_model or link.frequency >= _WORTH_LISTING))
