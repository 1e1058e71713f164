import warnings

import numpy as np
import polars as pl
import pytest

import cliquewise as cw


def _people(rows=1500, seed=0):
    """Women give their births, smokers whether they still do, and those how much; from 27 on, a wage is asked."""
    rng = np.random.default_rng(seed)
    sex = rng.choice(["f", "m"], rows)
    age = rng.integers(12, 80, rows)
    smoked = rng.random(rows) < 0.5
    smokes = rng.random(rows) < 0.8 - age / 150
    work = rng.choice(["boss", "clerk", "none"], rows)

    def asked(values, where, unknown=0.1):
        return pl.Series(values).scatter(np.flatnonzero(~where | (rng.random(rows) < unknown)), None)

    return pl.DataFrame(
        {
            "sex": asked(sex, np.ones(rows, bool), 0.03),
            "age": asked(age, np.ones(rows, bool), 0.03),
            "work": asked(work, np.ones(rows, bool), 0.03),
            "smoked": smoked,
            "births": asked(rng.binomial(3, age / 100), sex == "f"),
            "smokes": asked(smokes, smoked, 0),
            "packs": asked(rng.choice(["few", "many"], rows), smoked & smokes),
            "wage": asked(rng.normal(30 + age / 4, 4).round(1), age >= 27),
            "hours": asked(np.where(rng.random(rows) < 0.3 + 0.4 * (work == "boss"), "long", "short"), work != "none"),
        }
    )


@pytest.fixture(scope="session")
def people():
    return _people()


@pytest.fixture(scope="session")
def network(people):
    with warnings.catch_warnings(action="ignore", category=cw.Notice):
        return cw.learn(people)


@pytest.fixture(scope="session")
def mixture(people):
    with warnings.catch_warnings(action="ignore", category=cw.Notice):
        return cw.learn_mixture(people, classes=3)


@pytest.fixture(params=["network", "mixture"])
def model(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def applies():
    """For each question, an expression for the rows that it applies to."""
    return {
        "births": pl.col("sex") == "f",
        "smokes": pl.col("smoked"),
        "packs": pl.col("smoked") & pl.col("smokes"),
        "wage": pl.col("age") >= 27,
        "hours": pl.col("work") != "none",
    }
