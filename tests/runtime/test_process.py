import gc
import os
import subprocess
import sys

import numpy as np
import pytest

import cliquewise as cw
from cliquewise.data.products import gram
from cliquewise.runtime.process import blas
from cliquewise.runtime.threads import thread_count, thread_limit


def blas_threads(_=None):
    return {pool["num_threads"] for pool in blas().info()}


@pytest.mark.skipif(not blas_threads(), reason="this BLAS cannot be limited")
def test_blas_has_one_thread_until_the_last_call_leaves():
    """In a process of its own, where no other test's call can still be open."""
    code = """
from cliquewise.runtime.process import blas
from cliquewise.runtime.threads import parallel_map, thread_limit
blas_threads = lambda _=None: {pool["num_threads"] for pool in blas().info()}
with blas().limit(limits=2):
    first, second = thread_limit(None), thread_limit(2)
    first.__enter__()
    with second:
        assert parallel_map(blas_threads, range(2)) == [{1}, {1}]
    assert blas_threads() == {1}
    first.__exit__(None, None, None)
    assert blas_threads() == {2}
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_scipys_blas_is_held_too_when_a_logit_first_loads_it():
    code = """
import numpy as np, threadpoolctl
from cliquewise.fitting.logit import fit_logit
from cliquewise.runtime.threads import thread_limit
threads = lambda: {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
before = threads()
with thread_limit(None):
    fit_logit(np.array([[30.0, 30], [-1, 1]]), np.array([[9.0, 1], [1, 9]]), np.eye(2))
    assert threads() <= {1}
assert threads() == before
"""
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)


def test_the_collectors_thresholds_are_put_back_after_an_error():
    before = gc.get_threshold()
    with pytest.raises(ZeroDivisionError), thread_limit(None):
        _ = 1 / 0
    assert gc.get_threshold() == before


def test_nothing_stays_changed_when_synthetic_rows_cannot_be_written(tmp_path, monkeypatch):
    def give_up_after_one(blocks, _):
        next(blocks)
        raise OSError

    monkeypatch.setattr("cliquewise.api.synthesize.write_blocks", give_up_after_one)
    before = gc.get_threshold(), blas_threads(), thread_count()
    table = {"a": ["x", "y"] * 100, "b": ["p", "q", "r", "s"] * 50}
    with pytest.raises(OSError) as raised:  # noqa: PT011 - its traceback keeps the blocks alive, as a notebook does
        cw.synthesize(table, output=tmp_path / "rows.csv", threads=3)
    assert (gc.get_threshold(), blas_threads(), thread_count()) == before
    del raised


@pytest.mark.parametrize("rows", [0, 1, 384, 900])
def test_a_gram_matrix_is_the_same_on_any_number_of_threads(rows):
    values = np.random.default_rng(0).normal(size=(rows, 20))
    with thread_limit(1):
        alone = gram(values)
    with thread_limit(3):
        assert np.array_equal(gram(values), alone)
    assert np.allclose(alone, values @ values.T)
