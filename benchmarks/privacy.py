"""Private synthesis: error and time beside AIM and MST with declared domains, and a raw table with nothing declared."""

import json
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline

import cliquewise as cw
from benchmarks.measuring import ratios, report, row, sized, table
from benchmarks.mixed import as_matrix, splits
from benchmarks.private_peers import aim, mst, triple_error
from benchmarks.samples import DATA, density_array
from cliquewise.privacy.accounts import rho_for

EPSILONS = sized((0.1, 1.0, 10.0), (1.0,))
RUNS = sized(3, 1)
SMALL_RUNS = sized(40, 1)
BINS = 32  # of equal width, by which the raw table's numbers are judged

# The error and processor seconds of one run at epsilon 1, of the scripts in mbi's repository at 1.3.0. AIM's workload
# was the triples of up to 10,000 cells. On Adult it had not finished in an hour, with its model capped at 1 MB.
RECORDED = {("Adult", "MST"): (0.179, 100.0), ("nltcs", "MST"): (0.283, 11.0), ("nltcs", "AIM"): (0.0131, 1866.0)}

Coded = tuple[np.ndarray, list[int]]  # codes of shape (columns, rows), and each column's number of states


def adult() -> Coded:
    frame = pl.read_csv(DATA / "private" / "adult.csv.gz")[:, : sized(None, 3)]
    cards = json.loads((DATA / "private" / "adult-domain.json").read_text())
    return frame.to_numpy().T, [cards[name] for name in frame.columns]


def nltcs() -> Coded:
    codes = np.vstack([density_array("nltcs", split) for split in ("train", "valid", "test")]).T[: sized(None, 3)]
    return codes, [2] * len(codes)


def coronary() -> Coded:
    codes = pl.read_csv(DATA / "contingency" / "coronary.csv").select(pl.all().rank("dense") - 1).to_numpy().T
    return codes, [2] * len(codes)


def ours(codes: np.ndarray, cards: list[int], epsilon: float) -> np.ndarray:
    types = {f"x{at}": list(range(card)) for at, card in enumerate(cards)}
    rows = cw.synthesize(codes.T, epsilon=epsilon, types=types, threads=1)
    return rows.drop_nulls().to_numpy().T


def trial(method: Callable[..., np.ndarray], coded: Coded, runs: int, *arguments: Any) -> tuple[float, float]:
    """The mean error, and the mean processor seconds."""
    start = time.process_time()
    drawn = [method(*coded, *arguments) for _ in range(runs)]
    seconds = (time.process_time() - start) / runs
    return float(np.mean([triple_error(coded[0], each, coded[1]) for each in drawn])), seconds


def declared_domains() -> None:
    rng = np.random.default_rng(0)
    ours(*coronary(), 1.0)  # loads the kernels
    figures = dict(RECORDED)
    table("table", "epsilon", "error", "seconds", "AIM's error", "MST's error")
    for name, coded, runs in (
        ("Adult", adult(), RUNS),
        ("nltcs", nltcs(), 2 * RUNS),
        ("coronary", coronary(), SMALL_RUNS),
    ):
        for epsilon in EPSILONS:
            count = runs if epsilon == 1 else -(-runs // 3)
            found = {"ours": trial(ours, coded, count, epsilon)}
            if name == "coronary":
                found["AIM"] = trial(aim, coded, count, rho_for(epsilon, 1e-9), rng)
                found["MST"] = trial(mst, coded, count, rho_for(epsilon, 1e-9), rng)
            if epsilon == 1:
                figures |= {(name, method): figure for method, figure in found.items()}
                found = {method: figure for (each, method), figure in figures.items() if each == name}
            row(name, epsilon, *found["ours"], *(found[peer][0] if peer in found else "" for peer in ("AIM", "MST")))
    ratios()
    for name, peer, at_most in (("Adult", "MST", 0.9), ("nltcs", "AIM", 1.05), ("coronary", "AIM", 1.05)):
        report(f"error on {name}", peer, figures[name, "ours"][0], figures[name, peer][0], at_most, unit="")
    for name, peer, at_most in (("Adult", "MST", 1.0), ("nltcs", "AIM", 0.05)):
        report(f"time on {name}", f"{peer}, as recorded", figures[name, "ours"][1], figures[name, peer][1], at_most)


def judged(rows: pd.DataFrame, real: pd.DataFrame) -> Coded:
    """In the real table's labels and range. Any other label, or a gap, is one more state."""
    codes = []
    cards = []
    for name, column in real.items():
        if pd.api.types.is_numeric_dtype(column):
            cuts = np.linspace(column.min(), column.max(), BINS + 1)[1:-1]
            codes.append(np.searchsorted(cuts, rows[name].astype(float), "right"))
            cards.append(BINS)
        else:
            labels = pd.Index(column.unique())
            codes.append(labels.get_indexer(rows[name]) + 1)
            cards.append(len(labels) + 1)
    return np.array(codes), cards


def accuracy(train: pd.DataFrame, test: pd.DataFrame) -> float:
    classifier = make_pipeline(as_matrix(), HistGradientBoostingClassifier(early_stopping=True, random_state=0))
    classifier.fit(train.drop(columns="income"), train["income"])
    return float(classifier.score(test.drop(columns="income"), test["income"]))


def raw_table() -> None:
    train, test = (sized(part, part[["age", "sex", "income"]]) for part in splits("adult"))
    epsilon = sized(1.0, 10.0)
    numbers = train.select_dtypes("number")
    declared = {
        "bounds": {name: (column.min(), column.max()) for name, column in numbers.items()},
        "types": {name: sorted(column.unique()) for name, column in train.drop(columns=numbers.columns).items()},
    }
    real = judged(train, train)
    table("raw Adult", "error", "a classifier's accuracy")
    row("the real rows", "", accuracy(train, test))
    for name, options in (("labels and bounds declared", declared), ("nothing declared", {})):
        drawn = [cw.synthesize(train, epsilon=epsilon, threads=1, **options) for _ in range(RUNS)]
        errors = [triple_error(real[0], judged(rows, train)[0], real[1]) for rows in drawn]
        row(name, float(np.mean(errors)), float(np.mean([accuracy(rows, test) for rows in drawn])))


def run() -> None:
    declared_domains()
    raw_table()
