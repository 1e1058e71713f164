"""Resampling beside one search, and writing a report beside learning its model."""

import tempfile
from pathlib import Path

import cliquewise as cw
from benchmarks.measuring import best_seconds, ratios, report, sized, timed
from benchmarks.samples import DATA
from cliquewise.data.dataset import table_dataset
from cliquewise.runtime.clock import Deadline
from cliquewise.tables.encode import encode_table
from cliquewise.training.bootstrap import chordal_stability
from cliquewise.training.plan import make_plan
from cliquewise.training.settings import Settings
from cliquewise.training.structure import find_structure

ROUNDS = sized(100, 2)
ADULT = DATA / "tables" / sized("adult.data", "vote.arff")
BBC = sized(DATA / "density" / "bbc.train.csv.gz", ADULT)


def _resampling(path: Path, missing: str, table: str) -> None:
    """Neither side reads, encodes or fits, so the one search is as cheap as it can be."""
    encoded = encode_table(path, {"missing": missing})
    dataset = table_dataset(encoded)
    plan = make_plan(dataset, Settings.of(method="greedy", score="bic"))
    outcome = find_structure(dataset, plan, Deadline())
    search, rounds = best_seconds(
        lambda: find_structure(table_dataset(encoded), plan, Deadline()),
        lambda: chordal_stability(outcome, ROUNDS, Deadline()),
        rounds=7,
    )
    report(f"{ROUNDS} greedy bootstrap rounds on {table}", "one greedy search", rounds, search, ROUNDS)


def _writing(path: Path) -> None:
    cw.learn(path, time_limit=0.5)  # loads the kernels
    model, learning = timed(cw.learn, path)
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "report.html"
        # Once only, because a model keeps what its first report works out.
        writing = timed(model.draw, page)[1]
        report("write the report for bbc", "learning bbc by default", writing, learning, 5)
        report("size of the report for bbc", "the limit", page.stat().st_size / 1e6, 10, 1, unit="MB")


def run() -> None:
    ratios()
    _resampling(ADULT, "unknown", "Adult")
    _resampling(ADULT, "state", "Adult, with gaps as states")
    _writing(BBC)
