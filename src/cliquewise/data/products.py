"""Large matrix products, on our own threads."""

import numpy as np

from cliquewise.runtime.threads import parallel_map, spans

_BAND = 384  # rows: BLAS is at its full speed, and a few thousand make work for every core


def gram(values: np.ndarray) -> np.ndarray:
    """`values @ values.T`, which is the same on any number of threads."""
    if len(values) <= _BAND:
        return np.asarray(values @ values.T)
    products = np.empty((len(values), len(values)), values.dtype)

    def fill(span: tuple[int, int]) -> None:
        start, stop = span
        band = values[start:stop]
        products[start:stop, start:stop] = band @ band.T
        products[start:stop, stop:] = band @ values[stop:].T
        products[stop:, start:stop] = products[start:stop, stop:].T

    parallel_map(fill, spans(len(values), _BAND))
    return products
