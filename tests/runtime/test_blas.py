import numpy as np
import pytest

from cliquewise.data.products import gram
from cliquewise.runtime.threads import _blas, parallel_map, thread_limit


def blas_threads(_=None):
    return {pool["num_threads"] for pool in _blas().info()}


@pytest.mark.skipif(not blas_threads(), reason="this BLAS cannot be limited")
def test_blas_has_one_thread_until_the_last_call_leaves():
    with _blas().limit(limits=2):
        first, second = thread_limit(None), thread_limit(2)
        first.__enter__()
        with second:
            assert parallel_map(blas_threads, range(2)) == [{1}, {1}]
        assert blas_threads() == {1}
        first.__exit__(None, None, None)
        assert blas_threads() == {2}


@pytest.mark.parametrize("rows", [0, 1, 384, 900])
def test_a_gram_matrix_is_the_same_on_any_number_of_threads(rows):
    values = np.random.default_rng(0).normal(size=(rows, 20))
    with thread_limit(1):
        alone = gram(values)
    with thread_limit(3):
        assert np.array_equal(gram(values), alone)
    assert np.allclose(alone, values @ values.T)
