"""Each known cell's Shapley part in a row's answer. A coalition's payoff is the answer given only its cells."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from cliquewise.chordal.junction import neighbours_of
from cliquewise.data.encoded import gap_code
from cliquewise.errors import CliquewiseError, TooLargeError
from cliquewise.inference import open_filters, skipped_rows
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.planner import Planner
from cliquewise.inference.protocol import Rows
from cliquewise.inference.shapley import Sampler, pairs_by_size
from cliquewise.inference.target_engine import aimed_at
from cliquewise.model.skips import filter_links
from cliquewise.runtime import policy
from cliquewise.runtime.memory import require_memory
from cliquewise.runtime.progress import progress
from cliquewise.runtime.threads import spans

CERTAINTY = 36.0  # in log-odds: past this, a float cannot tell a probability from 1
_SAMPLES_A_CELL = 12  # the fewest: the regression has 2.5 terms for each cell, and takes two samples for a point
_BYTES_A_SAMPLED_CELL = 64  # in that regression
_CELLS_A_QUESTION = 2_000_000  # of the rows that the engine is asked about at one time
_PAIRS_A_BLOCK = 100_000  # over the rows that go through their rounds together


@dataclass(frozen=True, eq=False)
class Explanation:
    """Of some rows. One that has no answer has NaN throughout."""

    parts: np.ndarray  # (variables, rows); 0 for a gap and for the target
    baselines: np.ndarray  # the answer for an empty row
    answers: np.ndarray
    states: np.ndarray | None  # for a label, the state whose log-odds each row's answer is
    errors: np.ndarray  # the largest standard error of a row's parts, as a share of the largest part


def log_odds(posteriors: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Of each row's own state against all its others."""
    is_state = np.arange(posteriors.shape[1]) == states[:, None]
    with np.errstate(divide="ignore"):
        logs = np.log(posteriors[is_state]) - np.log(np.where(is_state, 0, posteriors).sum(axis=1))
    return np.asarray(logs.clip(-CERTAINTY, CERTAINTY))


def _bearing_on(model: CompiledModel, target: int) -> np.ndarray:
    """A mask of the variables that can sway the target: in a network, those with a path to it."""
    bearing = np.array(model.cards) > 1
    if isinstance(model.engine, Planner):
        neighbours = neighbours_of(len(model.cards), [*model.tree.cliques, *filter_links(model.variables)])
        reached = {target}
        frontier = {target}
        while frontier:
            frontier = {other for member in frontier for other in neighbours[member]} - reached
            reached |= frontier
        bearing &= np.isin(np.arange(bearing.size), list(reached))
    bearing[target] = False
    return np.asarray(bearing)


def _rounds(players: int, samples: int | None) -> list[int]:
    """How many pairs of coalitions of each size have been drawn by the end of each round."""
    populations = pairs_by_size(players)
    if samples is None and players <= policy.MOST_CELLS_TO_EXPLAIN_EXACTLY:
        return [max(populations, default=1)]

    def drawn(pairs: int) -> int:
        return 2 + 2 * sum(min(pairs, population) for population in populations)

    most_samples = samples or policy.MOST_SAMPLES_TO_EXPLAIN
    most_pairs = bisect_right(range(1, most_samples), most_samples, key=drawn)
    return [most_pairs] if samples else [min(pairs, most_pairs) for pairs in policy.EXPLAINING_ROUNDS]


