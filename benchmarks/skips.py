"""How often gaps are taken to mean "does not apply", where they do and where they do not; and the links beside them."""

import warnings
from collections.abc import Callable
from contextlib import closing
from itertools import pairwise

import duckdb
import numpy as np
import polars as pl

import cliquewise as cw
from benchmarks.measuring import row, sized, table
from cliquewise.tables.encode import encode_table

TABLES = sized(100, 1)
ROWS = sized((100, 500, 5000), (300,))
GRAPH_TABLES = sized(10, 1)
GRAPH_ROWS = sized(5000, 300)

Columns = dict[str, np.ndarray]
Chance = Callable[[Columns], np.ndarray | float]  # of a gap in each row


def _logistic(logits: np.ndarray) -> np.ndarray:
    return np.asarray(1 / (1 + np.exp(-logits)))


# Each with the filters that must be found, and no other.
SKIPS: dict[str, tuple[Chance, set[str]]] = {
    "a label": (lambda t: t["sex"] == "m", {"sex"}),
    "a label, and 30% of the rest unknown": (lambda t: np.where(t["sex"] == "m", 1, 0.3), {"sex"}),
    "a label, with slips in 0.5%": (lambda t: np.where(t["sex"] == "m", 0.995, 0.05), {"sex"}),
    "all but a tenth": (lambda t: np.where(t["ill"], 0.05, 1), {"ill"}),
    "one site of 8": (lambda t: np.where(t["site"] == "c", 1, 0.05), {"site"}),
    "under an age": (lambda t: np.where(t["age"] < 30, 1, 0.1), {"age"}),
    "an amount of zero": (lambda t: np.where(t["area"] == 0, 1, 0.02), {"area"}),
    "two filters": (lambda t: np.where((t["sex"] == "m") | (t["age"] > 55), 1, 0.05), {"sex", "age"}),
}
ORDINARY: dict[str, Chance] = {
    "10% at random": lambda t: 0.1,
    "90% at random": lambda t: 0.9,
    "80% of a group, 10% of the rest": lambda t: np.where(t["sex"] == "m", 0.8, 0.1),
    "95% of a group, 10% of the rest": lambda t: np.where(t["sex"] == "m", 0.95, 0.1),
    "20% to 90% by site": lambda t: 0.2 + 0.1 * np.searchsorted(list("abcdefgh"), t["site"]),
    "10% to 99% along a rating": lambda t: np.array([0.1, 0.3, 0.6, 0.9, 0.99])[t["rating"]],
    "logistic in a number, slope 2": lambda t: _logistic(2 * t["score"]),
    "logistic in a number, slope 5": lambda t: _logistic(5 * t["score"]),
    "by its own value": lambda t: t["question"] > 0.5,
    "with another column's gaps": lambda t: np.isnan(t["pulse"]),
}


def filters_found(chance: Chance, rows: int, seed: int) -> set[str]:
    """The filters of every rule in a table of ten columns. Height goes with sex, and the question with a score."""
    rng = np.random.default_rng(seed)
    sex = rng.choice(["f", "m"], rows)
    score = rng.normal(size=rows)
    columns = {
        "sex": sex,
        "height": (163 + 14 * (sex == "m") + 7 * rng.normal(size=rows)).round(1),
        "age": rng.integers(18, 80, rows),
        "ill": rng.random(rows) < 0.1,
        "site": rng.choice(list("abcdefgh"), rows),
        "area": rng.lognormal(5, 0.5, rows).round() * (rng.random(rows) < 0.7),
        "rating": rng.integers(5, size=rows),
        "score": score,
        "pulse": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(70, 10, rows)),
        "question": 0.5 * score + rng.normal(size=rows),
    }
    columns["question"] = np.where(rng.random(rows) < chance(columns), np.nan, columns["question"])
    return {skip.filter for variable in encode_table(columns, {}).variables for skip in variable.skips}


def survey(rows: int, seed: int, unknown: float) -> tuple[pl.DataFrame, set[frozenset[str]]]:
    """A chain of ratings and numbers, a filter that hangs on it, and four questions behind that; and the true links."""
    rng = np.random.default_rng(seed)
    chain = [rng.normal(size=rows)]
    for _ in range(5):
        chain.append(0.6 * chain[-1] + 0.8 * rng.normal(size=rows))
    asked = rng.random(rows) < _logistic(chain[0] - 1)
    first = rng.normal(size=rows)
    questions = [first, 0.6 * first + 0.8 * rng.normal(size=rows), 0.6 * chain[3] + 0.8 * rng.normal(size=rows)]
    questions.append(rng.integers(3, size=rows))
    columns = {f"x{at}": values for at, values in enumerate(chain)}
    columns |= {f"q{at}": np.where(asked, values, np.nan) for at, values in enumerate(questions)}
    columns = {name: np.where(rng.random(rows) < unknown, np.nan, values.round(2)) for name, values in columns.items()}
    links = [*pairwise(f"x{at}" for at in range(6)), ("x0", "asked"), ("q0", "q1"), ("x3", "q2")]
    links += [("asked", f"q{at}") for at in range(4)]
    return pl.DataFrame({**columns, "asked": asked}).fill_nan(None), set(map(frozenset, links))


def wrong_links(rows: int, seed: int, unknown: float, counted: bool) -> tuple[int, int]:
    """The false links and the missed ones, from rows in memory or from counts in a database."""
    frame, truth = survey(rows, seed, unknown)
    with closing(duckdb.connect()) as connection:
        connection.register("frame", frame.to_arrow())
        connection.execute("CREATE TABLE answers AS SELECT * FROM frame")
        model = cw.learn(cw.SQLTable(connection, "answers", fetch=False) if counted else frame)
    found = set(map(frozenset, model.edges))
    return len(found - truth), len(truth - found)


def run() -> None:
    warnings.simplefilter("ignore", cw.Notice)
    sizes = [f"{rows:,} rows" for rows in ROWS]
    table(f"the very filters found, of {TABLES} tables", *sizes)
    for name, (chance, filters) in SKIPS.items():
        row(name, *(sum(filters_found(chance, rows, seed) == filters for seed in range(TABLES)) for rows in ROWS))
    table(f"ordinary gaps taken for skips, of {TABLES} tables", *sizes)
    for name, chance in ORDINARY.items():
        row(name, *(sum(bool(filters_found(chance, rows, seed)) for seed in range(TABLES)) for rows in ROWS))
    table(f"12 true links, {GRAPH_ROWS:,} rows: mean of {GRAPH_TABLES} tables", "false links", "missed")
    for unknown in sized((0.0, 0.2), (0.0,)):
        for counted in (False, True):
            wrong = [wrong_links(GRAPH_ROWS, seed, unknown, counted) for seed in range(GRAPH_TABLES)]
            name = f"{unknown:.0%} unknown, {'by counts' if counted else 'in memory'}"
            row(name, *(f"{mean:.1f}" for mean in np.mean(wrong, axis=0)))
