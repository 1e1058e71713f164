"""Questions about rows that are in Dask, or in files too large to read whole."""

import json
import os
import signal
import warnings
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster

import cliquewise as cw
from cliquewise.errors import Notice
from cliquewise.tables.remote.files import FileSet

NAMES = ["age", "Gene", "select", "level", "income", "joined"]
SMALL = "2MB"  # which holds the models, and makes blocks of 10,000 cells


@pytest.fixture(scope="module")
def frame(table):
    return table[NAMES].to_pandas().set_axis(np.arange(len(table)) * 2)


@pytest.fixture(scope="module")
def models(frame):
    links = [("age", "Gene"), ("Gene", "select"), ("select", "level"), ("level", "income"), ("Gene", "joined")]
    return {"network": cw.fit(frame, links, missing="unknown"), "mixture": cw.learn_mixture(frame[::6], classes=2)}


@pytest.fixture
def parts(frame):
    """The second is empty."""
    return dd.from_map(lambda span: frame.iloc[slice(*span)], [(0, 40), (40, 40), (2_950, 3_000)], meta=frame[:0])


QUESTIONS = {
    "log_likelihood": (),
    "predict": ("Gene",),
    "predict_proba": ("select",),
    "estimate": ("joined", 0.9),
    "explain": ("income",),
    "impute": (),
    "surprise": (),
    "membership": (),
}


@pytest.mark.parametrize("kind", ["network", "mixture"])
def test_each_answer_is_lazy_and_that_of_the_rows_in_memory(models, parts, kind):
    model = models[kind]
    whole = parts.compute()
    for question, arguments in QUESTIONS.items():
        if not hasattr(model, question):
            continue
        with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed too soon")):
            lazy = getattr(model, question)(parts, *arguments)
        expected = getattr(model, question)(whole, *arguments)
        expected = pd.Series(expected, whole.index) if question == "log_likelihood" else expected
        found = lazy.compute()
        pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected))
        assert list(pd.DataFrame(lazy._meta).dtypes) == list(pd.DataFrame(found).dtypes)


def test_an_answer_lines_up_with_its_frame_and_can_be_stored(models, frame, tmp_path):
    rows = dd.from_pandas(frame.astype({"Gene": "category"}), 3)
    model = models["network"]
    model.impute(rows).assign(guess=model.predict(rows, "level")).to_parquet(tmp_path / "out")
    stored = pd.read_parquet(tmp_path / "out")
    assert stored.notna().all(axis=None)
    assert stored["guess"].tolist() == model.predict(frame, "level").tolist()


def test_a_mistake_is_refused_before_any_work(models, parts):
    model = models["network"]
    with pytest.raises(cw.CliquewiseError, match="no mean"):
        model.estimate(parts, "Gene")
    with pytest.raises(cw.CliquewiseError, match="says how a file is read"):
        model.predict(parts, "Gene", separator=";")
    with pytest.raises(cw.CliquewiseError, match="lazy"):
        model.explain(parts, "Gene", plot="why.svg")


def test_a_notice_names_its_partition(models, frame):
    rows = dd.from_pandas(frame[:4].assign(Gene=["AA", "AA", "AA", "bb"]), 2)
    with pytest.warns(Notice, match="In partition 1: 1 cell has a label"):
        models["network"].log_likelihood(rows).compute()


@pytest.mark.parametrize("kind", ["network", "mixture"])
def test_draws_differ_by_copy_and_partition_but_not_by_computation(models, frame, kind):
    rows = frame[:600:2].assign(income=frame["income"].mask(np.arange(len(frame)) % 8 == 0))
    twice = dd.from_map(lambda _: rows, range(2))
    first, second = models[kind].impute(twice, draws=2)
    drawn = first["income"].compute().to_numpy()
    assert not np.isnan(drawn).any()
    assert np.array_equal(drawn, first["income"].compute())
    assert np.array_equal(drawn[300:], first.partitions[1]["income"].compute())
    assert not np.array_equal(drawn[:300], drawn[300:])
    assert not np.array_equal(drawn, second["income"].compute())


def test_the_partitions_of_a_copy_share_one_refitted_mixture(models, parts, monkeypatch):
    from cliquewise.training.mixture import redrawing

    fits = []
    fit = redrawing._refitted
    monkeypatch.setattr(redrawing, "_refitted", lambda *arguments: fits.append(1) or fit(*arguments))
    dask.compute(*models["mixture"].impute(parts, draws=2, seed=0))
    assert len(fits) == 2


def test_baskets_in_a_dask_series_are_named_by_their_index():
    lists = pd.Series([["tea", "milk"], ["tea"], ["jam", "bread"], ["bread"]] * 20)
    model = cw.learn(cw.baskets(lists))
    with dask.config.set({"dataframe.convert-string": False}):
        found = model.recommend(dd.from_pandas(lists, 3), 1).compute()
    assert found.to_dict("list") == model.recommend(lists, 1).to_dict(as_series=False)


def test_a_lost_worker_costs_only_time(models, parts):
    settings = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "silence_logs": 100}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=True, **settings) as cluster,
        Client(cluster) as client,
    ):
        drawn = models["network"].impute(parts, draws=1)[0].persist()
        before = drawn.compute()
        [worker] = client.run(os.getpid).values()
        os.kill(worker, signal.SIGKILL)
        pd.testing.assert_frame_equal(drawn.compute(), before)


