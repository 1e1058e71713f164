import sys
import zipfile

import polars as pl
import pytest
from python_calamine import CalamineWorkbook

from cliquewise.errors import CliquewiseError, Notice, TooLargeError
from cliquewise.tables.frames.write import write_table

TEXTS = ["=1+1", "@sum", "-a", "+1+1", "-5", "-", "<=50K", "007", "{=A1}"]


@pytest.mark.parametrize("dtype", [pl.String, pl.Enum(TEXTS), pl.Categorical])
def test_formulas_in_a_csv_get_an_apostrophe(dtype, capsys):
    frame = pl.DataFrame({"=name": pl.Series(TEXTS, dtype=dtype)})
    with pytest.warns(Notice, match="5 cells.*--raw"):
        write_table(frame, None)
    assert capsys.readouterr().out.split() == ["'=name", *(f"'{text}" for text in TEXTS[:4]), *TEXTS[4:]]
    write_table(frame, None, raw=True)
    assert capsys.readouterr().out.split() == ["=name", *TEXTS]


@pytest.mark.parametrize("extension", ["xlsx", "ods"])
def test_text_stays_text_in_a_workbook(extension, tmp_path):
    path = tmp_path / f"t.{extension}"
    write_table(pl.DataFrame({"=name": TEXTS, "n": [float("inf"), 1.5, float("nan")] * 3, "id": [2**60] * 9}), path)
    rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
    assert [row[0] for row in rows] == ["=name", *TEXTS]
    assert [row[1:] for row in rows[1:4]] == [[number, str(2**60)] for number in ("inf", 1.5, "")]
    with zipfile.ZipFile(path) as book:
        assert not any(mark in book.read(name) for name in book.namelist() for mark in (b"<f>", b"table:formula"))


def test_a_failure_leaves_the_old_file(tmp_path):
    for name, cell, error in [
        ("t.xlsx", "w" * 40_000, TooLargeError),
        ("t.ods", "\x1b", CliquewiseError),
        ("t.docx", "", CliquewiseError),
    ]:
        (tmp_path / name).write_text("old")
        with pytest.raises(error):
            write_table(pl.DataFrame({"v": [cell]}), tmp_path / name)
        assert (tmp_path / name).read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 3


def test_control_characters_never_reach_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    write_table(pl.DataFrame({"\x07v": ["\x1b[31mred", None], "w": [[1], [2]]}), None)
    assert capsys.readouterr().out == "\\x07v,w\n\\x1b[31mred,[1]\n,[2]\n"
