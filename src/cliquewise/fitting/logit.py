"""A multinomial logit whose effects have standard normal priors.

The logit of a child's state under a condition is `child[state] @ effects @ design[:, condition]`. Counts have a row
for each state and a column for each condition.
"""

from collections.abc import Callable, Sequence

import numpy as np

from cliquewise.runtime.process import tuned_process

_MOST_STEPS = 60
_TOLERANCE = 0.02  # nats: a step that gains less ends the fit
_FLAT = 1e-13  # of the largest curvature: less is rounding
_SCALES = np.array([0.0, 0.03, 0.1, 0.3, 1.0])  # that the prior of a further term may be given
_LEAST_EVIDENCE = 1.0  # nats, for a further term; chance gives as much to about one in twenty-five


def _minimise(loss: Callable[[np.ndarray], tuple[float, np.ndarray]], size: int) -> np.ndarray:
    """The minimum of a convex loss whose curvature at zero is the identity."""
    from scipy.optimize import fmin_l_bfgs_b

    value, gradient = loss(np.zeros(size))
    # L-BFGS-B's first step has length one. In these units that is Newton's step.
    unit = float(np.linalg.norm(gradient))
    if unit**2 < _TOLERANCE:
        return np.zeros(size)

    def rescaled(point: np.ndarray) -> tuple[float, np.ndarray]:
        reached, slope = loss(point * unit) if point.any() else (value, gradient)
        return reached, slope * unit

    factor = _TOLERANCE / max(value, 1.0) / np.finfo(float).eps
    with tuned_process:  # that import may have loaded scipy's own BLAS
        point = fmin_l_bfgs_b(rescaled, np.zeros(size), factr=factor, pgtol=0, maxiter=_MOST_STEPS)[0]
    return np.asarray(point * unit)


def _principal_axes(curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues and eigenvectors, without the directions on which the rows have no bearing."""
    values, axes = np.linalg.eigh(curvature)
    first = np.searchsorted(values, _FLAT * values[-1], "right")
    return values[first:], axes[:, first:]


def fit_logit(design: np.ndarray, counts: np.ndarray, child: np.ndarray) -> np.ndarray:
    """The likeliest effects, as (states, terms): times the design they give logits. The first term is a constant."""
    sizes = counts.sum(axis=0)
    totals = counts.sum(axis=1) + 1 / len(counts)
    shares = totals / totals.sum()
    # At the start the curvature is a Kronecker product, which these two rotations make diagonal.
    centred = child - shares @ child
    design_curvature, design_axes = _principal_axes((design * sizes) @ design.T)
    child_curvature, child_axes = _principal_axes((centred.T * shares) @ centred)
    scale = 1 / np.sqrt(1 + child_curvature[:, None] * design_curvature)
    rotated_design = design_axes.T @ design
    rotated_child = child @ child_axes
    weighted_child = rotated_child.T * shares
    observed = rotated_child.T @ (counts @ rotated_design.T)
    without_effects = -counts.sum(axis=1) @ np.log(shares)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        effects = point.reshape(scale.shape) * scale
        odds = rotated_child @ effects @ rotated_design
        peaks = odds.max(axis=0)
        odds -= peaks
        np.exp(odds, out=odds)
        sums = shares @ odds
        odds *= sizes / sums
        gradient = weighted_child @ (odds @ rotated_design.T) + effects - observed
        value = without_effects + sizes @ (np.log(sums) + peaks) + np.vdot(effects, effects / 2 - observed)
        return float(value), (gradient * scale).ravel()

    best = _minimise(loss, scale.size).reshape(scale.shape) * scale
    effects = rotated_child @ best @ design_axes.T
    effects[:, 0] += np.log(shares) / design[0, 0]
    return np.asarray(effects)


def probabilities(effects: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Of each state under each condition."""
    logits = effects @ design
    odds = np.exp(logits - logits.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0))


def prior_scales(
    design: np.ndarray, counts: np.ndarray, child: np.ndarray, fitted: np.ndarray, blocks: Sequence[np.ndarray]
) -> list[float]:
    """For each block of further terms, the factor on its prior that the rows favour; zero if they do not need it.

    `fitted` holds the probabilities without any block. The marginal likelihood is taken to second order about them.
    """
    sizes = counts.sum(axis=0)
    expected = fitted * sizes
    uncertainty = sizes * (1 - (fitted**2).sum(axis=0))  # a condition that settles the child tells nothing
    covariance = (np.diag(expected.sum(axis=1)) - expected @ fitted.T) / max(uncertainty.sum(), 1e-300)
    child_curvature, child_axes = np.linalg.eigh(child.T @ covariance @ child)
    residuals = (child @ child_axes).T @ (counts - expected)
    weighted = design * uncertainty
    projector = np.linalg.inv(weighted @ design.T + np.eye(len(design))) @ weighted

    scales = []
    for block in blocks:
        new = block - (block @ projector.T) @ design  # the part that the present terms cannot stand in for
        curvature, axes = np.linalg.eigh((new * uncertainty) @ new.T)
        scores = (residuals @ new.T @ axes).ravel()
        variances = _SCALES[:, None] ** 2
        ratios = 1 + variances * np.outer(child_curvature.clip(0), curvature.clip(0)).ravel()
        evidence = (variances * scores**2 / ratios - np.log(ratios)).sum(axis=1) / 2
        scales.append(float(_SCALES[evidence.argmax()]) if evidence.max() > _LEAST_EVIDENCE else 0.0)
    return scales
