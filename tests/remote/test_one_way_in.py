"""Every option, over every source and every caller, gives what it gives on a plain frame."""

import sqlite3
import warnings
from contextlib import closing, suppress

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import pytest

import cliquewise as cw
from cliquewise.tables.encode import encode_table, load_table

ROWS = 400


def _frame():
    rng = np.random.default_rng(0)
    side = rng.integers(2, size=ROWS)
    return pd.DataFrame(
        {
            "side": side,
            "size": (100 * rng.normal(2 * side)).astype(int) * (rng.random(ROWS) < 0.7),
            "mark": np.where(rng.random(ROWS) < 0.1, 9, side + rng.integers(3, size=ROWS)),
            "shop": np.where(np.arange(ROWS) % 50, 10 * side, np.arange(ROWS) // 50 + 1),
            "times": rng.integers(3, size=ROWS),
            "share": rng.integers(5, 50, ROWS),
            "town": np.where(np.arange(ROWS) % 90, np.array(["Oslo", "Rome"])[side], "Bonn"),
            "travel": np.array(["bus", "bus;car", "walk;car", "walk"])[2 * side + rng.integers(2, size=ROWS)],
            "reply": np.array(["yes", "YES", "no", "n.k."])[2 * side + rng.integers(2, size=ROWS)],
            "region": np.array(["NA", "EMEA"])[side],
            "price": np.array(["1,250", "2,500"])[side],
            "day": np.array(["01/02/2024", "03/04/2024", "05/06/2024"])[side + rng.integers(2, size=ROWS)],
        }
    )


FRAME = _frame()
NUMBERS = FRAME.select_dtypes("number")
USUAL = {"missing": "state", "dayfirst": True}
# Options for columns of numbers, and those for text that go with them.
OPTIONS = [
    (
        {
            "na": {"mark": [9]},
            "min_count": 4,
            "types": {"shop": "text"},
            "bins": {"size": [0, 150]},
            "weights": "times",
        },
        {"multiple": {"travel": ";"}, "dayfirst": False, "exclude": ["price", "travel: bus"]},
    ),
    (
        {"na": ["n.k.", 9], "bins": 3, "binning": "width", "exclude": ["shop"]},
        {"merge_case": False, "decimal": ",", "types": {"price": "number", "town": ["Rome", "Oslo", "Bonn"]}},
    ),
    ({"na": {"size": [0]}, "types": {"size": "label"}, "columns": ["side", "size", "mark"]}, {}),
    ({"survey_weights": "share", "clusters": "times"}, {"exclude": ["price"]}),
]
SPARSE = ["sparse", "large sparse", "partly sparse"]
IN_PLACE = ["chunks", "sqlite in place", "duckdb in place", "dask"]
FETCHED = ["csv", "parquet", "folder", "sqlite", "duckdb"]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    (folder / "parts").mkdir()
    FRAME.to_csv(folder / "t.csv", index=False)
    FRAME.to_parquet(folder / "t.parquet")
    for start in (0, 200):
        FRAME[start : start + 200].to_csv(folder / "parts" / f"{start}.csv", index=False)
    with closing(sqlite3.connect(":memory:")) as sqlite, duckdb.connect() as duck:
        FRAME.to_sql("t", sqlite, index=False)
        duck.from_df(FRAME).create("t")
        yield {
            "csv": folder / "t.csv",
            "parquet": folder / "t.parquet",
            "folder": folder / "parts",
            "chunks": folder / "parts",
            "sqlite": cw.SQLTable(sqlite, "t"),
            "duckdb": cw.SQLTable(duck, "t"),
            "sqlite in place": cw.SQLTable(sqlite, "t", fetch=False),
            "duckdb in place": cw.SQLTable(duck, "t", fetch=False),
            "dask": dd.from_pandas(FRAME, npartitions=2),
            "sparse": NUMBERS.astype({name: pd.SparseDtype(kind, 0) for name, kind in NUMBERS.dtypes.items()}),
            "partly sparse": NUMBERS.astype({"side": pd.SparseDtype(int, 0), "size": pd.SparseDtype(float, 0)}),
        }


@pytest.fixture
def pair(stored, monkeypatch):
    """A source by its name, and the plain frame of the same rows."""

    def pair(source):
        if source == "large sparse":
            monkeypatch.setattr("cliquewise.tables.sparse.encode.MOST_CELLS_AS_CODES", 10)
        if source == "chunks":
            monkeypatch.setattr("cliquewise.tables.remote.files.FileSet.prefers_fetching", lambda self: False)
        return stored[source.removeprefix("large ")], NUMBERS if source in SPARSE else FRAME

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cw.Notice)
        yield pair


