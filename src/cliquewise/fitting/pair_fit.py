"""The check of fit: a model's tables of pairs, set against those of the rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from cliquewise.chordal.junction import Edge
from cliquewise.data.rows import RowSource
from cliquewise.data.source import Source
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.pair_tables import joints_with_states
from cliquewise.inference.protocol import NO_EVIDENCE
from cliquewise.inference.skipped_rows import blanked, with_filter_points
from cliquewise.model.mixture import Classes
from cliquewise.runtime.threads import spans

_ALPHA = 0.05  # the chance that any pair of a true model is found to be off
_CELLS_A_BLOCK = 8_000_000
_DRAWS_A_ROW = 20  # so that the noise of the draws is small beside that of the rows
_FEWEST_DRAWS = 20_000
_MOST_DRAWN_CELLS = 10_000_000
_VISITS_A_DRAWN_CELL = 3  # drawing a cell takes as long as visiting so many for one state's exact pairs
_MOST_VISITS = 2e8
_TRACE = 0.1  # of a draw in each cell, since one that was never drawn is not impossible


class PairStates:
    """The states of some variables, end to end. Each pair's table is a block of a square matrix over them."""

    def __init__(self, cards: Sequence[int], members: Sequence[int]) -> None:
        """`members` are ascending."""
        self.members = list(members)
        self.cards = np.array([cards[member] for member in members], np.int64)
        self.ends = np.cumsum([0, *self.cards])
        self.size = int(self.ends[-1])
        self.owners = np.array(self.members, np.int64).repeat(self.cards)
        self.states = np.arange(self.size) - self.ends[:-1].repeat(self.cards)
        self._slices = {member: slice(*self.ends[place : place + 2]) for place, member in enumerate(self.members)}

    def block(self, matrix: np.ndarray, pair: Edge) -> np.ndarray:
        """One pair's table."""
        return matrix[self._slices[pair[0]], self._slices[pair[1]]]

    def block_sums(self, matrix: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.add.reduceat(matrix, self.ends[:-1], axis=1), self.ends[:-1], axis=0)

    def spread(self, by_pair: np.ndarray) -> np.ndarray:
        """A figure for each two variables, given to each two of their states."""
        return by_pair.repeat(self.cards, axis=0).repeat(self.cards, axis=1)

    def of_rows(self, codes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """For every two states, the rows that have both. A gap matches no state. Only the upper triangle is sure."""
        together = np.zeros((self.size, self.size))
        cards = (self.cards + 1).tolist()  # the last state has no plane, so gaps take its place
        for start, stop in spans(codes.shape[1], max(_CELLS_A_BLOCK // self.size, 4096)):
            block_weights = None if weights is None else weights[start:stop]
            marks = RowSource(codes[self.members, start:stop], cards, block_weights, pack_all=True)
            together += np.triu(marks.plane_products(0, len(cards))[: self.size, : self.size])
        return together

    def of_source(self, source: Source) -> np.ndarray:
        """The same, in one request."""
        pairs = list(combinations(self.members, 2))
        flat = source.known_counts(pairs)
        together = np.zeros((self.size, self.size))
        start = 0
        for pair in pairs:
            block = self.block(together, pair)
            block[...] = flat[start : start + block.size].reshape(block.shape)
            start += block.size
        return together


def has_densities(model: CompiledModel) -> bool:
    """Whether it models numbers themselves, so that the tables of their bins have no closed form."""
    return isinstance(model.record.distribution, Classes) and any(each.bins for each in model.variables)


def affordable_states(model: CompiledModel) -> float:
    """How many states' pairs can be had from a network in about a second."""
    if _VISITS_A_DRAWN_CELL * _FEWEST_DRAWS * len(model.cards) <= _MOST_VISITS:
        return math.inf
    return _MOST_VISITS / model.cells


def _draws(model: CompiledModel, rows: float) -> int:
    """How many rows to draw, to stand for the model beside so many real ones."""
    return int(max(min(_DRAWS_A_ROW * rows, _MOST_DRAWN_CELLS / len(model.cards)), _FEWEST_DRAWS))


def _drawn_pairs(model: CompiledModel, states: PairStates, draws: int) -> tuple[np.ndarray, np.ndarray]:
    """For every two states, the share of drawn rows that have both; and the draws behind each pair of variables.

    The real rows show a question only where it applies, so the draws skip it alike.
    """
    rng = np.random.default_rng(0)
    rows = with_filter_points(model, model.engine.draw(draws, NO_EVIDENCE, rng), rng)
    counts = states.of_rows(blanked(model, rows).codes, None)
    totals = np.maximum(states.block_sums(counts), 1)
    return (counts + _TRACE) / states.spread(totals), totals


def _model_pairs(model: CompiledModel, states: PairStates, draws: int, exact: bool) -> tuple[np.ndarray, np.ndarray]:
    """As `_drawn_pairs`, with infinitely many draws behind the pairs that are worked out exactly."""
    is_quick = states.size * model.cells <= _VISITS_A_DRAWN_CELL * draws * len(model.cards)
    if has_densities(model) or not (exact or is_quick):
        return _drawn_pairs(model, states, draws)
    shares = joints_with_states(model.engine, model.cards, states.owners, states.states, states.members)
    is_question = np.array([member in model.rules for member in states.members])
    has_question = is_question[:, None] | is_question
    if not is_question.any():
        return shares, np.full(has_question.shape, math.inf)
    drawn, totals = _drawn_pairs(model, states, draws)
    return np.where(states.spread(has_question), drawn, shares), np.where(has_question, totals, math.inf)


@dataclass(frozen=True, eq=False)
class PairFit:
    """Arrays have an entry for each pair that some row has."""

    states: PairStates
    observed: np.ndarray  # rows, for every two states
    expected: np.ndarray
    pairs: np.ndarray  # (pairs, 2)
    sizes: np.ndarray  # the rows that have both variables
    nats: np.ndarray  # by which those rows are likelier under their own table than under the model's
    deviances: np.ndarray  # twice that, for the independent rows that they are worth
    freedom: np.ndarray

    @cached_property
    def beyond_chance(self) -> np.ndarray:
        """Whether each pair is off by more than chance would put any of them."""
        from scipy.special import chdtrc

        return np.asarray(chdtrc(self.freedom, self.deviances) * len(self.pairs) < _ALPHA)

    def worst_first(self, chosen: np.ndarray) -> list[Edge]:
        """The pairs of a mask, by their deviance beyond what chance gives."""
        order = np.argsort((self.freedom - self.deviances).round(6), kind="stable")
        return [(a, b) for a, b in self.pairs[order[chosen[order]]].tolist()]


def pair_fit(
    model: CompiledModel, states: PairStates, observed: np.ndarray, evidence: float = 1.0, exact: bool = False
) -> PairFit:
    """Compare the model with rows, of which each counts for `evidence` independent ones.

    The model's tables come from drawn rows if they have no closed form, or if that is quicker and they need not be
    `exact`.
    """
    sizes = states.block_sums(observed)
    firsts, seconds = np.nonzero(np.triu(sizes, 1))
    rows = sizes[firsts, seconds]
    expected, pair_draws = _model_pairs(model, states, _draws(model, rows.max(initial=0) * evidence), exact)
    expected *= states.spread(sizes)

    filled = observed > 0
    terms = np.zeros_like(observed)
    with np.errstate(divide="ignore"):
        terms[filled] = observed[filled] * np.log(observed[filled] / expected[filled])
    nats = np.maximum(states.block_sums(terms)[firsts, seconds], 0)
    deviances = 2 * nats * evidence / (1 + rows * evidence / pair_draws[firsts, seconds])
    freedom = np.maximum(states.cards[firsts] * states.cards[seconds] - 1, 1)
    pairs = np.take(states.members, np.column_stack([firsts, seconds]))
    return PairFit(states, observed, expected, pairs, rows, nats, deviances, freedom)
