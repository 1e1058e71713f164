"""The nine tables of numbers and labels, whose last column is the one to predict, and the peers on them."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.measuring import sized
from benchmarks.samples import DATA, TINY_ROWS

TABLES = sized(("mpg", "diabetes", "vehicle", "wine", "abalone", "cpu", "california", "adult", "diamonds"), ("mpg",))
MANY_VALUES = 20


def splits(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = sized(None, TINY_ROWS)
    train, test = (pd.read_csv(DATA / "mixed" / f"{name}.{part}.csv.gz", nrows=rows) for part in ("train", "test"))
    return train, test


def is_number(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and column.nunique() > 2


def as_matrix() -> Any:
    numbers, labels = make_column_selector(dtype_include="number"), make_column_selector(dtype_exclude="number")
    indicators = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer((StandardScaler(), numbers), (indicators, labels))


def rmse(estimates: Any, truth: Any) -> float:
    return float(np.sqrt(np.mean((np.asarray(estimates) - np.asarray(truth)) ** 2)))


def peer_error(boosted: bool, train: pd.DataFrame, test: pd.DataFrame) -> float:
    target = train.columns[-1]
    known, asked = (part.drop(columns=target).fillna(train.median(numeric_only=True)) for part in (train, test))
    if is_number(train[target]):
        peer = HistGradientBoostingRegressor(random_state=0) if boosted else LinearRegression()
        return rmse(make_pipeline(as_matrix(), peer).fit(known, train[target]).predict(asked), test[target])
    peer = (
        HistGradientBoostingClassifier(early_stopping=True, random_state=0)
        if boosted
        else LogisticRegression(max_iter=2000)
    )
    return float(
        log_loss(test[target], make_pipeline(as_matrix(), peer).fit(known, train[target]).predict_proba(asked))
    )


def our_error(model: Any, train: pd.DataFrame, test: pd.DataFrame) -> tuple[float, np.ndarray]:
    """Also, where the target has many values, whether each row's 90% interval covers it."""
    target = train.columns[-1]
    if not is_number(train[target]):
        chances = model.predict_proba(test, target)
        own = chances.to_numpy()[np.arange(len(test)), chances.columns.get_indexer(test[target])]
        return float(-np.log(own).mean()), np.empty(0, bool)
    found = model.estimate(test, target, interval=0.9)
    covered = ((found["low"] <= test[target]) & (test[target] <= found["high"])).to_numpy()
    return rmse(found["estimate"], test[target]), covered[: len(test) * (train[target].nunique() > MANY_VALUES)]


def geometric_mean(values: list[float]) -> float:
    return float(np.exp(np.mean(np.log(values))))
