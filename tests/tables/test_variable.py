import json
import pickle
from datetime import time, timedelta

import numpy as np
import pytest

from cliquewise.errors import CliquewiseError
from cliquewise.export.formats.native_variables import variable_from_json, variable_to_json
from cliquewise.model.variable import Variable
from cliquewise.tables.encode import encode_table


@pytest.fixture(scope="module")
def variables(survey):
    more = {
        "note": ["usual"] * 114 + ["USUAL", *"vwxyz"],
        "size": [0.5, np.inf, -np.inf] * 40,
        "gain": [0.0] * 60 + [n / 3 for n in range(60)],
        "clock": [time(n % 24, n % 60, 0, n) for n in range(120)],
        "wait": [timedelta(seconds=n / 2) for n in range(120)],
    }
    table = encode_table(survey.to_dict() | more, {"missing": "state", "min_count": 2, "na": ["-"], "dayfirst": True})
    return {variable.name: variable for variable in table.variables}


def test_a_label_is_never_a_position():
    assert Variable("v", ("True", "False")).index(True) == 0
    assert [Variable("v", (13, 1)).index(value) for value in (1, np.int8(13), 13.0)] == [1, 0, 0]
    assert Variable("v", (0.1, 0.2)).index(np.float32(0.2)) == 1
    for states, value in [((0, 1), True), ((False, True), 1), (("a", "b"), 1), (("a", "b"), ["a"]), ((1, 2), None)]:
        with pytest.raises(CliquewiseError, match="has no state"):
            Variable("v", states).index(value)


def test_errors_list_the_states(variables):
    with pytest.raises(CliquewiseError, match="Did you mean 'Oslo'. Choose from 'New York', 'Oslo', 'São Paulo'"):
        variables["city"].index("Olso")
    for name, value in [
        ("age", "old"),
        ("age", True),
        ("joined", "soon"),
        ("joined", 5),
        ("joined", "5"),
        ("gain", np.nan),
    ]:
        with pytest.raises(CliquewiseError, match="Give a"):
            variables[name].index(value)
    with pytest.raises(CliquewiseError, match="cannot be told apart"):
        encode_table({"v": ["2024-01-01", "2024-02-01"]}, {}).variables[0].parse("01/02/2024")


def test_typed_text(variables):
    age = variables["age"]
    assert [age.parse(text) for text in ("39", " 39.0 ", "(missing)", "1e999")] == [age.index(39), age.index(39), 5, 4]
    assert (variables["member"].parse("TRUE"), variables["children"].parse("2"), variables["note"].parse("x")) == (
        1,
        2,
        1,
    )
    assert Variable("v", ("1", "01")).parse("01") == 1
    with pytest.raises(CliquewiseError):
        Variable("v", ("1", "2")).parse("01")
    for variable in variables.values():
        assert [variable.parse(variable.describe(state)) for state in range(len(variable.states))] == [
            *range(len(variable.states))
        ]


def test_json_and_pickle_keep_everything(variables):
    for variable in variables.values():
        text = json.dumps(variable_to_json(variable), allow_nan=False)
        assert (
            repr(variable_from_json(json.loads(text))) == repr(pickle.loads(pickle.dumps(variable))) == repr(variable)
        )


@pytest.mark.parametrize(
    "change",
    [
        {"name": 3},
        {"states": []},
        {"states": "abc"},
        {"states": ["a", "a", "b", "c", "d"]},
        {"states": ["a", "b"]},
        {"states": [[1], 2, 3, 4, 5]},
        {"aliases": {"x": 9}},
        {"aliases": ["x"]},
        {"spelling": {"decimal": ";"}},
        {"spelling": {"na": "NA"}},
        {"kind": "colour"},
        {"cuts": [4, 3, 2, 1]},
        {"cuts": [1, 2, 3, float("nan")]},
        {"lows": [1]},
        {"step": 10**400},
        {"kind": "date", "highs": [1e300] * 5},
    ],
)
def test_damaged_json(change, variables):
    record = variable_to_json(variables["age"])
    (record["bins"] if change.keys() <= record["bins"].keys() else record).update(change)
    with pytest.raises((ValueError, TypeError, KeyError)):
        variable_from_json(record)
