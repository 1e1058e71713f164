"""Stata, SPSS and SAS files: their labels, their codes for no answer, and their dates."""

from datetime import date, datetime, time, timedelta
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import cliquewise as cw
from cliquewise.tables.case_reading import read_cases
from cliquewise.tables.encode import encode_table
from cliquewise.tables.inputs import open_table

OFTEN = ["Never", "Rarely", "Sometimes", "Often", "Always"]


@pytest.fixture
def written(tmp_path):
    def write(ending, columns, labels=None, **facts):
        path = tmp_path / f"survey.{ending}"
        facts |= {"variable_value_labels": labels} if labels else {}
        getattr(pyreadstat, f"write_{'xport' if ending == 'xpt' else ending}")(
            pd.DataFrame(columns), str(path), **facts
        )
        return path

    return write


@pytest.mark.parametrize("form", ["words", "alphabetical codes", "reversed ordinal codes", "don't know"])
def test_a_scale_has_its_effect_whatever_its_codes(form, written):
    rng = np.random.default_rng(0)
    steps = rng.integers(5, size=2000)
    number = steps + rng.normal(size=2000)
    if form == "words":
        data = {"q": np.array(OFTEN)[steps], "x": number}
    elif form == "alphabetical codes":
        codes = np.argsort(np.argsort(OFTEN))[steps] + 1
        data = written("dta", {"q": codes, "x": number}, {"q": dict(enumerate(sorted(OFTEN), 1))})
    elif form == "reversed ordinal codes":
        labels = {"q": dict(enumerate(OFTEN[::-1], 1))}
        data = written("sav", {"q": 5 - steps, "x": number}, labels, variable_measure={"q": "ordinal"})
    else:
        codes = np.where(rng.random(2000) < 0.15, 8, steps + 1)
        labels = {"q": {**dict(enumerate(OFTEN, 1)), 8: "Don't know"}}
        data = written("sav", {"q": codes, "x": number}, labels, variable_measure={"q": "ordinal"})
    model = cw.learn(data)
    assert model.states["q"] == tuple(OFTEN)
    assert model.links()["effect"][0] == pytest.approx(np.corrcoef(steps, number)[0, 1], abs=0.04)


@pytest.mark.parametrize(
    ("code", "label", "is_gap"),
    [
        (999, "Refused", True),
        (-1, "Weiß nicht", True),
        (777, "Keine Angabe", True),
        (97, "97 or older", False),
        (0, "Baby", False),
    ],
)
def test_a_labelled_code_among_numbers(code, label, is_gap, written):
    table = encode_table(written("sav", {"age": [*range(18, 79), code] * 5}, {"age": {code: label}}), {})
    assert np.nanmean(table.points[0]) == pytest.approx(48 if is_gap else (48 * 61 + code) / 62)


@pytest.mark.parametrize(
    ("labels", "codes", "states"),
    [
        ({1: "gar nicht", 7: "völlig", 9: "weiß nicht"}, [1, 2, 3, 4, 5, 6, 7, 9], (1, 2, 3, 4, 5, 6, 7)),
        ({1: "gar nicht", 7: "völlig"}, [1, 2, 4, 7], (1, 2, 4, 7)),
        ({-2: "links", 2: "rechts"}, [-2, -1, 0, 1, 2], (-2, -1, 0, 1, 2)),
        ({1: "nie", 2: "selten", 3: "oft", 8: "weiß nicht"}, [1, 2, 3, 8], ("nie", "selten", "oft")),
        ({-1: "links", 0: "Mitte", 1: "rechts"}, [-1, 0, 1], ("links", "Mitte", "rechts")),
        (dict(enumerate("tuvwxyz", 1)), [1, 6, 7], tuple("tuvwxyz")),
    ],
)
def test_the_steps_of_an_ordinal_scale_in_any_language(labels, codes, states, written):
    path = written("sav", {"q": codes * 5}, {"q": labels}, variable_measure={"q": "ordinal"})
    [variable] = encode_table(path, {}).variables
    assert (variable.states, variable.ordered) == (states, True)


