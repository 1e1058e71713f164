"""`explain` against enumeration, and its time beside shap's sampling explainer on boosting."""

import math
from functools import partial
from typing import Any

import arff
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import cliquewise as cw
from benchmarks.measuring import ratios, report, row, sized, table, timed
from benchmarks.mixed import is_number, splits
from benchmarks.samples import DATA

ROWS_TIMED = sized(20, 1)  # each row is explained by itself on both sides, so the time goes with their number
ROWS_CHECKED = sized(10, 1)
COLUMNS = sized(20, 4)
LEARNERS = {"mixture": partial(cw.learn_mixture, classes=sized(None, 2)), "network": cw.learn}


def _enumerated(model: Any, case: pd.DataFrame, target: str) -> np.ndarray:
    """Shapley's formula for one row, on `estimate` of every subset of its cells."""
    cells = case.drop(columns=target)
    count = cells.shape[1]
    subsets = np.arange(2**count)
    shown = (subsets[:, None] >> np.arange(count)) % 2 == 1
    payoffs = model.estimate(cells.iloc[0 * subsets].reset_index(drop=True).where(shown), target).to_numpy()
    weights = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)] + [0])[shown.sum(axis=1)]
    return np.array([(payoffs[subsets | 1 << at] - payoffs) @ weights for at in range(count)])


def accuracy() -> None:
    table("table", "columns", "model", "subsets", "worst part's error, of the largest part: mean", "worst row")
    for name, columns, samples in sized([("wine", 10, (None, 192)), ("cpu", 13, (None,))], [("mpg", 4, (None,))]):
        train, test = (part.iloc[:, -columns:].dropna() for part in splits(name))
        target = train.columns[-1]
        for kind, learn in LEARNERS.items():
            model = learn(train)
            exact = np.array([_enumerated(model, test[at : at + 1], target) for at in range(ROWS_CHECKED)])
            for count in samples:
                parts = model.explain(test[:ROWS_CHECKED], target, samples=count).to_numpy()
                errors = np.abs(parts - exact).max(axis=1) / np.abs(exact).max(axis=1)
                row(name, columns, kind, count or "by default", f"{errors.mean():.2g}", f"{errors.max():.2g}")


def _tables() -> dict[str, tuple[pd.DataFrame, list[str]]]:
    """Each with its targets."""
    with (DATA / "tables" / "credit.g.arff").open() as file:
        stored = arff.load(file)
    credit = pd.DataFrame(stored["data"], columns=[name for name, _ in stored["attributes"]])
    credit = credit.drop(columns="foreign_worker").iloc[:, -COLUMNS:]
    ratings = pd.read_csv(DATA / "surveys" / "bfi.csv").iloc[:, :COLUMNS].dropna()
    tables = {
        "credit": (credit, ["class", "credit_amount"]),
        "bfi": (ratings, ["N5"]),
        "vehicle": (splits("vehicle")[0], ["Class"]),
    }
    return sized(tables, {"credit": (credit, ["class"])})


def _shap_seconds(frame: pd.DataFrame, target: str) -> float:
    import shap

    known = frame.drop(columns=target)
    labels = np.array([not pd.api.types.is_numeric_dtype(known[name]) for name in known])
    matrix = known.apply(lambda cells: cells.factorize(sort=True)[0] if cells.name in known.columns[labels] else cells)
    matrix = matrix.to_numpy(float)
    if is_number(frame[target]):
        answer = HistGradientBoostingRegressor(categorical_features=labels).fit(matrix, frame[target]).predict
    else:
        peer = HistGradientBoostingClassifier(categorical_features=labels).fit(matrix, frame[target])

        def answer(rows: np.ndarray) -> np.ndarray:
            return peer.decision_function(rows).reshape(len(rows), -1)[:, -1]

    return timed(shap.SamplingExplainer(answer, matrix).shap_values, matrix[:ROWS_TIMED], silent=True)[1]


def speed() -> None:
    ratios()
    for name, (frame, targets) in _tables().items():
        models = {kind: learn(frame) for kind, learn in LEARNERS.items()}
        for target in targets:
            peer = _shap_seconds(frame, target) / ROWS_TIMED
            for kind, model in models.items():
                model.explain(frame.iloc[:1, :2], target)  # loads the kernels
                ours = timed(model.explain, frame[:ROWS_TIMED], target)[1] / ROWS_TIMED
                report(f"a row of {name}, {frame.shape[1]} columns, {target}: {kind}", "shap", ours, peer, 1)


def run() -> None:
    accuracy()
    speed()
