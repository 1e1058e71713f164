"""Each benchmark runs, at a size that measures nothing."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.__main__ import PARTS

ROOT = Path(__file__).parents[1]
# One process for all, since importing the peers takes longer than most parts do.
RUN_ALL = """
import contextlib, importlib, io, json, sys, traceback

from cliquewise.search import anneal
from cliquewise.training.mixture import plan

anneal._MOST_CYCLES = 4e8
plan._USUAL_CYCLES = 1e6
results = {}
for part in sys.argv[2:]:
    printed, error = io.StringIO(), ""
    try:
        with contextlib.redirect_stdout(printed):
            importlib.import_module(f"benchmarks.{part}").run()
    except Exception:
        error = traceback.format_exc()
    results[part] = printed.getvalue(), error
with open(sys.argv[1], "w") as file:
    json.dump(results, file)
"""


@pytest.fixture(scope="module")
def results(request, data, tmp_path_factory):
    """What each of the selected parts printed, and its traceback."""
    selected = [item for item in request.session.items if item.path == request.path and "results" in item.fixturenames]
    parts = [item.callspec.params["part"] for item in selected]
    path = tmp_path_factory.mktemp("benchmarks") / "results.json"
    command = [sys.executable, "-W", "ignore", "-c", RUN_ALL, path, *parts]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"CLIQUEWISE_TINY": "1"}, check=True)
    return json.loads(path.read_text())


def test_every_benchmark_is_listed():
    assert {file.stem for file in ROOT.glob("benchmarks/*.py") if "\ndef run(" in file.read_text()} == set(PARTS)


@pytest.mark.parametrize("part", PARTS)
def test_a_benchmark_prints_its_table(results, part):
    printed, error = results[part]
    if absent := re.search(r"No module named '(?!cliquewise|benchmarks)(\w+)'$", error):
        pytest.skip(f"{absent[1]} is not installed")
    assert not error, error
    assert re.search(r"\|---.*\n\|.*\d", printed)
