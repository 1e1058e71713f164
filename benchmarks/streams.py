"""Answers for rows that are never whole: a Parquet file through a command, and a Dask frame."""

import tempfile
from pathlib import Path

import dask.dataframe
import polars as pl
from distributed import Client

import cliquewise as cw
from benchmarks.measuring import alone, best_seconds, ratios, report, sized, timed
from benchmarks.mixed import splits
from cliquewise.cli import main

PART_ROWS = sized(1_000_000, 2_000)
PARTS = 10


def _predict(folder: Path, name: str, limit: str) -> float:
    words = ["predict", folder / "model.json", folder / name, "income", "-o", folder / "out.parquet"]
    return timed(main, [*map(str, words), "--memory-limit", limit])[1]


def run() -> None:
    train = splits("adult")[0]
    model = cw.learn(train, treewidth=2)
    ratios()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model.save(folder / "model.json")
        part = pl.from_pandas(train).sample(PART_ROWS, with_replacement=True, seed=0)
        part.write_parquet(folder / "small.parquet")
        pl.concat([part.lazy()] * PARTS).sink_parquet(folder / "large.parquet")
        limit = sized("500MB", "2MB")
        seconds, peak = alone(_predict, folder, "large.parquet", limit)
        _, small_peak = alone(_predict, folder, "small.parquet", limit)
        whole_seconds, whole_peak = alone(_predict, folder, "large.parquet", "100GB")
        work = f"predict, {PARTS * PART_ROWS:,} rows x 15 in Parquet, within {limit}"
        report(work, "the file read whole", seconds, whole_seconds, None)
        report("its whole process's memory", "the same", peak, whole_peak, None, "MB")
        report("the same", "a tenth of the rows", peak, small_peak, 1.5, "MB")

        frame = part.to_pandas()
        with Client(n_workers=2, threads_per_worker=1, processes=sized(True, False), dashboard_address=None) as client:
            spread = client.persist(dask.dataframe.from_pandas(frame, 4))
            works = lambda: model.predict(spread, "income").compute(), lambda: model.predict(frame, "income")
            ours, local = best_seconds(*works, rounds=2)
        report(f"predict, {PART_ROWS:,} rows on two Dask workers", "the rows in memory", ours, local, None)
