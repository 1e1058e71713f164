"""The tables that benchmarks run on."""

import os
from pathlib import Path

import numpy as np
import polars as pl

import cliquewise as cw
from benchmarks.measuring import sized

DATA = Path(os.environ.get("CLIQUEWISE_DATA", ""))  # tests import the simulations without it
DENSITY_SETS = sized(("nltcs", "plants", "baudio", "jester", "dna", "bbc"), ("nltcs",))
GAP_SHARE = 0.3
TINY_ROWS = 300


def density_array(name: str, split: str = "train") -> np.ndarray:
    frame = pl.read_csv(DATA / "density" / f"{name}.{split}.csv.gz", has_header=False)
    return sized(frame, frame[:TINY_ROWS, :12]).cast(pl.UInt8).to_numpy(order="c")


def density_frame(name: str, split: str = "train") -> pl.DataFrame:
    """Both states are declared, so a column that is constant in training is binary, as it is for the peers."""
    return pl.DataFrame(density_array(name, split), orient="row").cast(pl.String).cast(pl.Enum(["0", "1"]))


def three_tree(rows: int, columns: int, states: tuple[int, int] = (2, 2), part: int = 0) -> np.ndarray:
    """Rows from a random 3-tree. Each `part` has other rows of the same model."""
    shape, draws = np.random.default_rng(0), np.random.default_rng([1, part])
    cards = shape.integers(states[0], states[1] + 1, columns)
    codes, triangles = np.empty((columns, rows), np.uint8), [(0, 1, 2)]
    for column, card in enumerate(cards):
        parents = triangles[shape.integers(len(triangles))] if column >= 3 else tuple(range(column))
        if column >= 3:
            triangles += [(*parents[:at], *parents[at + 1 :], column) for at in range(3)]
        logits, case = shape.normal(0, 0.3, (*cards[list(parents)], card)), np.zeros(rows, np.int32)
        for axis, parent in enumerate(parents):
            logits += shape.normal(0, 0.8, (cards[parent], *[1] * (len(parents) - axis - 1), card))
            case = case * np.int32(cards[parent]) + codes[parent]
        steps = np.exp(logits).reshape(-1, card).cumsum(axis=1)
        chance, codes[column] = draws.random(rows, np.float32), 0
        for step in (steps / steps[:, -1:]).T[:-1]:
            codes[column] += chance > step.astype(np.float32)[case]
    return np.ascontiguousarray(codes.T)


def with_gaps(model: cw.MarkovNetwork, rows: int) -> pl.DataFrame:
    rng, table = np.random.default_rng(0), model.sample(rows, seed=0)
    return table.select(pl.when(pl.Series(rng.random(rows) >= GAP_SHARE)).then(pl.col(name)) for name in table.columns)
