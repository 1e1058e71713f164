"""Cells that are no plain state of the model get the library's answers in SQL too."""

import numpy as np
import polars as pl
import pytest

import cliquewise as cw

pytestmark = pytest.mark.filterwarnings("ignore::cliquewise.Notice")

ROWS = 900
# For each column, new cells: unseen, pooled, past the range, on a tie, limits, non-answers and gaps.
NEW = {
    "claims": [12, -3, 3, 5, 0, None, 7, 2],
    "half": [0.75, 0.6, 9.5, 0.5, 1.25, None, -1.0, 1.0],
    "typed count": ["12", "$40", "many", "2", "3", "", "Don't know", "2.5"],
    "shop": ["rare3", "RARE4", "north", "new", "(other)", None, "rare7", "south"],
    "lead": ["<0.3", "0.3", "0.2", "<LOD", "7.5", "lost", "Refused", None],
    "often": ["Never", "Don't know", "always", "Hourly", "Refused", None, "Sometimes", "Often"],
    "travel": ["bus;car", "car", "walk; bus", "", None, "tram", "car;walk;bus", "bus"],
    "lap": ["23:59", "24:10", "30:00", "1:00", None, "DNF", "24:00", "25:30"],
}


def training():
    rng = np.random.default_rng(0)
    side = rng.integers(2, size=ROWS)
    level = side + rng.integers(3, size=ROWS)
    lead = rng.gamma(2 + side, 0.4).round(2)
    table = {
        "claims": 2 * level,
        "half": (1 + level) / 2,
        "typed count": [str(each) for each in level],
        "shop": [f"rare{at % 30}" if at < 50 else ["north", "south"][each] for at, each in enumerate(side)],
        "lead": ["<0.3" if each < 0.3 else str(each) for each in lead],
        "often": np.array(["Never", "Sometimes", "Often", "Always"])[level],
        "travel": np.array(["bus", "bus;car", "car;walk", "walk"])[level],
        "lap": [f"{23 + each}:{rng.integers(60):02}" for each in level],
    }
    frame = pl.DataFrame(table)
    return frame.select(pl.when(pl.int_range(ROWS) % 40 != 39).then(pl.all()).name.keep()).with_columns(side=side)


@pytest.mark.parametrize("missing", ["unknown", "state"])
def test_sql_agrees_with_the_library(database, missing):
    options = {"multiple": {"travel": ";"}, "min_count": 5, "types": {"typed count": "number", "lead": "number"}}
    names = [*NEW.keys() - {"travel"}, "travel: bus", "travel: car", "travel: walk"]
    model = cw.fit(training(), [("side", name) for name in names], missing=missing, **options)
    variables = {each.name: each for each in model._model.variables}
    assert variables["claims"].counted
    assert variables["shop"].pooled
    database.store("cases", frame := pl.DataFrame(NEW))
    stored = model.to_sql(database.url)
    for name in NEW:
        scores = database.execute(stored.log_likelihood(f'SELECT "{name}" FROM cases'))
        expected = model.log_likelihood(frame.select(name))
        assert [row["log_likelihood"] for row in scores] == pytest.approx(expected, abs=1e-9), name
    rows = database.execute(stored.predict("cases", "side", probabilities=True))
    assert [row["P(side=1)"] for row in rows] == pytest.approx(model.predict_proba(frame, "side").to_numpy()[:, 1])
    assert [row["unseen"] for row in rows] == [3, 3, 3, 3, 1, 2, 2, 1]
