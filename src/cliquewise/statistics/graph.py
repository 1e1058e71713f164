"""The effects of all the links of a graph, and how well each variable's neighbours predict it.

Under the graph, a link given the neighbours of either end is given everything else.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cliquewise.chordal.arrows import Parents, other_parents
from cliquewise.chordal.junction import Edge, neighbours_of
from cliquewise.data.dataset import Dataset
from cliquewise.data.ranks import has_trend, level_codes
from cliquewise.data.rows import RowSource
from cliquewise.data.source import Members, Source
from cliquewise.runtime import policy
from cliquewise.runtime.threads import parallel_map, thread_count, thread_limit
from cliquewise.statistics.counted import PairTables
from cliquewise.statistics.gaps import moments_of, too_scarce
from cliquewise.statistics.independence import judge_pair
from cliquewise.statistics.moments import Moments
from cliquewise.statistics.partial import adjusted, partial_correlation, predictability, table_predictability
from cliquewise.statistics.samples import Sample, Samples
from cliquewise.statistics.two_state import TwoStatePairs

_MOST_NEIGHBOURS = (100, 50, 25, 12, 6, 3)  # of one end: the first of these that the policy and the rows allow
_ROWS_A_NEIGHBOUR = 6
_MOST_RETRIES = 3
_STATES_THAT_CURVES_TELL = 6
_ROWS_FOR_THREADS = 4000
_MOST_THREADS = 4  # each holds a link's features for every row
_UNKNOWN = (math.nan,) * 5 + (1.0,)

_FROM_PAIRS = (
    "Effects come from tables of pairs, since the rows are {}: intervals go by each link's own table, and p-values do "
    "not allow for what neighbours do together."
)
_NOT_THOROUGH = "In a table this large, the links' p-values do not allow for what neighbours do together."
_FROM_LEVELS = "For the effects, numbers are ranked in about 64 levels, which may change the third decimal."


class Measured(NamedTuple):
    links: np.ndarray  # for each link: effect, low, high, p-value, plain correlation, and 1 if they have a sign
    predictability: np.ndarray
    omissions: tuple[str, ...]


def usable_sample(
    samples: Samples, members: Members, ends: int = 2, among: np.ndarray | bool = True
) -> tuple[Sample, Members]:
    """The sample of these members without the conditions that hardly any row has, and the members that it holds."""
    sample = samples.of(members, ends, among)
    scarce = too_scarce(sample)
    if not scarce.any():
        return sample, members
    members = tuple(member for member, left_out in zip(members, scarce) if not left_out)
    return samples.of(members, ends, among), members


def _nearest_conditions(moments: Moments) -> np.ndarray:
    """Which columns are the conditions that say most about an end."""
    ends = moments.is_linear & (moments.owners < 2)
    shared = np.bincount(moments.owners, (moments.covariance[ends] ** 2).sum(axis=0), len(moments.columns))
    shared[:2] = 0
    return np.asarray(shared >= 0.99 * shared.max()) & (np.arange(shared.size) >= 2)


def _figures(moments: Moments, tested: bool, thorough: bool) -> tuple[float, ...]:
    if tested:
        found = judge_pair(moments, np.random.default_rng(0), thorough)
        return found.effect, found.low, found.high, found.verdict.p_value, found.plain, found.signed
    correlation = partial_correlation(adjusted(moments))
    return correlation.value, math.nan, math.nan, math.nan, correlation.plain, correlation.signed


class _Measurer:
    """Measures sets of variables on the rows or, with `counted`, on tables of pairs."""

    def __init__(self, dataset: Dataset, counted: bool, thorough: bool = True, dense: bool = True) -> None:
        self._dataset = dataset
        self._thorough = thorough
        self._dense = dense  # whether the sets hold most pairs of variables, counting repeats
        self.counted = counted
        self.reduced: set[Members] = set()  # the ends of the links that lost a condition

    @cached_property
    def _samples(self) -> Samples:
        return Samples(self._dataset.rows_in_memory, many=self._dense)

    @cached_property
    def _source(self) -> Source:
        """Of counts in which a number has levels of rank."""
        dataset = self._dataset
        if dataset.table is None:
            return dataset.source_of_ranks
        if not dataset.table.raw_points:
            return dataset.source
        codes, cards = zip(*(level_codes(dataset.table, at) for at in range(len(dataset.variables))))
        return RowSource(np.array(codes), cards, dataset.table.weights)

    def _two_state(self, sets: Sequence[Members]) -> list[int]:
        """The positions of the sets that can be measured in batches."""
        if not self.counted:
            return []
        plain = [
            len(each.states) == 2 and not each.bins and None not in each.states for each in self._dataset.variables
        ]
        return [at for at, members in enumerate(sets) if all(map(plain.__getitem__, members))]

    def _reader(self, sets: Sequence[Members], ends: int) -> Callable[[Members], tuple[Moments | None, Members]]:
        """What gives the moments of one of the sets or of a part, if any row has its ends, and the members in them."""
        if self.counted:
            tables = PairTables(self._dataset.variables, self._source, sets)
            return lambda members: (tables.moments(members, ends), members)

        def from_rows(members: Members) -> tuple[Moments | None, Members]:
            sample, members = usable_sample(self._samples, members, ends)
            return (moments_of(sample) if sample.weights.size else None), members

        return from_rows

    def _each(self, work: Callable[[int], None], positions: Sequence[int]) -> None:
        """On every core, where rows are so many that numpy is mostly outside the GIL."""
        is_long = not self.counted and self._dataset.rows_in_memory.rows >= _ROWS_FOR_THREADS
        for at in positions[:1]:  # which makes what all will share
            work(at)
        with thread_limit(min(thread_count(), _MOST_THREADS) if is_long else 1):
            parallel_map(work, positions[1:])

    def links(self, sets: Sequence[Members], tested: bool) -> np.ndarray:
        """As in `Measured`, for the first two members of each set."""
        figures = np.tile(_UNKNOWN, (len(sets), 1))
        if batched := self._two_state(sets):
            batch = [sets[at] for at in batched]
            figures[batched, :5] = TwoStatePairs(self._source, batch).links(batch)
        rest = np.flatnonzero(np.isnan(figures[:, 0])).tolist()
        read = self._reader([sets[at] for at in rest], 2)

        def measure(at: int) -> None:
            members = sets[at]
            # A neighbour that is a copy of an end leaves nothing of it, and would blank all that end's other links.
            for _ in range(_MOST_RETRIES + 1):
                moments, members = read(members)
                if moments is None:
                    break
                figures[at] = _figures(moments, tested, self._thorough)
                if members != sets[at]:
                    self.reduced.add(members[:2])
                if not math.isnan(figures[at, 0]) or len(members) == 2:
                    break
                members = tuple(member for member, near in zip(members, _nearest_conditions(moments)) if not near)

        self._each(measure, rest)
        return figures

    def predictability(self, sets: Sequence[Members]) -> np.ndarray:
        """Of the first member of each set."""
        explained = np.full(len(sets), np.nan)
        if batched := self._two_state(sets):
            batch = [sets[at] for at in batched]
            explained[batched] = TwoStatePairs(self._source, batch).predictability(batch)
        rest = np.flatnonzero(np.isnan(explained)).tolist()
        read = self._reader([sets[at] for at in rest], 1)

        def measure(at: int) -> None:
            moments, _ = read(sets[at])
            if moments is not None:
                explained[at] = predictability(moments)

        self._each(measure, rest)
        for at in rest:
            explained[at] = np.fmax.reduce([explained[at], *self._explained_by_states(sets[at])])
        return explained

    def _explained_by_states(self, members: Members) -> Iterator[float]:
        """Of a label, by each long scale among its neighbours, whose few curves cannot tell all its states apart."""
        variables = self._dataset.variables
        target, *others = members
        if variables[target].bins or has_trend(variables[target]):
            return
        for other in others:
            scale = variables[other]
            if has_trend(scale) and not scale.bins and len(scale.states) > _STATES_THAT_CURVES_TELL:
                yield table_predictability(self._pair_table(target, other))

    def _pair_table(self, a: int, b: int) -> np.ndarray:
        """Of two discrete variables, in the rows that have both."""
        shape = self._dataset.cards[a], self._dataset.cards[b]
        if self.counted:
            return self._source.known_counts([(a, b)]).reshape(shape)
        sample = self._samples.of((a, b))
        cells = np.ravel_multi_index(tuple(sample.codes), shape)
        return np.bincount(cells, sample.weights, math.prod(shape)).reshape(shape)


def _sizes(edges: Sequence[Edge], count: int, most: int) -> np.ndarray:
    """At most how many members each link's set has, with so many neighbours of each end."""
    ends = np.array(edges, np.int64).reshape(-1, 2)
    others = np.bincount(ends.ravel(), minlength=count) - 1
    return np.asarray(2 + np.minimum(others, most)[ends].sum(axis=1))


