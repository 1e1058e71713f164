import gzip
import io
import re
import sys

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from cliquewise.errors import CliquewiseError, Notice, TooLargeError
from cliquewise.tables.encode import encode_table
from cliquewise.tables.frames.write import write_table


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def below_header(extra):
    return lambda text: "\n".join([*text.split("\n")[:4], extra, *text.split("\n")[4:]])


def dates_as(pattern):
    return lambda text: re.sub(r"(\d{4})-(\d\d)-(\d\d)", pattern, text)


UNTIDY = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "thousands commas": lambda text: re.sub(r"(\d)(\d{3}\.\d+)", r'"\1,\2"', text),
    "thousands points": lambda text: re.sub(r"(\d)(\d{3},)", r"\1.\2", text.replace(",", ";").replace(".", ",")),
    "currency": lambda text: re.sub(r"(\d+\.\d+)", r"$\1", text),
    "whole numbers with a point": lambda text: re.sub(r",(\d\d?),", r",\1.0,", text),
    "byte-order mark": lambda text: "\ufeff" + text,
    "byte-order mark and quotes": lambda text: '\ufeff"city"' + text[4:],
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 5).replace("basic\n", "basic\r"),
    "no last line end": str.rstrip,
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "spaces and quotes": each_line(lambda line: '"' + line.replace(",", '", "') + '"'),
    "blank line": below_header(""),
    "line of spaces": below_header("   "),
    "row of separators": below_header(",,,,,,"),
    "short row of separators": below_header(",,"),
    "blank lines at the end": lambda text: text + "\n\n,,,,,,\n",
    "empty columns": each_line(lambda line: line + ",,"),
    "separator after the rows only": lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
    "separator after the header only": lambda text: text.replace("\n", ",\n", 1),
    "title": lambda text: "Members, by city\n\n" + text,
    "title with a comma, padded": lambda text: "Members, by city,,,,,\n" + text,
    "padded title": lambda text: "Members,,,,,,\nExported,2024-05-01,,,,,\n,,,,,,\n" + text,
    "units": lambda text: text.replace("\n", "\n,years,EUR,,,,\n", 1),
    "questions": lambda text: text.replace(
        "\n", "\nWhere?,How old?,Pay?,When?,In?,How many?,Which?\nq1,q2,q3,q4,q5,q6,q7\n", 1
    ),
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "totals": lambda text: text + "Total,5000,123456.5,,,180,\n",
    "header again": below_header("city,age,pay,joined,member,children,plan"),
    "index": lambda text: "".join(f"{row - 1 if row else ''},{line}\n" for row, line in enumerate(text.splitlines())),
    "gap words": lambda text: text.replace(",,,", ",NA,?,").replace(",\n", ",N/A\n"),
    "capital booleans": lambda text: text.replace("true", "TRUE").replace("false", "False"),
    "separate accents": lambda text: text.replace("ã", "a\u0303", 20),
    "day first": dates_as(r"\3/\2/\1"),
    "month first": dates_as(r"\2/\3/\1"),
    "dotted dates": dates_as(r"\3.\2.\1"),
    "midnights": dates_as(r"\1/\2/\3 12:00 AM"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.fixture(scope="module")
def clean(survey):
    return encode_table(survey, {})


@pytest.mark.parametrize("form", UNTIDY)
def test_untidy_file_reads_as_the_clean_one(form, survey, clean, saved, assert_same):
    assert_same(encode_table(saved(UNTIDY[form](survey.write_csv())), {}), clean)


@pytest.mark.parametrize("extension", ["csv", "tsv", "csv.gz", "parquet", "xlsx", "ods", "arff"])
def test_every_format_gives_the_same_table(extension, survey, clean, tmp_path, assert_same, monkeypatch):
    path = tmp_path / f"[survey] *.{extension}"
    write_table(survey, path)
    assert_same(encode_table(path, {}), clean)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    assert_same(encode_table("-", {}), clean)


def test_every_library_gives_the_same_table(survey, clean, saved, assert_same):
    path = saved(survey.write_csv())
    by_pandas = pd.read_csv(path, keep_default_na=False, na_values=[""])
    frames = [
        by_pandas,
        by_pandas.convert_dtypes(),
        survey.to_pandas(),
        survey.to_pandas(use_pyarrow_extension_array=True),
    ]
    for frame in [
        *frames,
        survey.to_arrow(),
        survey.lazy(),
        survey.to_dict(as_series=False),
        survey.to_dicts(),
        pl.read_csv(path),
    ]:
        assert_same(encode_table(frame, {}), clean)
    assert [encode_table(frame, {}).library for frame in (by_pandas, survey.to_arrow())] == ["pandas", "pyarrow"]


def test_quoted_separators_and_line_breaks(saved):
    table = encode_table(saved('a,b\n"x,y",\n"two\nlines","say ""hi"""\n5" nail,z\n'), {})
    assert [variable.states for variable in table.variables] == [('5" nail', "two\nlines", "x,y"), ('say "hi"', "z")]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_needs_the_option(encoding, survey, clean, saved, assert_same):
    path = saved(survey.write_csv().encode(encoding))
    with pytest.raises(CliquewiseError, match="--encoding"):
        encode_table(path, {})
    assert_same(encode_table(path, {"encoding": encoding}), clean)


def test_a_bad_byte_far_down_names_the_option(saved):
    with pytest.raises(CliquewiseError, match="--encoding"):
        encode_table(saved(b"p,q\n" + b"u,v\n" * 20_000 + b"\xe9,v\n"), {})


@pytest.mark.parametrize("row", ["1,2", "1,2,3,4", "1", '"1,2",3'])
@pytest.mark.parametrize("above", [0, 3, 500])
def test_ragged_row_is_named_by_its_line(row, above, saved):
    with pytest.raises(CliquewiseError, match=f"Line {above + 2} of"):
        encode_table(saved("p,q,r\n" + "0,1,\n" * above + row + "\n1,1,1\n0,0,0\n"), {})


def test_line_numbers_count_titles_and_quoted_breaks(saved):
    with pytest.raises(CliquewiseError, match="Line 7 of"):
        encode_table(saved('Title\n\np,q,r\n"a\nb",1,2\nc,3,4\nd,5\ne,6,7\n'), {})


def test_unclosed_quote(saved):
    with pytest.raises(CliquewiseError, match="Line 3 .* never closed"):
        encode_table(saved('p,q\n1,u\n2,"v\n3,w\n'), {})


@pytest.mark.parametrize("header", ["p;q;r", '"p;q;r"'])
def test_requoted_file(header, saved):
    with pytest.raises(CliquewiseError, match="re-quotes"):
        encode_table(saved(header + '\n"""u"";1;2"\n"""v"";3;4"\n'), {})


@pytest.mark.parametrize(
    "text", ["0,1,1\n1,0,1\n0,0,0\n", "sun,hot\nrain,hot\nsun,cold\n", "1,5;2,5\n3,5;4,5\n1,5;0,5\n"]
)
def test_first_row_of_data_is_not_taken_for_names(text, saved):
    with pytest.warns(Notice, match="--header"):
        table = encode_table(saved(text), {})
    assert (table.rows, table.variables[0].name) == (3, "x0")


@pytest.mark.parametrize("text", ["land,2019,2020\nPeru,1,2\nChad,3,4\n", "0,1,2\n5,5,5\n6,6,6\n", "a,b\na,b\nb,a\n"])
def test_doubtful_first_row_asks(text, saved):
    with pytest.raises(CliquewiseError, match="--header or --no-header"):
        encode_table(saved(text), {})
    assert [encode_table(saved(text), {"header": header}).rows for header in (True, False)] == [2, 3]


def test_one_column_and_one_row(saved):
    assert encode_table(saved("answer\nyes\n\nno\nyes\n"), {}).codes.tolist() == [[1, 0, 1]]
    assert [variable.states for variable in encode_table(saved("p,q\n1,u"), {}).variables] == [(1,), ("u",)]


def test_details_above_two_columns(saved):
    table = encode_table(saved("Name:,Survey\nDate:,2024-01-01\n\np,q\nu,2\nv,4\n"), {})
    assert [(variable.name, variable.states) for variable in table.variables] == [("p", ("u", "v")), ("q", (2, 4))]


def test_spaces_between_cells_earn_a_hint(saved):
    with pytest.warns(Notice, match="--separator"):
        encode_table(saved("p q\n1 2\n1 3\n"), {})


def test_skip_and_separator(saved):
    table = encode_table(saved("made by,us\nat,noon\np q\n1 2\n3  4\n"), {"skip": 2, "separator": " "})
    assert [(variable.name, variable.states) for variable in table.variables] == [("p", (1, 3)), ("q", (2, 4))]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "is empty"),
        ("\n,,\n", "t.csv", "is empty"),
        ("p,q\n", "t.csv", "no rows"),
        ("p,q,p\n1,2,3\n", "t.csv", "named 'p'"),
        (gzip.compress(b"p,q\n1,2\n" * 50, mtime=0)[:-9], "t.csv.gz", "Cannot read"),
        (b"PAR1\x15 cut off", "t.parquet", "not a whole Parquet"),
        (b"PK\x03\x04 cut off", "t.xlsx", "not a workbook"),
        ("@relation r\n@attribute p {u,v}\n@data\nu\nw\n", "t.arff", "line 5"),
        ("@relation r\n@attribute p {u,v}\n@data\n5%,6\n", "t.arff", "line 4"),
    ],
)
def test_broken_file(content, name, message, saved):
    with pytest.raises(CliquewiseError, match=message):
        encode_table(saved(content, name), {})


