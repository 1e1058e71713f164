"""Multiple imputation from a known truth, pooled by Rubin's rules."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import stats

import cliquewise as cw

TRUTH = {"the mean": 1.0, "a slope": 1.0, "an interaction": 0.5}
DRAWS = 10


def gapped(seed: int, rows: int = 500) -> pl.DataFrame:
    """About 30% of y is hidden, more often where x is high."""
    rng = np.random.default_rng(seed)
    x, z, noise = rng.normal(size=(3, rows))
    y = np.where(rng.random(rows) < 1 / (1 + np.exp(1 - x)), np.nan, 1 + x + 0.5 * z + 0.5 * x * z + noise)
    return pl.DataFrame({"x": x, "z": z, "y": y}, nan_to_null=True)


def ours(table: pl.DataFrame) -> list[pl.DataFrame]:
    return cw.learn_mixture(table).impute(table, draws=DRAWS, seed=0)


def covered(copies: Sequence[pl.DataFrame]) -> np.ndarray:
    estimates, variances = [], []
    for x, z, y in (copy.select("x", "z", "y").to_numpy().T for copy in copies):
        design = np.column_stack([np.ones(y.size), x, z, x * z])
        slopes, [squares], *_ = np.linalg.lstsq(design, y)
        estimates.append([y.mean(), *slopes[[1, 3]]])
        variances.append(
            [y.var(ddof=1) / y.size, *(squares / (y.size - 4) * np.linalg.inv(design.T @ design).diagonal())[[1, 3]]]
        )
    within, between = np.mean(variances, axis=0), (1 + 1 / len(copies)) * np.var(estimates, axis=0, ddof=1)
    reach = stats.t.ppf(0.975, (len(copies) - 1) * (1 + within / between) ** 2) * np.sqrt(within + between)
    return np.abs(np.mean(estimates, axis=0) - list(TRUTH.values())) <= reach
