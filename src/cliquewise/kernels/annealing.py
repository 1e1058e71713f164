"""The annealer's loop: propose a move, score its journal from a cache of sets, and keep it or undo it."""

import math
from typing import NamedTuple

import numpy as np

from cliquewise.kernels.counting import Rows, Scratch, cells_of, count_set, score_of
from cliquewise.kernels.jit import helper, inlined, kernel, unrolled_kernel
from cliquewise.kernels.proposals import ChainGraph, add, exchange, randint, regraft, relocate, remove, swap, undo
from cliquewise.kernels.rules import Rule
from cliquewise.kernels.trends import Trends, TrendScratch, table_may_win, trend_gain

# What a proposal, and each row of its journal, costs in processor cycles, roughly.
_PROPOSAL_CYCLES = 150
_ROW_CYCLES = 300
_TREND_CYCLES = 100  # times the square of a set's size

ADD, REMOVE, SWAP, RELOCATE, EXCHANGE, REGRAFT = range(6)


class Proposer(NamedTuple):
    candidates: np.ndarray  # for each variable, those that it gains most by a link to
    mix: np.ndarray  # kinds of move, each as often as it is to be proposed
    rng: np.ndarray


class SetScoring(NamedTuple):
    rows: Rows
    rule: Rule
    max_cells: int
    scratch: Scratch
    trends: Trends
    singles: np.ndarray
    trend_scratch: TrendScratch


class ScoreCache(NamedTuple):
    """Scores of sets, by the XOR of their members' tags. A new entry takes the place of an old one.

    An entry is (key XOR the score's bits, the score), so that threads may share it: a torn entry matches no key.
    """

    tags: np.ndarray
    entries: np.ndarray
    misses: np.ndarray  # for the journal in hand: rows of (key, sign, journal row, which ends are in the set)
    wanted: np.ndarray  # when there are no rows to count, the sets to ask the source for
    members: np.ndarray


@inlined
def _place(cache: ScoreCache, key: int) -> int:
    return key & (cache.entries.size - 2)


@inlined
def _store(cache: ScoreCache, key: int, score: float) -> None:
    place, bits = _place(cache, key), np.float64(score).view(np.int64)
    cache.entries[place], cache.entries[place + 1] = key ^ bits, bits


@kernel
def store_scores(cache: ScoreCache, sets: np.ndarray, scores: np.ndarray) -> None:
    for index, members in enumerate(sets):
        key = 0
        for member in members:
            key ^= cache.tags[member] if member >= 0 else 0
        _store(cache, key, scores[index])


@inlined
def _look_up(cache: ScoreCache, journal: np.ndarray, rows: int) -> tuple[float, int]:
    """The sum of the journal's terms that are known, and how many are not. Unknown terms that cancel are dropped."""
    gain, missed, misses = 0.0, 0, cache.misses
    for row in range(rows):
        entry, shared = journal[row], 0
        for position in range(4, 2 + entry[1]):
            shared ^= cache.tags[np.uint64(entry[position])]
        for ends in range(4):
            key = shared ^ (cache.tags[entry[2]] if ends & 1 else 0) ^ (cache.tags[entry[3]] if ends & 2 else 0)
            sign = entry[0] if ends in (0, 3) else -entry[0]
            bits = cache.entries[np.uint64(_place(cache, key) + 1)]
            if cache.entries[np.uint64(_place(cache, key))] ^ bits == key:
                gain += sign * np.int64(bits).view(np.float64)
            elif key:
                at = 0
                while at < missed and misses[at, 0] != key:
                    at += 1
                if at == missed:
                    misses[at, 0], misses[at, 1], misses[at, 2], misses[at, 3] = key, 0, row, ends
                    missed += 1
                misses[at, 1] += sign
    return gain, missed


@helper
def _spell_out(entry: np.ndarray, ends: int, members: np.ndarray) -> int:
    """Write a term's set in order, so that its score does not depend on how it was met."""
    size = 0
    for position in range(entry[1]):
        if position > 1 or ends >> position & 1:
            at = size
            while at and members[at - 1] > entry[2 + position]:
                members[at] = members[at - 1]
                at -= 1
            members[at] = entry[2 + position]
            size += 1
    return size


