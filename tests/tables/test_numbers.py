"""Cells that are not quite numbers, what a column of numbers is, and what its bins give away."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cliquewise as cw
from cliquewise.data.weights import check_distribution
from cliquewise.export.formats.native_variables import variable_from_json, variable_to_json
from cliquewise.model.bins import DAY, to_point
from cliquewise.tables.case_reading import read_cases
from cliquewise.tables.encode import encode_table

MEASURED = [f"{0.3 + n / 20:.2f}" for n in range(90)]


def csv(cells, other="same"):
    return "v,k\n" + "".join(f'"{cell}",{other}\n' for cell in cells)


@pytest.mark.parametrize(
    ("cell", "state", "label"),
    [
        ("<0.3", 0, "<0.3"),
        ("< 0.30", 0, "<0.3"),
        ("≤0.25", 0, "<=0.25"),
        ("<LOD", 0, "<0.3"),
        (">5", 4, ">5"),
        ("5+", 4, ">=5"),
        ("5 or more", 4, ">=5"),
    ],
)
@pytest.mark.parametrize("count", [2, 10, 200])
def test_cells_beyond_a_limit_have_a_bin_of_their_own(cell, state, label, count, column):
    variable, labels, report = column([cell] * count + MEASURED)
    assert (variable.states[state], labels.count(label), labels[0], report.gaps) == (label, count, label, 0)
    variable = variable_from_json(variable_to_json(variable))
    assert variable.index(cell) == variable.parse(cell) == state
    cases = read_cases({"v": [cell, "2"]}, [variable], {})
    assert cases.codes[0, 0] == state
    assert cases.points[0][0] < 0.3 if state == 0 else cases.points[0][0] >= 5


def test_limits_at_both_ends_with_decimal_commas_and_two_laboratories(column):
    cells = ["<0,1", "<0,25"] * 5 + [">1.000"] * 10 + [cell.replace(".", ",") for cell in MEASURED]
    variable, labels, _ = column(cells)
    assert labels[:20] == ["<0.25"] * 10 + [">1000"] * 10
    assert not {"<0.25", ">1000"} & set(labels[20:])
    assert (variable.index(0.01), variable.index(1000), variable.index(1000.5)) == (0, 3, 4)


def test_a_cap_on_whole_numbers(column):
    assert column([*range(18, 90)] * 5 + ["90+"] * 7)[1].count(">=90") == 7
    variable, *_ = column([*range(12)] * 40 + ["12+"])
    assert (variable.states[-3:], variable.ordered) == (("10", "11", "12+"), True)


def test_lists_of_codes_or_decimal_commas(saved):
    cells = ["1,3", "2", "4,5"] * 4
    with pytest.raises(cw.CliquewiseError, match="multiple=.*decimal="):
        encode_table(saved(csv(cells)), {})
    assert encode_table(saved(csv(cells)), {"multiple": {"v": ","}}).cards == (1, 2, 2, 2, 2, 2)
    for path, options in (
        (saved(csv(cells), "told.csv"), {"decimal": ","}),
        (saved(csv(cells, '"0,25"'), "proven.csv"), {}),
        (saved("v;k\n" + "".join(f"{cell};k\n" for cell in cells), "semicolons.csv"), {}),
    ):
        assert encode_table(path, options).variables[0].states == (1.3, 2, 4.5)
    assert encode_table(saved(csv([*cells, "3,3"])), {}).variables[0].states == (1.3, 2, 3.3, 4.5)
    assert encode_table(saved(csv([*cells * 9, "1,2,5"])), {}).variables[0].states == ("1,2,5", "1,3", "2", "4,5")


@pytest.mark.parametrize(
    ("cells", "states"),
    [
        (["3.1", "3.10", "3.2"], ("3.1", "3.10", "3.2")),
        (["3.9", "3.10", "3.11"], ("3.10", "3.11", "3.9")),
        (["2.1"] * 30 + ["2.2", "2.2.1"], ("2.1", "2.2", "2.2.1")),
        (["3.5", "3.50", "4"], (3.5, 4)),
        (["3.10", "3.20", "3.30"], (3.1, 3.2, 3.3)),
        (["0.1", "0.10", "0.05"], (0.05, 0.1)),
        (["0.10000000149011612", "0.5", "1234.5625"], (0.1, 0.5, 1234.5625)),
    ],
)
def test_versions_stay_apart_and_numbers_do_not(cells, states, column):
    assert column(cells * 2)[0].states == states


@pytest.mark.parametrize("cells", [["754", "1.278", "12.400"], ["754", "1.278", "12.401"], ["$75", "$1.200"]])
def test_points_that_could_set_off_thousands(cells, saved):
    with pytest.raises(cw.CliquewiseError, match="decimals or thousands"):
        encode_table(saved(csv(cells, "0.5")), {"types": {"v": "number"}})
    variable = encode_table(saved(csv(cells)), {"decimal": ",", "types": {"v": "number"}}).variables[0]
    assert variable.states == tuple(int(cell.strip("$").replace(".", "")) for cell in cells)


@pytest.mark.parametrize("other", ["€12", "12 ₹", "12%"])
def test_two_units_in_a_column(other, column):
    cells = [f"${n}" for n in range(30)] * 2 + [other]
    with pytest.raises(cw.CliquewiseError, match="the units"):
        column(cells)
    assert column(cells, types={"v": "number"})[2].gaps == 0


@pytest.mark.parametrize(
    ("others", "codes", "are_gaps"),
    [
        (range(18, 80), [999, 999, 998], True),
        (range(1, 6), [99, 99], True),
        (range(500), [-99, -99], True),
        (range(18, 80), [99, 99], False),
        (range(30), [999], False),
        ([0, 900, 2200, 3100, 5000, 7700, 28_000], [99_999, 99_999], False),
        (range(-50, 50), [-99, -99], False),
        ([19, 49, 199, 299], [999, 999], False),
    ],
)
def test_nines_far_from_the_other_numbers_are_gaps(others, codes, are_gaps, column):
    cells = [*codes, *others, *others]
    variable, _, report = column(cells)
    assert report.gaps == len(codes) * are_gaps
    assert (read_cases({"v": codes[:1]}, [variable], {}).codes[0, 0] == 255) == are_gaps
    assert column(cells, types={"v": "number"})[2].gaps == 0


def dated(years, pattern="%d/%m/%y"):
    return [date(year, 6, 20).strftime(pattern) for year in years]


THIS_YEAR = date.today().year


@pytest.mark.parametrize("pattern", ["%d/%m/%y", "%d-%b-%y", "%m/%d/%y 00:00"])
@pytest.mark.parametrize(
    "years",
    [(1940, 2005), (1947, 1999), (1919, 2003), (THIS_YEAR - 99, THIS_YEAR), (2011, THIS_YEAR + 1), (1995, 2035)],
)
def test_the_range_of_a_column_shows_its_century(years, pattern, saved):
    years = range(years[0], years[1] + 1)
    table = encode_table(saved(csv(dated(years, pattern))), {})
    expected = [to_point(date(year, 6, 20), "date") for year in years]
    assert table.points[0].tolist() == expected
    variable = variable_from_json(variable_to_json(table.variables[0]))
    assert read_cases({"v": dated(years[:1], pattern)}, [variable], {}).points[0].tolist() == expected[:1]
    assert variable.point(dated(years, pattern)[-1]) == expected[-1]


def test_a_century_in_doubt(saved):
    years = range(THIS_YEAR - 1, THIS_YEAR + 6)
    with pytest.raises(cw.CliquewiseError, match=f"could be {years[-1] - 100} or {years[-1]}.*--latest-year"):
        encode_table(saved(csv(dated(years))), {})
    for latest, back in ((1999, 100), (years[-1], 0)):
        table = encode_table(saved(csv(dated(years))), {"latest_year": latest})
        assert table.points[0][0] == to_point(date(years[0] - back, 6, 20), "date")


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["23:59", "24:10"], [86_340, 87_000]),
        (["0:30:15", "100:00:00", "-1:30"], [1815, 360_000, -5400]),
        (["1:23.5", "0:59.25"], [83.5, 59.25]),
        (["0 days 01:00:00", "2 days 00:00:01", "1 day, 0:00:00"], [3600, 2 * DAY + 1, DAY]),
    ],
)
def test_durations(cells, seconds, saved):
    table = encode_table(saved(csv(cells * 5)), {})
    variable = table.variables[0]
    assert (table.columns[0].kind, table.points[0][: len(cells)].tolist()) == ("duration", seconds)
    assert [variable.point(cell) for cell in cells] == seconds
    assert read_cases({"v": cells[:1]}, [variable], {}).points[0].tolist() == seconds[:1]


def test_a_duration_is_filled_in_as_one():
    laps = pl.DataFrame({"k": ["u", "v"] * 10, "v": ["23:59", "24:10"] * 9 + ["23:59", None]})
    assert cw.fit(laps, [("k", "v")], missing="unknown").impute(laps)["v"][-1] == "24:10:00"


RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "numbers", "kept"),
    [
        ("year", range(1950, 2020), True),
        ("t", range(1950, 2020), True),
        ("age", range(70), True),
        ("n", range(70), False),
        ("row_id", range(1950, 2020), False),
        ("n", RANDOM.integers(10**8, 10**9, 70), False),
        ("n", RANDOM.integers(10**8, 10**9, 70).repeat(3), False),
        ("n", RANDOM.normal(5e6, 4e5, 70).astype(int), True),
        ("n", 1_700_000_000_000_000 + 1000 * np.arange(70), True),
        ("n", [int(f"{date(2021, 1, 1) + timedelta(5 * n):%Y%m%d}") for n in range(70)], True),
        ("patientNo", np.arange(70).repeat(9), False),
        ("school_id", np.arange(70).repeat(9), True),
    ],
)
def test_which_whole_numbers_are_identifiers(name, numbers, kept):
    table = encode_table({name: list(numbers), "k": [0] * len(numbers)}, {})
    assert (table.variables[0].name == name) == kept


@pytest.mark.parametrize("codes", [np.arange(1, 13), np.arange(101, 141), RANDOM.choice(9000, 150, False) + 1000])
def test_numbers_whose_order_means_nothing_are_labels(codes):
    rng = np.random.default_rng(1)
    shop = rng.integers(len(codes), size=3000)
    sales = rng.normal(size=len(codes))[shop] + rng.normal(size=3000) / 2
    columns = {"shop": codes[shop], "sales": sales, "district": shop // 4 * 1.5, "other": rng.integers(9, size=3000)}
    with pytest.warns(cw.Notice, match="'shop' was read as codes"):
        found, *_, other = encode_table(columns, {}).variables
    assert (found.states, found.ordered, found.numeric, found.counted) == (tuple(sorted(codes)), False, False, False)
    assert (other.ordered, other.counted) == (True, True)
    assert variable_from_json(variable_to_json(found)).nominal
    assert encode_table(columns, {"types": {"shop": "number"}}).variables[0].numeric


@pytest.mark.parametrize("values", [7, 9, 24, 60])
@pytest.mark.parametrize(
    "shape",
    [
        lambda x: x,
        lambda x: (x - 0.5) ** 2 * 8,
        lambda x: x > 0.45,
        lambda x: x == 0,
        lambda x: np.sin(2 * np.pi * x),
        lambda x: 0 * x,
    ],
)
def test_quantities_stay_numbers(values, shape):
    rng = np.random.default_rng(values)
    x = rng.integers(values, size=3000)
    assert encode_table({"x": x, "y": shape(x / values) + rng.normal(size=3000) / 3}, {}).variables[0].numeric


@pytest.mark.parametrize("rows", [2000, 20_000])
def test_an_amount_that_is_mostly_zero_is_no_code(rows):
    rng = np.random.default_rng(0)
    wealth = rng.normal(size=rows)
    area = np.where(wealth > 0.3, np.round(500 * np.exp(0.2 * rng.normal(size=rows))), 0)
    assert encode_table({"area": area, "wealth": wealth}, {}).variables[0].numeric


def test_pooled_codes_are_filled_in_as_numbers():
    shops = [*range(100, 125)] * 20 + [*range(200, 240)] * 2 + [207]
    frame = pl.DataFrame({"shop_id": [*shops, None], "k": ["old"] * 500 + ["new"] * 82})
    filled = cw.fit(frame, [("shop_id", "k")], missing="unknown").impute(frame[-1:])
    assert filled["shop_id"].to_list() == [207]


def test_the_price_of_a_product_is_no_code():
    rng = np.random.default_rng(0)
    product = rng.integers(30, size=3000)
    columns = {
        "price": rng.choice(900, 30, False)[product] + 100,
        "sold": rng.normal(size=30)[product] + rng.random(3000),
    }
    for named in (product, [f"p{n}" for n in product]):
        price, _, item = encode_table({**columns, "item": named}, {}).variables
        assert (price.numeric, item.numeric) == (True, False)


@pytest.mark.parametrize(
    "options", [{}, {"binning": "width"}, {"bins": 12}, {"survey_weights": np.arange(1, 401) ** 3}]
)
@pytest.mark.parametrize("kind", ["cents", "whole", "moments"])
def test_bins_hold_no_value_of_one_row(kind, options):
    pay = np.append(np.random.default_rng(0).lognormal(10.8, 0.4, 399).round(2), 912_345.67)
    pay[:30] = 0
    cells = {"cents": pay, "whole": (pay * 100).astype(int), "moments": (pay * 1000).astype("datetime64[s]")}[kind]
    table = encode_table({"pay": cells}, options)
    bins = table.variables[0].bins
    profiles = [number for each in bins.profiles for number in (*each.values, each.mean)]
    saved = {*bins.cuts, *bins.lows, *bins.highs, *bins.medians, *profiles}
    assert saved & set(table.points[0]) == {0}


def test_one_wild_cell_leaves_the_bins_as_they_were():
    pay = np.random.default_rng(0).normal(50_000, 5000, 2000).round()
    clean, wild = (encode_table({"pay": each}, {"binning": "width"}) for each in (pay, np.append(pay, 5e9)))
    assert wild.variables[0].bins.cuts == clean.variables[0].bins.cuts
    assert wild.codes[0, -1] == 4


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "UTC"])
def test_bins_remember_a_time_zone(zone):
    frame = pd.DataFrame({"v": pd.date_range(datetime(2024, 3, 1), periods=30, freq="D", tz=zone)})
    for data in (
        frame,
        frame.astype(object),
        pl.DataFrame(frame),
        pl.DataFrame(frame).to_arrow(),
        {"v": list(frame["v"])},
    ):
        bins = variable_from_json(variable_to_json(encode_table(data, {}).variables[0])).bins
        assert (bins.kind, bins.zone) == ("datetime", zone)


def test_a_model_of_widened_fractions_still_finds_them():
    widened = np.float32([0.1, 0.7, 0.9]).astype(float)
    labelled = variable_from_json({"name": "v", "states": widened.tolist()})
    ends = dict.fromkeys(("lows", "highs", "medians"), widened[1:].tolist())
    bins = {"kind": "number", "cuts": [0.7], "step": 0, **ends}
    binned = variable_from_json({"name": "v", "states": ["<0.7", ">=0.7"], "bins": bins})
    assert read_cases({"v": widened}, [labelled], {}).codes.tolist() == [[0, 1, 2]]
    assert read_cases({"v": widened}, [binned], {}).codes.tolist() == [[0, 0, 1]]


def test_only_a_list_of_cells_is_an_exact_distribution():
    def check(array, **options):
        table = encode_table(array, {"weights": np.full(len(array), 1 / len(array)), **options})
        check_distribution(table.variables, table.rows, table.codes)

    rng = np.random.default_rng(0)
    grid = np.indices((2, 3, 4, 2)).reshape(4, -1).T
    check(grid)
    check(grid[grid.sum(axis=1) % 2 == 0])
    check(grid, exclude=["x2"])
    for sample, cause in (
        (rng.integers(3, size=(500, 5)), "are the same"),
        (rng.integers(3, size=(100, 25)), "are few"),
        (rng.normal(size=(500, 5)), "measurements"),
    ):
        with pytest.raises(cw.CliquewiseError, match=f"{cause}.*survey_weights"):
            check(sample)


@pytest.mark.parametrize("seed", range(4))
def test_the_bins_of_any_small_column_can_be_saved_and_hold_their_rows(seed):
    rng = np.random.default_rng(seed)
    for _ in range(25):
        numbers = np.round(rng.standard_t(2, rng.integers(8, 120)) * 10.0 ** rng.integers(0, 4), rng.integers(0, 3))
        numbers[rng.random(numbers.size) < rng.choice([0, 0.4])] = numbers[0]
        low, high = np.quantile(numbers, [0.2, 0.9], method="nearest")
        cells = {
            0: numbers,
            1: [f"<{low}" if each < low else f">{high}" if each > high else str(each) for each in numbers],
            2: numbers.clip(-9000, 9000).astype(int).astype("datetime64[D]"),
            3: (numbers * 1000).astype(int).astype("datetime64[ms]"),
        }[rng.integers(4)]
        options = {"bins": {"v": int(rng.integers(2, 9))}, "binning": rng.choice(["count", "width"]).item()}
        table = encode_table({"v": cells}, options)
        variable = variable_from_json(variable_to_json(table.variables[0]))
        assert variable == table.variables[0]
        assert [variable.parse(str(cell)) for cell in cells] == table.codes[0].tolist()
        assert np.searchsorted(variable.bins.cuts, table.points[0], "right").tolist() == table.codes[0].tolist()
