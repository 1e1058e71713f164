"""No path leads from the rows to an output, but through a mechanism that one row moves by one."""

import io
import sqlite3
import warnings
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import cliquewise as cw
from benchmarks.neighbours import CLAIMED, FAULTS, epsilon_shown
from cliquewise.privacy.accounts import Accounts
from cliquewise.privacy.curator import Curator

pytest.importorskip("opendp")

SECRET = "Zanzibar"


@pytest.mark.parametrize("fault", FAULTS)
def test_many_runs_show_no_more_than_the_claimed_epsilon_unless_it_is_broken(fault):
    """To show over 1, an event must part the two tables in all but one run. Chance does not come near."""
    shown = epsilon_shown(fault, runs=24, risk=0.05)[0]
    assert (shown > CLAIMED) == (fault != "none")


def outputs(data, folder, **options):
    """All that comes out of both calls."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        network = cw.learn(data, epsilon=2, **options)
        rows = cw.synthesize(data, 50, epsilon=2, **options)
    network.save(folder / "model.json")
    table = pa.table(rows)
    messages = [str(each.message) for each in caught]
    return (folder / "model.json").read_text(), str(network), str(table.schema), table.to_pydict(), messages


class Replay:
    """Mechanisms that give a second call the answers of the first, and note how far their inputs moved."""

    def __init__(self, monkeypatch):
        self.answers = []
        self.waiting = None
        self.moves = []
        for name in ("noisy", "best"):
            monkeypatch.setattr(Accounts, name, self._mechanism(getattr(Accounts, name), name))
        monkeypatch.setattr(Curator, "labels", self._mechanism(Curator.labels, "labels"))

    def _mechanism(self, real, name):
        def mechanism(owner, given, *rest):
            answer = real(owner, given, *rest)
            if self.waiting is None:
                self.answers.append((given, answer))
                return answer
            before, answer = next(self.waiting)
            if name != "labels":
                self.moves.append(np.linalg.norm(given - before, 1 if name == "noisy" else np.inf))
            return answer

        return mechanism

    def rewind(self):
        self.waiting = iter(self.answers)


def as_csv(lines):
    def write(frame, extra, folder):
        text = frame.write_csv().encode()
        header, _, body = text.partition(b"\n")
        (folder / "table.csv").write_bytes(header + b"\n" + lines * extra + body)
        return folder / "table.csv"

    return write


def with_stranger(frame, extra):
    stranger = pl.DataFrame({"town": [SECRET], "smokes": [None], "coughs": [SECRET], "age": [10**15]}, frame.schema)
    return pl.concat([stranger, frame]) if extra else frame


def as_categories(frame, extra, _):
    return with_stranger(frame, extra).to_pandas().astype({"town": "category", "smokes": "boolean", "coughs": object})


def as_parquet(frame, extra, folder):
    as_categories(frame, extra, folder).to_parquet(folder / "table.parquet")
    return folder / "table.parquet"


def as_stata(frame, extra, folder):
    pytest.importorskip("pyreadstat")
    table = with_stranger(frame, extra).drop("smokes").to_pandas().astype({"town": "category", "age": float})
    table.to_stata(folder / "table.dta", write_index=False)
    return folder / "table.dta"


def as_lists(frame, extra, _):
    return {name: [object()] * extra + cells for name, cells in frame.to_dict(as_series=False).items()}


def as_sqlite(frame, extra, _):
    connection = sqlite3.connect(":memory:")
    connection.execute("CREATE TABLE people (town, smokes, coughs, age)")
    rows = [(b"\xff", 0.5, None, SECRET)] * extra + frame.rows()
    connection.executemany("INSERT INTO people VALUES (?, ?, ?, ?)", rows)
    connection.commit()
    return cw.SQLTable(connection, "people")


NEIGHBOURS = {
    "polars": lambda frame, extra, _: with_stranger(frame, extra).cast({"town": pl.Categorical}),
    "pandas": as_categories,
    "arrow": lambda *given: pa.table(as_categories(*given)),
    "parquet": as_parquet,
    "stata": as_stata,
    "lists": as_lists,
    "sqlite": as_sqlite,
    "odd cells": as_csv(b"\xff\xfe;;;;;,\0,2024-02-30,1e999\n"),
    "too many cells": as_csv(b"a,b,c,d,e\n"),
    "an open quote": as_csv(b'Ayr,true,"often,40\n'),
    "rows inside a long cell": as_csv(b'"' + b"Ayr,true,often,40\n" * 60_000 + b'",true,often,40\n'),
}


@pytest.mark.parametrize("form", NEIGHBOURS)
def test_with_the_same_noisy_answers_one_more_row_changes_nothing(form, people, tmp_path, monkeypatch):
    replay = Replay(monkeypatch)
    without = outputs(NEIGHBOURS[form](people, 0, tmp_path), tmp_path)
    replay.rewind()
    assert outputs(NEIGHBOURS[form](people, 1, tmp_path), tmp_path) == without
    assert max(replay.moves) == (0 if form in ("too many cells", "an open quote") else 1)


def test_one_more_subject_moves_counts_by_their_cap(people, tmp_path, monkeypatch):
    visits = people.with_columns(who=pl.int_range(pl.len()) // 2)
    heavy = people.sample(300, seed=0).with_columns(who=pl.lit(-1, pl.Int64))
    replay = Replay(monkeypatch)
    without = outputs(visits, tmp_path, subject="who", subject_rows=3)
    replay.rewind()
    assert outputs(pl.concat([heavy, visits]), tmp_path, subject="who", subject_rows=3) == without
    assert max(replay.moves) == 3


def test_subjects_with_long_numbers_stay_apart(people, questions):
    who = pl.Series([Decimal(10**25 + at) for at in range(len(people))], dtype=pl.Decimal(30, 0))
    assert cw.learn(people.select("smokes", who=who), epsilon=1, subject="who").privacy.subject == "who"
    assert questions[0] == [len(people)]


def test_a_categorical_does_not_share_its_pool_of_real_labels(people):
    table = with_stranger(people, 1).select(pl.col("town").cast(pl.Categorical))
    assert cw.synthesize(table, epsilon=2).schema["town"] == pl.Enum(["Ayr", "Bath", "Cork"])


def test_stored_levels_are_public_only_when_the_caller_says_so(people):
    table = pd.DataFrame({"town": pd.Categorical(people["town"], ["Cork", SECRET, "Bath", "Ayr"])})
    assert cw.learn(table, epsilon=2).states["town"] == ("Ayr", "Bath", "Cork")
    assert cw.learn(table, epsilon=2, public_levels=True).states["town"] == ("Cork", SECRET, "Bath", "Ayr")


def test_the_seed_does_not_fix_the_noise(people):
    first, second = (cw.learn(people, epsilon=1, seed=1).query(["town", "coughs"]).table for _ in range(2))
    assert not np.array_equal(first, second)


def test_whatever_mixes_in_other_rows_drops_the_guarantee(people, tmp_path):
    network = cw.learn(people, epsilon=2)
    network.save(tmp_path / "model.json")
    assert cw.load(tmp_path / "model.json").privacy == network.privacy
    assert network.update(people).privacy is None
    assert cw.learn(people, start=network, method="greedy").privacy is None
    other = cw.learn(people.select("town", old=pl.col("age") > 60))
    joined = cw.join({"private": network, "plain": other})
    joined.save(tmp_path / "joined.json")
    assert "epsilon" not in (tmp_path / "joined.json").read_text() + str(joined)


@pytest.mark.parametrize(
    "options",
    [
        {"weights": "age"},
        {"survey_weights": "age"},
        {"multiple": {"town": ";"}},
        {"missing": "auto"},
        {"min_count": 0},
        {"time_limit": 5},
        {"bootstrap": 10},
        {"method": "greedy"},
        {"arrows": True},
        {"types": {"town": "ordered"}},
    ],
    ids=lambda options: next(iter(options)),
)
def test_what_would_read_the_rows_is_refused_before_any_is_read(options, people, questions):
    with pytest.raises(cw.CliquewiseError, match="epsilon"):
        cw.learn(people, epsilon=1, **options)
    assert not questions


@pytest.mark.parametrize("data", [[["milk", "tea"], ["tea"]], [{"a": 1}, {SECRET: 2}]], ids=["baskets", "records"])
def test_names_are_never_made_of_cells(data):
    with pytest.raises(cw.CliquewiseError, match="known without its rows"):
        cw.learn(data, epsilon=1)


@pytest.mark.parametrize("columns", [["town", "age"], ["town", "coughs"]])
def test_a_first_row_of_values_is_not_taken_for_names(columns, people, tmp_path):
    path = tmp_path / "bare.csv"
    rows = people.select(columns).write_csv(include_header=False).split("\n", 1)
    path.write_text(f"{SECRET},{rows[0].split(',')[1]}\n{rows[1]}")
    with pytest.raises(cw.CliquewiseError, match="header=False") as refusal:
        cw.learn(path, epsilon=2)
    assert SECRET not in str(refusal.value)
    assert cw.learn(path, epsilon=2, header=False).variables == ("x0", "x1")


def test_without_names_the_first_row_does_not_choose_the_separator(people, tmp_path):
    (tmp_path / "bare.csv").write_text("a;b;c;d,often\n" + people["town", "coughs"].write_csv(include_header=False))
    assert cw.learn(tmp_path / "bare.csv", epsilon=2, header=False).variables == ("x0", "x1")


def test_a_failure_does_not_quote_a_row():
    lazy = pl.scan_csv(io.StringIO(f"age\n1\n{SECRET}\n"), schema={"age": pl.Int64})
    connection = pytest.importorskip("duckdb").connect()
    connection.execute(f"CREATE TABLE people AS SELECT '{SECRET}' AS age")
    for data in (lazy, cw.SQLTable(connection, "SELECT CAST(age AS INT) AS age FROM people")):
        with pytest.raises(cw.CliquewiseError, match="withheld") as failure:
            cw.learn(data, epsilon=1)
        assert SECRET not in str(failure.value)
        assert failure.value.__cause__ is None


@pytest.mark.parametrize("rows", [0, 1, 20])
def test_a_budget_too_small_is_refused_on_a_noisy_count(rows):
    table = pl.DataFrame({"day": [date(2024, 1, 1)] * rows}, {"day": pl.Date}).with_columns(a=1, b=2, c=3)
    with pytest.raises(cw.CliquewiseError, match="budget is too small"):
        cw.synthesize(table.head(rows), epsilon=0.1)


def test_what_has_no_guarantee_takes_no_epsilon(people):
    from cliquewise.estimators import MarkovNetworkClassifier

    for call in (cw.learn_mixture, cw.sweep, lambda data, **options: cw.fit(data, [], **options)):
        with pytest.raises(cw.CliquewiseError, match="epsilon"):
            call(people, epsilon=1)
    with pytest.raises(cw.CliquewiseError, match="epsilon"):
        MarkovNetworkClassifier(options={"epsilon": 1}).fit(people.drop("coughs"), people["coughs"])
    for call in (cw.learn, cw.synthesize):
        with pytest.raises(cw.CliquewiseError, match="delta goes with epsilon"):
            call(people, delta=1e-6)
