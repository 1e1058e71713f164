import subprocess
import sys
from collections import Counter
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from cliquewise.errors import CliquewiseError, Notice, TooLargeError
from cliquewise.tables.column import from_series
from cliquewise.tables.encode import encode_table

TWICE = [*range(100)] * 2


@pytest.mark.parametrize(
    ("cells", "states"),
    [
        (["1", "1.0", "2", "2e0"], (1, 2)),
        (["01", "1", "2"], ("01", "1", "2")),
        (["None", "a", "", "NULL", "N/A", "NaN", "?"], ("None", "a")),
        (["AA"] * 90 + ["Aa"] * 9 + ["aa"], ("AA", "Aa", "aa")),
        (["AABB"] * 90 + ["aabb"] * 3 + ["AAbb", "CC"], ("AABB", "AAbb", "CC", "aabb")),
        (["yes", "YES", "no", "yes"], ("no", "yes")),
        (["Oslo"] * 9 + ["oslo", "Oslo.", "Lima"], ("Lima", "Oslo")),
        (["0", "1", "2"] * 20 + ["3+"], ("0", "1", "2", "3+")),
        (["0.5", "1", "inf", "1"], (0.5, 1.0, np.inf)),
        (["9007199254740993", "9007199254740992", "0"], (0, 9007199254740992, 9007199254740993)),
        (["10%", "20%"], ("10%", "20%")),
        (["1.2.3", "1.10.1"], ("1.10.1", "1.2.3")),
        (["May", "June"], ("June", "May")),
        (["1-2", "3-5", "10-20"], ("1-2", "3-5", "10-20")),
    ],
)
def test_labels(cells, states, column):
    variable, _, report = column(cells)
    assert (variable.states, list(map(type, variable.states))) == (states, list(map(type, states)))
    assert report.gaps == sum(cell in ("", "NULL", "N/A", "NaN", "?") for cell in cells)


def test_na_replaces_the_list(column):
    assert column(["NA", "DE", "-", ""], na=["-"])[1] == ["NA", "DE", "GAP", "GAP"]
    assert encode_table({"v": [1.5, -99.0, 2.0]}, {"na": [-99]}).codes.tolist() == [[0, 255, 1]]


def test_gaps_as_a_state(column):
    assert column(["b", "", "a"], missing="state")[1] == ["b", None, "a"]
    assert column(["b", "a"], missing="state")[0].states == ("a", "b")


def test_case_is_reported_and_can_be_settled(column):
    cells = ["red", "RED", "blue"] * 5
    with pytest.warns(Notice, match="--merge-case"):
        assert column(cells)[0].states == ("RED", "blue", "red")
    with pytest.warns(Notice, match="'RED' as 'red'"):
        assert column(cells, merge_case=True)[1][:3] == ["red", "red", "blue"]
    assert column(["yes", "YES"], merge_case=False)[0].states == ("YES", "yes")


def test_stray_words_among_numbers(column):
    with pytest.warns(Notice, match="3 cells with words"):
        variable, labels, report = column([*TWICE, "refused", "refused", "about 5"])
    assert (len(variable.bins), labels[-3:], report.gaps) == (5, ["GAP"] * 3, 3)


def test_bins_hold_equal_counts(column):
    assert Counter(column(TWICE)[1]) == dict.fromkeys(["<20", "20 to 39", "40 to 59", "60 to 79", ">=80"], 40)


def test_spike_and_infinities(column):
    variable, labels, _ = column([0] * 920 + [n + 0.5 for n in range(80)] + ["inf", "-inf"], bins=3)
    assert variable.states == ("0", "(0, 40)", ">=40")
    assert (labels[-2:], variable.index(1e-9)) == ([">=40", "0"], 1)
    assert column([*TWICE, "inf"], binning="width", bins=3)[0].states == ("<33", "33 to 65", ">=66")


@pytest.mark.parametrize("edges", [[18, 65], [0, 18, 65, 120], [-np.inf, 17.5, 65, np.inf], ["18", "65"]])
def test_edges(edges, column):
    assert column(TWICE, bins={"v": edges})[0].states == ("<18", "18 to 64", ">=65")


