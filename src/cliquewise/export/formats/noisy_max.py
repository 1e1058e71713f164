"""Noisy-MAX: each parent, and a leak, draws a state of the child on its own, and the child takes the highest."""

from collections.abc import Sequence

import numpy as np


def noisy_max(leak: np.ndarray, effects: Sequence[np.ndarray]) -> np.ndarray:
    """The full table, from each draw's cumulative probabilities. An effect has a row for each state of its parent."""
    at_most = leak
    for effect in effects:
        at_most = at_most[..., None, :] * effect
    return np.diff(at_most, axis=-1, prepend=0)
