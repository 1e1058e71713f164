"""Which variables are ordered, and the numbers behind the codes."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import cliquewise as cw
from cliquewise.export.formats.native import from_json
from cliquewise.tables.case_reading import read_cases
from cliquewise.tables.encode import encode_table

SIZES = ["short", "tall", "grande"]


def variable(cells, **options):
    return encode_table({"a": cells}, options).variables[0]


def test_numbers_and_dates_are_ordered_and_text_is_not():
    days = [date(2020, 1, 1 + n % 28) for n in range(60)]
    table = {"few": [3, 1, None] * 20, "many": np.arange(60) / 7, "day": days, "text": SIZES * 20}
    assert [each.ordered for each in encode_table(table, {"missing": "state"}).variables] == [True] * 3 + [False]
    assert variable(days, types="label").ordered
    assert not variable([1, 2, 3] * 3, types="text").ordered


@pytest.mark.parametrize("ordered", [False, True])
def test_categories_are_ordered_if_their_library_says_so(ordered, tmp_path):
    frame = pd.DataFrame({"a": pd.Categorical(SIZES * 3, SIZES, ordered)})
    frame.to_parquet(tmp_path / "a.parquet")
    for data in (frame, {"a": frame["a"]}, pa.table(frame)):
        [found] = encode_table(data, {}).variables
        assert (found.states, found.ordered) == (tuple(SIZES), ordered)


def test_an_enum_is_ordered_and_the_levels_of_arff_are_not(tmp_path):
    assert variable(pl.Series(SIZES, dtype=pl.Enum(SIZES))).ordered
    (tmp_path / "a.arff").write_text("@relation r\n@attribute a {x,y,z}\n@data\nx\ny\n")
    assert not encode_table(tmp_path / "a.arff", {}).variables[0].ordered


@pytest.mark.parametrize(
    "scale",
    [
        ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly Agree"],
        ["Never", "Rarely", "Sometimes", "Often", "Always"],
        ["Not at all important", "Slightly important", "Very important"],
        ["poor", "fair", "good", "very good", "excellent"],
        ["Under 18", "18-24", "25-64", "65+"],
        ["Less than $5,000", "$5,000 to $19,999", "$20,000 or more"],
        ["1 - Awful", "2 - So-so", "10 - Super"],
        ["level 2", "level 10", "level 11"],
    ],
)
def test_labels_that_show_their_order(scale):
    found = variable(sorted(scale) * 3, types={"a": "ordered"})
    assert (found.states, found.ordered) == (tuple(scale), True)


@pytest.mark.parametrize("labels", [["red", "green", "blue"], ["3 days", "2 weeks", "1 year"]])
def test_an_order_that_cannot_be_known_is_an_error_by_name_and_a_notice_for_all(labels):
    with pytest.raises(cw.CliquewiseError, match="cannot be known"):
        variable(labels * 3, types={"a": "ordered"})
    with pytest.warns(cw.Notice, match="show no order"):
        assert not variable(labels * 3, types="ordered").ordered


def test_an_answer_outside_a_scale_is_named():
    answers = ["Agree", "Disagree", "Neutral", "It depends"] * 3
    with pytest.raises(cw.CliquewiseError, match="It depends' is on no scale"):
        variable(answers, types={"a": "ordered"})
    found = variable(answers, types={"a": "ordered"}, na=["It depends"], missing="state")
    assert (found.states, found.ordered) == (("Disagree", "Neutral", "Agree", None), True)


def test_one_list_orders_every_column_that_it_fits(tmp_path):
    table = {"a": ["Top", "Base"] * 6, "b": ["half", "top", "base"] * 4, "c": ["x", "y", "z"] * 4}
    cw.learn(table, types=["base", "half", "top"]).save(tmp_path / "m.json")
    a, b, c = from_json((tmp_path / "m.json").read_bytes(), "m", 2**30).variables
    assert (a.states, b.states) == (("Base", "half", "Top"), ("base", "half", "top"))
    assert (a.ordered, b.ordered, c.ordered) == (True, True, False)
    with pytest.raises(cw.CliquewiseError, match="'half', which the order in types does not list"):
        cw.learn(table, types={"b": ["base", "top"]})


def test_points_are_the_numbers_of_each_row_and_follow_the_rows():
    many = np.append(np.arange(59) / 7, np.nan)
    days = [date(1970, 1, 1 + n % 28) for n in range(60)]
    table = encode_table({"t": SIZES * 20, "few": [5, 1, None] * 20, "many": many, "day": days}, {"missing": "state"})
    expected = {1: np.array([5, 1, np.nan] * 20), 2: many, 3: np.arange(60) % 28 * 86_400}
    np.testing.assert_equal(dict(table.points), expected)
    rows = np.array([59, 3, 3, 0])
    taken = table.take(rows).followed_by(table.take(np.arange(60) == 7))
    np.testing.assert_equal(dict(taken.points), {at: cells[[*rows, 7]] for at, cells in expected.items()})
    np.testing.assert_equal(taken.codes, table.codes[:, [*rows, 7]])
    assert not encode_table(np.eye(30, dtype=int), {}).points


def test_the_points_of_cases_keep_numbers_that_the_model_has_not_seen():
    variables = encode_table({"few": [5, 1, 2] * 20, "many": np.arange(60) / 2, "gone": [1, 2, 3] * 20}, {}).variables
    cases = read_cases({"few": [1, 9, None], "many": ["1e6", variables[1].states[0], None]}, variables, {})
    median = variables[1].bins.medians[0]
    np.testing.assert_equal(dict(cases.points), {0: [1, 9, np.nan], 1: [1e6, median, np.nan], 2: [np.nan] * 3})
