"""A mixture of a long table starts from a sample, and its last rounds of EM take every row."""

import os
import signal
from functools import reduce
from operator import add

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster

import cliquewise as cw
from cliquewise.fitting.mixture.em import RunFit
from cliquewise.fitting.mixture.scales import training_rows
from cliquewise.inference.mixture.batches import Batches
from cliquewise.inference.mixture.runs import families_of
from cliquewise.model.mixture import Setting
from cliquewise.tables.encode import encode_table
from cliquewise.training.mixture import passes, plan, train

ROWS = 20_000
SMALL = {"memory_limit": "200KB"}  # some 500 rows


@pytest.fixture(autouse=True)
def _little_effort(monkeypatch):
    monkeypatch.setattr(plan, "_USUAL_CYCLES", 1e6)


def sales(rows, seed):
    """Sorted by shop, so that no part of the table is like the whole."""
    rng = np.random.default_rng(seed)
    shop = np.sort(rng.integers(12, size=rows))
    item = (5 * shop + rng.geometric(0.3, rows)) % 10
    price = np.cos(shop) + 0.3 * item + 0.5 * rng.normal(size=rows)
    labels = {"shop": np.char.add("n", shop.astype(str)), "item": np.char.add("i", item.astype(str))}
    table = pl.DataFrame(labels | {"price": price, "cost": price + rng.normal(size=rows)})
    return table.with_columns(pl.when(pl.Series(rng.random(rows) > 0.05)).then(name) for name in ("item", "cost"))


def held_out(model):
    return model.log_likelihood(sales(5000, 1)).mean()


def summary(model):
    return " ".join(str(model).split())


@pytest.fixture
def of_a_sample():
    return cw.learn_mixture(sales(ROWS, 0).sample(500, seed=0), **SMALL)


@pytest.mark.parametrize("source", ["frame", "file", "dask", "long"])
def test_every_row_is_seen_and_the_model_is_better(source, of_a_sample, tmp_path, monkeypatch, recwarn):
    table = sales(ROWS, 0)
    table.write_csv(tmp_path / "rows.csv")
    monkeypatch.setattr(train, "LONG_TABLE", 1500)
    monkeypatch.setattr(train, "ROWS_TO_START", 500)
    data = {"file": tmp_path / "rows.csv", "dask": dd.from_pandas(table.to_pandas(), 5)}.get(source, table)
    model = cw.learn_mixture(data, **({} if source == "long" else SMALL))
    assert "from 20,000 rows " in summary(model)
    assert "took every row" in summary(model)
    assert not recwarn.list
    assert held_out(model) > held_out(of_a_sample) + 0.1
    assert model.query("shop").table == pytest.approx(np.full(12, 1 / 12), abs=0.01)


def test_a_column_of_weights_counts_in_every_round():
    table = sales(ROWS, 0).with_columns(times=pl.when(shop="n0").then(11).otherwise(1))
    model = cw.learn_mixture(table, weights="times", **SMALL)
    assert f"from {table['times'].sum():,} rows " in summary(model)
    assert model.query("shop")["n0"] == pytest.approx(0.5, abs=0.015)


def test_the_sums_of_the_parts_are_those_of_the_rows():
    table = sales(600, 0).drop_nulls()
    classes = cw.learn_mixture(table, classes=3, treewidth=1)._model.record.distribution
    [run] = classes.runs
    rows = training_rows(classes, encode_table(table, {}), np.random.default_rng(0))
    parts = [rows.take(span) for span in (slice(0, 7), slice(7, 300), slice(300, None))]
    setting = Setting(3, 1, rounds=0)  # whose sums are not rounded
    fits = [RunFit(classes, part, np.ones(len(part)), run.tree, setting, 0) for part in parts]
    totals = reduce(add, (fit.totals_under(run) for fit in fits))

    shares = Batches(classes).memberships(rows)
    families = families_of(run.tree, classes.levels)
    expected = np.zeros(totals.counts.shape)
    for members, size, start in zip(families.members, families.sizes, families.starts):
        cells = np.ravel_multi_index(rows.levels[:, members[:size]].T, classes.levels[members[:size]])
        np.add.at(expected, start + cells, shares)
    assert totals.counts == pytest.approx(expected, abs=0.01)
    assert totals.products[:, -1, 0] == pytest.approx(rows.scores[:, -1] @ shares, abs=0.01)


def test_ctrl_c_keeps_the_rounds_so_far(monkeypatch):
    call = passes._Round.__call__

    def interrupted(work, part, number):
        if work.start > 0.1:
            signal.raise_signal(signal.SIGINT)
        return call(work, part, number)

    monkeypatch.setattr(passes._Round, "__call__", interrupted)
    with pytest.warns(cw.Notice, match="Interrupted"):
        model = cw.learn_mixture(sales(ROWS, 0), **SMALL)
    seen = model._model.record.rows
    assert 2000 < seen < 5000
    assert f"from {seen:,.0f} rows drawn at random from 20,000" in summary(model)


def test_a_worker_that_is_killed_costs_only_time(tmp_path):
    frame = sales(ROWS, 0).to_pandas()
    armed = tmp_path / "armed"

    def part(number):
        if number == 2 and armed.exists():
            armed.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return frame.iloc[5000 * number :][:5000]

    parts = dd.from_map(part, range(4), meta=frame[:0])
    expected = held_out(cw.learn_mixture(parts, **SMALL))
    unless_interrupted = passes._unless_interrupted

    def arming(whole, work):
        if work.stop == 1:
            armed.touch()
        return unless_interrupted(whole, work)

    settings = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "silence_logs": 100}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(passes, "_unless_interrupted", arming)
        assert held_out(cw.learn_mixture(parts, **SMALL)) == expected
    assert not armed.exists()
