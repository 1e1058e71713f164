"""Simulated annealing over chordal graphs, as a tournament.

Where a run ends depends mostly on the skeleton that freezes first, which a longer run hardly improves. So many short
runs scout for skeletons, the best are warmed again without melting, and the winner gets the long, slow run.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cliquewise.chordal.editable import bit_matrix, matrix_edges
from cliquewise.chordal.junction import Edge
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.progress import progress
from cliquewise.runtime.threads import parallel_map, thread_count
from cliquewise.search.chain import Chain, State, best_candidates, blank_entries
from cliquewise.search.greedy import polish
from cliquewise.search.problem import Problem
from cliquewise.search.sets import CYCLES_A_SECOND

# Without a time limit, effort is counted in cycles that depend on the proposals alone, never on the machine.
_MOST_CYCLES = 1.4e10
_MOST_SWEEPS = 120_000
_REPEATABLE_CHAINS = 4

_SWEEPS_A_SCOUT = 2500
_FEWEST_SCOUTS = 8
_MOST_SCOUTS_A_CHAIN = 200
_SHARE_FOR_SCOUTS = 0.35
_SHARE_FOR_FINALISTS = 0.2
_SWEEPS_TO_REFREEZE = 1000  # a shorter run starts cooler, or it could not undo what it melts
_TURN_SECONDS = 0.1
_CHEAP_WIDTH = 3

# Temperatures, as parts of the mean gain of a linked variable.
_MELTING = 0.25
_WARM = 0.08
_FROZEN = 0.002
_FROZEN_NATS = 0.3  # below this, a sample's score has nothing left to gain


@dataclass(frozen=True)
class _Round:
    runs: int
    share: float  # of the whole effort
    heat: float
    starts: int  # how many of the best graphs so far the runs start from


def _rounds(sweeps: float, chains: int) -> list[_Round]:
    """The tournament that so many sweeps allow."""
    scouts = chains * min(int(_SHARE_FOR_SCOUTS * sweeps / _SWEEPS_A_SCOUT) // chains, _MOST_SCOUTS_A_CHAIN)
    if scouts < _FEWEST_SCOUTS:
        return [_Round(chains, 1.0, _MELTING * min(sweeps / chains / _SWEEPS_TO_REFREEZE, 1), 1)]
    finalists = chains * -(-scouts // (4 * chains))
    return [
        _Round(scouts, _SHARE_FOR_SCOUTS, _MELTING, 1),
        _Round(finalists, _SHARE_FOR_FINALISTS, _WARM, -(-finalists // 3)),
        _Round(chains, 1 - _SHARE_FOR_SCOUTS - _SHARE_FOR_FINALISTS, _WARM, 1),
    ]


class _Tournament:
    def __init__(self, problem: Problem, start: Sequence[Edge], candidates: np.ndarray, effort: float) -> None:
        self.problem = problem
        self.empty = problem.empty_value()
        self.first = State(problem.value(start), bit_matrix(problem.count, start))
        linked = len({vertex for edge in start for vertex in edge})
        self.unit = max(abs(self.first.value - self.empty) / max(linked, 1), 1e-4 * problem.scorer.total)

        timed = problem.deadline.limited
        count = 1 if not problem.scorer.compiled else thread_count() if timed else _REPEATABLE_CHAINS
        sweep = problem.count * (1000 + problem.scorer.cycles(min(int(np.mean(problem.cards) ** 4), 4096)) / 8)
        if timed:
            self.cycles = count * CYCLES_A_SECOND * problem.deadline.left()
            entries = [blank_entries(problem, self.cycles, 1)] * count
        else:
            self.cycles = effort * min(
                _MOST_CYCLES, problem.most_cycles, _MOST_SWEEPS * sweep * min(problem.count / 20, 1) ** 2
            )
            entries = [blank_entries(problem, self.cycles / count, count) for _ in range(count)]
        self.chains = [Chain(problem, candidates, each, number) for number, each in enumerate(entries)]
        self.rounds = _rounds(self.cycles / sweep, count)

    @property
    def best(self) -> State:
        return max([self.first, *(chain.best for chain in self.chains)], key=lambda state: state.value)

    def _temperatures(self, heat: float) -> tuple[float, float]:
        hot = heat * self.unit
        floor = _FROZEN_NATS if self.problem.objective.penalised else 0.0
        return hot, min(max(_FROZEN * self.unit, floor), hot / 4)

    def _runs(
        self, chain: Chain, starts: list[State], stage: _Round, deadline: Deadline, ends: list[State]
    ) -> Iterator[None]:
        """Cool one chain from each start in turn, and add where each run ends to `ends`."""
        cycles = self.cycles * stage.share / stage.runs
        for done, start in enumerate(starts):
            if deadline.interrupted:
                return
            yield from chain.cool(
                start, *self._temperatures(stage.heat), cycles, deadline.share(1 / (len(starts) - done))
            )
            ends.append(chain.state())

    def play(self, deadline: Deadline) -> Iterator[None]:
        """Yield several times a second. How the chains' turns fall changes nothing in what they do."""
        leaders = [self.first]
        left = 1.0
        count = len(self.chains)
        for stage in self.rounds:
            starts = [leaders[run % min(stage.starts, len(leaders))] for run in range(stage.runs)]
            ends: list[list[State]] = [[] for _ in self.chains]
            part = deadline.share(stage.share / left)
            running = [self._runs(self.chains[at], starts[at::count], stage, part, ends[at]) for at in range(count)]
            while running := [runs for runs, going in zip(running, parallel_map(_take_turn, running)) if going]:
                yield
            leaders = sorted(
                [self.best, *(state for states in ends for state in states)], key=lambda state: -state.value
            )
            left -= stage.share


