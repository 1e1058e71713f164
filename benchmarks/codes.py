"""How often a column of whole numbers is taken for codes: where it is one, and where it is a quantity."""

from collections.abc import Callable

import numpy as np

from benchmarks.measuring import row, sized, table
from cliquewise.tables.encode import encode_table

TABLES = sized(50, 1)
SIZES = sized(((8, 500), (8, 5000), (30, 500), (30, 5000), (200, 5000)), ((8, 200),))  # values, and rows

Effect = Callable[[np.ndarray, np.random.Generator], np.ndarray]  # on the mean, from places between 0 and 1
EFFECTS: dict[str, Effect] = {
    "codes": lambda places, rng: rng.normal(size=places.size),
    "no effect": lambda places, rng: 0 * places,
    "a line": lambda places, rng: 2 * places,
    "a valley": lambda places, rng: 8 * (places - 0.5) ** 2,
    "a step": lambda places, rng: 2.0 * (places > rng.uniform(0.1, 0.8)),
    "two waves": lambda places, rng: np.sin(4 * np.pi * places),
    "a line, with bumps a fifth as high": lambda places, rng: 2 * places + 0.4 * rng.normal(size=places.size),
}


def taken_for_codes(effect: Effect, values: int, rows: int, seed: int) -> bool:
    """One number and one two-state label depend on the column, and three numbers do not."""
    rng = np.random.default_rng(seed)
    places = np.arange(values) / values
    column = rng.integers(values, size=rows)
    columns = {
        "x": column,
        "number": effect(places, rng)[column] + rng.normal(size=rows),
        "label": effect(places, rng)[column] + rng.normal(size=rows) > 0.5,
        **{f"noise {count}": rng.normal(size=rows) for count in range(3)},
    }
    return encode_table(columns, {}).variables[0].nominal


def run() -> None:
    table(f"taken for codes, of {TABLES} tables", *(f"{values} values, {rows:,} rows" for values, rows in SIZES))
    for name, effect in EFFECTS.items():
        row(name, *(sum(taken_for_codes(effect, *size, seed) for seed in range(TABLES)) for size in SIZES))
