"""The process is the user's: its signals, its forks and its path."""

import io
import os
import signal
import subprocess
import sys
from contextlib import redirect_stdout

import pytest

from cliquewise.runtime.files import replacing
from cliquewise.tables.frames.write import write_blocks

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")


def python(code, folder, **options):
    return subprocess.run(
        [sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, timeout=200, **options
    )


FORKING = """
import multiprocessing, polars as pl, cliquewise as cw
def work(at):
    try:
        return len(cw.baskets([["a", "b"], ["b"]] * 5000)) if at else cw.fit({"a": ["x", "y"] * 20000}, []).variables
    except cw.CliquewiseError as error:
        return "spawn" in str(error)
for _ in range(2):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.map_async(work, [0, 1]).get(100))
    pl.DataFrame({"a": [1, 2] * 9999}).group_by("a").len()
"""


def test_a_fork_works_until_polars_has_been_used_and_then_is_refused(tmp_path):
    assert python(FORKING, tmp_path).stdout.splitlines() == ["[('a',), 10000]", "[True, True]"]


HANDLERS = """
import ctypes, signal, sys, pathlib
from cliquewise.runtime.interrupts import watching_interrupts
signal.signal(signal.SIGINT, signal.default_int_handler)
called_first = lambda: ctypes.pythonapi.PyOS_getsig(signal.SIGINT)
pythons = called_first()
with watching_interrupts():
    import polars
    of_polars = called_first()
assert called_first() == of_polars != pythons
with watching_interrupts():
    assert called_first() == of_polars
assert called_first() == of_polars and signal.getsignal(signal.SIGINT) is signal.default_int_handler
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    print("interrupted")
"""


def test_the_handler_by_which_polars_stops_a_query_stays(tmp_path):
    done = python(HANDLERS, tmp_path)
    assert (done.stdout, done.stderr) == ("interrupted\n", "")


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_write_that_is_killed_leaves_the_old_file_and_no_other(tmp_path, name):
    (tmp_path / "out.parquet").write_text("old")
    code = f"""
import signal, polars as pl
from cliquewise.tables.frames.write import write_blocks
signal.signal(signal.{name}, signal.SIG_DFL)
def blocks():
    yield pl.DataFrame({{"a": [1]}})
    signal.raise_signal(signal.{name})
write_blocks(blocks(), "out.parquet")
"""
    assert python(code, tmp_path).returncode == -getattr(signal, name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.parquet": "old"}


def test_a_programs_own_handler_of_sigterm_is_left_alone(tmp_path):
    caught = []
    usual = signal.signal(signal.SIGTERM, lambda *_: caught.append(1))
    try:
        with replacing(tmp_path / "a.txt"):
            signal.raise_signal(signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, usual)
    with replacing(tmp_path / "b.txt"):
        pass
    assert (caught, signal.getsignal(signal.SIGTERM)) == ([1], usual)
    assert sorted(os.listdir(tmp_path)) == ["a.txt", "b.txt"]


def test_a_path_object_in_sys_path_is_no_error_when_a_kernel_compiles(tmp_path):
    code = """
import pathlib, sys, cliquewise as cw
from cliquewise.kernels.counting import count_sets
sys.path.insert(0, pathlib.Path("lib"))
count_sets._cache.load_overload = lambda *_: None
print(cw.learn({"a": ["x", "y"] * 30, "b": ["x", "y"] * 30}, method="chow-liu").edges)
"""
    done = python(code, tmp_path)
    assert (done.stdout, done.stderr.partition(";")[0]) == ("[('a', 'b')]\n", "Compiling for this processor")


def test_a_table_is_written_where_standard_output_takes_only_text(tmp_path):
    with redirect_stdout(io.StringIO()):  # as in a notebook
        write_blocks([{"a": [1]}, {"a": [2]}], tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "a\n1\n2\n"
