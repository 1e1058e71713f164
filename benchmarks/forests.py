"""What the default's forest holds and costs: its links, its held-out likelihood and its file."""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

import cliquewise as cw
from benchmarks.measuring import row, sized, table
from benchmarks.mixed import TABLES, splits
from benchmarks.samples import DATA, TINY_ROWS


def _dependence(model: Any, test: Any) -> float:
    """What the links add to a held-out row's log-likelihood. Unlike the likelihood, it compares across bins."""
    alone = 0.0
    for name, shares in model.marginals().items():
        for value, count in Counter(test[name]).items():
            alone += count * np.log(shares.get(value, 1.0)) / len(test)  # a gap costs nothing
    return float(model.log_likelihood(test).mean() - alone)


def _measure(name: str, train: Any, test: Any) -> None:
    default = cw.learn(train)
    models = cw.learn(train, score="ebic"), cw.learn(train, bins=5)
    likelihoods = [f"{model.log_likelihood(test).mean():.3f}" for model in models]
    dependences = [f"{_dependence(model, test):.3f}" for model in (models[0], default)]
    held = {pair for clique in default.cliques for pair in default.edges if set(pair) <= set(clique)}
    with TemporaryDirectory() as folder:
        default.save(Path(folder) / "model.json")
        megabytes = (Path(folder) / "model.json").stat().st_size / 1e6
    row(name, f"{len(held)} of {len(default.edges)}", f"{default.cells:,}", *likelihoods, *dependences, megabytes)


def run() -> None:
    likelihoods = "log-likelihood in 5 bins: chordal", "default"
    table("table", "links held", "cells", *likelihoods, "gain over independence: chordal", "default", "MB saved")
    for name in TABLES:
        _measure(name, *splits(name))
    ratings = pl.read_csv(DATA / "surveys" / "bfi.csv", null_values=["NA", ""])
    ratings = sized(ratings, ratings[:TINY_ROWS, :5])
    for seed in range(sized(3, 1)):
        is_training = np.random.default_rng(seed).random(len(ratings)) < 0.8
        _measure(f"bfi, split {seed + 1}", ratings.filter(is_training), ratings.filter(~is_training))
