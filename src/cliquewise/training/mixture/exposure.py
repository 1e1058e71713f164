"""How far a mixture gives its training rows away: the chance that one is likelier than a new row, less a half."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from cliquewise.inference.mixture.batches import Batches
from cliquewise.model.mixture import Classes, Run
from cliquewise.training.mixture.runs import Runs, Sample, held_out_logs

_MOST_EXPOSURE = 0.05  # an area of 0.55 under the curve
_FEWEST_ROWS = 1000  # in a smaller table even one class goes past that, and holding to it would ruin predictions
_LEAST_FOR_CLASSES = 0.02  # however much one class already takes
_MOST_ROWS = 2000  # of the training rows, that it is measured on
_MIDDLE_HALF = 1.349  # of a normal law, in deviations

_private: ContextVar[bool] = ContextVar("private", default=False)


@contextmanager
def never_handed_over() -> Iterator[None]:
    """A mixture that is learned inside the block is only drawn from, so no one can ask it for a likelihood."""
    token = _private.set(True)
    try:
        yield
    finally:
        _private.reset(token)


def is_private() -> bool:
    """Whether the mixture that is being learned will only be drawn from."""
    return _private.get()


def is_limited(runs: Runs, held_out: Sample) -> bool:
    """Whether a mixture of these rows is held to the limit."""
    return not is_private() and round(runs.sample.weights.sum() + held_out.weights.sum()) >= _FEWEST_ROWS


def _area(training: np.ndarray, training_weights: np.ndarray, held_out: np.ndarray, weights: np.ndarray) -> float:
    """The chance that a training row has the higher log-likelihood, with a tie as half."""
    order = np.argsort(held_out)
    reached = np.append(0, np.cumsum(weights[order])) / weights.sum()
    below = sum(reached[np.searchsorted(held_out[order], training, side)] for side in ("left", "right"))
    return float(np.average(below / 2, weights=training_weights))


def _stretches(classes: Classes, sample: Sample) -> np.ndarray:
    """What each row's log-likelihood gains by the change from scores to values."""
    total = np.zeros(len(sample.rows))
    for scale, scores in zip(classes.scales.values(), sample.rows.scores.T):
        known = ~np.isnan(scores)
        total[known] += scale.scored(scale.valued(scores[known]))[1]
    return total


class Exposure:
    """It is measured beside that of one class on the same rows, which cancels most of the luck of the split."""

    def __init__(self, runs: Runs, held_out: Sample) -> None:
        self._classes = runs.classes
        self._held_out = held_out
        some = np.arange(0, len(runs.sample.rows), len(runs.sample.rows) // _MOST_ROWS + 1)
        self._training = Sample(runs.sample.rows.take(some), runs.sample.weights[some])
        self._stretches = _stretches(runs.classes, self._training)
        self._held_stretches = _stretches(runs.classes, held_out)
        logs = held_out_logs(runs.classes, runs.pooled, self._training) + self._stretches
        held_logs = held_out_logs(runs.classes, runs.pooled, held_out) + self._held_stretches
        self._of_one_class = _area(logs, self._training.weights, held_logs, held_out.weights)

        # As Akaike showed, training rows are likelier than new ones by a nat for each parameter, over all the rows.
        rows = runs.sample.weights.sum() + held_out.weights.sum()
        self._share = runs.sample.weights.sum() / rows  # the final runs spread their parameters over all the rows
        numbers = len(runs.classes.scales)
        for_each_number = numbers / 2 + runs.classes.first_terms[-1] + len(runs.classes.covariates)
        knots = sum(scale.values.size for scale in runs.classes.scales.values())
        parameters = runs.pooled.tables.size / 2 + numbers * for_each_number + knots
        deviation = max(float(np.ptp(np.quantile(logs, [0.25, 0.75]))) / _MIDDLE_HALF, 1.0)
        unavoidable = float(ndtr(parameters / rows / (math.sqrt(2) * deviation))) - 0.5
        self._allowed = max(_MOST_EXPOSURE - unavoidable, _LEAST_FOR_CLASSES)

    def excess(self, runs: Sequence[Run], held_logs: np.ndarray) -> float:
        """By how much these runs together, which give the held-out rows `held_logs`, expose more than they may."""
        logs = Batches(replace(self._classes, runs=tuple(runs))).log_likelihoods(self._training.rows)
        logs += self._stretches
        area = _area(logs, self._training.weights, held_logs + self._held_stretches, self._held_out.weights)
        return float(max(self._share * (area - self._of_one_class) - self._allowed, 0.0))
