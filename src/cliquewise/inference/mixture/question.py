"""One case under a mixture, with any kind of evidence.

A number that is asked about, or known only roughly, is cut into pieces: intervals of its score, and shared values.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from cliquewise.data.encoded import code_type
from cliquewise.errors import ImpossibleEvidenceError, TooLargeError, notify
from cliquewise.inference.mixture.batches import Batches, pick
from cliquewise.inference.mixture.cases import Scored, scored
from cliquewise.inference.mixture.pieces import Piece, pieces_given
from cliquewise.inference.mixture.rectangles import inside, lattice
from cliquewise.inference.mixture.runs import NO_LIKELIHOODS, Weighed
from cliquewise.inference.protocol import Evidence, Rows
from cliquewise.model.mixture import ORDINARY, Scale

_MOST_ROWS, _MOST_BOXES = 200_000, 20_000
_POINTS_IN_ALL, _MOST_POINTS = 3_000_000, 512
_CANDIDATES = 16  # for a draw inside a box of several sides
_NEGLIGIBLE = 1e-14
_TOO_MANY_CELLS = "This question has too many cells for a mixture. Ask about fewer variables, or sample."


def _is_blank(scale: Scale, logs: np.ndarray) -> bool:
    """Whether the evidence on a number allows only the state of gaps, which needs no integral."""
    return scale.gap_state and not np.isfinite(logs[:-1]).any()


class Question:
    """`asked` are the variables whose joint posterior is wanted."""

    def __init__(self, batches: Batches, evidence: Evidence, asked: Sequence[int] = ()) -> None:
        self._batches, classes = batches, batches.classes
        self._classes, self._slots = classes, batches.runs[0].families.slots
        codes = np.full((len(classes.cards), 1), np.iinfo(kind := code_type(max(classes.cards))).max, kind)
        points, self._pieces, self._likelihoods, self.offset = {}, dict[int, list[Piece]](), NO_LIKELIHOODS, 0.0
        for member in dict.fromkeys([*evidence.likelihoods, *asked]):
            logs, ends = evidence.likelihoods.get(member, np.zeros(classes.cards[member])), evidence.ranges.get(member)
            if logs.max() == -np.inf:
                raise ImpossibleEvidenceError("The evidence has probability zero.")
            self.offset += logs.max() * (ends is None)
            if ends is not None and member in evidence.exact:
                points[member] = np.array(ends[:1])
            elif member in classes.scales and member not in asked and _is_blank(classes.scales[member], logs):
                codes[member] = logs.argmax()
            elif member in classes.scales:
                scale = classes.scales[member]
                self._pieces[member] = pieces_given(scale, evidence, member, member in asked, logs.max())
            elif np.isfinite(logs).sum() == 1:
                codes[member] = logs.argmax()
            elif member in evidence.likelihoods:
                self._likelihoods = self._likelihoods if self._likelihoods.size else np.ones(self._slots[-1])
                self._likelihoods[self._slots[member] : self._slots[member + 1]] = np.exp(logs - logs.max())
        case, stretch = scored(classes, Rows(codes, points))
        self._points, self.offset = points, self.offset + float(stretch[0])
        labels = [member for member in asked if member not in classes.scales]
        spelt = [*self._pieces, *labels[:-1]]
        weighs_numbers = bool(points or self._pieces)
        if weighs_numbers:
            spelt += classes.shifters
        if weighs_numbers and classes.covariates:
            spelt += [*labels, *(member for member in evidence.likelihoods if member in classes.covariates)]
        spelt = [member for member in dict.fromkeys(spelt) if case.levels[0, member] < 0]
        if math.prod(map(len, self._pieces.values())) > _MOST_BOXES:
            raise TooLargeError(_TOO_MANY_CELLS)
        self._rows, self._row_weights = self._spelt_out(case, spelt)
        if (self._rows.levels[0, list(evidence.likelihoods)] >= 0).all():
            self._likelihoods = NO_LIKELIHOODS  # they are all in the rows' weights, and rows without them share work
        # The covariates that the normal law sums out, and that so hear nothing from the numbers.
        self.open_covariates = [
            at for at in classes.covariates if weighs_numbers and (self._rows.levels[:, at] < 0).any()
        ]
        if self.open_covariates:
            notify("Unknown labels of a wide table act on its numbers by a normal law: this is close, not exact.")
        if len(self._pieces) > 1:
            notify(
                "Ranges or bins of several numbers are integrated numerically in a mixture: this is close, not exact."
            )
        numbers = list(classes.scales)
        self._numbers = [numbers.index(member) for member in self._pieces]
        self._weighed = [run.weigh(self._rows, self._numbers, self._likelihoods) for run in batches.runs]
        self._peak = max(each.logs.max() for each in self._weighed)

    def _spelt_out(self, rows: Scored, members: Sequence[int]) -> tuple[Scored, np.ndarray]:
        """A row for each possible way to fill these members, and the weight that the evidence gives it."""
        weights = np.ones(1)
        for member in members:
            states = self._classes.levels[member]
            if len(rows) * states > _MOST_ROWS:
                raise TooLargeError(_TOO_MANY_CELLS)
            own = self._likelihoods[self._slots[member] :][:states] if self._likelihoods.size else np.ones(states)
            weights = np.outer(weights, own).ravel()
            rows = rows.spelt_out(self._classes, [member]).take(np.flatnonzero(weights))
            weights = weights[weights > 0]
        return rows, weights

    def _boxes(self, weighed: Weighed) -> Iterator[tuple[tuple[Piece, ...], np.ndarray]]:
        """Each way to take one piece of every number, with its weight in each row and class."""
        weights = np.exp(weighed.logs - self._peak) * self._row_weights[:, None]
        boxes, sides = list(product(*self._pieces.values())), len(self._pieces)
        for box in boxes:
            fits = (self._rows.levels[:, list(self._pieces)] == [piece.kind for piece in box]).all(axis=1)
            own = weights * (fits * math.prod(piece.weight for piece in box))[:, None]
            if sides and (live := np.nonzero(own > (_NEGLIGIBLE if sides > 1 else 0)))[0].size:
                share = _POINTS_IN_ALL // (live[0].size * len(boxes) * len(self._weighed))
                uniforms = lattice(live[0].size, 1 if sides == 1 else int(np.clip(share, 1, _MOST_POINTS)), sides)
                own[live] *= self._inside(weighed, live, box, uniforms)[1].mean(axis=1)
            yield box, own

    def _inside(
        self, weighed: Weighed, places: tuple[np.ndarray, ...], box: Sequence[Piece], uniforms: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        lows, highs = (np.array([piece[end] for piece in box]) for end in (1, 2))
        return inside(weighed.means[places], np.linalg.cholesky(weighed.covariances[places]), lows, highs, uniforms)

    def _weights(self) -> list[np.ndarray]:
        weights = [sum((own for _, own in self._boxes(each)), np.zeros(each.logs.shape)) for each in self._weighed]
        _require_possible(sum(each.sum() for each in weights))
        return weights

    def log_evidence(self) -> float:
        return float(self.offset + self._peak + np.log(sum(each.sum() for each in self._weights())))

    def beliefs(self) -> np.ndarray:
        """Every label's posterior, by slot."""
        parts = list(zip(self._batches.runs, self._weights()))
        beliefs = sum(run.beliefs(self._rows, weights, self._likelihoods).sum(axis=0) for run, weights in parts)
        return np.asarray(beliefs / sum(weights.sum() for _, weights in parts))

    def posterior(self, members: Sequence[int]) -> np.ndarray:
        classes, table = self._classes, np.zeros([self._classes.cards[member] for member in members])
        # At most one label is not spelt out, and that takes a pass over the forests.
        last = [member for member in members if member not in classes.scales and self._rows.levels[0, member] < 0]
        for run, weighed in zip(self._batches.runs, self._weighed):
            for box, weights in self._boxes(weighed):
                states: dict[int, np.ndarray] = {member: self._rows.levels[:, member, None] for member in members}
                states |= {member: np.array(piece.state) for member, piece in zip(self._pieces, box)}
                states |= {
                    member: np.searchsorted(classes.scales[member].bins.cuts, point, "right")
                    for member, point in self._points.items()
                }
                masses = weights.sum(axis=1, keepdims=True)
                for member in last:
                    masses = run.beliefs(self._rows, weights, self._likelihoods)[
                        :, self._slots[member] : self._slots[member + 1]
                    ]
                    states[member] = np.arange(masses.shape[1])
                np.add.at(table, tuple(np.broadcast_to(states[member], masses.shape) for member in members), masses)
        _require_possible(table.sum())
        return np.asarray(table / table.sum())

    def draw(self, count: int, rng: np.random.Generator) -> Scored:
        boxes = [(at, box, own) for at, weighed in enumerate(self._weighed) for box, own in self._boxes(weighed)]
        masses = np.array([own.sum() for *_, own in boxes])
        _require_possible(masses.sum())
        parts = [self._rows.take(slice(0))]
        for (at, box, own), share in zip(boxes, rng.multinomial(count, masses / masses.sum())):
            if share:
                places = np.unravel_index(rng.choice(own.size, share, p=own.ravel() / own.sum()), own.shape)
                rows = self._rows.take(places[0])
                if box:
                    uniforms = rng.random((share, 1 if len(box) == 1 else _CANDIDATES, len(box)))
                    scores, weights = self._inside(self._weighed[at], places, box, uniforms)
                    scores = scores[np.arange(share), pick(np.log(weights + 1e-300), rng)]
                    rows.scores[:, self._numbers] = np.where([piece.kind == ORDINARY for piece in box], scores, np.nan)
                self._batches.runs[at].fill(rows, np.ascontiguousarray(places[1]), rng, self._likelihoods)
                parts.append(rows)
        levels, scores = np.vstack([each.levels for each in parts]), np.vstack([each.scores for each in parts])
        return replace(Scored(levels, scores, np.arange(count)).take(rng.permutation(count)), owners=np.arange(count))


def _require_possible(mass: float) -> None:
    if not mass > 0:
        raise ImpossibleEvidenceError("The evidence has probability zero.")