@pytest.mark.parametrize("seed", range(40))
def test_every_value_falls_in_its_own_bin(seed):
    rng = np.random.default_rng(seed)
    cells = np.round(rng.standard_cauchy(300) * 10.0 ** rng.integers(-1, 4), rng.integers(0, 4))
    for spike in rng.choice(cells, rng.integers(0, 4)):
        cells[rng.random(300) < 0.3] = spike
    count = int(rng.integers(2, 9))
    table = encode_table({"v": cells}, {"bins": {"v": count}, "binning": "width" if seed % 4 == 0 else "count"})
    [variable], [codes] = table.variables, table.codes
    assert len(set(variable.states)) == len(variable.states) <= count
    assert [variable.index(cell) for cell in cells] == codes.tolist()
    for ends in (variable.bins.lows, variable.bins.medians, variable.bins.highs):
        assert [variable.index(point) for point in ends] == list(range(len(variable.states)))
    assert seed % 4 == 0 or np.bincount(codes).all()


@pytest.mark.parametrize(
    "pattern", ["%Y-%m-%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%a, %d %B %Y", "%m/%d/%y", "%Y-%m-%dT01:00:00+01:00"]
)
def test_dates_are_binned_in_time_order(pattern, column):
    days = [date(2023, 12, 1) + timedelta(day) for day in range(100)]
    variable, labels, report = column([day.strftime(pattern) for day in days], bins=2)
    assert (labels, report.kind) == (["<2024-01-20"] * 50 + [">=2024-01-20"] * 50, "date")
    moments = (date(2024, 1, 19), "2024-01-20", np.datetime64("2025-01-01"), pd.Timestamp("2024-01-19 23:59"))
    assert [variable.index(moment) for moment in moments] == [0, 1, 1, 0]


def test_times_and_durations(column):
    variable, labels, _ = column(["9:30 am", "12:00 PM", "1:15 pm", "00:05"])
    assert (labels, variable.index(time(13, 20)), variable.parse("9:45")) == (
        ["09:30:00", "12:00:00", "13:15:00", "00:05:00"],
        3,
        1,
    )
    [waits] = encode_table({"v": [timedelta(minutes=n) for n in range(30)]}, {"bins": 2}).variables
    assert waits.index(timedelta(minutes=15)) == 1


def test_day_and_month_in_doubt(column):
    cells = ["01/02/2024", "02/01/2024"]
    with pytest.raises(CliquewiseError, match="cannot be told apart.*--dayfirst"):
        column(cells)
    assert column(cells, dayfirst=True)[1] == ["2024-02-01", "2024-01-02"]
    with pytest.raises(CliquewiseError, match="both orders"):
        column(["13/02/2024", "02/13/2024"])
    with pytest.raises(CliquewiseError, match="dayfirst=False cannot read"):
        column(["13/02/2024", *cells], dayfirst=False)


def test_decimal_mark_in_doubt(column, saved):
    for cells in (["1,200", "3,450"], ["1.200", "31"]):
        with pytest.raises(CliquewiseError, match="--decimal"):
            column(cells)
    assert [column(["1,200", "3,450"], decimal=mark)[1] for mark in ".,"] == [[1200, 3450], [1.2, 3.45]]
    assert column(["1.234", "3.456"])[1] == [1.234, 3.456]
    table = encode_table(saved("p;q;r\n1,200;0,5;1.200\n3,450;1,5;31\n"), {})
    assert [variable.states for variable in table.variables] == [(1.2, 3.45), (0.5, 1.5), (31, 1200)]


def test_rare_labels_are_pooled(column):
    cells = ["common", "usual"] * 200 + [f"rare{n}" for n in range(30)]
    with pytest.warns(Notice, match="Pooled 30 rare labels"):
        variable, labels, _ = column(cells)
    assert (variable.states, labels[-1], variable.index("rare7")) == (("common", "usual", "(other)"), "(other)", 2)
    assert len(column(cells, min_count=0)[0].states) == 32
    assert column(["(other)"] * 3 + ["a", "b"], min_count=2)[0].states == ("(other)", "((other))")


def test_more_states_than_a_byte_holds():
    cells = [f"s{n:03}" for n in range(300)] * 10
    table = encode_table({"v": cells, "w": [None, "a"] * 1500}, {"missing": "unknown"})
    assert table.codes.dtype == np.uint16
    assert (table.codes[0].tolist(), table.codes[1, :2].tolist()) == ([*range(300)] * 10, [65_535, 0])
    with pytest.raises(TooLargeError, match="65,000"):
        encode_table({"v": np.arange(70_000)}, {"types": "label"})


@pytest.mark.parametrize("form", ["csv", "polars", "pandas"])
def test_long_columns_with_a_label_that_comes_once(form, saved):
    rows = 30_001
    frame = pl.DataFrame(
        {"v": ["b", None] * 15_000 + ["a"], "w": np.arange(rows) / 7, "z": [f"n{n}" for n in range(rows)]}
    )
    table = encode_table({"csv": saved(frame.write_csv()), "polars": frame, "pandas": frame.to_pandas()}[form], {})
    assert table.codes[0].tolist() == [1, 255] * 15_000 + [0]
    assert (len(table.variables), sorted(np.bincount(table.codes[1]))) == (2, [6000] * 4 + [6001])