def most_neighbours(edges: Sequence[Edge], count: int, rows: float) -> int:
    """How many of an end's neighbours a link can be given."""
    fitting = (
        most
        for most in _MOST_NEIGHBOURS
        if (_sizes(edges, count, most) ** 2).sum() / 2 <= policy.MOST_PAIRS_FOR_EFFECTS
    )
    return min(next(fitting, _MOST_NEIGHBOURS[-1]), max(int(rows / _ROWS_A_NEIGHBOUR), 1))


def neighbour_lists(ranked: Sequence[Edge], count: int) -> list[list[int]]:
    """Each variable's neighbours, in the order of the links."""
    neighbours: list[list[int]] = [[] for _ in range(count)]
    for a, b in ranked:
        neighbours[a].append(b)
        neighbours[b].append(a)
    return neighbours


def link_members(edge: Edge, neighbours: Sequence[list[int]], most: int) -> Members:
    """A link's ends, and then the first `most` other neighbours of each."""
    conditions: set[int] = set()
    for end, other in (edge, edge[::-1]):
        conditions.update([each for each in neighbours[end][: most + 1] if each != other][:most])
    return (*edge, *sorted(conditions))


def _plan(dataset: Dataset, sizes: np.ndarray) -> tuple[_Measurer, list[str]]:
    """How to measure links whose sets have these sizes, and sentences on what that gives up."""
    table = dataset.table
    if table is None:
        measurer = _Measurer(dataset, counted=True)
        omissions = [_FROM_PAIRS.format("not held in memory as a table")]
    else:
        features = np.mean([1 if has_trend(each) else len(each.states) - 1 for each in dataset.variables])
        visits = sizes.sum() * features * table.rows
        thorough = visits <= policy.MOST_VISITS_FOR_THOROUGH_TESTS
        # Tables of pairs cannot hold gaps or a design, and those of numbers are slow to count unless rows are many.
        quick_to_count = not table.raw_points or table.rows > policy.FEWEST_ROWS_TO_COUNT_RANKS
        counted = not thorough and quick_to_count and not dataset.has_gaps and table.design is None
        measurer = _Measurer(dataset, counted, thorough, dense=2 * sizes @ sizes > len(dataset.variables) ** 2)
        omissions = [_FROM_PAIRS.format("too many to visit for each link")] * counted
        omissions += [_NOT_THOROUGH] * (not counted and not thorough)
    by_ranks = measurer.counted or (dataset.table is not None and dataset.table.has_only_ranks)
    if by_ranks and any(variable.bins for variable in dataset.variables):
        omissions.append(_FROM_LEVELS)
    return measurer, omissions


