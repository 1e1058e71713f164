import gc
import json
import os
import re
import signal
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

from cliquewise.cli import main
from cliquewise.runtime import clock

_SHORT_RUNS = "cliquewise.search.anneal._MOST_CYCLES", 4e8
_FEW_RUNS = "cliquewise.training.mixture.plan._USUAL_CYCLES", 1e6
_ABOUT_FIT = {"arrows", "diagnostics", "graph", "learning", "privacy", "search", "sharing", "skips"}


def pytest_configure():
    """Tables here are small and the cores are shared, so the libraries' own threads would mostly wait for each other.

    These reach the workers, and every process that a test starts.
    """
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
        os.environ.setdefault(name, "1")
    if os.name == "posix":  # Dask's workers then share one import of it and of pandas
        os.environ.setdefault("DASK_DISTRIBUTED__WORKER__MULTIPROCESSING_METHOD", "forkserver")
    gc.set_threshold(50_000, 20, 100)


def pytest_collection_finish():
    gc.freeze()  # the peers' modules are no garbage, and every full collection would visit them


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Where a model is only what a test works on, searches take the usual steps with little effort, in fixtures too."""
    with pytest.MonkeyPatch.context() as patch:
        if item.path.relative_to(Path(__file__).parent).parts[0] not in _ABOUT_FIT:
            patch.setattr(*_SHORT_RUNS)
            patch.setattr(*_FEW_RUNS)
        return (yield)


def _failed_if_missing(report):
    """CI installs every program and package, so a skip for want of one would hide tests that ought to run."""
    reason = report.longrepr[-1] if isinstance(report.longrepr, tuple) else ""
    if os.environ.get("CI") and report.skipped and re.search("not installed|could not import", reason):
        report.outcome, report.longrepr = "failed", f"CI may not skip this: {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failed_if_missing((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failed_if_missing((yield))


@pytest.fixture(scope="session")
def data():
    """The folder of public data, which is no part of the project."""
    folder = os.environ.get("CLIQUEWISE_DATA")
    if not folder:
        pytest.skip("set CLIQUEWISE_DATA to the folder of public data")
    return Path(folder)


@pytest.fixture(scope="session")
def vectors():
    """The folder of exact expected values."""
    return Path(__file__).parent / "vectors"


@pytest.fixture(scope="session")
def vector(vectors):
    return lambda name: json.loads((vectors / f"{name}.json").read_text())


@pytest.fixture(scope="session")
def density(data):
    """The training rows of one of the public binary sets."""
    return lambda name: pl.read_csv(data / "density" / f"{name}.train.csv.gz", has_header=False).to_numpy()


@pytest.fixture
def short_runs(monkeypatch):
    """Anneal for a small part of the usual effort."""
    monkeypatch.setattr(*_SHORT_RUNS)


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run the command in an empty folder, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        main(list(map(str, words)))
        return capsys.readouterr().out

    return run


@pytest.fixture
def ctrl_c():
    """A function that presses it. A test run in the background would otherwise ignore the signal."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, usual)


@pytest.fixture
def wall(monkeypatch):
    """A clock that moves only when the test moves it."""
    fake = SimpleNamespace(seconds=100.0, monotonic=lambda: fake.seconds)
    monkeypatch.setattr(clock, "time", fake)
    monkeypatch.setattr(clock, "_pauses", (0.0, None))
    return fake
