from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from databases import database, postgres, server, sqlite  # noqa: F401

import cliquewise as cw
from cliquewise.data.remote import RemoteSource

ROWS = 3_000


@pytest.fixture(scope="session")
def table():
    """Sorted by a column, so that no part of it shows all the labels or the whole range of the numbers."""
    rng = np.random.default_rng(8)
    age = np.sort(rng.integers(18, 90, ROWS))

    def leaning(cause, labels):
        guided = np.where(rng.random(ROWS) < 0.65, cause % len(labels), rng.integers(len(labels), size=ROWS))
        return guided, [labels[each] for each in guided]

    gene, genes = leaning(age // 25, ["AA", "Aa", "aa"])
    owner, owners = leaning(gene + age // 50, ["it's", 'say "no"', "a;b,c", "back\\slash", "two\nlines", None])
    member, members = leaning(owner + gene, [False, True])
    level, levels = leaning(member + owner, [1, 2, 30, None])
    return pl.DataFrame(
        {
            "id": np.arange(ROWS),
            "age": age,
            "Gene": genes,
            'the "owner"; --': owners,
            "select": members,
            "level": levels,
            "income": pl.Series(rng.normal(age / 30 + level, 0.7)).scatter(np.arange(0, ROWS, 17), None),
            "joined": [date(2020, 1, 1) + timedelta(int(days)) for days in 200 * gene + rng.integers(400, size=ROWS)],
            "late": ["early"] * (ROWS - 40) + ["last"] * 40,
            "constant": ["same"] * ROWS,
            "times": rng.integers(0, 4, ROWS),
            "share": rng.gamma(2, 1, ROWS),
        }
    )


@pytest.fixture(
    params=[
        {"exclude": ["times", "share"], "treewidth": 2},
        {"exclude": ["share"], "weights": "times", "score": "aic", "prune": True, "bins": {"age": [30, 47, 60]}},
        {
            "exclude": ["times", "id"],
            "weights": "share",
            "score": "g-test",
            "max_cells": 100,
            "forbidden": [("age", "Gene")],
        },
    ],
    ids=["plain", "repeats", "weights"],
)
def options(request):
    return {"method": "greedy", "missing": "state", **request.param}


@pytest.fixture
def remotes(monkeypatch):
    """The remote sources that are made during the test."""
    made, begin = [], RemoteSource.__init__
    monkeypatch.setattr(RemoteSource, "__init__", lambda self, *rest: (made.append(self), begin(self, *rest))[1])
    return made


@pytest.fixture
def agrees(remotes):
    """Learn from remote rows, and hold states, steps and counts to those of the same rows in memory."""

    def agrees(data, frame, **options):
        before = len(remotes)
        found = cw.learn(data, **options)
        assert len(remotes) > before, "the rows were read into memory"
        options.pop("memory_limit", None)
        expected = cw.learn(frame, **options)
        assert found.states == expected.states
        assert [step.links for step in found.search.steps] == [step.links for step in expected.search.steps]
        assert found.search.score == pytest.approx(expected.search.score, rel=1e-12)
        ours, theirs = found._model.record, expected._model.record
        assert [each.bins for each in ours.variables] == [each.bins for each in theirs.variables]
        assert (ours.rows or 0) == pytest.approx(theirs.rows or 0, rel=1e-12)
        if isinstance(ours.rows, float) and ours.rows.is_integer():
            np.testing.assert_array_equal(ours.distribution.log_table, theirs.distribution.log_table)
        np.testing.assert_allclose(ours.distribution.log_table, theirs.distribution.log_table, atol=1e-10)
        return found

    return agrees
