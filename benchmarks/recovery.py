"""How many true links the default finds, and how many it invents."""

import numpy as np
import polars as pl

import cliquewise as cw
from benchmarks.measuring import row, table
from benchmarks.rlang import in_r
from benchmarks.samples import DATA
from benchmarks.simulations import KINDS, Links, clustered, f1, patterns, planted, unrelated, weak_chain

NETWORKS = (("numbers", 2, 200), ("numbers", 2, 1000), ("numbers", 3, 1000), ("ratings", 2, 200), ("ratings", 2, 1000))
SEEDS = range(100, 106)
SHAPES = ((50, 100, 10), (1000, 100, 10), (100_000, 30, 1), (3000, 800, 1), (2000, 5000, 1))  # rows, columns, tables
_LASSO = """g <- qgraph::EBICglasso(cor(apply(d, 2, function(x) qnorm(rank(x) / (length(x) + 1)))), nrow(d))
out <- data.frame(which(g != 0 & upper.tri(g), arr.ind=TRUE) - 1)"""


def _lasso(values: np.ndarray) -> Links | None:
    found = in_r(_LASSO, pl.DataFrame(values, orient="row"))
    return None if found is None else {(f"x{a}", f"x{b}") for a, b in found.rows()}


def _planted() -> None:
    learners = {
        "default": lambda values: set(cw.learn(values).edges),
        "`bic`": lambda values: set(cw.learn(values, score="bic").edges),
        "graphical lasso": _lasso,
    }
    table("F1", *learners)
    means = []
    for kind, width, rows in NETWORKS:
        cases = [planted(kind, width, rows, seed) for seed in SEEDS]
        found = [[(learner(values), true) for values, true in cases] for learner in learners.values()]
        means.append([np.mean([np.nan if own is None else f1(own, true) for own, true in each]) for each in found])
        row(f"{kind}, width {width}, {rows:,} rows", *(f"{mean:.2f}" for mean in means[-1]))
    row("mean", *(f"{mean:.2f}" for mean in np.mean(means, axis=0)))


def _invented() -> None:
    table("links a table, among unrelated", *(f"{rows:,} x {columns:,}" for rows, columns, _ in SHAPES), "weighted")
    rng = np.random.default_rng(100)

    def links(kind: str, rows: int, columns: int, tables: int, weighted: bool = False) -> str:
        weights = (rng.lognormal(size=rows) if weighted else None for _ in range(tables))
        counts = [len(cw.learn(unrelated(kind, rows, columns, rng), survey_weights=each).edges) for each in weights]
        return f"{np.mean(counts):.1f}"

    for kind in KINDS:
        row(kind, *(links(kind, *shape) for shape in SHAPES), links(kind, 1000, 100, 10, weighted=True))
    surveys = [clustered(rng, 20) for _ in range(20)]
    for name, keep in (("with", 3), ("without", 1)):
        counts = [len(cw.learn(values, **dict(list(design.items())[:keep])).edges) for values, design in surveys]
        print(f"\n20 unrelated columns in clusters, {name} the clusters named: {np.mean(counts):.1f} links a table.")


def _no_trends() -> None:
    table("no trend", f"tables of {len(SEEDS)} in which it is found")
    trials = [patterns(np.random.default_rng(seed)) for seed in SEEDS]
    for name in trials[0]:
        row(name, sum(each[name][1] <= set(cw.learn(each[name][0]).edges) for each in trials))
    chain, true = weak_chain(np.random.default_rng(100)), {(f"x{at}", f"x{at + 1}") for at in range(99)}
    for score in ("bic", "ebic"):
        found = set(cw.learn(chain, score=score).edges)
        print(
            f"\nThe weak chain with gaps, by {score}: {len(found & true)} of 99 links, and {len(found - true)} others."
        )
    items = cw.learn(DATA / "surveys" / "bfi.csv", exclude=["gender", "education", "age"])
    print(f"\nThe 25 items of bfi: {len(items.edges)} links.")


def run() -> None:
    _planted()
    _no_trends()
    _invented()