@helper
def _score_table(scoring: SetScoring, members: np.ndarray) -> tuple[float, int]:
    table = scoring.scratch.table[: cells_of(scoring.rows.cards, members)]
    cycles = count_set(scoring.rows, members, table, scoring.scratch) + 8 * table.size
    return score_of(scoring.rows, table, members.size, scoring.rule), cycles


@helper
def _score_set(scoring: SetScoring, members: np.ndarray, cells: float) -> tuple[float, int]:
    """The score as `TrendScorer` gives it, and the cycles that it took."""
    trends, labels, count, score = scoring.trends, scoring.trend_scratch.members, 0, 0.0
    for member in members:
        if trends.ordered.size and trends.ordered[member]:
            score += scoring.singles[member]
        else:
            labels[count] = member
            count += 1
    if count == members.size:
        return _score_table(scoring, members)
    score += trend_gain(trends, members, scoring.trend_scratch)
    of_labels, cycles = _score_table(scoring, labels[:count]) if count else (0.0, 0)
    score, cycles = score + of_labels, cycles + _TREND_CYCLES * members.size**2
    if math.isnan(score) or table_may_win(trends, cells, members.size):
        whole, more = _score_table(scoring, members)
        return score if score > whole else whole, cycles + more
    return score, cycles


@unrolled_kernel
def anneal_chain(
    graph: ChainGraph, proposer: Proposer, cache: ScoreCache, scoring: SetScoring, temperature: float, effort: int
) -> tuple[float, int, int]:
    """Propose until about `effort` cycles are spent. Return the change in score, the cycles, and the sets wanted."""
    candidates = proposer.candidates
    mix = proposer.mix
    rng = proposer.rng
    rows = scoring.rows
    max_cells = scoring.max_cells
    change, spent, wanted = 0.0, 0, 0
    while spent < effort:
        a, kind = randint(rng, graph.matrix.shape[0]), mix[randint(rng, mix.size)]
        if kind == ADD:
            written = add(graph, candidates, a, rng)
        elif kind in (REMOVE, SWAP):
            written = remove(graph, a, rng)
            if written and kind == SWAP:
                written = swap(graph, candidates, rng)
        elif kind == RELOCATE:
            written = relocate(graph, candidates, a, rng)
        elif kind == EXCHANGE:
            written = exchange(graph, candidates, a, rng)
        else:
            written = regraft(graph, candidates, a, rng)
        spent += _PROPOSAL_CYCLES + 4 * graph.matrix.shape[1] + _ROW_CYCLES * abs(written)

        gain, missed = _look_up(cache, graph.journal, written)
        for miss in cache.misses[:missed]:
            if miss[1] == 0 or math.isnan(gain):
                continue
            members = cache.members[: _spell_out(graph.journal[miss[2]], miss[3], cache.members)]
            cells, score = 1.0, np.nan
            for member in members:
                cells *= rows.cards[member]
            if cells > max_cells and members.size > 1:
                pass
            elif cache.wanted.size == 0:
                score, cycles = _score_set(scoring, members, cells)
                spent += cycles
            elif wanted < cache.wanted.shape[0]:
                for position in range(cache.wanted.shape[1]):
                    cache.wanted[wanted, position] = members[position] if position < members.size else -1
                wanted += 1
                effort = effort if wanted < cache.wanted.shape[0] else spent
            else:
                gain = np.nan
                continue
            if cells <= max_cells or members.size == 1:
                _store(cache, miss[0], score)
            gain += miss[1] * score

        hopeful = written > 0 and gain > -20 * temperature
        if hopeful and (gain >= 0 or randint(rng, 1 << 30) < math.exp(gain / temperature) * (1 << 30)):
            change += gain
        else:
            undo(graph, abs(written))
    return change, spent, wanted
