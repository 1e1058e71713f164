"""Multiple imputation from a known truth, pooled by Rubin's rules."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import stats

import cliquewise as cw
from benchmarks.measuring import row, sized, table
from benchmarks.rlang import in_r

TRUTH = {"the mean": 1.0, "a slope": 1.0, "an interaction": 0.5}
DRAWS = sized(10, 2)
TABLES = sized(200, 1)
ROWS = sized(500, 60)

_MICE = """library(mice)
out <- do.call(rbind, lapply(split(d[c("x", "z", "y")], d$table), function(rows)
    complete(mice(rows, m=%d, maxit=1, seed=1, printFlag=FALSE), "long")[c("x", "z", "y")]))"""


def gapped(seed: int, skewed: bool = False) -> pl.DataFrame:
    """About 30% of y is hidden, more often where x is high. With `skewed`, nothing is normal and z has two states."""
    rng = np.random.default_rng(seed)
    x, z, noise = rng.normal(size=(3, ROWS))
    if skewed:
        x = rng.gamma(4, 0.5, ROWS) - 2
        z = np.sign(z)
        noise = rng.exponential(size=ROWS) - 1
    y = 1 + x + 0.5 * z + 0.5 * x * z + noise
    hidden = rng.random(ROWS) < 1 / (1 + np.exp(1 - x))
    return pl.DataFrame({"x": x, "z": z, "y": np.where(hidden, np.nan, y)}, nan_to_null=True)


def ours(rows: pl.DataFrame) -> list[pl.DataFrame]:
    return cw.learn_mixture(rows).impute(rows, draws=DRAWS, seed=0)


def covered(copies: Sequence[pl.DataFrame]) -> np.ndarray:
    """For each figure of the truth, whether the pooled 95% interval holds it."""
    estimates = []
    variances = []
    for copy in copies:
        x, z, y = copy.select("x", "z", "y").to_numpy().T
        design = np.column_stack([np.ones(y.size), x, z, x * z])
        slopes, [squares], *_ = np.linalg.lstsq(design, y)
        of_slopes = squares / (y.size - 4) * np.linalg.inv(design.T @ design).diagonal()
        estimates.append([y.mean(), *slopes[[1, 3]]])
        variances.append([y.var(ddof=1) / y.size, *of_slopes[[1, 3]]])
    within = np.mean(variances, axis=0)
    between = (1 + 1 / len(copies)) * np.var(estimates, axis=0, ddof=1)
    reach = stats.t.ppf(0.975, (len(copies) - 1) * (1 + within / between) ** 2) * np.sqrt(within + between)
    return np.abs(np.mean(estimates, axis=0) - list(TRUTH.values())) <= reach


def _report(truth: str, method: str, imputations: Sequence[Sequence[pl.DataFrame]]) -> None:
    row(truth, method, *(f"{share:.1%}" for share in np.mean([covered(copies) for copies in imputations], axis=0)))


def run() -> None:
    table("truth", "pooled 95% intervals cover", *TRUTH)
    for truth, skewed in (("normal", False), ("skewed", True)):
        cases = [gapped(seed, skewed) for seed in range(TABLES)]
        _report(truth, "a mixture", [ours(each) for each in cases])
        stacked = pl.concat([each.with_columns(table=at) for at, each in enumerate(cases)])
        theirs = in_r(_MICE % DRAWS, stacked)
        if theirs is not None:
            by_table = [list(each.iter_slices(ROWS)) for each in theirs.iter_slices(ROWS * DRAWS)]
            _report(truth, "R's mice, at its defaults", by_table)
