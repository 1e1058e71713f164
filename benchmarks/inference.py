"""Imputing, asking and sampling, beside pyAgrum; and how imputing grows with the rows and the variables."""

import timeit
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyagrum

import cliquewise as cw
from benchmarks.measuring import best_seconds, ratios, report, sized
from benchmarks.samples import DATA, GAP_SHARE, with_gaps

NETWORKS = sized(["alarm", "insurance", "hepar2"], ["alarm"])
ROWS = sized(100_000, 20)
PEER_ROWS = sized(200, 2)
DRAWS = sized(1_000_000, 20)
BAND_ROWS = sized(20_000, 20)


def _both(name: str) -> tuple[cw.MarkovNetwork, Any]:
    path = DATA / "networks" / f"{name}.bif"
    return cw.load(path), pyagrum.loadBN(str(path))


def _peer_posteriors(engine: Any, names: tuple[str, ...], cases: list[dict[str, str]]) -> None:
    """One engine for all the rows, and the posterior of each gap: what filling a row takes in pyAgrum."""
    for case in cases:
        engine.setEvidence(case)
        engine.makeInference()
        for name in names:
            if name not in case:
                engine.posterior(name)


def _our_posteriors(model: cw.MarkovNetwork, cases: list[dict[str, str]]) -> None:
    for case in cases:
        model.marginals(case)


def _beside_lazy_propagation(name: str) -> None:
    model, network = _both(name)
    table = with_gaps(model, ROWS)
    cases = [{key: cell for key, cell in row.items() if cell is not None} for row in table[:PEER_ROWS].to_dicts()]
    imputing, asking, peer = best_seconds(
        partial(model.impute, table),
        partial(_our_posteriors, model, cases),
        partial(_peer_posteriors, pyagrum.LazyPropagation(network), model.variables, cases),
    )
    beside = f"pyAgrum row by row, scaled from {PEER_ROWS} rows"
    report(f"impute {ROWS:,} rows of {name} with {GAP_SHARE:.0%} gaps", beside, imputing, peer * ROWS / PEER_ROWS, 0.02)
    report(f"all marginals for one case of {name}", "pyAgrum", asking / PEER_ROWS, peer / PEER_ROWS, 1.0)


def _sampling() -> None:
    model, network = _both("alarm")
    peer = timeit.timeit(partial(pyagrum.BNDatabaseGenerator(network).drawSamples, DRAWS), number=1)
    (ours,) = best_seconds(partial(model.sample, DRAWS, seed=0))
    report(f"sample {DRAWS:,} rows of alarm", "pyAgrum's database generator", ours, peer, 0.1)


def _band(variables: int) -> cw.MarkovNetwork:
    """Width 2, with three states to a variable."""
    rng, names = np.random.default_rng(0), [f"x{each}" for each in range(variables)]
    return cw.from_factors([((*pair, last), rng.random((3, 3, 3))) for pair, last in zip(pairwise(names), names[2:])])


def _scaling() -> None:
    alarm, narrow, wide = _both("alarm")[0], _band(sized(100, 5)), _band(sized(1000, 50))
    for work, beside, sizes in [
        (f"impute {10 * ROWS:,} rows of alarm", f"{ROWS:,} rows", [(alarm, 10 * ROWS), (alarm, ROWS)]),
        ("impute 20,000 rows of 1,000 variables", "100 variables", [(wide, BAND_ROWS), (narrow, BAND_ROWS)]),
    ]:
        large, small = best_seconds(*(partial(model.impute, with_gaps(model, rows)) for model, rows in sizes))
        report(work, f"itself on {beside}", large, small, 12.0)


def run() -> None:
    ratios()
    for name in NETWORKS:
        _beside_lazy_propagation(name)
    _sampling()
    _scaling()
