"""What words mean: scales, answers outside them, NA, totals, and several answers in a cell."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cliquewise as cw
from cliquewise.tables.case_reading import read_cases
from cliquewise.tables.encode import encode_table
from cliquewise.tables.several_answers import split_answers

OFTEN = ["Never", "Rarely", "Sometimes", "Often", "Always"]


def variable(cells, **options):
    return encode_table({"a": cells}, options).variables[0]


@pytest.mark.parametrize(
    "scale",
    [
        OFTEN,
        ["Strongly disagree", "Somewhat disagree", "Neither agree nor disagree", "Somewhat agree", "Strongly agree"],
        ["Disagree strongly", "Disagree a little", "Neutral", "Agree a little", "Agree strongly"],
        ["Very untrustworthy", "Untrustworthy", "Trustworthy", "Very trustworthy"],
        ["Not at all worried", "Not very worried", "Fairly worried", "Very worried"],
        ["Not at all", "Several days", "More than half the days", "Nearly every day"],
        ["Not at all", "Slightly", "Moderately", "Very", "Extremely"],
        ["Never", "Once a year", "Once a month", "Several times a week", "Every day"],
        ["Much worse", "Worse", "About the same", "Better", "Much better"],
        ["5. Poor", "4. Fair", "3. Good", "2. Very good", "1. Excellent"],
        ["1 - Not at all", "2", "3", "4", "10 - Madly"],
        ["very_low", "low", "medium", "high", "very-high"],
        ["S", "M", "L", "XL"],
        ["None", "1-2", "3-9", "10 or more"],
        ["Under 18", "18-24", "25-64", "65+"],
        ["Less than $5,000", "$5,000 - $19,999", "$20,000 or more"],
        ["(0, 5]", "(5, 10]", "(10, 50]"],
        ["<=50K", ">50K"],
        ["low", "high"],
        ["Unemployed", "Employed"],
        ["non-smoker", "smoker"],
        ["No", "Yes"],
    ],
)
def test_a_scale_is_ordered_with_no_option(scale):
    for cells in (sorted(scale) * 5, pd.Categorical(sorted(scale) * 5)):
        found = variable(cells)
        assert (found.states, found.ordered) == (tuple(scale), True)


@pytest.mark.parametrize(
    "labels",
    [
        ["A", "B", "C"],
        ["M", "S"],
        ["Mon", "Tue", "Wed"],
        ["store 1", "store 10", "store 2"],
        ["1. White", "2. Black", "3. Asian"],
        ["10-001", "10-002", "11-001"],
        ["1-3 months", "1-2 years", "3-6 months"],
        ["Approved", "Pending", "Refused", "Withdrawn"],
        ["Don't know", "No", "Yes"],
    ],
)
def test_names_are_given_no_order_and_all_stay(labels):
    found = variable(labels * 5)
    assert (found.states, found.ordered) == (tuple(sorted(labels)), False)


@pytest.mark.parametrize(
    "outside", ["Don't know", "Don’t know/Not sure", "Prefer not to say", "Refused", "NA", "9. DK"]
)
def test_an_answer_outside_a_scale_is_a_gap(outside):
    cells = [*OFTEN, outside] * 5
    with pytest.warns(cw.Notice, match="5 cells outside it"):
        table = encode_table({"a": cells}, {})
    assert (table.variables[0].states, table.codes[0, :6].tolist()) == (tuple(OFTEN), [0, 1, 2, 3, 4, 255])
    assert table.columns[0].gaps == 5
    cases = read_cases({"a": [outside, "No opinion", "Often"]}, table.variables, {})
    assert (cases.codes.tolist(), cases.unseen.any()) == ([[255, 255, 3]], False)
    assert variable(cells, missing="state").find(outside) == 5
    assert variable(cells, types=OFTEN).states == tuple(OFTEN)
    assert outside in variable(cells, types="label").states


def test_the_spellings_of_a_step_are_one():
    found = variable(["Agree", "Agree", "agree", "Neutral", "Disagree"] * 5)
    assert (found.states, found.index("agree")) == (("Disagree", "Neutral", "Agree"), 2)


def test_refusals_leave_a_column_of_few_numbers_numbers(column):
    found, labels, _ = column([1, 2, 3, "Refused"] * 10)
    assert (found.states, labels[:4]) == ((1, 2, 3), [1, 2, 3, "GAP"])


REGIONS = ["NA", "EMEA", "APAC"] * 5


@pytest.mark.parametrize(
    ("line", "is_label"),
    [("{region},{n}", True), ("{region},{n_or_na}", False), ('"{region}",{n}', True), ("{as_r},{n}", False)],
)
def test_na_in_a_file(line, is_label, saved):
    cells = [
        {"region": region, "n": n, "n_or_na": n or "NA", "as_r": region if region == "NA" else f'"{region}"'}
        for n, region in zip([0, 1, 2, 3, 4] * 3, REGIONS)
    ]
    path = saved("\n".join(['"region","n"', *(line.format(**each) for each in cells)]))
    with pytest.warns(cw.Notice, match="'NA' is a label" if is_label else "'NA' marks gaps"):
        assert ("NA" in encode_table(path, {}).variables[0].states) == is_label
    assert "NA" not in encode_table(path, {"na": ["NA"]}).variables[0].states


def test_na_in_a_frame_is_a_label_that_impute_leaves():
    frame = pl.DataFrame({"region": REGIONS, "n": [1, 2, None] * 5})
    model = cw.learn(frame, missing="unknown")
    assert model.states["region"] == ("APAC", "EMEA", "NA")
    assert model.impute(frame)["region"].to_list() == REGIONS


@pytest.mark.parametrize(
    ("last", "rows"),
    [
        ("Total,14,3", 21),
        ("Total,,", 21),
        ("Average,29,9", 21),
        ("Total,390,3", 20),
        ("Total,400,", 20),
        ('Grand total,"$390.00",70', 20),
        ("Average,19.5,3.5", 20),
        ("Total,390,70\nSource: our books,,", 20),
    ],
)
def test_a_last_row_is_dropped_only_if_it_sums_up(last, rows, saved):
    body = "".join(f"brand{'ABC'[n % 3]},{10 + n},{3 + n % 2}\n" for n in range(20))
    assert encode_table(saved(f"brand,price,stock\n{body}{last}\n"), {}).rows == rows


@pytest.mark.parametrize("columns", [1, 2])
def test_blank_rows_are_rows_where_gaps_are_a_state(columns, saved, assert_same):
    frame = pl.DataFrame({"p": ["u", None, "v", None, None, "u"], "q": [1, None, 2, None, 3, 1]})[:, :columns]
    path = saved(frame.write_csv() + "," * (columns - 1) + "\n\n")
    assert_same(encode_table(path, {"missing": "state", "header": True}), encode_table(frame, {"missing": "state"}))


@pytest.mark.parametrize(
    "options",
    [
        ["Bus", "Walking, cycling or scooter", "Train", "Car"],
        ["Yes, often", "Yes, at times", "Radio", "Paper"],
        ["Social media (Facebook, X, etc.)", "Chat (Signal, etc.)", "Post", "Phone"],
        ["Washington, DC", "Paris, France", "Lyon, France", "Oslo"],
        ["Under $1,000", "$1,000 to $2,000", "Goods", "Nothing"],
        ['"Red, green"', "blue", "black", "white"],
        ["1", "2", "3", "12"],
    ],
)
def test_options_that_hold_the_separator(options):
    chosen = [[option for bit, option in enumerate(options) if mask >> bit & 1] for mask in range(1, 16)]
    expected = {", ".join(each): {option.strip('"') for option in each} for each in chosen}
    assert split_answers(expected, ",") == expected
    variables = encode_table({"q": list(expected)}, {"multiple": {"q": ","}}).variables
    cases = read_cases({"q": [", ".join(options[:2])]}, variables, {})
    ticked = {each.spelling.answer[2] for each, [code] in zip(variables, cases.codes) if each.states[code]}
    assert ticked == expected[", ".join(options[:2])]


def test_a_rare_answer_is_not_joined_to_its_neighbour():
    cells = ["Bus", "Bus, Tram", "Train", "Bus, Train", "Train, my own feet"]
    assert set().union(*split_answers(cells, ",").values()) == {"Bus", "Tram", "Train", "my own feet"}


@pytest.mark.parametrize(
    ("head", "names"),
    [
        ("Respondent ID,Age?,Town?,Rate us\n,Open-Ended Response,Response,Response", ("Age?", "Town?", "Rate us")),
        ("Respondent ID,Age?,Which?,\n,Response,18-24,2", ("Age?", "Which?: 18-24", "Which?: 2")),
        ("id,Age?,Town?,Town?\n,Response,Response,Response", ("Age?", "Town?: Response", "Town?: Response_")),
    ],
)
def test_the_second_header_row_of_surveymonkey(head, names, saved):
    path = saved(head + "".join(f"\n{100 + n},{30 + n % 2},{'uv'[n % 2]},{'xy'[n % 2]}" for n in range(12)))
    table = encode_table(path, {})
    assert (tuple(each.name for each in table.variables), table.cards, table.rows) == (names, (2, 2, 2), 12)
    assert read_cases(path, table.variables, {}).rows == 12


def test_a_pooled_label_keeps_its_share(tmp_path):
    cells = ["common"] * 400 + [f"rare{n}" for n in range(30)] + ["rare0"] * 2
    cw.learn({"a": cells}).save(tmp_path / "m.json")
    [found] = cw.load(tmp_path / "m.json")._model.record.variables
    shares = dict(found.pooled)
    assert (shares["rare0"], shares["rare1"], sum(shares.values())) == pytest.approx((3 / 32, 1 / 32, 1))


def test_a_long_tail_is_labels_and_members_are_identifiers():
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, 701)
    products = rng.choice(700, 8000, p=shares / shares.sum())
    columns = {
        "sku": [f"P{n}" for n in products],
        "product_id": products + 5000,
        "member": [f"M{n // 40}" for n in range(8000)],
        "token": [f"T{n // 3}" for n in range(8000)],
    }
    table = encode_table(columns, {})
    assert [each.name for each in table.variables] == ["sku", "product_id"]
    for each, commonest in zip(table.variables, ("P0", 5000)):
        assert (each.states[0], each.states[-1], each.numeric) == (commonest, "(other)", False)
    assert table.variables[1].find(5000 + products.max()) == table.cards[1] - 1
