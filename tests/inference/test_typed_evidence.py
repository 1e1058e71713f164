from datetime import date, timedelta

import pytest

import cliquewise as cw
from cliquewise.api.typed_evidence import parse_given


@pytest.fixture(scope="module")
def read():
    table = {
        "pay": [1000 * (row % 100) for row in range(200)],
        "km": [row % 100 + 0.5 for row in range(200)],
        "mark": [1.0, 1.5, 5.0, 0.0] * 50,
        "cars": [0, 1, 2, 1200] * 50,
        "joined": [date(2021, 1, 1) + timedelta(row % 100) for row in range(200)],
        "town": ["Ely, Cambs", "Ely", "Cambs", "1,200"] * 50,
    }
    bins = {"pay": [20_000, 40_000], "km": [20.25, 40.25, 60.25], "joined": 2}
    model = cw.learn(table, treewidth=0, bins=bins, types={"town": "text"})

    def states_meant(text):
        ((name, meant),) = parse_given(model, [text]).items()
        return [round(chance, 9) > 0 for chance in model.query(name, {name: meant}).table]

    return states_meant


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("pay=50,000", "50000"),
        ("pay=1,250,000.50", "1250000.50"),
        ("pay=1,25,000", "125000"),
        ("pay=1.250,00", "1250.00"),
        ("km=58,75", "58.75"),
        ("km=-3,0", "-3.0"),
        ("mark=1,5", "1.5"),
        ("cars=1,200", "1200"),
    ],
)
def test_a_comma_that_may_be_part_of_a_number_is_never_guessed_at(read, text, plain):
    with pytest.raises(cw.CliquewiseError, match=f"one number or several. Write .*={plain},"):
        read(text)


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        ("km=58, 75", [0, 0, 1, 1]),
        ("km=1.5,75", [1, 0, 0, 1]),
        ("km=[20.25, 40.25)", [0, 1, 0, 0]),
        ("km=[20.25, 40.25),[40.25, 60.25)", [0, 1, 1, 0]),
        ("km=3:1,[20.25, 40.25):2", [1, 1, 0, 0]),
        ("pay=10,45000", [1, 0, 1]),
        ("cars=1,0", [1, 1, 0, 0]),
        ("joined=2021-01-05,2021-04-01", [1, 1]),
        ("joined=April 1, 2021", [0, 1]),
        ("town=Ely, Cambs", [0, 0, 0, 1]),
        ("town=Ely,Cambs", [0, 1, 1, 0]),
        ("town=1,200", [1, 0, 0, 0]),
    ],
)
def test_other_commas_part_values_or_belong_to_a_label(read, text, allowed):
    assert read(text) == allowed
