"""Synthetic rows, multiple imputation and odd cells, beside their peers."""

import numpy as np
import pandas as pd
import polars as pl
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

import cliquewise as cw
from benchmarks import pooling
from benchmarks.measuring import row, table, timed
from benchmarks.mixed import TABLES, as_matrix, splits
from benchmarks.rlang import in_r
from benchmarks.samples import DATA

_MICE = """library(mice)
out <- do.call(rbind, lapply(split(d[c("x", "z", "y")], d$table), function(rows)
    complete(mice(rows, m=%d, maxit=1, seed=1, printFlag=FALSE), "long")[c("x", "z", "y")]))"""


def detection() -> None:
    table("table", "detection", "closeness", "copies", "among test rows", "seconds")
    found = []
    for name in (*TABLES, "NHANES"):
        if name in TABLES:
            train, test = splits(name)
        else:
            found.append(np.mean(found, axis=0))
            row("mean", *(f"{each:.3f}" for each in found[-1]), "", "", "")
            rows = pd.read_csv(DATA / "surveys" / "nhanes.csv.gz").iloc[:, :-3].sample(frac=1, random_state=0)
            train, test = rows[len(rows) // 5 :], rows[: len(rows) // 5]
        made, seconds = timed(cw.synthesize, train)
        audit = cw.audit(train, made, test)
        found.append([audit.detection, audit.closeness])
        row(name, *(f"{each:.3f}" for each in found[-1]), f"{audit.copies:.2%}", f"{audit.chance_copies:.2%}", seconds)


def neural() -> None:
    try:
        from ctgan import TVAE
    except ImportError:
        print("\nctgan is not installed, so the neural synthesiser is left out.")
        return
    train, test = splits("adult")

    def theirs() -> pd.DataFrame:
        (peer := TVAE()).fit(
            train.astype(dict.fromkeys(labels := train.select_dtypes(exclude="number").columns, object)), labels
        )
        return peer.sample(len(train))

    table("Adult", "seconds", "detection")
    for name, work in (("cliquewise", lambda: cw.synthesize(train)), ("TVAE", theirs)):
        made, seconds = timed(work)
        row(name, seconds, f"{cw.audit(train, made, test).detection:.3f}")


def imputations(count: int = 100) -> None:
    table("pooled 95% intervals cover", *pooling.TRUTH)
    cases = [pooling.gapped(seed) for seed in range(count)]
    row(
        "a mixture",
        *(f"{each:.1%}" for each in np.mean([pooling.covered(pooling.ours(each)) for each in cases], axis=0)),
    )
    stacked = pl.concat([each.with_columns(table=at) for at, each in enumerate(cases)])
    if (theirs := in_r(_MICE % pooling.DRAWS, stacked)) is not None:
        copies = list(theirs.iter_slices(cases[0].height))
        covered = [pooling.covered(copies[at : at + pooling.DRAWS]) for at in range(0, len(copies), pooling.DRAWS)]
        row("R's mice, at its defaults", *(f"{each:.1%}" for each in np.mean(covered, axis=0)))


def _corrupted(rows: pd.DataFrame, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    changed = rows.copy()
    for name, column in rows.items():
        slipped = (
            column * 10.0 ** rng.choice([-1, 1], len(rows))
            if column.nunique() > 20 and column.dtype.kind in "if"
            else rng.permutation(column)
        )
        changed[name] = np.where(rng.random(len(rows)) < 0.01, slipped, column)
    return changed, ((changed != rows) & rows.notna()).any(axis=1).to_numpy()


def odd_cells() -> None:
    table("area for the rows with a corrupted cell", "`surprise`", "isolation forest", "Mahalanobis")
    for name in TABLES:
        rows, truth = _corrupted(splits(name)[0][:5000], np.random.default_rng(0))
        values = as_matrix().fit_transform(rows.fillna(rows.median(numeric_only=True)))
        centred = values - values.mean(axis=0)
        scores = (
            cw.learn_mixture(rows).surprise(rows).max(axis=1),
            -IsolationForest(random_state=0).fit(values).score_samples(values),
            (centred @ np.linalg.pinv(np.cov(values.T)) * centred).sum(axis=1),
        )
        row(name, *(f"{roc_auc_score(truth, each):.3f}" for each in scores))


def run() -> None:
    detection()
    odd_cells()
    imputations()
    neural()
