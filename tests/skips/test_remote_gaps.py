"""Rows with gaps that stay on disk, in a database or in Dask."""

from contextlib import closing

import dask.dataframe as dd
import duckdb
import numpy as np
import pytest

import cliquewise as cw
from cliquewise.data.completed import CompletedSource
from cliquewise.data.rows import RowSource
from cliquewise.tables.remote.files import FileSet

pytestmark = pytest.mark.filterwarnings("ignore::cliquewise.Notice")


@pytest.fixture
def database(people):
    with closing(duckdb.connect()) as connection:
        connection.register("frame", people.to_arrow())
        connection.execute("CREATE TABLE people AS SELECT * FROM frame")
        yield cw.SQLTable(connection, "people", fetch=False)


@pytest.mark.parametrize("kind", ["database", "dask", "disk", "codes in memory"])
def test_every_source_gives_the_rules_and_the_answers_of_a_frame(kind, people, network, request, tmp_path, monkeypatch):
    if kind == "database":
        data = request.getfixturevalue("database")
    elif kind == "dask":
        data = dd.from_pandas(people.to_pandas(use_pyarrow_extension_array=True), npartitions=2)
    else:
        people[:700].write_parquet(tmp_path / "1.parquet")
        people[700:].write_parquet(tmp_path / "2.parquet")
        data = tmp_path
        monkeypatch.setattr(FileSet, "prefers_fetching", lambda self: False)
        monkeypatch.setattr(FileSet, "may_fit", kind != "disk")
    model = cw.learn(data)
    assert [set(each.skips) for each in model._model.variables] == [
        set(each.skips) for each in network._model.variables
    ]
    assert set(model.edges) >= {("age", "births"), ("age", "smokes"), ("sex", "births"), ("smokes", "packs")}
    for target, given in (("births", {"age": 70}), ("hours", {"work": "boss"}), ("smokes", {})):
        np.testing.assert_allclose(model.query(target, given).table, network.query(target, given).table, atol=0.03)
    ours, theirs = (each.query("smokes", interval=0.95) for each in (model, network))
    assert ours.high[True] - ours.low[True] == pytest.approx(theirs.high[True] - theirs.low[True], rel=0.25)
    ours, theirs = (each.links() for each in (model, network))
    assert np.nanmax(ours["high"] - ours["low"]) > 0.75 * (theirs["high"] - theirs["low"]).max()


def test_a_chordal_search_says_what_it_needs(database):
    with pytest.raises(cw.CliquewiseError, match="A chordal search around gaps needs the rows in memory"):
        cw.learn(database, treewidth=2)


def test_gaps_that_depend_on_another_column_bias_no_table():
    rng = np.random.default_rng(0)
    cause = rng.random(40_000) < 0.5
    value = rng.random(40_000) < np.where(cause, 0.8, 0.2)
    other = value ^ (rng.random(40_000) < 0.2)
    whole = np.array([cause, value, other], np.uint8)
    codes = whole.copy()
    codes[1, rng.random(40_000) < np.where(cause, 0.8, 0.1)] = 2
    codes[2, rng.random(40_000) < 0.3] = 2
    source = CompletedSource(RowSource(codes, [2, 3, 3], None), [2, 2, 2])
    sets = [(1,), (1, 2), (2, 0), (0, 1, 2)]
    np.testing.assert_allclose(source.counts(sets), RowSource(whole, [2, 2, 2], None).counts(sets), atol=400)
    assert source.known_counts([(1,)]).sum() == np.count_nonzero(codes[1] < 2)
