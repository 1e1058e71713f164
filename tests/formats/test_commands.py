import math

import numpy as np
import pytest

import cliquewise as cw
from cliquewise.cli import main
from cliquewise.export.formats.uai_answers import read_mar, read_pr


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.uai").write_text("MARKOV 2 2 3 1 2 0 1 6 10 20 0 40 80 0")
    return tmp_path


def failure(capsys, *arguments):
    with pytest.raises(SystemExit, match="1"):
        main(arguments)
    return capsys.readouterr().err


@pytest.mark.parametrize(
    ("evidence", "mass", "second"),
    [("1 1 1", 100, [0, 1, 0]), ("1\n1 1 1\n", 100, [0, 1, 0]), ("0", 150, [1 / 3, 2 / 3, 0]), ("1 0", 150, None)],
)
def test_solve_reads_evidence_with_or_without_a_count_of_cases(folder, evidence, mass, second):
    (folder / "a.evid").write_text(evidence)
    for answer in ("a.PR", "a.mar"):
        main(["solve", "a.uai", "--evidence", "a.evid", "-o", answer])
    heading, logarithm = (folder / "a.PR").read_text().split()
    assert (heading, float(logarithm)) == ("PR", pytest.approx(math.log10(mass)))
    assert read_pr("a.PR") == pytest.approx(math.log(mass))
    np.testing.assert_allclose(np.concatenate(read_mar("a.mar")), [0.2, 0.8, *(second or [1 / 3, 2 / 3, 0])])


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ("1 2 0", "a.evid: Line 1: Expected a variable, a whole number below 2"),
        ("1\n1 3", "a.evid: Line 2: Expected a state of 'x1', a whole number below 3"),
        ("2 0 0 0 1", "'x0' is observed in two states"),
        ("2 0 0", "ends too soon"),
        ("2 0 0 1", "cut off, or holds 2 cases"),
        ("", "ends too soon"),
        ("1 1 2", "'x1=2' has probability zero"),
    ],
)
def test_bad_evidence_writes_no_answer(folder, capsys, evidence, message):
    (folder / "a.evid").write_text(evidence)
    assert message in failure(capsys, "solve", "a.uai", "--evidence", "a.evid", "-o", "a.MAR")
    assert sorted(path.name for path in folder.iterdir()) == ["a.evid", "a.uai"]


def test_a_bad_output_name_is_refused_before_the_model_is_read(capsys):
    assert ".MAR or .PR" in failure(capsys, "solve", "absent.uai", "-o", "a.txt")
    assert "Cannot tell the format of a.txt" in failure(capsys, "convert", "absent.uai", "a.txt")


def test_convert_and_then_solve_by_position(folder, capsys):
    cw.from_factors({("a b", "c"): [[1, 2], [3, 4]]}, {"c": ["no", "yes"]}).save("a.json")
    main(["convert", "a.json", "a.bif"])
    assert "'a b' is 'a_b'" in capsys.readouterr().err
    (folder / "a.evid").write_text("1 0 1")
    main(["solve", "a.bif", "--evidence", "a.evid", "-o", "a.MAR"])
    np.testing.assert_allclose(read_mar("a.MAR"), [[0, 1], [1 / 3, 2 / 3]])


def test_solve_measures_another_solvers_answer(folder, capsys):
    cw.from_factors({("a", "b"): [[1, 2], [3, 4]]}).save("b.json")
    for name, answer, distance in [("b.MAR", "MAR\n2 2 0.3 0.7 2 0.45 0.55", "0.05"), ("b.PR", "PR\n1.25", "0.25")]:
        (folder / name).write_text(answer)
        main(["solve", "b.json", "--against", name])
        assert capsys.readouterr().out.endswith(f": {distance}\n")
    (folder / "b.MAR").write_text("MAR\n1 4 0.3 0.7 0.4 0.6")
    assert "another model" in failure(capsys, "solve", "b.json", "--against", "b.MAR")
