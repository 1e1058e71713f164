"""A number that is known only roughly, cut into pieces: intervals of its score, and shared values."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cliquewise.inference.protocol import Evidence
from cliquewise.model.mixture import ORDINARY, Scale


class Piece(NamedTuple):
    kind: int
    low: float
    high: float
    weight: float
    state: int


def _pieces(scale: Scale, likelihood: np.ndarray, ends: tuple[float, float] | None, by_bin: bool) -> list[Piece]:
    """With `ends`, the likelihood is not needed: it only says the same in bins."""
    borders, states, low, high = scale.bin_borders, scale.bins_of_kinds, -np.inf, np.inf
    weights, shared = likelihood, np.ones(scale.kinds, bool)
    if ends is not None:
        weights, shared[1:] = (
            np.ones(likelihood.size),
            [*((ends[0] <= scale.atoms) & (scale.atoms <= ends[1])), *[False] * scale.gap_state],
        )
        low, high = float(scale.borders(np.array(ends[0]))), float(scale.borders(np.array(ends[1]), above=True))
        if low == high and not shared[1:].any():  # wholly past an end
            low, high = scale.scored(np.array(ends))[0]
            borders = np.where(
                np.arange(borders.size) <= np.searchsorted(scale.bins.cuts, ends[0], "right"), -np.inf, np.inf
            )
    pieces: list[Piece] = []
    for state in range(len(scale.bins)):
        piece = Piece(ORDINARY, max(borders[state], low), min(borders[state + 1], high), weights[state], state)
        if piece.low < piece.high and piece.weight:
            joins = pieces and not by_bin and (pieces[-1].high, pieces[-1].weight) == (piece.low, piece.weight)
            pieces.append(piece._replace(low=pieces.pop().low) if joins else piece)
    kinds = [kind for kind in range(1, scale.kinds) if shared[kind] and weights[states[kind]]]
    return pieces + [Piece(kind, -np.inf, np.inf, weights[states[kind]], states[kind]) for kind in kinds]


def pieces_given(scale: Scale, evidence: Evidence, member: int, by_bin: bool, offset: float = 0.0) -> list[Piece]:
    """The pieces that the evidence allows, with `offset` taken from its logs. With `by_bin`, none spans two bins."""
    logs = evidence.likelihoods.get(member, np.zeros(len(scale.bins) + scale.gap_state))
    stretches = evidence.stretches(member, scale.bins) if member in evidence.ranges else [None]
    return [piece for ends in stretches for piece in _pieces(scale, np.exp(logs - offset), ends, by_bin)]
