import json

import pytest

import cliquewise as cw
from cliquewise.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, people):
    monkeypatch.chdir(tmp_path)
    people(2000).write_csv("train.csv")
    people(500, seed=1).write_csv("test.csv")
    for name, width in (("tree.json", 1), ("wide.json", 2)):
        cw.learn("train.csv", treewidth=width, method="greedy").save(name)
    return tmp_path


@pytest.fixture
def run(capsys):
    def output(line):
        main(line.split())
        return capsys.readouterr().out

    return output


def test_learn_resamples_and_writes_a_report(run, folder):
    assert "4 came back in at least 70% of 6 resamples" in run(
        "learn train.csv --bootstrap 6 -o a.json --report a.html"
    )
    assert "Which links are stable?" in (folder / "a.html").read_text(encoding="utf-8")
    assert run("show a.json --links").count("100%") == 4


def test_draw_passes_its_options_on(run, folder):
    run("draw wide.json -o a.dot --around d,e --title Hello")
    cw.load("wide.json").draw("b.dot", around=["d", "e"], title="Hello")
    assert (folder / "a.dot").read_text() == (folder / "b.dot").read_text()
    run("draw wide.json a.svg --cliques")
    assert "Each blue box is a clique" in (folder / "a.svg").read_text()


def test_sweep_prints_plots_and_reports_on_the_recommended_width(run, folder):
    printed = json.loads(run("sweep train.csv --widths 1 2 --held-out test.csv --json --plot a.svg --report a.html"))
    assert (printed["recommended"], printed["held_out_rows"], len(printed["trials"])) == (2, 500, 2)
    assert (folder / "a.svg").read_text() in (folder / "a.html").read_text(encoding="utf-8")
    assert "width\xa02" in (folder / "a.html").read_text(encoding="utf-8")
    assert "judged on 1,000 others" in run("sweep train.csv --held-out 0.5")


def test_check_prints_and_reports(run, folder):
    result = cw.check(cw.load("tree.json"), "test.csv", pairs=2, rows=3)
    assert run("check tree.json test.csv --pairs 2 --rows 3 --report a.html") == f"{result}\n"
    assert "Least likely rows" in (folder / "a.html").read_text(encoding="utf-8")
    assert json.loads(run("check tree.json test.csv --json"))["pairs"][0]["pair"] == list(result.pairs[0].pair)


def test_compare_prints_and_reports(run, folder):
    printed = json.loads(run("compare tree.json wide.json test.csv --json --report a.html"))
    assert ([each["link"] for each in printed["gained"]], printed["lost"]) == ([["a", "b"]], [])
    assert printed["difference"] == cw.compare(cw.load("tree.json"), cw.load("wide.json"), "test.csv").difference
    assert "Links gained and lost" in (folder / "a.html").read_text(encoding="utf-8")
    assert "gains 0 links, loses 1" in run("compare wide.json tree.json")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("draw absent.json -o a.jpg", "end the name in"),
        ("sweep absent.csv --plot a.png", "must end in .svg"),
        ("sweep absent.csv --plot absent/a.svg", "there is no folder"),
        ("sweep - --report a.html", "standard input"),
        ("check absent.json test.csv --report a.svg", "must end in .html"),
        ("compare absent.json tree.json --report absent/a.html", "there is no folder"),
    ],
)
def test_a_bad_output_is_refused_before_any_work(run, capsys, line, message):
    with pytest.raises(SystemExit, match="1"):
        run(line)
    assert message in capsys.readouterr().err
