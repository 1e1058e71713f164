"""One annealing chain: a graph, its rng, and what it remembers of scores."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cliquewise.chordal.editable import bit_matrix, search_buffers
from cliquewise.data.rows import pack
from cliquewise.kernels import annealing
from cliquewise.kernels.annealing import Proposer, ScoreCache, SetScoring, anneal_chain, store_scores
from cliquewise.kernels.counting import MOST_MEMBERS, scratch_for
from cliquewise.kernels.proposals import JOURNAL_ROWS, ChainGraph
from cliquewise.kernels.rules import LIKELIHOOD
from cliquewise.kernels.trends import NO_TRENDS, trend_scratch
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.threads import parallel_map
from cliquewise.search.problem import Problem

_CANDIDATES = 16
_HOW_OFTEN = {
    annealing.ADD: 50,
    annealing.REMOVE: 10,
    annealing.SWAP: 30,
    annealing.RELOCATE: 2,
    annealing.EXCHANGE: 1,
    annealing.REGRAFT: 3,
}
_MIX = np.repeat(list(_HOW_OFTEN), list(_HOW_OFTEN.values()))
_MOST_ENTRIES = 1 << 22
_SETS_A_REQUEST = 64
_FEWEST_STEPS = 40
_LONGEST_STEP = 2e7  # cycles


class State(NamedTuple):
    value: float
    matrix: np.ndarray


def best_candidates(problem: Problem, deadline: Deadline) -> np.ndarray | None:
    """For each variable, the others that it gains most by a link to, best first. None if time ran out."""
    count = problem.count
    keep = min(_CANDIDATES, problem.count - 1)
    gains = np.full((count, keep), -np.inf)
    candidates = np.repeat(np.arange(count)[:, None], keep, axis=1)

    def offer(rows: np.ndarray, offered: np.ndarray, first: int) -> None:
        pooled = np.hstack([gains[rows], offered])
        names = np.hstack(
            [candidates[rows], np.broadcast_to(np.arange(first, first + offered.shape[1]), offered.shape)]
        )
        best = np.argsort(-pooled, axis=1, kind="stable")[:, :keep]
        gains[rows] = np.take_along_axis(pooled, best, 1)
        candidates[rows] = np.take_along_axis(names, best, 1)

    scorer = problem.scorer
    max_cells = problem.bounds.max_cells
    for wave in scorer.pair_blocks():
        if deadline.passed():
            return None
        for (start, stop), block in zip(wave, parallel_map(lambda span: scorer.pair_gains(*span, max_cells), wave)):
            bettered = np.flatnonzero(block.max(axis=0) > gains[:, -1])
            offer(bettered, block.T[bettered], start)
            offer(np.arange(start, stop), block, 0)
    return candidates


def blank_entries(problem: Problem, cycles: float, copies: int) -> np.ndarray:
    """Room for the scores that a search of this length could meet, within a part of the memory limit."""
    sets = min(sum(math.comb(problem.count, size) for size in range(problem.bounds.width + 3)) * 8, cycles / 1000)
    most = min(_MOST_ENTRIES, problem.budget // (64 * copies))
    return np.zeros(2 << int(math.log2(max(min(sets, most), 1024))), np.int64)


class Chain:
    def __init__(self, problem: Problem, candidates: np.ndarray, entries: np.ndarray, number: int) -> None:
        scorer = problem.scorer
        limits = problem.limits
        width = problem.bounds.width
        rng = np.random.default_rng([problem.seed, number]).integers(2**63, size=1).astype(np.uint64)
        self._problem = problem
        self._proposer = Proposer(candidates, _MIX, rng)
        frozen = bit_matrix(problem.count, limits.required | limits.forbidden)
        self._graph = ChainGraph(
            frozen.copy(), frozen, np.zeros((JOURNAL_ROWS, width + 6), np.int64), search_buffers(frozen), width
        )
        self._value = -math.inf
        self.best = State(-math.inf, frozen)
        self._cache = ScoreCache(
            np.random.default_rng(0).integers(-(2**63), 2**63, problem.count),
            entries,
            np.zeros((4 * JOURNAL_ROWS, 4), np.int64),
            np.zeros((0 if scorer.compiled else _SETS_A_REQUEST, width + 2), np.int64),
            np.zeros(MOST_MEMBERS + 2, np.int64),
        )
        largest = math.prod(sorted(problem.cards)[-width - 2 :])
        scratch = scratch_for(max(min(largest, problem.bounds.max_cells), *problem.cards))
        # For a scorer that is not compiled, the loop reads only the numbers of states.
        blank = np.zeros((problem.count, 1), np.uint8)
        rows, rule, trends = scorer.compiled or (pack(blank, scorer.cards, np.ones(1), 1.0), LIKELIHOOD, NO_TRENDS)
        max_cells = problem.bounds.max_cells
        self._scoring = SetScoring(rows, rule, max_cells, scratch, trends, scorer.singles, trend_scratch())

    def _fetch(self, sets: np.ndarray) -> int:
        """Ask a scorer that is not compiled for the sets that proposals wanted, and return what that cost."""
        scorer = self._problem.scorer
        store_scores(self._cache, sets, scorer.scores(sets))
        return sum(map(scorer.cycles, np.where(sets >= 0, scorer.cards[sets], 1).prod(axis=1).tolist()))

    def state(self) -> State:
        return State(self._value, self._graph.matrix.copy())

    def _propose(self, temperature: float, cycles: float) -> int:
        """Make proposals for about so many cycles, and return how many were spent."""
        fixed = self._graph, self._proposer, self._cache, self._scoring
        change, spent, wanted = anneal_chain(*fixed, temperature, math.ceil(cycles))
        self._value += change
        if self._value > self.best.value + self._problem.objective.tie:
            self.best = self.state()
        return int(spent) + (self._fetch(self._cache.wanted[:wanted]) if wanted else 0)

    def cool(self, start: State, hot: float, cold: float, cycles: float, deadline: Deadline) -> Iterator[None]:
        """Cool geometrically over so many cycles or, if there is a deadline, until then. Yield after each step."""
        self._value, self._graph.matrix[:] = start
        self.best = max(self.best, start, key=lambda state: state.value)
        seconds = deadline.left()
        spent = 0
        done = 0.0
        while done < 1 and not deadline.passed():
            spent += self._propose(hot * (cold / hot) ** done, min(cycles / _FEWEST_STEPS, _LONGEST_STEP))
            done = 1 - deadline.left() / seconds if deadline.limited else spent / cycles
            yield
        self._propose(0.0, min(cycles / _FEWEST_STEPS, _LONGEST_STEP))
