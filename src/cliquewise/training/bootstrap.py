"""How often each link is found again in resampled rows.

Rows drawn with replacement repeat, and a score takes each repeat for fresh evidence: chance dependence doubles and
links are invented. A random half of the rows varies about the whole table just as much, and repeats nothing.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cliquewise.chordal.arrows import Arrow, Parents, arrows_of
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
from cliquewise.search.graph.find import find_graph
from cliquewise.statistics.centrality import centralities, centrality_stability
from cliquewise.training.arrows import ArrowPlan, Oriented, orient
from cliquewise.training.link_effects import graph_effects
from cliquewise.training.plan import GraphPlan
from cliquewise.training.structure import Outcome, find_structure

_FEWEST_ROWS = 4
_EFFORT = 0.1  # of a search, in each round
_FEW_GAPS = 0.1  # of any one column
_OFTEN_ENOUGH_TO_LIST = 0.1  # for a link that the model lacks
_ROUNDS_A_THREAD = 8  # between two reports of progress


class _Graph(NamedTuple):
    links: Sequence[Edge]
    parents: Parents | None = None
    decided: Sequence[Arrow] = ()  # the arrows whose direction the rows tell


class _Round(NamedTuple):
    graph: _Graph
    centralities: np.ndarray


# From a half of the rows, a seed and a deadline, to the graph that is found there.
Relearn = Callable[[Dataset, int, Deadline], _Graph]


def check_resampling(dataset: Dataset) -> None:
    """Refuse, before any search, data that cannot be resampled."""
    if dataset.exact:
        raise CliquewiseError("bootstrap resamples rows, and an exact distribution has none. Its links are certain.")
    if dataset.table is None:
        raise CliquewiseError("bootstrap needs the rows in memory. Learn from a frame, or a sample of the rows.")
    weights = dataset.table.weights
    rows = weights.sum() if weights is not None and are_repeats(weights) else dataset.table.rows
    if rows < _FEWEST_ROWS:
        raise CliquewiseError(f"bootstrap needs at least {_FEWEST_ROWS} rows.")


def _half(table: EncodedTable, rng: np.random.Generator) -> EncodedTable:
    """A random half of the rows, or of a survey's clusters."""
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


def _centralities(dataset: Dataset, graph: _Graph) -> np.ndarray:
    found = graph_effects(dataset, graph.links, graph.parents)
    return centralities(graph.links, found.effects, found.signed, found.predictability)


def _rounds(dataset: Dataset, relearn: Relearn, seed: int, count: int, deadline: Deadline) -> list[_Round]:
    """Those that finish. With a time limit, they share what is left of it."""
    seconds = deadline.left() / math.ceil(count / thread_count()) if deadline.limited else None

    def one(number: int) -> _Round | None:
        """None once Ctrl-C is pressed or, after the first round, the time is up."""
        if deadline.interrupted or (number and deadline.passed()):
            return None
        rng = np.random.default_rng([seed, number])
        half = replace(
            dataset.as_rows, rows=dataset.size / 2, table=_half(dataset.rows_in_memory, rng), completion=None
        )
        with no_notices(), suppress(Stopped):
            graph = relearn(half, int(rng.integers(2**62)), Deadline(seconds))
            return None if deadline.interrupted else _Round(graph, _centralities(half, graph))
        return None

    rounds: list[_Round] = []
    with progress("Resampling") as show:
        for start, stop in spans(count, _ROUNDS_A_THREAD * thread_count()):
            rounds += [each for each in parallel_map(one, range(start, stop)) if each is not None]
            show(f"{stop:,} of {count:,} rounds")
    if len(rounds) < count:
        notify(f"bootstrap had time for {len(rounds):,} of its {count:,} rounds.")
    return rounds


def _stability(dataset: Dataset, graph: _Graph, rounds: Sequence[_Round]) -> Stability | None:
    """The rounds summed up against the model's own links. None if there were none."""
    if not rounds:
        return None
    in_model = set(graph.links)
    found = Counter(dict.fromkeys(in_model, 0))
    found.update(link for each in rounds for link in each.graph.links)
    decided = Counter(arrow for each in rounds for arrow in each.graph.decided)
    frequencies = []
    for a, b in sorted(found, key=lambda link: (-found[link], link)):
        frequency = LinkFrequency(dataset.names.link((a, b)), found[a, b] / len(rounds), (a, b) in in_model)
        if graph.parents is not None:
            frequency = replace(frequency, forward=decided[a, b] / len(rounds), backward=decided[b, a] / len(rounds))
        frequencies.append(frequency)
    listed = tuple(each for each in frequencies if each.in_model or each.frequency >= _OFTEN_ENOUGH_TO_LIST)
    centrality = centrality_stability(_centralities(dataset, graph), np.array([each.centralities for each in rounds]))
    return Stability(len(rounds), listed, centrality)


def graph_stability(
    dataset: Dataset, plan: GraphPlan, links: Sequence[Edge], count: int, deadline: Deadline
) -> Stability | None:
    """How often the default search finds each link in so many halves. None if there was no time for one."""

    def relearn(half: Dataset, seed: int, within: Deadline) -> _Graph:
        return _Graph(find_graph(half, plan.limits, seed, within, _EFFORT).links)

    return _stability(dataset, _Graph(links), _rounds(dataset, relearn, plan.seed, count, deadline))


def _with_directions(oriented: Oriented) -> _Graph:
    arrows = {(min(arrow), max(arrow)): arrow for arrow in arrows_of(oriented.found.parents)}
    undecided = set(oriented.undecided)
    return _Graph(sorted(arrows), oriented.found.parents, [arrows[link] for link in arrows if link not in undecided])


def arrow_stability(
    dataset: Dataset, plan: ArrowPlan, oriented: Oriented, count: int, deadline: Deadline
) -> Stability | None:
    """The same for arrows, with how often each direction is found."""

    def relearn(half: Dataset, seed: int, within: Deadline) -> _Graph:
        return _with_directions(orient(half, replace(plan, seed=seed), within))

    return _stability(dataset, _with_directions(oriented), _rounds(dataset, relearn, plan.seed, count, deadline))


def _with_few_gaps_filled(dataset: Dataset) -> Dataset:
    """Gaps that were filled from the model vote for its links, so many gaps are left for each round to fill again."""
    table = dataset.rows_in_memory
    worst = max(np.average(column == gap_code(table.codes), weights=table.weights) for column in table.codes)
    if 0 < worst <= _FEW_GAPS and isinstance(dataset.source, RowSource):
        codes = np.ascontiguousarray(dataset.source.rows.codes[:, : table.rows])
        return replace(dataset.as_rows, table=replace(table, codes=codes))
    return dataset


def chordal_stability(outcome: Outcome, count: int, deadline: Deadline) -> Stability | None:
    """The same for a chordal search."""
    score = replace(outcome.plan.score, halved=True)
    # A start from validation, or from an earlier model, has seen every row, and would hand its links to each round.
    plan = replace(outcome.plan, start=None, score=score, effort=outcome.plan.effort * _EFFORT)

    def relearn(half: Dataset, seed: int, within: Deadline) -> _Graph:
        return _Graph(find_structure(half, replace(plan, seed=seed), within).found.edges)

    rounds = _rounds(_with_few_gaps_filled(outcome.dataset), relearn, plan.seed, count, deadline)
    return _stability(outcome.dataset, _Graph(outcome.found.edges), rounds)
