"""Whether a link's probability means what it says, and what is found where there is nothing to find."""

from itertools import combinations

import numpy as np

import cliquewise as cw
from benchmarks.measuring import row, sized, table
from benchmarks.simulations import KINDS, any_graph, clustered, patterns, unrelated

TABLES = sized(80, 1)
COLUMNS = sized(30, 8)
SHAPES = sized(((50, 100, 10), (1000, 100, 10), (500, 8, 40), (50_000, 30, 1), (3000, 800, 1)), ((50, 8, 1),))
SMALL_FOREST = {"max_cells": 64}  # it changes no link, and spares the fit


def fifths(kind: str, rows: int, weakest: float | None, seeds: range) -> list[tuple[float, float, int]]:
    """For each fifth of `probability`: its mean, the share of its pairs that are true, and their number."""
    stated = []
    linked = []
    for seed in seeds:
        values, true = any_graph(kind, "random", COLUMNS, rows, seed, weakest)
        model = cw.learn(values, **SMALL_FOREST)
        found = {(a, b): chance for a, b, chance in model.links(0).select("a", "b", "probability").rows()}
        for pair in combinations(model.variables, 2):
            stated.append(found.get(pair, 0.0))
            linked.append(pair in true)
    fifth = np.minimum(np.array(stated) * 5, 4).astype(int)
    counts = np.bincount(fifth, minlength=5)
    means = [np.bincount(fifth, figures, 5) / np.maximum(counts, 1) for figures in (stated, linked)]
    return list(zip(*means, counts.tolist()))


def calibration() -> None:
    table("stated: true (pairs)", *(f"{low / 5:.1f} to {low / 5 + 0.2:.1f}" for low in range(5)))
    cases = [(kind, 500, 0.0) for kind in ("numbers", "ratings", "two states", "three states")]
    for kind, rows, weakest in sized([*cases, ("numbers", 300, None), ("numbers", 1000, None)], cases[:1]):
        strengths = "all strong" if weakest is None else "down to zero"
        found = fifths(kind, rows, weakest, range(100, 100 + TABLES))
        row(f"{kind}, {rows:,} rows, {strengths}", *(f"{mean:.2f}: {true:.2f} ({n:,})" for mean, true, n in found))


def invented() -> None:
    table("links a table, among unrelated", *(f"{rows:,} x {columns:,}" for rows, columns, _ in SHAPES), "weighted")
    rng = np.random.default_rng(100)

    def links(kind: str, rows: int, columns: int, tables: int, weighted: bool = False) -> str:
        counts = []
        for _ in range(tables):
            weights = rng.lognormal(size=rows) if weighted else None
            model = cw.learn(unrelated(kind, rows, columns, rng), survey_weights=weights, **SMALL_FOREST)
            counts.append(len(model.edges))
        return f"{np.mean(counts):.2f}"

    for kind in sized(KINDS, KINDS[-1:]):
        row(kind, *(links(kind, *shape) for shape in SHAPES), links(kind, 1000, sized(100, 8), sized(5, 1), True))
    surveys = [clustered(rng, 20) for _ in range(sized(20, 1))]
    counts = [len(cw.learn(values, **design).edges) for values, design in surveys]
    print(f"\n20 unrelated columns in clusters, with the design: {np.mean(counts):.2f} links a table.")


def no_trends() -> None:
    trials = [patterns(np.random.default_rng(seed)) for seed in sized(range(100, 106), ())]
    table("no trend", f"tables of {len(trials)} in which it is found")
    for name in trials[0] if trials else ():
        row(name, sum(each[name][1] <= set(cw.learn(each[name][0]).edges) for each in trials))


def run() -> None:
    calibration()
    invented()
    no_trends()
