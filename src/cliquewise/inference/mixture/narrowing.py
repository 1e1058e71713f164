"""Evidence that many rows share about variables that they all lack: some of a label's states, or ranges of a number.

One number's ranges have an exact chance in each class. Several numbers are integrated by Genz's method, as in one case.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from cliquewise.errors import ImpossibleEvidenceError, TooLargeError
from cliquewise.inference.mixture.cases import Scored
from cliquewise.inference.mixture.pieces import Piece, pieces_given
from cliquewise.inference.mixture.rectangles import inside, quadrature
from cliquewise.inference.mixture.runs import NO_LIKELIHOODS, CompiledRun, RunGroup, Weighed
from cliquewise.inference.protocol import Evidence
from cliquewise.model.mixture import Classes

_POINTS = (1, 32, 512)  # of an integral over no side, one side, and more
_MOST_COPIES = 200_000  # of a row that is spelt out
_LEAST_CHANCE = 1e-300


class Nodes(NamedTuple):
    """A normal law that the evidence has cut, as a weighted sum of whole ones."""

    log_shares: np.ndarray  # (laws, nodes)
    means: np.ndarray  # the same
    variances: np.ndarray  # (laws)


def _by_kind(pieces: Sequence[Piece], kinds: int) -> np.ndarray:
    """(places, 3, kinds): the low end, high end and weight of each kind's pieces. Spare places have no weight."""
    lists = [[piece for piece in pieces if piece.kind == kind] for kind in range(kinds)]
    table = np.empty((max(map(len, lists)), 3, kinds))
    table[:] = [[-np.inf], [np.inf], [0.0]]
    for kind, listed in enumerate(lists):
        for place, piece in enumerate(listed):
            table[place, :, kind] = piece.low, piece.high, piece.weight
    return table


class Narrowing:
    """A label's likelihoods must be 0 or 1, as those of skip rules are."""

    def __init__(self, classes: Classes, evidence: Evidence) -> None:
        self._classes = classes
        self._allowed = {member: logs > -np.inf for member, logs in evidence.likelihoods.items()}
        self._pieces: dict[int, np.ndarray] = {}
        for member in sorted(evidence.likelihoods.keys() & classes.scales.keys()):
            if not (pieces := pieces_given(classes.scales[member], evidence, member, by_bin=False)):
                raise ImpossibleEvidenceError("The evidence has probability zero.")
            self._pieces[member] = _by_kind(pieces, classes.levels[member])
            self._allowed[member] = self._pieces[member][0, 2] > 0
        self.numbers = [list(classes.scales).index(member) for member in self._pieces]
        self.likelihoods = NO_LIKELIHOODS
        if self._allowed.keys() - self._pieces.keys():
            by_member = [self._allowed.get(member, np.ones(count)) for member, count in enumerate(classes.levels)]
            self.likelihoods = np.concatenate(by_member, dtype=float)

    def to_spell_out(self) -> list[int]:
        """The members whose levels bear on the normal law."""
        members = [*self._pieces, *(member for member in self._allowed if member in self._classes.covariates)]
        if math.prod(self._classes.levels[members].tolist()) > _MOST_COPIES:
            raise TooLargeError("A row lacks too many filters of the questions that it answers for a mixture to sum.")
        return members

    def spelt_out(self, rows: Scored, members: Sequence[int]) -> Scored:
        """A row for each way to fill the gaps in these members that the evidence allows."""
        for member in dict.fromkeys(members):
            rows = rows.spelt_out(self._classes, [member])
            if member in self._allowed:
                rows = rows.take(np.flatnonzero(self._allowed[member][rows.levels[:, member]]))
        return rows

    def cost(self, asked: int) -> int:
        """The points for each row and class, when so many other numbers are asked about."""
        sides = len(self.numbers) + asked
        return _points(sides) * math.prod(map(len, self._pieces.values())) if self.numbers else 1

    def _boxes(self, levels: np.ndarray, means: np.ndarray, roots: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """For each way to take one piece of every number: each law's points in that box, and their weights."""
        count = len(self.numbers)
        uniforms, weights = quadrature(_points(means.shape[1]), count)
        uniforms = np.broadcast_to(uniforms, (len(means), *uniforms.shape))
        for box in product(*self._pieces.values()):
            sides = [piece[:, levels[:, side]] for side, piece in enumerate(box)]
            lows, highs, shares = np.stack(sides, axis=-1)
            points, chances = inside(means[:, :count], roots[:, :count, :count], lows, highs, uniforms)
            yield points, chances * weights * shares.prod(axis=1, keepdims=True)

    def weigh(self, run: CompiledRun | RunGroup, rows: Scored, numbers: Sequence[int] = ()) -> Weighed:
        """The logs are of the evidence too. The laws are those of its numbers and then of these, before any cut."""
        weighed = run.weigh(rows, [*self.numbers, *numbers], self.likelihoods)
        if not (count := len(self.numbers)):
            return weighed
        levels = np.repeat(rows.levels[:, list(self._pieces)], weighed.logs.shape[1], axis=0)
        means = weighed.means[..., :count].reshape(-1, count)
        roots = _roots(weighed.covariances[..., :count, :count].reshape(-1, count, count))
        chances = np.sum([weights.sum(axis=1) for _, weights in self._boxes(levels, means, roots)], axis=0)
        return weighed._replace(logs=weighed.logs + np.log(chances + _LEAST_CHANCE).reshape(weighed.logs.shape))

    def nodes(self, rows: Scored, places: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> Nodes:
        """Of the last number in laws that `weigh` gave for the rows at these places."""
        roots = np.linalg.cholesky(covariances)
        slopes = np.linalg.solve(covariances[:, :-1, :-1], covariances[:, :-1, -1:])
        boxes = list(self._boxes(rows.levels[:, list(self._pieces)][places], means, roots))
        points = np.concatenate([points for points, _ in boxes], axis=1)
        weights = np.concatenate([weights for _, weights in boxes], axis=1) + _LEAST_CHANCE
        centres = means[:, -1:] + ((points - means[:, None, :-1]) @ slopes)[..., 0]
        return Nodes(np.log(weights / weights.sum(axis=1, keepdims=True)), centres, roots[:, -1, -1] ** 2)


def _points(sides: int) -> int:
    """The last side needs none: its chance is exact."""
    return _POINTS[min(sides, len(_POINTS)) - 1]


def _roots(covariances: np.ndarray) -> np.ndarray:
    return np.sqrt(covariances) if covariances.shape[1] == 1 else np.linalg.cholesky(covariances)