@pytest.fixture
def files(command, models, table, monkeypatch):
    """No file may be fetched whole."""
    models["network"].save("m.json")
    pl.concat([table[NAMES]] * 2).write_parquet("rows.parquet")
    blocks = []
    parts = FileSet.parts
    monkeypatch.setattr(FileSet, "parts", lambda self: (blocks.append(each.rows) or each for each in parts(self)))
    return blocks


@pytest.mark.parametrize(
    "words",
    ["predict Gene --probabilities", "estimate income --interval 0.8", "explain select", "impute", "score"],
)
@pytest.mark.parametrize("output", ["out.parquet", "out.csv"])
def test_a_large_file_streams_through_a_command(command, files, words, output):
    name, *rest = words.split()
    read = pl.read_parquet if output.endswith("parquet") else pl.read_csv
    printed = command(name, "m.json", "rows.parquet", *rest, "-o", output)
    whole = read(output)
    assert not files
    assert command(name, "m.json", "rows.parquet", *rest, "-o", output, "--memory-limit", SMALL) == printed
    assert len(files) == 4
    pd.testing.assert_frame_equal(read(output).to_pandas(), whole.to_pandas())


def test_a_stream_is_one_list_in_json_and_one_result_in_python(command, files, models):
    whole = command("predict", "m.json", "rows.parquet", "Gene", "--json")
    assert len(json.loads(whole)) == 6_000
    assert command("predict", "m.json", "rows.parquet", "Gene", "--json", "--memory-limit", SMALL) == whole
    found = cw.load("m.json", memory_limit=SMALL).predict("rows.parquet", "Gene")
    assert found.equals(models["network"].predict("rows.parquet", "Gene"))
    assert len(files) == 8


def test_a_late_row_and_a_picture_of_all_come_from_a_stream(command, files):
    small = ["m.json", "rows.parquet", "select", "--memory-limit", SMALL]
    [row] = json.loads(command("explain", *small, "--row", 5_000, "--json"))
    assert row["income"] == pl.read_parquet("rows.parquet")["income"][4_999]
    command("explain", *small, "--plot", "why.svg", "-o", "out.parquet")
    assert "The means are of 6,000 rows" in Path("why.svg").read_text()


def test_blocks_draw_afresh(command, files):
    pl.DataFrame({"Gene": ["AA"] * 30_000, "income": pl.Series([None] * 30_000, dtype=pl.Float64)}).write_parquet(
        "t.pq"
    )
    command("impute", "m.json", "t.pq", "--draws", 2, "--seed", 0, "-o", "out.parquet", "--memory-limit", SMALL)
    first = pl.read_parquet("out.parquet").filter(draw=1)["income"]
    assert len(first) == 30_000
    assert not first[: files[0]].equals(first[files[0] : 2 * files[0]])


@pytest.mark.parametrize("output", ["out.parquet", "out.csv"])
def test_files_that_differ_in_order_types_and_levels_make_one_table(command, files, frame, output):
    Path("folder").mkdir()
    first = frame[:2000].assign(Gene=pd.Categorical(["AA"] * 2000), income=None)
    second = frame[1000:].assign(Gene=pd.Categorical(["aa", None] * 1000))
    first.to_parquet("folder/0.parquet", index=False)
    second[NAMES[::-1]].to_parquet("folder/1.parquet", index=False)
    command("impute", "m.json", "folder", "-o", output, "--memory-limit", SMALL)
    found = (pl.read_parquet if output.endswith("parquet") else pl.read_csv)(output)
    assert files
    assert found["age"].to_list() == [*first["age"], *second["age"]]
    assert found["Gene"][1999:2001].to_list() == ["AA", "aa"]
    assert found.null_count().sum_horizontal().item() == 0


def test_notices_of_a_stream_count_rows_from_its_start_and_do_not_repeat(tmp_path):
    cw.from_factors({("a", "b"): [[1, 0], [1, 1]]}).save(tmp_path / "m.json")
    b = np.isin(np.arange(20_000), [7_000, 12_000, 19_000]).astype(int)
    pl.DataFrame({"a": 0 * b, "b": b}).write_parquet(tmp_path / "t.parquet")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        cw.load(tmp_path / "m.json", memory_limit=SMALL).log_likelihood(tmp_path / "t.parquet")
    assert [str(each.message) for each in caught] == [
        "In rows 5,001 to 10,000: 1 of the rows are impossible in this model and score -inf: row 7001.",
        "Later blocks of rows gave 2 more such notices.",
    ]


def test_a_failure_in_a_late_block_leaves_the_old_output(command, files, table):
    Path("folder").mkdir()
    pl.read_parquet("rows.parquet").write_parquet("folder/0.parquet")
    table[["age"]].write_parquet("folder/1.parquet")
    Path("out.csv").write_text("old")
    with pytest.raises(SystemExit):
        command("predict", "m.json", "folder", "Gene", "-o", "out.csv", "--memory-limit", SMALL)
    assert len(files) == 4
    assert Path("out.csv").read_text() == "old"
