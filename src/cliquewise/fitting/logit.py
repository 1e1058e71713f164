"""A multinomial logit whose effects have standard normal priors.

The logit of a child's state under a condition is `child[state] @ effects @ design[:, condition]`. Counts have a row
for each state and a column for each condition.
"""

from collections.abc import Callable, Sequence

import numpy as np

_MOST_STEPS = 60
_TOLERANCE = 0.02  # nats: a step that gains less ends the fit
_SCALES = np.array([0.0, 0.03, 0.1, 0.3, 1.0])  # that the prior of a further term may be given
_LEAST_EVIDENCE = 1.0  # nats, for a further term; chance gives as much to about one in twenty-five


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    """Over the first axis."""
    logits = logits - logits.max(axis=0)
    return np.asarray(logits - np.log(np.exp(logits).sum(axis=0)))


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
    point = fmin_l_bfgs_b(rescaled, np.zeros(size), factr=factor, pgtol=0, maxiter=_MOST_STEPS)[0]
    return np.asarray(point * unit)


def fit_logit(design: np.ndarray, counts: np.ndarray, child: np.ndarray) -> np.ndarray:
    """The likeliest effects, as (states, terms): times the design they give logits. The first term is a constant."""
    sizes = counts.sum(axis=0)
    totals = counts.sum(axis=1) + 1 / len(counts)
    shares = totals / totals.sum()
    offset = np.log(shares)[:, None]
    # At the start the curvature is a Kronecker product, which these two rotations make diagonal.
    design_curvature, design_axes = np.linalg.eigh((design * sizes) @ design.T)
    child_curvature, child_axes = np.linalg.eigh(child.T @ (np.diag(shares) - np.outer(shares, shares)) @ child)
    scale = 1 / np.sqrt(1 + np.outer(child_curvature.clip(0), design_curvature.clip(0)))
    rotated_design = design_axes.T @ design
    rotated_child = child @ child_axes

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        effects = point.reshape(scale.shape) * scale
        logs = _log_softmax(offset + (rotated_child @ effects) @ rotated_design)
        gradient = rotated_child.T @ ((np.exp(logs) * sizes - counts) @ rotated_design.T) + effects
        return float(np.vdot(effects, effects) / 2 - np.vdot(counts, logs)), (gradient * scale).ravel()

    best = _minimise(loss, scale.size).reshape(scale.shape) * scale
    effects = rotated_child @ best @ design_axes.T
    effects[:, 0] += offset[:, 0] / design[0, 0]
    return np.asarray(effects)


def probabilities(effects: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Of each state under each condition."""
    return np.exp(_log_softmax(effects @ design))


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
    projector = np.linalg.solve(weighted @ design.T + np.eye(len(design)), weighted)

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