def test_missing_file_and_folder(tmp_path):
    for path, message in ((tmp_path / "absent.csv", "Cannot read"), (tmp_path, "no table file")):
        with pytest.raises(CliquewiseError, match=message):
            encode_table(path, {})


def test_limits_are_refused(saved):
    with pytest.raises(TooLargeError, match="100,000"):
        encode_table(saved(("1," * 100_001 + "1\n") * 3), {})
    for above in (1, 1000):
        with pytest.raises(TooLargeError, match="1,000,000 characters"):
            encode_table(saved("p,q\n" + "u,v\n" * above + "u," + "w" * 1_000_001 + "\n"), {})


def test_sheets(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Cover").write_column(0, 0, ["Notes", "on this book"])
        for name, label in (("2023", "old"), ("2024", "new")):
            sheet = book.add_worksheet(name)
            sheet.write(1, 1, "A title")
            for row, cells in enumerate([["p", "q", "r"], [label, 1, 2], [label, "2", 3]], start=3):
                sheet.write_row(row, 1, cells)
    with pytest.warns(Notice, match="--sheet"):
        assert encode_table(path, {}).variables[0].states == ("old",)
    for options in ({"sheet": "2024"}, {"sheet": 2, "skip": 3}):
        assert [v.states for v in encode_table(path, options).variables] == [("new",), (1, 2), (2, 3)]
    with pytest.raises(CliquewiseError, match="Did you mean 'Cover'"):
        encode_table(path, {"sheet": "cover"})


def test_sparse_arff_keeps_declared_levels(saved):
    text = (
        "% a comment\n@RELATION r\n@ATTRIBUTE\t'a size'\t{small, large, 'very wide', NA}\n@attribute n integer\n"
        '@attribute flag {1,0}\n@attribute day date "yyyy-MM-dd"\n@data\n'
        "{0 large, 1 2.5, 3 2024-01-01}\n{2 0, 3 2024-03-01}\nNA,?,1,?\n"
    )
    table = encode_table(saved(text, "t.arff"), {})
    assert [variable.states for variable in table.variables] == [
        ("small", "large", "very wide", "NA"),
        (0.0, 2.5),
        (1, 0),
        ("2024-01-01", "2024-03-01"),
    ]
    assert table.codes.tolist() == [[1, 0, 3], [1, 0, 255], [0, 1, 0], [0, 1, 255]]


def test_parquet_from_pandas_keeps_declared_levels(tmp_path):
    pd.DataFrame({"v": pd.Categorical(["low", "high"], ["low", "mid", "high"])}).to_parquet(tmp_path / "t.parquet")
    assert encode_table(tmp_path / "t.parquet", {}).variables[0].states == ("low", "mid", "high")


def test_public_tables(data):
    adult = {variable.name: variable for variable in encode_table(data / "tables/adult.data", {}).variables}
    assert {name for name in adult if adult[name].bins} == {
        "age",
        "fnlwgt",
        "capital-gain",
        "capital-loss",
        "hours-per-week",
    }
    assert adult["education-num"].states == tuple(range(1, 17))
    assert [adult["capital-gain"].index(gain) for gain in (0, 1, 99_999)] == [0, 1, 4]
    titanic = encode_table(data / "tables/titanic.csv", {})
    assert [column.name for column in titanic.columns if not column.states] == [
        "PassengerId",
        "Name",
        "Ticket",
        "Cabin",
    ]
    assert "None" in encode_table(data / "tables/cad1.csv", {}).variables[1].states
    assert encode_table(data / "tables/soybean.arff", {}).codes.shape == (36, 683)
    assert encode_table(data / "density/baudio.train.csv.gz", {}).codes.shape == (100, 15_000)
    with pytest.raises(CliquewiseError, match="re-quotes"):
        encode_table(data / "tables/student-mat-excel-requoted.csv", {})
