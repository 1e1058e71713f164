import os
import signal
from contextlib import nullcontext

import dask
import dask.dataframe as dd
import pytest
from distributed import Client, LocalCluster

import cliquewise as cw
from cliquewise.tables.remote import partitions

GREEDY = {"method": "greedy", "missing": "state", "exclude": ["times", "share"]}


@pytest.fixture(scope="module")
def cluster():
    settings = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "silence_logs": 100}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **settings) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


@pytest.fixture
def frame(table):
    return table.to_pandas()


@pytest.fixture
def parts(frame):
    """The second is empty, and only the last has a certain label."""
    return dd.from_map(lambda span: frame.iloc[slice(*span)], [(0, 900), (900, 900), (900, 2_950), (2_950, 3_000)])


def test_without_a_client_the_local_scheduler_counts(parts, frame, options, agrees):
    model = agrees(parts, frame, **options)
    assert type(model.sample(1)) is type(frame)


def test_workers_give_the_model_of_the_rows(client, parts, frame, options, agrees):
    agrees(parts, frame, **options)


def test_each_partition_is_packed_once_by_bins_and_once_by_ranks(parts, monkeypatch, remotes):
    packed, pack = [], partitions.pack
    monkeypatch.setattr(partitions, "pack", lambda codes, *rest: (packed.append(codes.shape[1]), pack(codes, *rest))[1])
    cw.learn(parts, **GREEDY)
    assert sorted(packed) == [50, 50, 900, 900, 2_050, 2_050]
    assert sum(remote.trips for remote in remotes) > 2


def test_categories_that_differ_between_partitions(frame, agrees):
    parts = dd.from_pandas(frame, npartitions=4).astype({"late": "category"})
    assert agrees(parts, frame, **GREEDY).states["late"] == ("early", "last")


def test_an_unsupported_choice_is_an_error(parts):
    for choice, message in [
        ({"method": "windmill"}, "method='windmill' needs the rows in memory, and these stay in Dask"),
        ({"missing": "unknown"}, "There are gaps in"),
        ({"weights": "absent"}, "weights names a column that is not in the table"),
        ({"weights": "income"}, "The weights in 'income' must be finite"),
    ]:
        with pytest.raises(cw.CliquewiseError, match=message):
            cw.learn(parts, **GREEDY | choice)
    with pytest.raises(cw.CliquewiseError, match="no rows"):
        cw.learn(parts[parts.age < 0])


def test_a_worker_killed_in_mid_search_changes_nothing(client, parts, frame, agrees, monkeypatch):
    fetch, killed = partitions.PartitionSource.fetch, []

    def kill_then_fetch(source, sets):
        if source.trips == 1 and not killed:
            holder = max(held := client.has_what(), key=lambda worker: len(held[worker]))
            assert held[holder]
            killed.append(client.run(os.getpid, workers=[holder])[holder])
            os.kill(killed[0], signal.SIGKILL)
        return fetch(source, sets)

    monkeypatch.setattr(partitions.PartitionSource, "fetch", kill_then_fetch)
    agrees(parts, frame, **GREEDY)
    assert killed


@pytest.mark.parametrize("way", ["persisted", "current", "configured"])
def test_a_client_that_is_not_the_default_one_is_used(cluster, parts, frame, agrees, monkeypatch, way):
    monkeypatch.setattr(partitions, "pack", None)  # in this process; the workers have their own
    with Client(cluster, set_as_default=False) as client:
        named = {"persisted": nullcontext, "current": client.as_current}.get(way)
        with named() if named else dask.config.set(scheduler=client):
            agrees(client.persist(parts)[frame.columns[1:]] if way == "persisted" else parts, frame, **GREEDY)
