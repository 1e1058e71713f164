from datetime import datetime

import arff
import polars as pl
import pytest

import cliquewise as cw
from cliquewise.tables.frames.write import write_table
from cliquewise.tables.inputs import open_table

LABELS = ["it's", 'say "so"', "?", "{x}", "50%", "a,b", "back\\slash", "two\nlines", "tab\tbed", "Łódź"]


def read(tmp_path, text):
    (tmp_path / "t.arff").write_text(text, "utf-8")
    return open_table(tmp_path / "t.arff", {}, None)


def test_awkward_labels_and_names_survive(tmp_path):
    frame = pl.DataFrame({"line\nbreak": [*LABELS, None], "it's {n}": [*range(10), None]})
    write_table(frame, tmp_path / "t.arff")
    assert open_table(tmp_path / "t.arff", {}, None).native.to_dicts() == frame.to_dicts()


def test_another_reader_agrees(tmp_path, data):
    ours = open_table(data / "tables/credit.g.arff", {}, None).native
    write_table(ours, tmp_path / "t.arff")
    for path in (data / "tables/credit.g.arff", tmp_path / "t.arff"):
        assert arff.loads(path.read_text())["data"] == [list(row) for row in ours.rows()]


def test_weights_comments_tabs_and_the_format_of_a_date(tmp_path):
    table = read(
        tmp_path,
        "@relation r % about\n@attribute\ta\t{x, y} % levels\n@attribute when date \"dd/MM/yyyy 'at' HH\"\n@data\n"
        "x\t'02/01/2024 at 07', {3} % thrice\ny,'03/01/2024 at 18'\n{0 y, 1 ?}, {2}\n",
    )
    assert table.native.rows() == [("x", datetime(2024, 1, 2, 7)), ("y", datetime(2024, 1, 3, 18)), ("y", None)]
    assert cw.fit(tmp_path / "t.arff", [], smoothing=0, columns=["a"]).query("a")["x"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("row", "cause"), [("'x", "never closed"), ("x,y", "2 values"), ("z", "declared level"), ("{3 x}", "not declared")]
)
def test_a_bad_row_is_named(tmp_path, row, cause):
    with pytest.raises(cw.CliquewiseError, match=f"line 4.*{cause}"):
        read(tmp_path, f"@relation r\n@attribute a {{x,y}}\n@data\n{row}\n")
