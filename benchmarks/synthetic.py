"""Synthetic rows and odd cells beside their peers, and what rows and saved models tell of their training rows."""

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

import cliquewise as cw
from benchmarks.measuring import row, sized, table, timed
from benchmarks.mixed import TABLES, as_matrix, splits
from benchmarks.samples import DATA
from cliquewise.synthesis.auditing.neighbours import Distance, Search
from cliquewise.synthesis.auditing.samples import read_sample
from cliquewise.synthesis.real import read_real
from cliquewise.tables.encode import load_table

_MOST_TO_TELL = 2000  # rows of each kind
_FEWEST_ROWS = 1000  # from which training rows must not be told from others


def _area(training: np.ndarray, held_out: np.ndarray) -> float:
    scores = np.nan_to_num(np.append(training, held_out))
    return float(roc_auc_score(np.arange(scores.size) < training.size, scores))


def _told_by_distance(train: pd.DataFrame, made: pd.DataFrame, test: pd.DataFrame) -> float:
    """The area under the curve for telling training rows from test rows by their distance to the synthetic ones."""
    real = read_real(load_table(train, {}), None)
    columns = [column for column in real.columns if column not in real.codes]
    search = Search(Distance(), columns, read_sample(made, real, {}, "synthetic"))
    probes = (read_sample(rows[:_MOST_TO_TELL], real, {}, "real") for rows in (train, test))
    return _area(*(-search.nearest(each)[:, 0] for each in probes))


def _judged(name: str, train: pd.DataFrame, test: pd.DataFrame) -> tuple[float, float]:
    made, seconds = timed(cw.synthesize, train)
    audit = cw.audit(train, made, test)
    figures = audit.detection, audit.closeness, _told_by_distance(train, made, test)
    verdict = "; ".join(f"{each.kind} {each.column or ''}".strip() for each in audit.findings) or "passed"
    row(name, len(train), *(f"{each:.3f}" for each in figures), verdict, seconds)
    return audit.detection, audit.closeness


def detection() -> None:
    table("table", "rows", "detection", "closeness", "told by distance", "audit", "seconds")
    means = np.mean([_judged(name, *splits(name)) for name in TABLES], axis=0)
    row("mean", "", *(f"{each:.3f}" for each in means), "", "", "")
    rows = pd.read_csv(DATA / "surveys" / "nhanes.csv.gz").iloc[:, :-3].sample(frac=1, random_state=0)
    rows = rows[: sized(len(rows), 200)]
    _judged("NHANES", rows[len(rows) // 5 :], rows[: len(rows) // 5])


def saved_models() -> None:
    table("told by likelihood", "rows", "mixture", "network")
    for name in TABLES:
        train, test = splits(name)
        for count in (_FEWEST_ROWS, len(train)) if len(train) > _FEWEST_ROWS else sized((), (len(train),)):
            others = pd.concat([test, train[count:]])[:_MOST_TO_TELL]
            members = train[: min(count, _MOST_TO_TELL)]
            models = cw.learn_mixture(train[:count]), cw.learn(train[:count])
            areas = [_area(model.log_likelihood(members), model.log_likelihood(others)) for model in models]
            row(name, count, *(f"{each:.3f}" for each in areas))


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
    saved_models()
    odd_cells()
    neural()
