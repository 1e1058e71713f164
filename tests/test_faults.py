"""A full disk, a fork, Ctrl-C, and files that are not quite tables."""

import errno
import json
import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cliquewise as cw
from cliquewise.search import anneal, solver
from cliquewise.tables.frames.write import write_table

posix = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")


def chain(rows=400, columns=7, gaps=0.0):
    rng = np.random.default_rng(0)
    table = np.cumsum(rng.random((rows, columns)) < 0.2, axis=1) % 2
    return np.where(rng.random(table.shape) < gaps, np.nan, table) if gaps else table


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], stderr=subprocess.PIPE, timeout=120, check=False, **options)


@pytest.mark.parametrize("method", ["ilp", "windmill"])
def test_solvers_run_side_by_side(method):
    def learn(_):
        return cw.learn(chain(), method=method, treewidth=2, bootstrap=2, threads=2).edges

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(learn, range(2))
    assert first == second != []


@pytest.mark.parametrize("method", ["ilp", "windmill"])
def test_a_programme_past_the_memory_limit_is_refused(method):
    with pytest.raises(cw.TooLargeError, match="memory_limit is 50 MB"):
        cw.learn(chain(columns=24), method=method, treewidth=3, memory_limit="50MB")


@pytest.mark.parametrize(
    ("owner", "step", "gaps", "options"),
    [
        (solver.Programme, "solve", 0, {"method": "ilp", "treewidth": 2}),
        (solver.Programme, "solve", 0, {"method": "windmill"}),
        (anneal._Tournament, "play", 0.3, {"method": "anneal"}),
        (anneal._Tournament, "play", 0, {"method": "anneal", "validation": 0.2}),
        (anneal._Tournament, "play", 0, {"method": "anneal", "bootstrap": 1000}),
    ],
)
def test_ctrl_c_ends_every_loop_and_keeps_the_best_so_far(owner, step, gaps, options, ctrl_c, monkeypatch):
    calls, usual = [], getattr(owner, step)

    def pressing(*arguments):
        calls.append(calls or ctrl_c())
        return usual(*arguments)

    monkeypatch.setattr(owner, step, pressing)
    with pytest.warns(cw.Notice, match="Interrupted"):
        model = cw.learn(chain(gaps=gaps), time_limit=0.5 if owner is solver.Programme else 1000, **options)
    assert len(model.edges) >= 6
    assert len(calls) <= 3


def test_each_notice_is_given_once(short_runs):
    with warnings.catch_warnings(record=True, action="always") as notices:
        coins = np.random.default_rng(0).integers(2, size=(50, 100))
        cw.learn(coins, bootstrap=2, method="greedy", score="bic", treewidth=2)
    assert sum("by chance" in str(each.message) for each in notices) == 1


@posix
def test_a_forked_child_fails_at_once_and_names_spawn(tmp_path):
    pl.DataFrame(chain(50_000)).write_csv(tmp_path / "t.csv")
    code = (
        "import cliquewise as cw, multiprocessing as mp\n"
        "def work(): cw.fit('t.csv', [])\n"
        "work(); child = mp.get_context('fork').Process(target=work); child.start(); child.join(60); child.kill()"
    )
    assert b"get_context('spawn')" in python(code, cwd=tmp_path).stderr


@posix
def test_output_is_utf8_in_any_locale_and_a_full_disk_is_an_error(tmp_path):
    cw.from_factors([("city", [1, 2])], {"city": ["Łódź", "Oslo"]}).save(tmp_path / "m.json")
    code = "from cliquewise.cli import main; main(['sql', 'm.json', '--dialect', 'sqlite'])"
    written = python(code, cwd=tmp_path, stdout=subprocess.PIPE, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "Łódź".encode() in written.stdout
    with open("/dev/full", "wb") as full:
        refused = python(code, cwd=tmp_path, stdout=full)
    assert (refused.returncode, refused.stderr) == (1, b"Error: Cannot write the output: No space left on device.\n")


@posix
@pytest.mark.parametrize("extension", ["csv", "csv.gz", "parquet", "xlsx", "ods", "arff", "png", "json"])
def test_a_file_that_cannot_be_finished_is_an_error_and_the_old_one_stays(tmp_path, extension):
    import resource

    path, model = tmp_path / f"out.{extension}", cw.learn(chain(), method="greedy")
    write = {"png": model.draw, "json": model.save}.get(extension, lambda to: write_table(pl.DataFrame(chain()), to))
    write(path)
    before, usual = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, usual[1]))
    try:
        with pytest.raises(cw.CliquewiseError, match=f"Cannot write.*{os.strerror(errno.EFBIG)}"):
            write(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


@pytest.mark.parametrize("field", ["cuts", "lows", "highs", "medians"])
@pytest.mark.parametrize("values", [np.arange(99) // 2 * 7, np.arange(99).astype("datetime64[D]")])
def test_a_saved_bin_that_is_out_of_range_is_refused(tmp_path, field, values):
    cw.fit({"a": values}, []).save(tmp_path / "m.json")
    saved = json.loads((tmp_path / "m.json").read_text())
    saved["variables"][0]["bins"][field][-1] = 1e308
    (tmp_path / "m.json").write_text(json.dumps(saved))
    with pytest.raises(cw.CliquewiseError, match="damaged"):
        cw.load(tmp_path / "m.json")


@pytest.mark.parametrize("frame", ["{}", "```csv\n{}```\n", "\n~~~\r\n{}~~~"])
def test_names_like_patterns_in_a_markdown_fence_or_not(command, frame):
    Path("t.csv").write_text(frame.format("^id$,*,b\n" + "a,1,x\nb,2,\nb,2,y\n" * 20))
    command("learn", "t.csv", "-o", "m.json")
    assert command("impute", "m.json", "t.csv").splitlines()[:3] == ["^id$,*,b", "a,1,x", "b,2,y"]
    assert len(command("impute", "m.json", "t.csv", "--draws", 2).splitlines()) == 121
    for extension in ("xlsx", "ods", "parquet", "arff"):
        command("predict", "m.json", "t.csv", "^id$", "-o", f"out.{extension}")
        assert cw.fit(f"out.{extension}", []).variables[:4] == ("^id$", "*", "b", "predicted ^id$")


def test_date_serials_get_a_notice():
    days = 45_000 + np.arange(90) // 2 * 3
    with pytest.warns(cw.Notice, match="'order_date'.*45000 is 2023-03-15") as notices:
        cw.fit({"order_date": days, "salary": days}, [])
    assert len(notices) == 1


def test_a_stray_file_in_a_folder_is_skipped(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\nx,1\ny,2\n")
    (tmp_path / "README.md").write_text("# Data\nAbout it, at length\n")
    with pytest.warns(cw.Notice, match="Skipped.*README.md"):
        assert cw.fit(tmp_path, []).variables == ("a", "b")
