"""The epsilon that many private runs show, on two tables that differ in one extreme row; and with faults put in."""

import contextlib
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl
from scipy.stats import beta

import cliquewise as cw
from benchmarks.measuring import row, sized, table
from cliquewise.privacy.accounts import Accounts, Noisy

CLAIMED = 1.0
ROWS = 900
STRANGER = {"town": "Zanzibar", "children": 10**6}
RUNS = sized(400, 2)
FAULTY_RUNS = sized(60, 2)
EVENTS = 10


def _without_noise() -> Any:
    """The budget is still charged, and labels still face their threshold."""
    paid_noisy = Accounts.noisy
    paid_frequent = Accounts.frequent

    def noisy(accounts: Accounts, counts: np.ndarray, rho: float) -> Noisy:
        return Noisy(counts.astype(float), paid_noisy(accounts, counts, rho).deviation)

    def frequent(accounts: Accounts, counts: np.ndarray, rho: float, delta: float) -> tuple[np.ndarray, Noisy]:
        kept, paid = paid_frequent(accounts, counts, rho, delta)
        return kept, Noisy(counts[kept].astype(float), paid.deviation)

    return patch.multiple(Accounts, noisy=noisy, frequent=frequent)


def _every_label(accounts: Accounts, counts: np.ndarray, rho: float, delta: float) -> tuple[np.ndarray, Noisy]:
    return np.arange(counts.size), accounts.noisy(counts, rho)


FAULTS: dict[str, Callable[[], Any]] = {
    "none": contextlib.nullcontext,
    "no noise": _without_noise,
    "an unpaid label": lambda: patch.object(Accounts, "frequent", _every_label),
}


def _events(data: pl.DataFrame, path: Path) -> dict[str, bool]:
    """What one could look for in a model, its file, its rows and its messages. The stranger makes each likelier."""
    with warnings.catch_warnings(record=True) as messages:
        warnings.simplefilter("always")
        try:
            network = cw.learn(data, epsilon=CLAIMED)
        except cw.CliquewiseError as refusal:
            return {"a refusal": True, "the label in a message": STRANGER["town"] in str(refusal)}
    network.save(path)
    rows = network.sample(ROWS)
    return {
        "the label in the file": STRANGER["town"] in path.read_text(),
        "the label in the rows": STRANGER["town"] in rows["town"].to_list(),
        "the label in a message": STRANGER["town"] in f"{network} {[str(each.message) for each in messages]}",
        "a notice": bool(messages),
        "more rows": network._model.record.rows > ROWS,
        "a third town": len(network.states["town"]) > 2,
        "a large number": rows["children"].max() > 1,
        "a link": bool(network.edges),
        "more with children": rows["children"].mean() > 0.5,
    }


def _least_epsilon(more: int, fewer: int, runs: int, risk: float) -> float:
    """From the Clopper-Pearson limits of two counts of an event."""
    if more <= fewer:
        return 0.0
    low = beta.ppf(risk, more, runs - more + 1)
    high = beta.ppf(1 - risk, fewer + 1, runs - fewer)
    return max(float(np.log(low / high)), 0.0)


def epsilon_shown(fault: str, runs: int, risk: float) -> tuple[float, str]:
    """The largest epsilon that any event shows, and that event. It overstates the truth with this risk at most."""
    without = pl.DataFrame({"town": ["Ayr", "Bath"] * (ROWS // 2), "children": [0, 0, 1, 1] * (ROWS // 4)})
    seen = []
    with tempfile.TemporaryDirectory() as folder, FAULTS[fault]():
        for data in (without, pl.concat([without, pl.DataFrame([STRANGER])])):
            trials = (_events(data, Path(folder) / "model.json") for _ in range(runs))
            seen.append(Counter(event for trial in trials for event, happened in trial.items() if happened))
    shown = [(0.0, "")]
    each_risk = risk / (4 * EVENTS)  # an event and its opposite have two limits on each table
    for event in seen[0] | seen[1]:
        fewer, more = sorted(counts[event] for counts in seen)
        shown.append((_least_epsilon(more, fewer, runs, each_risk), event))
        shown.append((_least_epsilon(runs - fewer, runs - more, runs, each_risk), event))
    return max(shown, key=lambda each: each[0])


def run() -> None:
    table("fault", "runs on each table", "epsilon claimed", "epsilon shown, with 95% confidence", "by")
    for fault in FAULTS:
        runs = RUNS if fault == "none" else FAULTY_RUNS
        row(fault, runs, CLAIMED, *epsilon_shown(fault, runs, 0.05))
