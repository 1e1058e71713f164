"""Random numbers as a function of a counter (SplitMix64), so that no result depends on how work is divided."""

import numpy as np

from cliquewise.kernels.jit import inlined

STEP = np.uint64(0x9E3779B97F4A7C15)


@inlined
def scramble(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inlined
def uniform_at(seed: np.uint64, counter: int) -> float:
    """The number in [0, 1) at this place in the seed's stream."""
    return np.int64(scramble(seed + np.uint64(counter) * STEP) >> np.uint64(11)) * 2.0**-53
