import json
import subprocess
import sys
from pathlib import Path

import pytest

import cliquewise as cw

TABLE = "rain,wet,slip,coin,n\n" + "".join(
    f"{rain},{wet},{slip},{coin},{(9 if rain == wet else 1) * (8 if wet == slip else 2)}\n"
    for rain in ("no", "yes")
    for wet in ("no", "yes")
    for slip in ("no", "yes")
    for coin in ("heads", "tails")
)


@pytest.fixture(autouse=True)
def table(command):
    Path("t.csv").write_text(TABLE)


def test_learn_prints_what_show_prints_again(command):
    printed = command("learn", "t.csv", "--weights", "n", "-o", "m.json")
    assert printed == command("show", "m.json") == f"{cw.learn('t.csv', weights='n')}\n"
    assert all(part in printed for part in ("rain -- wet", "wet -- slip", "coin", "Width 1", "any graph"))


def test_the_steps_give_each_link_and_the_entropy_after_it(command):
    command("learn", "t.csv", "--weights", "n", "--method", "greedy", "--required", "rain, slip", "-o", "m.json")
    lines = command("show", "m.json", "--steps").splitlines()
    for line, step in zip(lines[-3:], cw.load("m.json").search.steps, strict=True):
        assert all(part in line for part in (*step.links[0], *step.separator, f"{step.entropy:.6f}"))


def test_json_is_for_scripts(command):
    found = json.loads(command("learn", "t.csv", "--weights", "n", "--forbidden", "rain,wet", "--json"))
    assert found["edges"] == [["rain", "slip"], ["wet", "slip"]]


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("", []),
        ("a,b\n", []),
        ("a,a\nx,y\ny,y\n", ["--weights", "a"]),
        ("a,n\nx,-1\ny,2\n", ["--weights", "n"]),
        ("a,n\nx,inf\ny,2\n", ["--weights", "n"]),
        (TABLE, ["--weights", "m"]),
        (TABLE, ["--required", "rain"]),
        (TABLE, ["--treewidth", "wide"]),
        (TABLE, ["--report", "absent/report.html"]),
    ],
)
def test_an_error_is_short_and_leaves_the_output_alone(command, capsys, text, flags):
    Path("t.csv").write_text(text)
    Path("m.json").write_text("precious")
    with pytest.raises(SystemExit) as stopped:
        command("learn", "t.csv", "-o", "m.json", *flags)
    assert stopped.value.code
    assert 1 <= len(capsys.readouterr().err.splitlines()) <= 4
    assert Path("m.json").read_text() == "precious"


def test_a_cut_off_model_is_an_error(command, capsys):
    command("learn", "t.csv", "-o", "m.json")
    Path("m.json").write_bytes(Path("m.json").read_bytes()[:-20])
    with pytest.raises(SystemExit):
        command("show", "m.json")
    assert "m.json" in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("words", [["--help"], ["learn", "--help"]])
def test_help_loads_nothing_heavy(words):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "cliquewise", *words], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert (run.returncode, loaded & {"cyclopts", "numba", "polars"}) == (0, {"cyclopts"})


def test_the_main_job_on_adult(command, data):
    printed = command("learn", data / "tables" / "adult.data", "-o", "adult.json")
    assert "education -- education-num" in printed
    assert cw.load("adult.json").query("income", given={"age": 19})["<=50K"] > 0.95


@pytest.mark.parametrize("words", ["learn absent.csv -o nowhere/m.json", "impute m.json absent.csv -o nowhere/t.csv"])
def test_an_output_in_no_folder_is_refused_before_the_table_is_read(command, capsys, words):
    command("learn", "t.csv", "-o", "m.json")
    with pytest.raises(SystemExit):
        command(*words.split())
    assert "there is no folder nowhere" in capsys.readouterr().err
