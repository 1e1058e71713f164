"""Answer many rows of codes at once: on every core, and in blocks, so that working memory does not grow with them."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from cliquewise.data.encoded import code_type, gap_code
from cliquewise.inference.forest_engine import NOTHING, ForestEngine
from cliquewise.kernels import batches
from cliquewise.kernels.jit import aligned
from cliquewise.kernels.lanes import LANES
from cliquewise.runtime.progress import progress
from cliquewise.runtime.threads import parallel_map, spans, thread_count, thread_limit

Result = TypeVar("Result")

_CELLS_A_BLOCK = 20_000_000
_ROWS_A_LOOK_UP = 8192
_NO_SLOTS = np.empty(0, np.int64)
_NO_POSTERIORS = np.empty((0, 0))
_COUNTING_GROUPS = 16
# The log-likelihood of the states that a cell is not in, when cells are left out. It is far below any odds in a table,
# so the other cells stay as good as certain, and far above the smallest float, so it can be divided out again.
_DOUBT = -250.0


def incomplete(codes: np.ndarray) -> np.ndarray:
    """Which rows have a gap."""
    return np.asarray(codes.max(axis=0, initial=0) == gap_code(codes))


def _each(engine: ForestEngine, work: Callable[[np.ndarray], Result], blocks: list[np.ndarray]) -> list[Result]:
    """Run `work` on as many threads as have room for a workspace."""
    workspace_bytes = 16 * LANES * int(engine.plan.first_slot[-1]) + engine.forest.log_table.nbytes
    threads, results = max(1, min(thread_count(), engine.budget // (2 * workspace_bytes))), []
    with thread_limit(threads), progress("Answering rows") as show:
        for start, stop in spans(len(blocks), 32 * threads):
            results += parallel_map(work, blocks[start:stop])
            show(f"{stop / len(blocks):.0%}")
    return results


def _blocks(engine: ForestEngine, rows: np.ndarray) -> list[np.ndarray]:
    size = LANES * min(max(_CELLS_A_BLOCK // (LANES * engine.forest.log_table.size), 1), 1024)
    return [rows[start:stop] for start, stop in spans(rows.size, size)]


def _weigh(
    engine: ForestEngine,
    codes: np.ndarray,
    rows: np.ndarray,
    totals: np.ndarray,
    *,
    weights: np.ndarray = NOTHING,
    slots: np.ndarray = _NO_SLOTS,
    posteriors: np.ndarray = _NO_POSTERIORS,
    counts: np.ndarray = NOTHING,
    doubt: float = -np.inf,
) -> np.ndarray:
    workspace = engine.workspace()
    beliefs = aligned(workspace.pool.size, np.float64) if slots.size or counts.size else NOTHING
    wanted = batches.Wanted(beliefs, slots, posteriors, weights, counts, doubt)
    batches.weigh_rows(engine.plan, engine.forest.log_table, batches.Batch(codes, rows, totals), workspace, wanted)
    return counts


def log_likelihoods(engine: ForestEngine, codes: np.ndarray) -> np.ndarray:
    totals = np.zeros(codes.shape[1])

    def look_up(span: tuple[int, int]) -> None:
        cells = np.empty(span[1] - span[0], np.int64)
        batches.look_up_rows(engine.plan, engine.forest.log_table, codes, span[0], cells, totals[slice(*span)])

    parallel_map(look_up, spans(totals.size, _ROWS_A_LOOK_UP))
    _each(engine, lambda rows: _weigh(engine, codes, rows, totals), _blocks(engine, np.flatnonzero(incomplete(codes))))
    return totals


def posteriors(engine: ForestEngine, codes: np.ndarray, variables: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's posteriors for these variables, side by side, and its log-likelihood. An impossible row gets NaN."""
    slots = np.concatenate([np.arange(*engine.plan.first_slot[each : each + 2]) for each in variables])
    totals, out = np.empty(codes.shape[1]), np.empty((codes.shape[1], slots.size))
    blocks = _blocks(engine, np.arange(totals.size))
    _each(engine, lambda rows: _weigh(engine, codes, rows, totals, slots=slots, posteriors=out), blocks)
    out[totals == -np.inf] = np.nan
    return out, totals


def left_out_posteriors(engine: ForestEngine, codes: np.ndarray) -> list[np.ndarray]:
    """For each variable, (rows, states): its posterior given the other cells of each row.

    One pass serves all. Each cell is entered with a slight doubt, which is then divided out of its own posterior. An
    impossible row is judged as the nearest possible ones are.
    """
    slots = np.arange(engine.plan.first_slot[len(codes)])
    totals = np.empty(codes.shape[1])
    beliefs = np.empty((totals.size, slots.size))

    def weigh(rows: np.ndarray) -> np.ndarray:
        return _weigh(engine, codes, rows, totals, slots=slots, posteriors=beliefs, doubt=_DOUBT)

    _each(engine, weigh, _blocks(engine, np.arange(totals.size)))
    tables = [beliefs[:, engine.slots(member)] for member in range(len(codes))]
    for table, states in zip(tables, codes):
        known = np.flatnonzero(states != gap_code(codes))
        table[known, states[known]] *= np.exp(_DOUBT)
        table /= table.sum(axis=1, keepdims=True)
    return tables


def expected_counts(engine: ForestEngine, codes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The cliques' counts, with each row's gaps shared out by their posterior."""
    totals, cells = np.empty(codes.shape[1]), engine.forest.log_table.size
    # The groups do not depend on the number of threads, so neither does the rounding of their sum.
    groups = np.array_split(np.arange(totals.size), min(1 + totals.size * cells // 2_000_000, _COUNTING_GROUPS))
    row_weights = NOTHING if weights is None else weights
    parts = _each(
        engine, lambda rows: _weigh(engine, codes, rows, totals, weights=row_weights, counts=np.zeros(cells)), groups
    )
    return np.sum(parts, axis=0)


def completions(
    engine: ForestEngine, codes: np.ndarray, rng: np.random.Generator | None = None, copies: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Fill the gaps of each row together: with their most likely values or, given `rng`, with draws.

    Return the codes as (variables, copies, rows), and which rows with gaps are impossible and so keep them.
    """
    out, totals = np.repeat(codes[:, None, :], copies, axis=1), np.zeros(codes.shape[1])
    seed = np.uint64(0) if rng is None else rng.integers(2**64, dtype=np.uint64)

    def complete(rows: np.ndarray) -> None:
        task = batches.Completing(rng is None, seed, np.zeros(engine.plan.first_slot.size, np.int64), out)
        batch = batches.Batch(codes, rows, totals)
        batches.complete_rows(engine.plan, engine.forest.log_table, batch, engine.workspace(), task)

    _each(engine, complete, _blocks(engine, np.flatnonzero(incomplete(codes))))
    return out, totals == -np.inf


def draw(engine: ForestEngine, count: int, rng: np.random.Generator) -> np.ndarray:
    """Codes of rows drawn from the distribution."""
    forest = engine.forest
    codes = np.empty((len(forest.cards), count), code_type(max(forest.cards)))
    seed = rng.integers(2**64, dtype=np.uint64)
    running = np.exp(forest.log_table)
    batches.accumulate(engine.plan, running)

    def draw_span(span: tuple[int, int]) -> None:
        size = span[1] - span[0]
        scratch = batches.Drawing(np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size))
        batches.draw_rows(engine.plan, running, seed, span[0], scratch, codes)

    parallel_map(draw_span, spans(count, _ROWS_A_LOOK_UP))
    return codes