@pytest.mark.parametrize("na", [{"q": [9]}, [9], {"q": ["other"]}])
def test_na_names_a_code_that_has_a_label(na, written):
    path = written("dta", {"q": [1, 2, 9] * 5}, {"q": {1: "bus", 2: "car", 9: "other"}})
    table = encode_table(path, {"na": na})
    assert (table.variables[0].states, table.columns[0].gaps) == (("bus", "car"), 5)
    cases = read_cases(path, table.variables, {})
    assert (cases.codes[0, :3].tolist(), cases.unseen.any()) == ([0, 1, 255], False)


SPSS_DAY = (date(2010, 4, 1) - date(1582, 10, 14)).days * 86_400
DAYS = (date(2010, 4, 1) - date(1960, 1, 1)).days


@pytest.mark.parametrize(
    ("ending", "display", "number", "expected"),
    [
        ("dta", "%tm", 603, date(2010, 4, 1)),
        ("dta", "%tmMon_CCYY", -1, date(1959, 12, 1)),
        ("dta", "%tw", 53, date(1961, 1, 8)),
        ("dta", "%tq", 201, date(2010, 4, 1)),
        ("dta", "%th", 101, date(2010, 7, 1)),
        ("dta", "%ty", 2010, date(2010, 1, 1)),
        ("dta", "%-tdDD/NN/CCYY", DAYS, date(2010, 4, 1)),
        ("dta", "%tcHH:MM", DAYS * 86_400_000 + 1500, datetime(2010, 4, 1, 0, 0, 1, 500_000)),
        ("dta", "%9.0g", 603, 603),
        ("sav", "TIME8", 360_000, timedelta(hours=100)),
        ("sav", "TIME8", 3600, time(1)),
        ("sav", "DTIME11", 3600, timedelta(hours=1)),
        ("sav", "MOYR8", SPSS_DAY, date(2010, 4, 1)),
        ("sav", "QYR8", SPSS_DAY, date(2010, 4, 1)),
        ("sav", "DATETIME23.2", SPSS_DAY + 60.25, datetime(2010, 4, 1, 0, 1, 0, 250_000)),
        ("sav", "WKDAY9", 3, 3),
        ("por", "EDATE10", SPSS_DAY, date(2010, 4, 1)),
        ("xpt", "MONYY7.", DAYS, date(2010, 4, 1)),
        ("xpt", "DATETIME20.", DAYS * 86_400, datetime(2010, 4, 1)),
        ("xpt", "TIME8.", 90_000, timedelta(hours=25)),
        ("xpt", "DOLLAR8.", 5, 5),
    ],
)
def test_a_format_says_what_a_number_counts(ending, display, number, expected, written):
    path = written(ending, {"V": [float(number), np.nan]}, variable_format={"V": display})
    assert open_table(path, {}, None).native["V"].to_list() == [expected, None]


def test_the_fractions_of_stata_keep_their_digits(tmp_path):
    pd.DataFrame({"v": np.float32([0.1, 0.7, 2.5] * 5)}).to_stata(tmp_path / "t.dta", write_index=False)
    assert encode_table(tmp_path / "t.dta", {}).variables[0].states == (0.1, 0.7, 2.5)


def test_a_portable_file_is_known_without_its_extension(written):
    path = written("por", {"V": [1.0, 2.0] * 5})
    assert encode_table(path.rename(path.with_suffix("")), {}).variables[0].states == (1, 2)


@pytest.mark.parametrize("catalogue", ["survey.sas7bcat", "FORMATS.SAS7BCAT"])
def test_the_labels_of_sas_come_from_the_catalogue_beside_it(catalogue, written, monkeypatch):
    """Only SAS writes catalogues, so this one is what pyreadstat gives for one."""
    path = written("xpt", {"Q": [3.0, 1, 2] * 5, "N": [3.0, 1, 2] * 5}, variable_format={"Q": "FREQF8."})
    assert encode_table(path, {}).variables[0].states == (1, 2, 3)
    (path.parent / catalogue).touch()
    facts = SimpleNamespace(value_labels={"FREQF": {1.0: "Always", 2.0: "Never", 3.0: "Often"}})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: (None, facts))
    assert [each.states for each in encode_table(path, {}).variables] == [("Never", "Often", "Always"), (1, 2, 3)]
