"""What a user of the default `learn` waits for, from a small table to a very wide one."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import cliquewise as cw
from benchmarks.answers import DESIGN
from benchmarks.measuring import TINY, alone, peak_megabytes, ratios, report, row, sized, table, timed
from benchmarks.samples import DATA, density_array, three_tree
from benchmarks.simulations import any_graph


def tables() -> Iterator[tuple[str, Any, dict[str, str]]]:
    """Each one's title, its cells or path, and the options for reading it."""
    yield "500 x 10", three_tree(500, 10, (2, 4)), {}
    if TINY:
        return
    yield "bfi, 2,800 x 28", DATA / "surveys" / "bfi.csv", {}
    yield "Adult, 32,561 x 15", DATA / "tables" / "adult.data", {}
    yield "NHANES, with its design", DATA / "surveys" / "nhanes.csv.gz", DESIGN
    yield "baudio, 15,000 x 100", density_array("baudio"), {}
    for rows, columns in ((1000, 36), (2000, 200), (5000, 1000)):
        yield f"{rows:,} x {columns:,} numbers", any_graph("numbers", "random", columns, rows, 100)[0], {}
    rng = np.random.default_rng(0)
    yield "1,000 x 500 numbers of a random walk", rng.normal(size=(1000, 500)).cumsum(axis=1), {}
    for columns in (100, 1000, 3000):
        yield f"5,000 x {columns:,} of 2 states", three_tree(5000, columns), {}
    yield "5,000 x 1,000 of 4 states", three_tree(5000, 1000, (4, 4)), {}
    yield "2,000 x 2,000, 1% ones", rng.random((2000, 2000)) < 0.01, {}


def _widest(columns: int) -> tuple[float, float]:
    """Seconds, and the megabytes that are held when they start."""
    cells = three_tree(sized(10_000, 200), columns)
    cw.learn(cells[:, :3100])
    with open("/proc/self/clear_refs", "w") as marks:
        marks.write("5")  # making the table took more memory than it holds
    held = peak_megabytes()
    return timed(cw.learn, cells)[1], held


def widths() -> None:
    cw.learn(DATA / "mixed" / "mpg.train.csv.gz").links()  # loads the kernels
    table("table", "links", "`learn`, s", "then `links()`, s")
    for title, cells, options in tables():
        model, seconds = timed(cw.learn, cells, **options)
        row(title, f"{len(model.edges):,}", seconds, timed(model.links)[1])


def widest() -> None:
    ((narrow, _), _), ((wide, held), peak) = (alone(_widest, columns) for columns in sized([10_000, 100_000], [5, 10]))
    report("the default on 10,000 x 100,000", "10,000 x 10,000", wide, narrow, 120)
    report("its memory beyond the table", "the limit", peak - held, 3000, 1, "MB")


def run() -> None:
    widths()
    ratios()
    widest()
