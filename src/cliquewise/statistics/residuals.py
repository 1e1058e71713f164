"""What is left of some columns once others are allowed for."""

from __future__ import annotations

import numpy as np

_NOTHING_LEFT = 1e-9  # of a variance of about one


def residuals(values: np.ndarray, design: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, int]:
    """By weighted least squares, with a row of `values` or `design` for each column; and the design's rank."""
    if not len(design):
        return values, 0
    scaled, total = design if (weights == 1).all() else design * np.sqrt(weights), weights.sum()
    spreads, axes = np.linalg.eigh(scaled @ scaled.T / total)  # a product with its own transpose costs half
    kept = spreads > _NOTHING_LEFT * max(spreads[-1], 1)
    slopes = ((values * (weights / total)) @ design.T) @ (axes[:, kept] / spreads[kept]) @ axes[:, kept].T
    return values - slopes @ design, int(kept.sum())


def centred(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.asarray(values - (values @ weights / weights.sum())[:, None])


def whitened(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row with variance one and apart from those before it. A row with nothing left is dropped."""
    products, mixes = (values * (weights / weights.sum())) @ values.T, np.empty((0, len(values)))
    for mix in np.eye(len(values)):
        mix = mix - (mixes @ products @ mix) @ mixes
        if (variance := mix @ products @ mix) > _NOTHING_LEFT:
            mixes = np.vstack([mixes, mix / np.sqrt(variance)])
    return np.asarray(mixes @ values)
