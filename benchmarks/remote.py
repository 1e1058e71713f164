"""Learning from rows that stay in files, on Dask workers or in a database; and predicting inside a database."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import dask.dataframe
import polars as pl
from distributed import Client

import cliquewise as cw
from benchmarks.databases import Scratch, postgres_programs, postgres_server
from benchmarks.measuring import alone, best_seconds, ratios, report, row, sized, table, timed
from benchmarks.samples import DATA, density_array, three_tree, with_gaps
from cliquewise.data.remote import RemoteSource

PART_ROWS = sized(1_000_000, 10_000)
PARTS = sized(50, 6)
COLUMNS = sized(50, 6)
CASES = sized(1_000_000, 20)
SETTINGS = {"duckdb": ["SET enable_progress_bar = false"], "postgres": ["SET work_mem = '256MB'"]}
greedy = partial(cw.learn, method="greedy", score="bic", treewidth=3)


def _watched(data: Any, **options: Any) -> tuple[cw.MarkovNetwork, RemoteSource, float]:
    with patch.object(RemoteSource, "__init__", autospec=True, side_effect=RemoteSource.__init__) as made:
        model, seconds = timed(greedy, data, **options)
    return model, made.call_args.args[0], seconds


def _on_disk(pattern: Path) -> float:
    _watched(pattern.with_name("00.parquet"), memory_limit=sized("40MB", "100KB"))  # loads the kernels
    return _watched(pattern, memory_limit=sized("200MB", "100KB"))[2]


def _files(folder: Path) -> None:
    for part in range(PARTS):
        pl.DataFrame(three_tree(PART_ROWS, COLUMNS, (2, 5), part), orient="row").write_parquet(
            folder / f"{part:02}.parquet"
        )
    (large, peak), (small, _) = (alone(_on_disk, folder / pattern) for pattern in ("*.parquet", "0[0-4].parquet"))
    report("greedy, width 3, 50,000,000 rows x 50 columns in Parquet", "5,000,000 rows", large, small, 12)
    report("its whole process's memory", "the limit", peak, 2000, 1, "MB")


def _workers(client: Client, folder: Path) -> None:
    frame = dask.dataframe.read_parquet(sorted(folder.glob("0[0-4].parquet")))
    local, frame = frame.compute(), client.persist(frame)
    ours, peer = best_seconds(partial(greedy, frame), partial(greedy, local))
    report("the same search on 5,000,000 rows with two Dask workers", "the rows in memory", ours, peer, 3)


def _round_trips(client: Client, databases: list[Scratch], folder: Path) -> None:
    baudio = pl.DataFrame(density_array("baudio"), orient="row").cast(pl.Int8)
    sources = {"baudio, Dask": dask.dataframe.from_pandas(baudio.to_pandas(), npartitions=2)}
    for database in databases:
        database.store("baudio", baudio)
        sources[f"baudio, {database.dialect}"] = cw.SQLTable(database.url, "baudio", fetch=False)
    sources["5,000,000 x 50, Dask"] = client.persist(dask.dataframe.read_parquet(sorted(folder.glob("0[0-4].parquet"))))
    table("greedy, width 3", "links", "round trips", "trips a link (target ≤ 0.2)", "MB received", "seconds")
    for title, data in sources.items():
        model, source, seconds = _watched(data)
        links = len(model.edges)
        row(title, links, source.trips, source.trips / links, source.bytes_received / 1e6, seconds)


def _predicting(databases: list[Scratch]) -> None:
    model = cw.load(DATA / "networks" / sized("alarm.bif", "asia.bif"))
    target = sized("HYPOVOLEMIA", "lung")
    tables = {"gapped": with_gaps(model, CASES).cast(pl.String), "whole": model.sample(CASES, seed=0).cast(pl.String)}
    table(f"predict {CASES:,} rows of alarm", "rows a second, with 30% gaps", "with none")
    row("the library", *(CASES / best_seconds(partial(model.predict, cases, target))[0] for cases in tables.values()))
    for database in databases:
        speeds = []
        for name, cases in tables.items():
            database.store(name, cases)
            statement = f"CREATE TABLE guesses_{name} AS {model.to_sql(database.url).predict(name, target)}"
            speeds.append(CASES / timed(database.execute, *SETTINGS[database.dialect], statement)[1])
        row(database.dialect, *speeds)


def run() -> None:
    with tempfile.TemporaryDirectory() as name, postgres_server(postgres_programs()) as server:
        folder = Path(name)
        databases = [Scratch("duckdb", f"duckdb:///{folder}/test.duckdb"), Scratch("postgres", f"{server}/postgres")]
        ratios()
        _files(folder)
        with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
            _workers(client, folder)
            _round_trips(client, [*databases, Scratch("sqlite", f"sqlite:///{folder}/test.sqlite")], folder)
        _predicting(databases)
