"""What a user waits for: whole processes."""

import compileall
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import cliquewise
from benchmarks.measuring import best_seconds, ratios, report, row, sized, table, timed
from benchmarks.samples import DATA

PGMPY = """
from pgmpy.inference import VariableElimination
from pgmpy.readwrite import BIFReader
print(VariableElimination(BIFReader("adult.bif").get_model()).query(["income"], {"sex": "Female"}))
"""
LATER_JOBS = {
    "`--help`": ("--help",),
    "`show`": ("show", "adult.json"),
    "`impute`, 1,000 rows": ("impute", "adult.json", "head.data", "-o", "filled.csv"),
    "`learn --mixture`, 1,000 rows": ("learn", "head.data", "--mixture"),
    "`synthesize`, 1,000 rows": ("synthesize", "head.data", "-o", "synthetic.csv"),
    "`learn adult.data --method greedy`": ("learn", str(DATA / "tables" / "adult.data"), "--method", "greedy"),
}


def run() -> None:
    compileall.compile_dir(Path(cliquewise.__file__).parent, quiet=1)  # as pip does on installing
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | sized({"CLIQUEWISE_CACHE": str(Path(folder) / "kernels")}, {})
        adult = DATA / "tables" / "adult.data"
        Path(folder, "head.data").write_text("".join(adult.read_text().splitlines(True)[: sized(1000, 100)]))
        adult = sized(adult, Path(folder, "head.data"))

        def python(*words: str) -> None:
            subprocess.run([sys.executable, *words], cwd=folder, env=environment, check=True, capture_output=True)

        command = partial(python, "-m", "cliquewise")
        learn = ("learn", str(adult), "-o", "adult.json")
        query = ("query", "adult.json", "income", "--given", "sex=Female")
        table("command", "first run, s", "later runs, s")
        for title, words in {
            "`learn adult.data`": learn,
            "`query`": query,
            **sized(LATER_JOBS, {}),
        }.items():
            row(title, timed(command, *words)[1], *best_seconds(partial(command, *words), rounds=2))
        command("convert", "adult.json", "adult.bif")
        ratios()
        ours, peer = best_seconds(partial(command, *query), partial(python, "-c", sized(PGMPY, "")))
        report("`cliquewise query` on Adult's model", "importing pgmpy and asking it", ours, peer, 0.5)