def _take_turn(runs: Iterator[None]) -> bool:
    end = time.monotonic() + _TURN_SECONDS
    return any(time.monotonic() > end for _ in runs)


def _narrow_first(problem: Problem, start: Sequence[Edge], effort: float) -> tuple[Sequence[Edge], float]:
    """Without rows, wide sets are so dear that few moves are tried. So half the effort goes to a narrow skeleton."""
    limits = problem.limits
    wide = problem.bounds.width > _CHEAP_WIDTH
    if problem.scorer.compiled or not wide or problem.tree(limits.base).width > _CHEAP_WIDTH:
        return start, effort
    narrow = replace(problem, limits=replace(limits, width=_CHEAP_WIDTH), deadline=problem.deadline.share(0.5))
    grown = polish(problem, anneal(narrow, limits.base, effort / 2))
    return max(polish(problem, start), grown, key=problem.value), effort / 2


def anneal(problem: Problem, start: Sequence[Edge], effort: float = 1.0) -> list[Edge]:
    """The best graph that was met, which is never worse than the start. Ctrl-C ends the search, not the program."""
    if problem.deadline.passed():
        return list(start)
    if problem.count < 3 or problem.bounds.width < 1:
        return polish(problem, start)
    start, effort = _narrow_first(problem, start, effort)
    began = problem.deadline.left()
    best = polish(problem, start)
    # Polishing, retracing and fitting the result each take about as long as that did.
    reserve = 4 * (began - problem.deadline.left()) if problem.deadline.limited else 0.0
    deadline = problem.deadline.share(0.99, reserve)
    if (candidates := best_candidates(problem, deadline.share(0.7))) is None:
        return best
    tournament = _Tournament(problem, best, candidates, effort)
    objective = problem.objective
    with progress("Annealing") as show:
        for _ in tournament.play(deadline):
            value = tournament.best.value / objective.scale
            show(f"best score {value:,.{1 if objective.scale == 1 else 4}f}; Ctrl-C keeps it")
    if tournament.best is tournament.first:
        return best
    found = polish(problem, matrix_edges(tournament.best.matrix))
    return found if problem.value(found) > tournament.first.value + objective.tie else best