@dataclass(frozen=True, eq=False)
class Explainer:
    """Explains a number's mean, or else the log-odds of a `state`: with None, of each row's likeliest."""

    model: CompiledModel
    target: int
    is_mean: bool
    state: int | None
    samples: int | None  # coalitions for each row; None for as many as it takes
    seed: int

    def __post_init__(self) -> None:
        if self.samples is None:
            return
        players = min(int(self._bearing.sum()), policy.MOST_CELLS_TO_EXPLAIN)
        if self.samples < (fewest := min(_SAMPLES_A_CELL * players, 2**players)):
            raise CliquewiseError(f"samples must be at least {fewest:,} for {players} columns, not {self.samples}.")
        size = _BYTES_A_SAMPLED_CELL * players * min(self.samples, 2**players)
        require_memory(size, self.model.budget, f"Explaining by {self.samples:,} samples")

    @cached_property
    def _bearing(self) -> np.ndarray:
        return _bearing_on(self.model, self.target)

    @cached_property
    def _aimed(self) -> CompiledModel:
        return aimed_at(self.model, self.target)

    def _answers(self, model: CompiledModel, rows: Rows, states: np.ndarray) -> np.ndarray:
        if self.is_mean:
            return open_filters.estimates(model, rows, self.target, [])[:, 0]
        return log_odds(open_filters.posteriors(model, rows, self.target), states)

    def _payoffs(self, rows: Rows, states: np.ndarray, games: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
        """(games, coalitions): the answers for these rows with only a coalition of their players shown."""
        is_player = self._bearing[:, None] & (rows.codes != gap_code(rows.codes))
        players = np.nonzero(is_player.T)[1].reshape(len(rows), -1)
        payoffs = np.empty(games.size * len(coalitions))
        row_cells = len(self.model.cards) + self.model.cards[self.target]
        for start, stop in spans(payoffs.size, max(_CELLS_A_QUESTION // row_cells, 1)):
            game, coalition = np.divmod(np.arange(start, stop), len(coalitions))
            owners = games[game]
            hidden = np.ones((stop - start, len(rows.codes)), bool)
            np.put_along_axis(hidden, players[owners], ~coalitions[coalition], axis=1)
            payoffs[start:stop] = self._answers(self._aimed, rows.take(owners).hiding_cells(hidden.T), states[owners])
        return payoffs.reshape(games.size, -1)

    def _states(self, rows: Rows) -> np.ndarray:
        if self.is_mean or self.state is not None:
            return np.full(len(rows), self.state or 0)
        return np.asarray(open_filters.posteriors(self.model, rows, self.target).argmax(axis=1))

    def _baselines(self, rows: Rows, states: np.ndarray) -> np.ndarray:
        distinct, first, index = np.unique(states, return_index=True, return_inverse=True)
        empty = rows.take(first).hiding_cells(np.ones((len(rows.codes), first.size), bool))
        return np.asarray(self._answers(self.model, empty, distinct)[index])

    def explain(self, rows: Rows) -> Explanation:
        """A row's parts depend on no other row. Their own cells of the target are never read."""
        rows = rows.hiding(self.target)
        is_player = self._bearing[:, None] & (rows.codes != gap_code(rows.codes))
        counts = is_player.sum(axis=0)
        if counts.max(initial=0) > policy.MOST_CELLS_TO_EXPLAIN:
            raise TooLargeError(
                f"explain takes rows of up to {policy.MOST_CELLS_TO_EXPLAIN} known cells that bear on the target, and "
                f"one has {counts.max():,}. Give fewer columns: most_informative ranks them."
            )
        states = self._states(rows)
        answers = self._answers(self.model, rows, states)
        answers[skipped_rows.skipped(self.model, rows, self.target)] = np.nan
        answered = ~np.isnan(answers)
        baselines = np.where(answered, self._baselines(rows, states), np.nan)
        parts = np.tile(np.where(answered, 0.0, np.nan), (len(rows.codes), 1))
        errors = np.zeros(len(rows))
        done = 0
        with progress("Explaining") as show:
            for players in np.unique(counts[answered & (counts > 0)]).tolist():
                sampler = Sampler(players, _rounds(players, self.samples), self.seed)
                alike = np.flatnonzero(answered & (counts == players))
                for start, stop in spans(alike.size, _PAIRS_A_BLOCK // (sampler.pairs + 1) + 1):
                    chosen = alike[start:stop]
                    payoffs = partial(self._payoffs, rows.take(chosen), states[chosen])
                    found = sampler.values(payoffs, (answers - baselines)[chosen], policy.EXPLAINING_TOLERANCE)
                    places, members = np.nonzero(is_player[:, chosen].T)
                    parts[members, chosen[places]] = found.values.ravel()
                    errors[chosen] = found.errors
                    done += chosen.size
                    show(f"{done:,} of {len(rows):,} rows")
        return Explanation(parts, baselines, answers, None if self.is_mean else states, errors)