def test_what_is_left_out():
    rng = np.random.default_rng(0)
    columns = {
        "row": range(200),
        "serial": rng.permutation(400)[:200],
        "note": [f"text {n}" for n in range(200)],
        "empty": [None] * 200,
        "constant": ["k"] * 200,
        "income": rng.permutation(1_000_000)[:200],
    }
    with pytest.warns(Notice, match="Left out"):
        table = encode_table(columns, {})
    assert [(variable.name, len(variable.states)) for variable in table.variables] == [("constant", 1), ("income", 5)]
    assert encode_table(columns, {"columns": ["note", "row"], "types": {"note": "label", "row": "number"}}).cards == (
        5,
        200,
    )
    assert encode_table(pl.DataFrame({"v": [[1], [2]], "w": [1, 2]}), {}).cards == (2,)
    with pytest.raises(CliquewiseError, match="No column is left"):
        encode_table(columns, {"exclude": ["constant", "income"]})


def test_frames_keep_types_and_declared_order():
    frame = pd.DataFrame(
        {
            "level": pd.Categorical(["high", "low"], ["low", "mid", "high"]),
            "digits": ["1", "2"],
            "words": ["True", "False"],
            "single": np.array([0.1, 0.2], np.float32),
            "ranks": pd.Categorical([3, 1], [3, 2, 1]),
            7: [True, True],
        }
    )
    before = frame.copy()
    expected = [("low", "mid", "high"), ("1", "2"), ("False", "True"), (0.1, 0.2), (3, 2, 1), (True,)]
    assert [variable.states for variable in encode_table(frame, {}).variables] == expected
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("seed", range(5))
def test_whole_weights_equal_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "id": range(400),
            "number": np.where(rng.random(400) < 0.4, 0, rng.normal(size=400)),
            "text": [f"t{n}" for n in rng.zipf(1.6, 400)],
            "few": [9, *rng.integers(0, 3, 399)],
        }
    )
    weights = np.array([0, *rng.integers(0, 2 + seed, 399)])
    weighted = encode_table(frame, {"weights": weights})
    repeated = encode_table(frame[np.repeat(np.arange(400), weights)], {})
    assert (weighted.variables, weighted.columns) == (repeated.variables, repeated.columns)
    np.testing.assert_array_equal(np.repeat(weighted.codes, weights, axis=1), repeated.codes)
    assert weighted.codes.max() < 255


def test_probabilities_make_no_label_rare():
    columns = {"v": [f"s{n}" for n in range(30)], "w": [0, 5] * 15, "p": [0.0] + [1 / 29] * 29}
    table = encode_table(columns, {"weights": "p"})
    assert (table.cards, table.weights.sum()) == ((30, 2), pytest.approx(1))


def test_survey_weights_do_not_hide_an_identifier():
    columns = {"name": [f"n{n}" for n in range(50)], "v": [0, 1] * 25}
    assert encode_table(columns, {"weights": np.linspace(900.5, 1500, 50)}).cards == (2,)


def test_a_count_earns_a_hint():
    with pytest.warns(Notice, match="--weights Freq"):
        encode_table({"v": ["a", "b"], "Freq": [3, 4]}, {})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, -1]}, "row 2 has -1"),
        ({"weights": [np.nan, 1]}, "row 1 has no number"),
        ({"weights": [np.inf, 1]}, "finite"),
        ({"weights": [0, 0]}, "not all be zero"),
        ({"weights": [1]}, "one for each row"),
        ({"weights": "word"}, "row 1 has no number"),
        ({"weights": "sise"}, "Did you mean 'size'"),
        ({"exclude": "sise"}, "Did you mean 'size'"),
        ({"bins": {"sise": 3}}, "Did you mean 'size'"),
        ({"bin": 3}, "Did you mean 'bins'"),
        ({"bins": 1}, "from 2"),
        ({"bins": [1, 2]}, "for each column"),
        ({"bins": {"size": [2, 1]}}, "must rise"),
        ({"bins": {"size": ["low"]}}, "not a number"),
        ({"bins": {"word": 2}}, "neither numbers nor dates"),
        ({"types": {"word": "number"}}, "cannot be read as numbers"),
        ({"types": {"word": "lable"}}, "Did you mean 'label'"),
        ({"missing": "drop"}, "'unknown', 'state'"),
        ({"columns": []}, "leave no column"),
        ({"encoding": "rot13"}, "text encoding"),
        ({"header": "yes"}, "True or False"),
        ({"sheet": "one"}, "already in memory"),
    ],
)
def test_bad_option(options, message):
    with pytest.raises(CliquewiseError, match=message):
        encode_table({"size": [1, 2], "word": ["a", "b"]}, options)


