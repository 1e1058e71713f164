"""Our short code for ranges, arrays and named tuples, held to what Python and numpy do with the same function."""

from itertools import product
from typing import NamedTuple

import numba
import numpy as np
import pytest

from cliquewise.kernels.jit import _OPTIONS, helper
from cliquewise.runtime.compiler import compiled

BOUNDS = range(-7, 8)


def lean(function, **options):
    return compiled(function, _OPTIONS | options)


def agree(function, cases):
    """The result, and all that is written to the arrays."""
    kernel = lean(function)
    for arguments in cases:
        copies = [each.copy("K") if isinstance(each, np.ndarray) else each for each in arguments]
        mine = [each.copy("K") if isinstance(each, np.ndarray) else each for each in arguments]
        assert kernel(*mine) == function(*copies), arguments
        assert all(map(np.array_equal, mine, copies)), arguments


def test_ranges_rise_fall_and_may_be_empty():
    def listed(start, stop, step, out):
        count = 0
        for _ in range(2):
            for number in range(start, stop, step):
                out[count] = number
                count += 1
        return count

    agree(listed, [(*ends, step, np.full(40, 99)) for ends in product(BOUNDS, BOUNDS) for step in (-3, -1, 1, 2)])
    unsigned = product(map(np.uint64, range(6)), map(np.uint64, range(6)), map(np.uint64, (1, 2)))
    agree(listed, [(*each, np.full(40, 99)) for each in unsigned])


@pytest.mark.parametrize("kind", [np.bool_, np.uint8, np.float32])
def test_slices_are_clamped_and_count_from_the_end(kind):
    def sliced(values, start, stop, out):
        part = values[start:stop]
        for place, value in enumerate(part):
            out[place] = value
        values[start:stop] = 1
        return part.size, len(values[start:]), values[:stop].shape[0]

    values = (np.arange(5) * 3 % 4).astype(kind)
    agree(sliced, [(values, *ends, np.zeros(5)) for ends in product(BOUNDS, BOUNDS)])


@pytest.mark.parametrize("order", "CF")
def test_items_rows_and_blocks_of_several_axes(order):
    def picked(cube, a, b, c):
        found = cube[a, b, c], cube[a][b][c], cube[a, b][c], cube[a][b, c], cube[a:][0, b, c], cube[a, :, c][b]
        sizes = cube[a].size, cube[a, b].size, cube[a:].size, cube[a].strides, cube[a, b].itemsize
        cube[a, b, c] = -1.5
        cube[a, b - b] = 7
        cube[a:a] = 8
        cube[2:] = 9
        return found, sizes

    cube = np.arange(60, dtype=np.int32).reshape(3, 4, 5).copy(order)
    agree(picked, [(cube, *index) for index in product(range(-3, 3), range(-4, 4), range(-5, 5))])


def test_an_unsigned_index_is_never_taken_as_negative():
    agree(lambda values, at: values[at], [(np.arange(300), np.uint8(200))])


def test_bounds_are_checked_if_numba_is_asked_to():
    with pytest.raises(IndexError):
        lean(lambda values: values[3], boundscheck=True)(np.arange(9)[:3])


def test_a_square_has_the_type_of_its_result():
    agree(lambda base: base**2, [(-3,), (2.5,)])
    assert lean(lambda small: small[0] ** 2)(np.array([200], np.uint8)) == 40_000


class Inner(NamedTuple):
    flag: bool
    values: np.ndarray


class Outer(NamedTuple):
    factor: float
    inner: Inner
    pair: tuple[int, int]
    out: np.ndarray


@helper
def _signed(inner, place):
    return -inner.values[place] if inner.flag else inner.values[place]


def test_the_fields_of_nested_tuples_are_read_afresh_in_each_call():
    @lean
    def scale(task):
        for place in range(task.pair[0], task.pair[1]):
            task.out[place] = task.factor * _signed(task.inner, place)

    for flag, values in [(True, np.arange(4.0)), (False, np.arange(8.0)[4:]), (False, np.arange(8, dtype="u1")[::2])]:
        out = np.zeros(4)
        scale(Outer(0.5, Inner(flag, values), (1, 4), out))
        assert out.tolist() == [0, *(values[1:] * (-0.5 if flag else 0.5))]


def test_a_users_own_named_tuples_are_left_to_numba():
    class Theirs(NamedTuple):
        flag: bool
        values: np.ndarray

    @numba.njit
    def unpacked(theirs):
        flag, values = theirs
        return flag * values.sum()

    assert unpacked(Theirs(True, np.arange(4))) == 6