def fitted(data, **options):
    """Each variable's states, order and counts, and what was done to each column."""
    model = cw.fit(data, [("side", "mark"), ("side", "size")], smoothing=0, **options)
    record = model._model.record
    tables = [*(each.table for each in model.marginals().values()), model.query(["side", "mark", "size"]).table]
    return [(each.name, each.states, each.ordered) for each in record.variables], [
        table.round(9).tolist() for table in tables
    ], [(each.name, each.states, each.gaps, each.treatment) for each in record.columns]  # fmt: skip


@pytest.mark.parametrize(("for_numbers", "for_text"), OPTIONS)
def test_each_option_has_an_effect(pair, for_numbers, for_text):
    options = for_numbers | for_text
    expected = fitted(FRAME, **USUAL | options)
    for name in options:
        with suppress(cw.CliquewiseError):
            assert fitted(FRAME, **USUAL | options | {name: USUAL.get(name)}) != expected, name


@pytest.mark.parametrize("source", [*FETCHED, *IN_PLACE, *SPARSE])
def test_every_source_obeys_every_option(pair, source):
    data, frame = pair(source)
    for for_numbers, for_text in OPTIONS:
        options = USUAL | for_numbers | (for_text if frame is FRAME else {})
        if source in IN_PLACE and "survey_weights" in options:
            with pytest.raises(cw.CliquewiseError, match="design needs its rows in memory"):
                fitted(data, **options)
        else:
            assert fitted(data, **options) == fitted(frame, **options), options


def _model_answers(data, frame, **options):
    reading = {name: options[name] for name in ("na", "dayfirst")}
    logs = cw.fit(frame, [("side", "mark")], **options).log_likelihood(data, **reading)
    return np.asarray(logs).round(9).tolist()  # which computes Dask's lazy answer


def _audit(data, frame, **options):
    return cw.audit(data, frame[::2], **options).columns


CALLERS = {
    "learn": lambda data, _, **options: cw.learn(data, method="greedy", score="bic", **options).edges,
    "learn_mixture": lambda data, _, **options: cw.learn_mixture(data, classes=1, **options).states,
    "synthesize": lambda data, _, **options: list(cw.synthesize(data, 5, time_limit=0.05, **options).columns),
    "sweep": lambda data, _, **options: cw.sweep(data, widths=[1], **options).trials[0].log_likelihood,
    "independence_test": lambda data, _, **options: cw.independence_test(data, "side", "mark", **options).statistic,
    "audit": _audit,
    "log_likelihood": _model_answers,
}


@pytest.mark.parametrize("caller", CALLERS)
def test_every_caller_takes_every_source(pair, caller):
    expected = {}
    for source in ["csv", "folder", "sqlite", "dask", "sparse", "partly sparse"]:
        data, frame = pair(source)
        options = USUAL | {"na": {"mark": [9]}, "min_count": 4, "types": {"shop": "text"}, "bins": {"size": [0, 150]}}
        if frame is FRAME:
            options |= {"multiple": {"travel": ";"}, "exclude": ["price"]}
        if id(frame) not in expected:
            expected[id(frame)] = CALLERS[caller](frame, frame, **options)
        assert CALLERS[caller](data, frame, **options) == expected[id(frame)], source


@pytest.mark.parametrize("source", ["csv", "folder", "sqlite", "duckdb", "dask", "sparse"])
def test_a_seed_samples_the_same_rows_from_every_source(pair, source):
    data, _ = pair(source)
    options = {"columns": ["side", "size"], "weights": np.arange(ROWS)}
    with pytest.warns(cw.Notice, match="The 400 rows do not fit in memory_limit"):
        found, expected = (load_table(each, options, "2MB", bytes_a_cell=10_000, seed=1) for each in (data, FRAME))
    rows = found.encode()
    assert (found.sampled_from, rows.weights.tolist()) == (ROWS, expected.encode().weights.tolist())
    assert 70 < rows.rows < 130
    assert (rows.points[1] == FRAME["size"][rows.weights.astype(int)]).all()


@pytest.mark.parametrize("source", ["folder", "sqlite", "dask", "large sparse"])
def test_rows_that_must_all_be_in_memory_and_do_not_fit_are_refused(pair, source):
    with pytest.raises(cw.TooLargeError, match="memory_limit is 1 KB"):
        encode_table(pair(source)[0], {}, "1KB")