@pytest.mark.parametrize(
    "data",
    [
        None,
        3,
        [],
        {},
        np.zeros(3),
        np.zeros((0, 2), int),
        np.zeros((30, 0), int),
        [[1], [1, 2]],
        {"p": [1], "q": []},
        {"p": 1},
        pd.Series([1]),
        pl.Series([1]),
        pd.DataFrame([[1, 2]], columns=["p", "p"]),
    ],
)
def test_what_is_no_table(data):
    with pytest.raises(CliquewiseError):
        encode_table(data, {})


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.int16, np.uint64, np.int64, ">i4"])
@pytest.mark.parametrize("values", [(0, 1), (1, 2, 3), (0, 7, 120), (-1, 1), (3, 1000), range(25)])
def test_fast_path_for_arrays_equals_the_general_one(dtype, values, assert_same):
    array = np.random.default_rng(0).choice(values, (700, 3)).astype(dtype)
    array[:, 1], array[-1, 2] = array[0, 1], 5
    before = array.copy()
    general = encode_table({f"x{n}": array[:, n] for n in range(3)}, {})
    for layout in (array, np.asfortranarray(array)):
        fast = encode_table(layout, {})
        assert_same(fast, general)
        assert fast.columns == general.columns
    np.testing.assert_array_equal(array, before)


def test_wide_array_and_no_polars():
    script = (
        "import sys, numpy as np; from cliquewise.tables.encode import encode_table;"
        "import cliquewise.cli.table_flags, cliquewise.export.formats.native_variables;"
        "a = np.random.default_rng(0).integers(0, 2, (300, 50_000), np.uint8);"
        "assert (encode_table(a, {}).codes == a.T).all() and 'polars' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_moments_with_a_zone_count_in_utc():
    local = pd.Series(pd.date_range("2024-03-01 10:00", periods=30, freq="h", tz="Asia/Tokyo"))
    [variable] = encode_table(local.to_frame("v"), {"bins": 2}).variables
    assert variable == encode_table(pl.DataFrame({"v": local}), {"bins": 2}).variables[0]
    assert [variable.index(moment) for moment in (local[14], local[15], datetime(2024, 3, 1, 16))] == [0, 1, 1]


def test_the_ends_of_the_calendar():
    [variable] = encode_table({"v": [datetime.min, datetime.max]}, {}).variables
    assert variable.states == ("0001-01-01 00:00:00", "9999-12-31 23:59:59")
    assert variable.index(datetime.max) == 1


@pytest.mark.parametrize(("values", "rows", "states"), [(10, 30, 10), (17, 395, 5), (17, 600, 17), (21, 5000, 5)])
def test_numbers_stay_labels_only_with_rows_enough_to_link_them(values, rows, states):
    marks = np.arange(rows) % values
    assert encode_table({"v": marks}, {}).cards == encode_table(marks[:, None], {}).cards == (states,)


@pytest.mark.parametrize("labels", [2, 99, 300])
@pytest.mark.parametrize("stray", [None, "a label that no sample meets"])
def test_each_cell_of_a_long_column_finds_its_own_label(labels, stray):
    cells = [f"label {each}" for each in np.random.default_rng(labels).integers(labels, size=70_000)]
    cells[69_997], cells[5] = stray, None
    column = from_series(pl.Series(cells))
    assert column.values.gather(column.index).to_list() == cells


@pytest.mark.parametrize(
    ("kind", "numbers"),
    [
        ("i1", [-128, 127, 0]),
        ("i1", [-100, 100, 3]),
        ("u1", [0, 255, 7]),
        ("i2", [-2000, 2000, 5]),
        (">i4", [70_000, 70_300, 70_001]),
        ("u8", [1000, 1002, 1001]),
        ("f4", [-16_000_000, -16_000_003, -16_000_001]),
    ],
)
def test_numbers_keep_their_values_in_any_type_of_array(kind, numbers):
    table = encode_table(np.array([numbers * 4, numbers * 4], kind).T, {"types": "label"})
    assert [table.variables[0].states[code] for code in table.codes[0]] == numbers * 4