def measure_graph(dataset: Dataset, edges: Sequence[Edge], tested: bool, others: Sequence[Edge] = ()) -> Measured:
    """The links, and then any other pairs given the same graph. Without `tested`, intervals and p-values may be NaN."""
    count = len(dataset.variables)
    explained = np.zeros(count)
    if not edges and not others:
        return Measured(np.empty((0, len(_UNKNOWN))), explained, ())
    most = most_neighbours(edges, count, dataset.size)
    measurer, omissions = _plan(dataset, _sizes(edges, count, most))

    neighbours = neighbour_lists(edges, count)
    crowded = [edge for edge in edges if max(len(neighbours[edge[0]]), len(neighbours[edge[1]])) > most + 1]
    if crowded:
        plain = np.nan_to_num(np.abs(measurer.links(edges, tested=False)[:, 0]))
        neighbours = neighbour_lists([edges[at] for at in np.argsort(-plain.round(9), kind="stable")], count)
        omissions.append(
            f"For {len(crowded):,} of the links, the effect is given only an end's {most} closest neighbours."
        )

    links = measurer.links([link_members(edge, neighbours, most) for edge in (*edges, *others)], tested)
    if reduced := measurer.reduced.intersection(edges):
        example = " -- ".join(dataset.names.of(min(reduced)))
        omissions.append(
            f"For {len(reduced):,} of the links, such as {example}, the effect is not given a neighbour that hardly "
            "any of its rows have, or that leaves nothing of an end."
        )
    linked = [variable for variable in range(count) if neighbours[variable]]
    explained[linked] = measurer.predictability([(each, *sorted(neighbours[each][: most + 1])) for each in linked])
    return Measured(links, explained, tuple(omissions))


def measure_arrows(dataset: Dataset, edges: Sequence[Edge], parents: Parents, tested: bool) -> Measured:
    """The same for links with arrows, each given its child's other parents: a common child would distort it."""
    explained = np.zeros(len(parents))
    if not edges:
        return Measured(np.empty((0, len(_UNKNOWN))), explained, ())
    sets = [(*edge, *other_parents(parents, edge)) for edge in edges]
    measurer, omissions = _plan(dataset, np.array([len(members) for members in sets]))
    links = measurer.links(sets, tested)
    most = most_neighbours(edges, len(parents), dataset.size)
    blankets = neighbours_of(len(parents), [(*family, child) for child, family in enumerate(parents)])
    neighbours = neighbour_lists(edges, len(parents))
    linked = [variable for variable, around in enumerate(neighbours) if around]
    predictors = {each: [*neighbours[each], *sorted(blankets[each].difference(neighbours[each]))] for each in linked}
    explained[linked] = measurer.predictability([(each, *sorted(predictors[each][: most + 1])) for each in linked])
    return Measured(links, explained, tuple(omissions))
