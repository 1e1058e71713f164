"""Fixtures that give an empty database on each engine."""

from itertools import count

import pytest

from benchmarks.databases import Scratch, postgres_programs, postgres_server

_numbers = count()


@pytest.fixture(scope="session")
def server():
    if not (programs := postgres_programs()):
        pytest.skip("PostgreSQL is not installed")
    with postgres_server(programs) as url:
        yield url


@pytest.fixture
def postgres(server):
    name = f"test{next(_numbers)}"
    Scratch("postgres", f"{server}/postgres").execute(f"CREATE DATABASE {name}")
    return Scratch("postgres", f"{server}/{name}")


@pytest.fixture
def sqlite(tmp_path):
    return Scratch("sqlite", f"sqlite:///{tmp_path}/test.sqlite")


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def database(request, tmp_path):
    if request.param == "duckdb":
        return Scratch("duckdb", f"duckdb:///{tmp_path}/test.duckdb")
    return request.getfixturevalue(request.param)