def test_a_frame_of_sparse_and_dense_columns_is_filled_in_its_own_types():
    gapped = FRAME[["side", "size", "town"]].assign(mark=FRAME["mark"].replace(9, np.nan), flag=FRAME["side"] > 0)
    kinds = {"side": pd.SparseDtype(int, 0), "mark": pd.SparseDtype(float), "flag": pd.SparseDtype(bool, False)}
    mixed = gapped.astype(kinds)
    model = cw.fit(mixed, [("side", "mark")])
    assert model.states == cw.fit(gapped, []).states
    pd.testing.assert_frame_equal(model.impute(mixed), model.impute(gapped).astype(kinds))
    assert (model.predict(mixed, "side") == model.predict(gapped, "side")).all()
    assert cw.fit(mixed[["side", "flag"]], []).states == {"side": (0, 1), "flag": (False, True)}
    assert cw.synthesize(mixed, 5, time_limit=0.05).shape == (5, 5)


@pytest.mark.parametrize("weights", [None, "times", "share"])
@pytest.mark.parametrize("source", ["chunks", "sqlite", "dask", "sparse", "array"])
def test_codes_are_told_from_quantities_wherever_the_rows_are(source, weights, tmp_path, monkeypatch):
    rng = np.random.default_rng(1)
    shop, age = rng.integers(12, size=(2, 3000))
    late = rng.random(3000) < rng.permutation(np.linspace(0.1, 0.9, 12))[shop]
    frame = pd.DataFrame({"x0": shop, "x1": late, "x2": age, "x3": rng.random(3000) < age / 12}).astype(int)
    given = {"times": rng.integers(1, 30, 3000), "share": rng.gamma(9, 1 / 9, 3000)}.get(weights)
    data, options = (frame, {}) if given is None else (frame.assign(w=given), {"weights": "w"})
    monkeypatch.setattr("cliquewise.tables.remote.files.FileSet.prefers_fetching", lambda self: False)
    monkeypatch.setattr("cliquewise.tables.sparse.encode.MOST_CELLS_AS_CODES", 10)
    with closing(sqlite3.connect(":memory:")) as connection, warnings.catch_warnings(action="ignore"):
        data.to_sql("t", connection, index=False)
        for start in (0, 1500):
            data[start : start + 1500].to_csv(tmp_path / f"{start}.csv", index=False)
        data = {
            "chunks": tmp_path,
            "sqlite": cw.SQLTable(connection, "t", fetch=False),
            "dask": dd.from_pandas(data, npartitions=2),
            "sparse": data.astype(pd.SparseDtype(float, 0)),
            "array": frame.to_numpy(),
        }[source]
        model = cw.fit(data, [], **{"weights": given} if source == "array" else options)
    assert [(each.nominal, each.counted) for each in model._model.variables[::2]] == [(True, False), (False, True)]


def test_a_sparse_table_of_new_values_is_answered_as_its_dense_twin(pair):
    model = cw.fit(NUMBERS, [("side", "mark"), ("side", "shop")], min_count=4, types={"shop": "text"})
    new = NUMBERS[:60].assign(mark=np.arange(60) % 12, side=np.arange(60) % 3)
    sparse = new.astype(pd.SparseDtype(int, 0))
    assert model.log_likelihood(sparse) == pytest.approx(model.log_likelihood(new))
    assert (model.impute(sparse, na={"mark": [9]}).toarray() == model.impute(new, na={"mark": [9]})).all(axis=None)
    assert cw.check(model, sparse, weights="share").pairs == cw.check(model, new, weights="share").pairs


@pytest.mark.parametrize("source", IN_PLACE)
def test_the_default_finds_the_same_graph_in_rows_that_are_counted_in_place(pair, source):
    data, frame = pair(source)
    options = USUAL | {"exclude": ["price"], "multiple": {"travel": ";"}}
    found, expected = (cw.learn(each, **options).links(0.1) for each in (data, frame))
    assert [*zip(found["a"], found["b"])] == [*zip(expected["a"], expected["b"])] != []
    assert list(found["probability"]) == pytest.approx(list(expected["probability"]))


def test_every_caller_keeps_na_as_a_label(pair):
    frame = FRAME[["side", "region"]]
    for data in (pair("csv")[0], pair("sqlite")[0]):
        for model in (cw.learn(data, columns=[*frame]), cw.learn_mixture(data, classes=2, columns=[*frame])):
            assert set(model.states["region"]) == {"NA", "EMEA"}
            assert list(model.impute(data)["region"]) == list(frame["region"])
        assert set(cw.synthesize(data, columns=[*frame], time_limit=0.05)["region"]) == {"NA", "EMEA"}
        assert cw.independence_test(data, "side", "region").rows == ROWS
