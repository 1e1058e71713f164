"""Answers for the rows of a Dask frame, which are worked out partition by partition when they are computed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from uuid import uuid4

import numpy as np
from dask.dataframe import from_delayed
from dask.dataframe.utils import clear_known_categories
from dask.delayed import delayed

from cliquewise.errors import held_notices, notify
from cliquewise.runtime.threads import thread_limit


def _answer(frame: Any, shared: list[Callable[..., Any]], threads: int, *more: Any, partition_info: Any) -> Any:
    with thread_limit(threads), held_notices() as messages:
        result = shared[0](frame, *more)
    for message in messages:
        notify(f"In partition {partition_info['number']}: {message}")
    return result


def _shared(answer: Callable[..., Any]) -> Any:
    """As a task of its own, the model goes to each worker once and is made ready there once."""
    return delayed([answer], name=f"cliquewise-{uuid4().hex}", traverse=False)


def _meta(empty_answer: Any, fills_gaps: bool) -> Any:
    """Filling gaps may add a level to a column's categories."""
    return clear_known_categories(empty_answer, index=False) if fills_gaps else empty_answer


def lazily(frame: Any, answer: Callable[[Any], Any], threads: int | None, *, fills_gaps: bool = False) -> Any:
    """A Dask frame or series of the `answer` for each partition, which is in pandas both ways.

    An empty partition is answered at once, for the types and for any error. Dask shares out the cores, so each
    partition has one thread unless told.
    """
    with thread_limit(threads):
        meta = _meta(answer(frame._meta), fills_gaps)
    return frame.map_partitions(_answer, _shared(answer), threads or 1, meta=meta)


def lazily_drawn(frame: Any, draw: Callable[[Any, np.random.Generator], Any], seed: int, threads: int | None) -> Any:
    """The same for a frame whose gaps are drawn. A partition's draws are the same whenever it is computed."""
    with thread_limit(threads):
        meta = _meta(draw(frame._meta, np.random.default_rng(seed)), fills_gaps=True)
    shared = _shared(lambda part, number: draw(part, np.random.default_rng([seed, number])))
    # `map_partitions` would number the partitions afresh once some were selected.
    frame = frame.optimize()
    parts = [
        delayed(_answer)(part, shared, threads or 1, number, partition_info={"number": number})
        for number, part in enumerate(frame.to_delayed())
    ]
    return from_delayed(parts, meta, frame.divisions, verify_meta=False)
