"""One table gives one model, in whatever form it comes."""

import sqlite3
from contextlib import closing
from datetime import date, datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import pyreadstat
import pytest

import cliquewise as cw

ROWS = 400
AGREEMENT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def random_table(seed):
    """A column of each kind, in a random order. Each leans on one cause, and some have gaps."""
    rng = np.random.default_rng(seed)
    cause = rng.normal(size=ROWS)

    def steps(count):
        return np.argsort(np.argsort(cause + rng.normal(size=ROWS) * 0.7)) * count // ROWS

    def pick(labels):
        return [labels[step] for step in steps(len(labels))]

    shop = rng.integers(12, size=ROWS)
    columns = {
        "view": pick([*AGREEMENT, "Don't know"]),
        "region": pick(["NA", "EMEA", "APAC"]),
        "member": pick(["no", "yes"]),
        "band": pick(["Under 18", "18-64", "65+"]),
        "version": pick(["3.1", "3.10", "3.2"]),
        "claims": steps(int(rng.integers(3, 9))),
        "dose": pl.Series(pick([0.1, 0.7, 2.5]), dtype=pl.Float32),
        "pay": np.exp(cause + rng.normal(size=ROWS) + 8).round(2),
        "lead": [f"{0.25 + step / 20:.2f}" if step else "<0.3" for step in np.maximum(steps(40) - 4, 0)],
        "joined": [date(1950, 1, 1) + timedelta(int(step) * 90) for step in steps(200)],
        "seen": [datetime(2024, 1, 1) + timedelta(minutes=int(step) * 7) for step in steps(300)],
        "shop": shop + 101,
        "sales": (rng.permutation(12)[shop] + rng.normal(size=ROWS)).round(1),
    }
    series = [pl.Series(name, cells) for name, cells in columns.items()]
    for each in series[:-2]:
        each.scatter(rng.choice(ROWS, rng.choice([0, 12]), replace=False), None)
    return pl.DataFrame([series[at] for at in rng.permutation(len(series))])


def coded(frame, rng):
    """As a survey file holds it: the scale as codes in a random order, with their labels."""
    labels = dict(enumerate(rng.permutation([*AGREEMENT, "Don't know"]).tolist(), 1))
    codes = frame["view"].replace_strict({label: code for code, label in labels.items()}, return_dtype=pl.Float64)
    return frame.with_columns(codes), {"view": labels}


def forms(frame, folder, seed):
    yield "pandas", frame.to_pandas()
    yield "arrow", frame.to_arrow()
    frame.write_csv(folder / "t.csv")
    yield "csv", folder / "t.csv"
    frame.write_parquet(folder / "t.parquet")
    yield "parquet", folder / "t.parquet"
    with duckdb.connect() as connection:
        connection.execute("create table t as select * from read_parquet(?)", [str(folder / "t.parquet")])
        yield "duckdb", cw.SQLTable(connection, "t")
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"create table t ({', '.join(frame.columns)})")
        rows = frame.with_columns(pl.col("joined", "seen").cast(pl.String)).rows()
        connection.executemany(f"insert into t values ({', '.join('?' * frame.width)})", rows)
        yield "sqlite", cw.SQLTable(connection, "t")
    codes, labels = coded(frame, np.random.default_rng(seed))
    for ending in ("dta", "sav"):
        getattr(pyreadstat, f"write_{ending}")(codes, str(folder / f"t.{ending}"), variable_value_labels=labels)
        yield ending, folder / f"t.{ending}"


@pytest.mark.parametrize("seed", range(3))
def test_every_form_of_a_table_gives_one_model(seed, tmp_path):
    frame = random_table(seed)
    options = {"method": "greedy", "missing": "state"}
    expected = cw.learn(frame, **options)
    assert len(expected.edges) >= frame.width - 3
    assert expected.states["view"][:5] == tuple(AGREEMENT)
    assert (expected.states["lead"][0], expected.states["shop"]) == ("<0.3", tuple(range(101, 113)))
    likelihoods = expected.log_likelihood(frame)
    for form, data in forms(frame, tmp_path, seed):
        model = cw.learn(data, **options)
        assert (form, model.states, model.edges) == (form, expected.states, expected.edges)
        np.testing.assert_allclose(model.log_likelihood(frame), likelihoods, err_msg=form)
        if not isinstance(data, cw.SQLTable):
            np.testing.assert_allclose(expected.log_likelihood(data), likelihoods, err_msg=form)
