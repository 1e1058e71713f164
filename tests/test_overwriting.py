"""An output never destroys an input, or anything else in a file."""

import gzip
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import cliquewise as cw

RNG = np.random.default_rng(0)
FIRST = RNG.choice(["bus", "car"], 60)
TABLE = pl.DataFrame({"a": FIRST, "b": np.where(FIRST == "bus", "town", "farm"), "c": RNG.integers(2, size=60)})
GAPPED = TABLE.with_columns(TABLE["b"].clone().scatter([3, 7], None))


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def refused(command, capsys):
    """Run a command among a table, a model and a database, and return the error. It must change no file."""
    GAPPED.write_csv("x.csv")
    Path("parts").mkdir()
    TABLE.write_csv("parts/1.csv")
    cw.fit(TABLE, [("a", "b")]).save("m.json")
    with closing(sqlite3.connect("s.db")) as connection:
        TABLE.to_pandas().to_sql("t", connection)

    def refused(line):
        before = contents()
        with pytest.raises(SystemExit, match="1"):
            command(*line.split())
        assert contents() == before
        return capsys.readouterr().err

    return refused


@pytest.mark.parametrize(
    "line",
    [
        "synthesize x.csv -o x.csv",
        "check m.json x.csv -o ./x.csv",
        "sweep x.csv -o parts/../x.csv",
        "differences x.csv a -o x.csv",
        "audit parts/1.csv x.csv -o x.csv",
        "compare m.json m.json x.csv -o x.csv",
        "sql m.json sqlite:///s.db --table t -o s.db",
        "sql m.json sqlite:///new.db -o new.db",
        "sql m.json --dialect sqlite -o m.json",
        "learn m.json -o m.json",
        "learn x.csv --start m.json -o m.json",
        "join one=m.json -o m.json",
        "convert m.json m.json",
        "synthesize parts -o parts/1.csv",
        "synthesize parts/*.csv -o parts/1.csv",
        "impute m.json parts -o parts/1.csv",
    ],
)
def test_no_command_writes_over_what_it_reads(refused, line):
    assert "it is also an input" in refused(line)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_nor_by_way_of_a_link(refused, link):
    link("x.csv", "y.csv")
    assert "also an input" in refused("synthesize x.csv -o y.csv")
    assert "also an input" in refused("synthesize y.csv -o x.csv")


def test_nor_over_standard_input_another_output_or_a_database(refused, monkeypatch):
    with open("x.csv") as file:
        monkeypatch.setattr("sys.stdin", file)
        assert "also an input" in refused("synthesize - -o x.csv")
    assert "--output and --report name the same" in refused("learn x.csv -o a.html --report ./a.html")
    assert "it is a database" in refused("sql m.json --dialect sqlite -o s.db")


def test_nor_does_the_library(refused):
    before = contents()
    for data, output in [("x.csv", Path("x.csv").resolve()), ("parts", "parts/1.csv")]:
        with pytest.raises(cw.CliquewiseError, match="also an input"):
            cw.synthesize(data, output=output)
    assert contents() == before


def workbook(more=lambda book, sheet: None, name=None):
    with xlsxwriter.Workbook("w.xlsx") as book:
        sheet = book.add_worksheet(name)
        for row, cells in enumerate([GAPPED.columns, *GAPPED.rows()]):
            sheet.write_row(row, 0, cells)
        more(book, sheet)


@pytest.mark.parametrize(
    "more",
    [
        lambda book, sheet: book.add_worksheet("notes").write(0, 0, "keep me"),
        lambda book, sheet: sheet.write_formula(1, 2, "=1*1", value=1),
        lambda book, sheet: sheet.write_comment(1, 1, "checked"),
        lambda book, sheet: sheet.write(1, 2, 1, book.add_format({"bg_color": "red"})),
    ],
    ids=["sheet", "formula", "comment", "colour"],
)
def test_a_workbook_of_more_than_cells_is_not_filled_in_place(refused, more):
    workbook(more)
    assert "Name another file" in refused("impute m.json w.xlsx -o w.xlsx")


def test_no_table_replaces_a_workbook_of_several_sheets(refused):
    workbook(lambda book, sheet: book.add_worksheet())
    assert "2 sheets" in refused("sample m.json -n 5 -o w.xlsx")


@pytest.mark.parametrize("line", ["impute m.json t.csv", "predict m.json t.csv b", "score m.json t.csv"])
@pytest.mark.parametrize("above", ["Travel survey\n\n", "# from the census\n"])
def test_a_title_is_not_lost(refused, line, above):
    Path("t.csv").write_text(above + GAPPED.write_csv())
    assert "in place" in refused(f"{line} -o t.csv")


def test_the_metadata_of_parquet_is_not_lost(refused):
    GAPPED.write_parquet("t.parquet", metadata={"source": "the census"})
    assert "metadata" in refused("impute m.json t.parquet -o t.parquet")


@pytest.mark.parametrize(
    ("name", "write", "read"),
    [
        ("t.csv", lambda: GAPPED.write_csv("t.csv", include_bom=True, line_terminator="\r\n"), pd.read_csv),
        ("t.csv.gz", lambda: Path("t.csv.gz").write_bytes(gzip.compress(GAPPED.write_csv().encode())), pd.read_csv),
        ("t.parquet", lambda: GAPPED.to_pandas().to_parquet("t.parquet"), pd.read_parquet),
        ("w.xlsx", workbook, lambda path: pd.read_excel(path, engine="calamine")),
    ],
)
def test_a_plain_table_is_filled_and_extended_in_place(refused, command, name, write, read):
    write()
    command("impute", "m.json", name, "-o", name)
    command("predict", "m.json", name, "a", "-o", name)
    assert read(name).iloc[:, :4].to_numpy().tolist() == [[*row, row[0]] for row in TABLE.rows()]
    assert not list(Path().glob(".*"))


def test_a_model_is_updated_in_place(refused, command):
    command("update", "m.json", "x.csv", "-o", "m.json")
    assert cw.load("m.json")._model.record.rows == 120
