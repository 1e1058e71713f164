"""What `surprise` costs: beside boosting on a wide table, as columns are added, and in memory beside `predict`."""

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingRegressor

import cliquewise as cw
from benchmarks.measuring import alone, best_seconds, ratios, report, sized
from benchmarks.simulations import districts


def houses(rows: int, columns: int) -> pl.DataFrame:
    """Areas, of which some are zero for many rows, grades and labels, all driven by a district and four factors."""
    rng = np.random.default_rng(0)
    district, trait = districts(rng, rows)
    cells = {"district": np.char.add("d", district.astype(str))}
    for at in range(1, columns):
        if at % 7 in (1, 2):
            cells[f"size {at}"] = np.round(500 * np.exp(0.4 * trait()))
        elif at % 7 == 3:
            cells[f"area {at}"] = np.round(500 * np.exp(0.4 * trait())) * (trait() > 0)
        elif at % 7 in (4, 5):
            cells[f"grade {at}"] = np.digitize(trait(), [-1.5, -0.5, 0.5, 1.5])
        else:
            cells[f"kind {at}"] = np.array(list("abcd"))[np.argmax([trait() for _ in range(4)], axis=0)]
    return pl.DataFrame(cells)


def _beside_boosting() -> None:
    rows = houses(sized(2900, 120), sized(80, 8))
    new = sized(600, 20)
    model = cw.learn_mixture(rows[new:])
    features = rows[new:].drop("size 1").with_columns(pl.col(pl.String).cast(pl.Categorical))
    boosting = HistGradientBoostingRegressor(max_iter=sized(100, 2))
    times = best_seconds(lambda: model.surprise(rows[:new]), lambda: boosting.fit(features, rows[new:]["size 1"]))
    report(f"`surprise`, {new} x {rows.width}", "boosting's fit to the other rows", *times, 3)


def _as_columns_are_added() -> None:
    wide = houses(sized(5000, 60), sized(200, 10))
    narrow = wide[:, : sized(20, 3)]
    of_wide = cw.learn(wide, method="greedy", treewidth=2)
    of_narrow = cw.learn(narrow, method="greedy", treewidth=2)
    times = best_seconds(lambda: of_wide.surprise(wide), lambda: of_narrow.surprise(narrow))
    report(f"`surprise`, a network of {wide.width} columns", f"{narrow.width} columns", *times, 15)


def _with_many_labels(question: str) -> None:
    model = cw.from_factors({("shop", "side"): np.random.default_rng(0).random((1000, 2))})
    rows = model.sample(sized(1_000_000, 100), seed=0)
    if question == "surprise":
        model.surprise(rows)
    else:
        model.predict(rows, "shop")


def run() -> None:
    ratios()
    _beside_boosting()
    _as_columns_are_added()
    peaks = [alone(_with_many_labels, question)[1] for question in ("surprise", "predict")]
    report("`surprise`, 1,000,000 rows with 1,000 labels", "`predict`", *peaks, 1.5, "MB")
