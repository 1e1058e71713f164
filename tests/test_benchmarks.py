"""Each benchmark runs, at a size that measures nothing."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.__main__ import PARTS

ROOT = Path(__file__).parents[1]


def test_every_benchmark_is_listed():
    assert {file.stem for file in ROOT.glob("benchmarks/*.py") if "\ndef run(" in file.read_text()} == set(PARTS)


@pytest.mark.parametrize("part", PARTS)
def test_a_benchmark_prints_its_table(data, part):
    command = [sys.executable, "-m", "benchmarks", part]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | {"CLIQUEWISE_TINY": "1"}, capture_output=True, text=True)
    if absent := re.search(r"No module named '(?!cliquewise|benchmarks)(\w+)'$", done.stderr):
        pytest.skip(f"{absent[1]} is not installed")
    assert done.returncode == 0, done.stderr
    assert re.search(r"\|---.*\n\|.*\d", done.stdout)
