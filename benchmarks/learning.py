"""The greedy and Chow-Liu searches, from an array to a fitted model, beside pyAgrum and numpy."""

from functools import partial

import numba
import numpy as np
import pandas as pd
import pyagrum
from threadpoolctl import threadpool_info

import cliquewise as cw
from benchmarks.measuring import alone, best_seconds, ratios, report, sized, timed
from benchmarks.samples import density_array, three_tree
from cliquewise.data.dataset import table_dataset
from cliquewise.kernels.bits import BLOCK_WORDS, TILE, count_both, count_tile
from cliquewise.kernels.jit import aligned
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.threads import parallel_map, thread_count
from cliquewise.tables.encode import encode_table
from cliquewise.training.plan import make_plan
from cliquewise.training.settings import Settings

WIDE = sized(10_000, 200)
greedy = partial(cw.learn, method="greedy", score="bic", treewidth=4)
chow_liu = partial(cw.learn, method="chow-liu", score="bic")


def numpy_tree(table: np.ndarray) -> np.ndarray:
    """Each binary column's parent, by a float32 matrix product, mutual information and Prim's algorithm."""
    ones, (rows, count) = table.astype(np.float32), table.shape
    both, totals = ones.T @ ones, ones.sum(axis=0)

    def n_log_n(counts: np.ndarray) -> np.ndarray:
        return counts * np.log(np.maximum(counts, np.float32(1)))

    singles = n_log_n(totals) + n_log_n(rows - totals)
    for start in range(0, count, 16):  # in place, and in blocks that stay in the cache
        block, own = both[start : start + 16], totals[start : start + 16, None]
        cells = (block, own - block, totals - block, rows - own - totals + block)
        block[:] = sum(map(n_log_n, cells)) - singles - singles[start : start + 16, None]
    parents, best, outside = np.zeros(count, int), both[0].copy(), np.arange(count) > 0
    for _ in range(count - 1):
        added = np.where(outside, best, -np.inf).argmax()
        outside[added] = False
        closer = outside & (both[added] > best)
        best[closer], parents[closer] = both[added][closer], added
    return parents


def _hill_climbing(table: np.ndarray) -> object:
    learner = pyagrum.BNLearner(pd.DataFrame(table).rename(columns=str))
    learner.setNumberOfThreads(thread_count())
    return learner.useGreedyHillClimbing().useScoreBIC().useSmoothingPrior(1e-6).learnBN()


def _wide_tree() -> None:
    chow_liu(three_tree(WIDE, WIDE))


@numba.njit(nogil=True)
def _count_in_cache(address: int, blocks: int, repeats: int, target: int, tiled: bool) -> int:
    total, stride = 0, 8 * BLOCK_WORDS * blocks
    for repeat in range(repeats):
        left, right = address + (repeat & 1) * stride, address + TILE * stride
        if tiled:
            count_tile(left, right, stride, blocks, target, 4 * TILE)
        else:
            for pair in range(TILE * TILE):
                total += count_both(left + pair // TILE * stride, right + pair % TILE * stride, blocks)
    return total


def _seconds_at_peak(words: float) -> float:
    """To AND and count this many words on every core, the faster way, with the vectors in the first cache."""
    blocks, repeats = 48, sized(100_000, 100)
    vectors = aligned(2 * TILE * BLOCK_WORDS * blocks, np.uint64)

    def count(tiled: bool) -> int:
        tile = np.empty(TILE * TILE, np.uint32)
        return _count_in_cache(vectors.ctypes.data, blocks, repeats, tile.ctypes.data, tiled)

    seconds = min(best_seconds(*(partial(parallel_map, count, [tiled] * thread_count()) for tiled in (True, False))))
    return seconds * words / (thread_count() * repeats * blocks * BLOCK_WORDS * TILE**2)


def _pair_scan(table: np.ndarray) -> None:
    dataset = table_dataset(encode_table(table, {}))
    plan = make_plan(dataset, Settings(score="bic"))
    (scan,) = best_seconds(lambda: plan.problem(dataset, Deadline()).forest_pairs)
    peak = _seconds_at_peak(WIDE * (WIDE - 1) / 2 * WIDE / 64)
    report("its pair scan, with the scores and the forest", "the popcounts alone, at their peak", scan, peak, 1.43)


def run() -> None:
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    print(f"\n{thread_count()} cores; BLAS kernel {', '.join(kernels)}.")
    ratios()
    baudio = density_array("baudio")
    (ours,) = best_seconds(partial(greedy, baudio), rounds=9)
    _hill_climbing(baudio[:500, :10])
    report("greedy, width 4, baudio", "pyAgrum's hill climbing", ours, timed(_hill_climbing, baudio)[1], 0.01)
    weights = np.random.default_rng(0).lognormal(0, 0.5, len(baudio))
    weighted, plain = best_seconds(partial(greedy, baudio, weights=weights), partial(greedy, baudio), rounds=9)
    report("the same with row weights", "itself without", weighted, plain, 4)

    wide = three_tree(WIDE, WIDE)
    tree, wider, peer = best_seconds(*(partial(work, wide) for work in (chow_liu, greedy, numpy_tree)))
    report(f"Chow-Liu, {WIDE:,} binary columns x {WIDE:,} rows", "the numpy tree", tree, peer, 0.125)
    report("its whole process's memory", "the limit", alone(_wide_tree)[1], 1500, 1, "MB")
    _pair_scan(wide)
    report("greedy, width 4, the same table", "the numpy tree", wider, peer, 1)

    long = three_tree(sized(1_000_000, 1000), sized(100, 10), (2, 10))
    large, small = best_seconds(partial(greedy, long), partial(greedy, long[: len(long) // 10]))
    report("greedy, width 4, 1,000,000 rows x 100 columns of 2 to 10 states", "100,000 rows", large, small, 11)
