"""Resampling beside one search, and writing a report beside learning its model."""

import tempfile
from pathlib import Path

import cliquewise as cw
from benchmarks.measuring import best_seconds, ratios, report, timed
from benchmarks.samples import DATA
from cliquewise.runtime.clock import Deadline
from cliquewise.tables.encode import encode_table
from cliquewise.training.bootstrap import link_stability
from cliquewise.training.material import table_material
from cliquewise.training.pipeline import find_structure, plan_job
from cliquewise.training.settings import Settings

ROUNDS = 100


def _resampling(path: Path, missing: str, table: str) -> None:
    """Neither side reads, encodes or fits, so the one search is as cheap as it can be."""
    encoded = encode_table(path, {"missing": missing})
    material = table_material(encoded)
    job = plan_job(material, Settings(method="greedy"))
    outcome = find_structure(material, job, Deadline())
    search, rounds = best_seconds(
        lambda: find_structure(table_material(encoded), job, Deadline()),
        lambda: link_stability(material, job, outcome, ROUNDS, Deadline()),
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
    _resampling(DATA / "tables" / "adult.data", "unknown", "Adult")
    _resampling(DATA / "tables" / "adult.data", "state", "Adult, with gaps as states")
    _writing(DATA / "density" / "bbc.train.csv.gz")
