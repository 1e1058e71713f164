"""A mixture of ten million rows on a local Dask cluster, of which one worker is killed, beside that of a sample."""

import os
import signal
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import cliquewise as cw
from benchmarks.measuring import peak_megabytes, row, sized, table, timed

PARTITIONS = sized(20, 2)
ROWS_A_PARTITION = sized(500_000, 500)
SAMPLE = sized(100_000, 200)
MEMORY = sized("200MB", "150KB")
SECONDS = sized(None, 1)
KINDS = 400
FATAL_READING = sized(7, 0)  # of the first partition: two load the sample, and each later one is a round of EM


def orders(rows: int, seed: int) -> pd.DataFrame:
    """From many kinds of customer, with curves and products that no class of a mixture follows exactly."""
    truth = np.random.default_rng(0)
    rng = np.random.default_rng([1, seed])
    kind = rng.choice(KINDS, rows, p=truth.dirichlet(np.full(KINDS, 2.0)))

    def label(states: int, evenness: float) -> pd.Categorical:
        reached = truth.dirichlet(np.full(states, evenness), KINDS).cumsum(axis=1) + np.arange(KINDS)[:, None]
        codes = np.searchsorted(reached.ravel(), kind + rng.random(rows)) % states
        return pd.Categorical.from_codes(codes, [f"s{state}" for state in range(states)])

    first, second, third = (truth.normal(size=(KINDS, 3))[kind] + 0.6 * rng.normal(size=(rows, 3))).T
    cells = {
        "region": label(25, 0.2),
        "product": label(12, 0.3),
        "channel": label(4, 1.0),
        "returned": first * second + rng.normal(size=rows) > 1,
        "age": np.round(45 + 24 * np.tanh(first) + 3 * rng.normal(size=rows), 1),
        "price": np.round(np.exp(3 + 0.5 * second + 0.1 * np.sin(3 * first)), 2),
        "weight": np.round(np.exp(0.4 * third + 0.2 * np.abs(second)), 3),
    }
    return pd.DataFrame(cells)


def _partition(readings: Path, number: int) -> pd.DataFrame:
    if number == 0:
        with readings.open("a") as file:
            file.write(".")
        if readings.stat().st_size == FATAL_READING:
            os.kill(os.getpid(), signal.SIGKILL)
    return orders(ROWS_A_PARTITION, number)


def run() -> None:
    test = orders(SAMPLE, PARTITIONS)
    of_the_sample, seconds = timed(cw.learn_mixture, orders(SAMPLE, 0), time_limit=SECONDS)
    base = of_the_sample.log_likelihood(test)
    table("rows", "nats a test row", "gain", "seconds", "peak MB: the caller", "a worker", "workers killed")
    row(f"{SAMPLE:,}", f"{base.mean():.3f}", "", seconds, peak_megabytes(), "", "")

    settings = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "silence_logs": 100}
    with (
        TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster) as client,
    ):
        readings = Path(folder, "readings")
        frame = dd.from_map(partial(_partition, readings), range(PARTITIONS), meta=test[:0])
        model, seconds = timed(cw.learn_mixture, frame, memory_limit=MEMORY, time_limit=SECONDS)
        workers = max(client.run(peak_megabytes).values())
        killed = int(0 < FATAL_READING < readings.stat().st_size)
    gains = model.log_likelihood(test) - base
    gain = f"{gains.mean():.3f} ± {gains.std() / np.sqrt(gains.size):.3f}"
    rows = f"{PARTITIONS * ROWS_A_PARTITION:,}"
    row(rows, f"{(base + gains).mean():.3f}", gain, seconds, peak_megabytes(), workers, killed)
    print("", *(f"    {line}" for line in str(model).split("\n\n")[0].splitlines()), sep="\n")
