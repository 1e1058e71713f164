"""Reading and encoding a large CSV file, beside polars reading it alone."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measuring import best_seconds, ratios, report, sized
from cliquewise.tables.encode import encode_table

ROWS = sized(1_000_000, 200)
COLUMNS = 50
ANSWERS = ["never", "rarely", "sometimes", "often", "always", "no opinion", "refused", "does not apply"]


def run() -> None:
    ratios()
    rng = np.random.default_rng(0)
    answers = pl.Series(ANSWERS, dtype=pl.Enum(ANSWERS))
    columns = {f"q{column}": answers.gather(rng.integers(0, 2 + column % 7, ROWS)) for column in range(COLUMNS)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "survey.csv"
        pl.DataFrame(columns).write_csv(path)
        ours, peer = best_seconds(lambda: encode_table(path, {}), lambda: pl.read_csv(path))
    report(f"read and encode a CSV of {ROWS:,} rows x {COLUMNS} text columns", "polars reading it", ours, peer, 2.0)
