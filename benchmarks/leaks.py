"""What the audit catches: each kind of leak, planted in 5% of rows that are otherwise fresh; and fresh rows alone."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.measuring import row, sized, table
from benchmarks.mixed import TABLES, splits
from cliquewise.synthesis.auditing.leaks import Check, Leaks
from cliquewise.synthesis.auditing.samples import read_sample
from cliquewise.synthesis.real import read_real
from cliquewise.tables.encode import load_table

SHARE = 0.05
TRIALS = sized(40, 1)
SIZES = sized((400, 1000), (200,))
Plant = Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]  # from some real rows, the cells that leak


def patients(rows: int, rng: np.random.Generator, visits: int = 1) -> pd.DataFrame:
    """Made-up people, whose heavy tails, heaps and steps no model of ours fits exactly."""
    count = rows // visits
    age = rng.integers(18, 90, count)
    people = pd.DataFrame(
        {
            "patient": [f"P{number:08}" for number in rng.choice(10**8, count, replace=False)],
            "born": pd.Timestamp("2024-01-01") - pd.to_timedelta(365 * age + rng.integers(365, size=count), "D"),
            "town": [f"{chr(97 + each)}ton" for each in rng.geometric(0.2, count).clip(max=25)],
            "sex": rng.choice(["f", "m"], count),
            "pay": (np.exp(10 + 0.01 * age + 0.3 * rng.standard_t(4, count))).round(2),
            "diagnosis": rng.choice(list("ABCDEFGH"), count, p=[0.3, 0.2, 0.15, 0.1, 0.1, 0.05, 0.05, 0.05]),
        }
    )
    people = people.loc[people.index.repeat(visits)].reset_index(drop=True)
    return people.assign(
        weight=(rng.gamma(30, 2.3, len(people)) + 10 * (people["sex"] == "m")).round(1),
        pressure=(100 + 0.5 * age.repeat(visits) + rng.normal(0, 12, len(people))).round(),
        cost=np.where(rng.random(len(people)) < 0.3, 0, rng.lognormal(5, 1, len(people))).round(2),
    )


def _noisy(rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    rows = rows.drop(columns="patient")
    for name in ("pay", "weight", "pressure", "cost"):
        rows[name] = (rows[name] * rng.normal(1, 0.01, len(rows))).round(2)
    return rows.assign(born=rows["born"] + pd.to_timedelta(rng.integers(-60, 60, len(rows)), "D"))


def _secret(rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return _noisy(rows, rng)[["born", "town", "sex", "pay", "weight", "diagnosis"]]


LEAKS: dict[str, Plant] = {
    "none": lambda rows, rng: rows[[]],
    "identifiers": lambda rows, rng: rows[["patient"]],
    "one subject's values": lambda rows, rng: rows[["pay"]],
    "exact copies": lambda rows, rng: rows.drop(columns="patient"),
    "near copies": _noisy,
    "a secret beside noisy facts": _secret,
}


def planted(real: pd.DataFrame, fresh: pd.DataFrame, plant: Plant, rng: np.random.Generator) -> pd.DataFrame:
    rows = rng.choice(len(real), round(SHARE * len(fresh)), replace=False)
    leaky = fresh.copy()
    for name, cells in plant(real.iloc[rows], rng).items():
        leaky.loc[leaky.index[rows], name] = cells.to_numpy()
    return leaky


def findings(real: pd.DataFrame, synthetic: pd.DataFrame, held_out: pd.DataFrame | None) -> list[Check]:
    """Those of an audit, without the time that its measures of fidelity take."""
    read = read_real(load_table(real, {}), None)
    held = None if held_out is None else read_sample(held_out, read, {}, "held-out")
    leaks = Leaks(read, read.columns, read_sample(synthetic, read, {}, "synthetic"), held, np.random.default_rng(0))
    return [check for check in leaks.checks(read.columns) if not check.passed]


def _fails(rows: int, visits: int, held: bool, plant: Plant, seed: int) -> bool:
    rng = np.random.default_rng(seed)
    real, fresh, held_out = (patients(rows, rng, visits) for _ in range(3))
    return bool(findings(real, planted(real, fresh, plant, rng), held_out if held else None))


def run() -> None:
    table("rows", "a subject has", "held out", *LEAKS)
    for rows, visits in [*((rows, 1) for rows in SIZES), (SIZES[-1], 4)]:
        for held in (True, False):
            trials = {name: TRIALS * (3 if name == "none" else 1) // 2 or 1 for name in LEAKS}
            rates = [
                np.mean([_fails(rows, visits, held, LEAKS[name], seed) for seed in range(count)])
                for name, count in trials.items()
            ]
            row(rows, visits, "yes" if held else "no", *(f"{rate:.0%}" for rate in rates))
    table("fresh rows of", "audits", "failed")
    for name in TABLES:
        failed = 0
        for seed in range(TRIALS // 2 or 1):
            rows = splits(name)[0].sample(frac=1, random_state=seed)[:1800]
            third = len(rows) // 3
            failed += bool(findings(rows[:third], rows[third : 2 * third], rows[2 * third :]))
        row(name, TRIALS // 2 or 1, failed)
