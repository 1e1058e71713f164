"""Evidence that many rows share about variables that they all lack: some of a label's states, or ranges of a number.

One number's ranges have an exact chance in each class. Several numbers are integrated by Genz's method, as in one case.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from cliquewise.errors import ImpossibleEvidenceError, TooLargeError
from cliquewise.inference.mixture.cases import Scored
from cliquewise.inference.mixture.cut_normals import Boxes, Normals, box_chances, last_number, points_for
from cliquewise.inference.mixture.pieces import Piece, pieces_given
from cliquewise.inference.mixture.runs import NO_LIKELIHOODS, CompiledRun, RunGroup, Weighed
from cliquewise.inference.protocol import Evidence
from cliquewise.model.mixture import Classes

_MOST_COPIES = 200_000  # of a row that is spelt out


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
        """About the terms for each row and class, when so many other numbers are asked about."""
        boxes = math.prod(map(len, self._pieces.values()))
        sides = len(self.numbers) - 1 + asked
        return boxes * points_for(sides) if self.numbers and sides else boxes

    def _boxes(self, rows: Scored, places: np.ndarray, means: np.ndarray) -> Boxes:
        """Of laws for the rows at these places."""
        levels = rows.levels[:, list(self._pieces)]
        found = []
        for box in product(*self._pieces.values()):
            lows, highs, weights = np.stack([piece[:, kinds] for piece, kinds in zip(box, levels.T)], axis=-1)
            weights = weights.prod(axis=1)
            sources = np.flatnonzero(weights[places])
            owners = places[sources]
            centres = means[sources, : len(box)]
            found.append((sources, lows[owners] - centres, highs[owners] - centres, weights[owners]))
        return Boxes(*map(np.concatenate, zip(*found)))

    def weigh(self, run: CompiledRun | RunGroup, rows: Scored, numbers: Sequence[int] = ()) -> Weighed:
        """The logs are of the evidence too. The laws are those of its numbers and then of these, before any cut."""
        weighed = run.weigh(rows, [*self.numbers, *numbers], self.likelihoods)
        if not self.numbers:
            return weighed
        logs, means, covariances = (each.reshape(weighed.logs.size, *each.shape[2:]) for each in weighed)
        boxes = self._boxes(rows, np.arange(len(rows)).repeat(weighed.logs.shape[1]), means)
        chances = np.bincount(boxes.sources, box_chances(boxes, covariances), logs.size)
        return weighed._replace(logs=(logs + np.log(chances)).reshape(weighed.logs.shape))

    def cut(
        self, rows: Scored, places: np.ndarray, weights: np.ndarray, means: np.ndarray, covariances: np.ndarray
    ) -> Normals:
        """The last number of laws that `weigh` gave for the rows at these places. A row's `weights` sum to one."""
        return last_number(self._boxes(rows, places, means), weights, means[:, -1], covariances)
