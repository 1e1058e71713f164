"""Each class's normal law, from its sums of products."""

from __future__ import annotations

import numpy as np

from cliquewise.model.mixture import Classes, Setting

_LEAST_VARIANCE = 1e-5  # of a score, given the others
_LEAST_COVARIATE_VARIANCE = 0.01  # a class in which a label is nearly constant still meets its other states
_ROWS_FOR_A_CENTRE = 0.05  # imagined, at the middle of the table
_ROWS_FOR_COVARIATES = 1000.0  # imagined: their slopes differ among classes only in a long table


def _regression(products: np.ndarray, ridge: np.ndarray, rows: float) -> tuple[np.ndarray, np.ndarray]:
    """In each class, the coefficients of the first columns for the others, and the covariance of what they leave.

    The first column is a constant. The coefficients are shrunk toward those that the classes share by `ridge` rows
    each, and the covariance toward the pooled one by `rows`.
    """
    inputs = ridge.size
    outputs = products.shape[1] - inputs
    sizes = products[:, 0, 0]
    within = (products - products[:, :, :1] * products[:, :1] / (sizes[:, None, None] + 1e-9)).sum(axis=0)
    shared = np.zeros((inputs, outputs))
    shared[1:] = np.linalg.solve(within[1:inputs, 1:inputs] + np.eye(inputs - 1), within[1:inputs, inputs:])
    pulls = products[:, :inputs, inputs:] + ridge[:, None] * shared
    coefficients = np.linalg.solve(products[:, :inputs, :inputs] + np.diag(ridge), pulls)

    scatter = products[:, inputs:, inputs:] + (shared.T * ridge) @ shared - pulls.mT @ coefficients
    scatter = (scatter + scatter.mT) / 2
    pooled = scatter.sum(axis=0) / max(sizes.sum() - len(sizes), sizes.sum() / 2)
    pooled += (np.diag(pooled.diagonal()) - pooled) * (outputs / (outputs + sizes.sum())) ** 2
    return coefficients, (scatter + rows * pooled) / (np.maximum(sizes - min(rows, 1), 0) + rows)[:, None, None]


def _roots(covariances: np.ndarray, least: float) -> np.ndarray:
    """The lower Cholesky factors of the precisions."""
    return np.linalg.cholesky(np.linalg.inv(covariances + least * np.eye(covariances.shape[1])))


def fit_normals(classes: Classes, products: np.ndarray, setting: Setting) -> tuple[np.ndarray, np.ndarray]:
    """A run's means and roots, from the lower triangles of its `products` of terms, scores and covariates."""
    terms = int(classes.first_terms[-1])
    numbers = len(classes.scales)
    products = products + np.tril(products, -1).mT
    of_terms = [min(_ROWS_FOR_A_CENTRE, setting.numbers), *[setting.numbers] * (terms - 1)]
    inputs = np.r_[:terms, terms + numbers : products.shape[1]]
    order = np.r_[inputs, terms : terms + numbers]

    ridge = np.array(of_terms + [_ROWS_FOR_COVARIATES] * len(classes.covariates))
    means, covariances = _regression(products[:, order[:, None], order], ridge, setting.numbers)
    if setting.apart:
        covariances *= np.eye(numbers)
    roots = _roots(covariances, _LEAST_VARIANCE)
    if classes.covariates:
        slopes = means[:, terms:]
        centres, spreads = _regression(products[:, inputs[:, None], inputs], ridge[:terms], _ROWS_FOR_COVARIATES)
        means = np.concatenate([means[:, :terms] + centres @ slopes, centres], axis=2)
        roots = np.block(
            [[roots, np.zeros(slopes.mT.shape)], [-slopes @ roots, _roots(spreads, _LEAST_COVARIATE_VARIANCE)]]
        )
    return np.moveaxis(means, 0, -1), np.moveaxis(roots, 0, -1)
