"""`baskets`: lists of items as a table, and the items to recommend for them."""

from __future__ import annotations

import csv
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from cliquewise.errors import CliquewiseError, not_found, notify
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.protocol import Rows
from cliquewise.model.spelling import as_text
from cliquewise.runtime.forking import require_own_threads
from cliquewise.runtime.options import choice, whole_number
from cliquewise.runtime.threads import spans, thread_limit
from cliquewise.tables.frames.decode import frame_of, from_polars
from cliquewise.tables.inputs import open_table
from cliquewise.tables.io.delimited import find_separator
from cliquewise.tables.io.files import opened
from cliquewise.tables.io.layout import SAMPLE_ROWS
from cliquewise.tables.limits import check_width
from cliquewise.tables.options import ReadOptions, check_read_options
from cliquewise.tables.remote.opening import is_dask
from cliquewise.tables.sparse.cases import SparseReader
from cliquewise.tables.sparse.table import SparseTable, as_sparse

_CELLS_A_BLOCK = 4_000_000


def _from_lists(lists: Iterable[Any]) -> tuple[np.ndarray, pl.Series, int]:
    """Each item's basket, the items, and the number of baskets."""
    if not isinstance(lists, pl.Series) or not isinstance(lists.dtype, pl.List | pl.Array):
        lists = [
            [] if each is None or (isinstance(each, float) and each != each) else each
            for each in getattr(lists, "to_pylist", lambda: lists)()
        ]
        if wrong := [
            each for each in lists if isinstance(each, str | bytes | Mapping) or not isinstance(each, Iterable)
        ]:
            raise CliquewiseError(
                f"A basket is a list of items, not {wrong[0]!r:.60}. For a long table, name basket and item."
            )
        items, sizes = [item for each in lists for item in each], [len(each) for each in lists]
        try:
            cells = pl.Series(items)
        except (TypeError, OverflowError):
            cells = pl.Series([None if item is None or item != item else as_text(item) for item in items])
        return np.repeat(np.arange(len(sizes)), sizes), cells, len(sizes)
    rows = pl.DataFrame({"item": lists}).with_row_index().explode("item")
    return rows["index"].to_numpy(), rows["item"], len(lists)


def _from_lines(path: Any, options: ReadOptions) -> tuple[np.ndarray, pl.Series, int]:
    with opened(path, options) as content, content.text() as text:
        head = content.head.decode(content.encoding, "ignore")
        separator = options.get("separator") or find_separator(head.splitlines()[:SAMPLE_ROWS], ragged=True)
        rivals = [mark for mark in (";\t|," if separator in head else " ") if mark != separator and mark in head]
        if rivals and "separator" not in options:
            raise CliquewiseError(
                f"In {content.source}, the items could be set apart by {rivals[0]!r}, or hold that mark. "
                "Name the separator."
            )
        try:
            lines = list(csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error as error:
            raise CliquewiseError(f"Cannot read {content.source} as baskets: {error}.") from None
    lines = [line for line in lines[options.get("skip", 0) + bool(options.get("header")) :] if "".join(line).strip()]
    first = {cell.strip() for cell in lines[0]} if len(lines) > 20 and "header" not in options else set()
    if first and not any(cell.strip() in first for line in lines[1:] for cell in line if cell.strip()):
        notify(f"No item of the first line of {content.source} occurs again. If that line is a header, pass --header.")
    return _from_lists(lines)


def baskets(
    data: Any, *, basket: str | None = None, item: str | None = None, others: str = "absent", **reading: Any
) -> SparseTable:
    """A table with a row for each basket, and a column of False and True for each item.

    Parameters
    ----------
    data
        A file with a basket on each line, a list of lists, or a column of lists.
    basket, item
        In a long table, the columns that name the basket and the item. `item` alone names a column of lists.
    others
        What an item that a basket does not list is: "absent", or for questions also "unknown".
    **reading
        `separator`, `encoding` and the other options for reading a file.
    """
    require_own_threads()
    options, keys = check_read_options(reading), None
    choice("others", others, ("absent", "unknown"))
    if basket is not None and item is None:
        raise CliquewiseError("basket names a column of a long table, so item must name the other.")
    if item is not None:
        table = open_table(data, options, None)
        if absent := [name for name in (basket, item) if name is not None and name not in table.names]:
            raise not_found("The table has no column", absent[0], table.names)
        if basket is None:
            rows, items, count = _from_lists(
                table.native[item] if table.library != "polars" else table.native.to_series(table.names.index(item))
            )
        else:
            names, items = (
                column.values if column.index is None else column.values.gather(column.index)
                for column in table.columns([table.names.index(each) for each in (basket, item)])
            )
            names = (
                names.str.strip_chars().replace("", None)
                if names.dtype == pl.String
                else names.fill_nan(None)
                if names.dtype.is_float()
                else names
            )
            if names.has_nulls():
                raise CliquewiseError(f"Row {names.is_null().arg_true()[0] + 1:,} names no basket in {basket!r}.")
            keys = names.unique(maintain_order=True)
            rows, count = names.replace_strict(keys, np.arange(len(keys))).to_numpy(), len(keys)
    elif isinstance(data, str | os.PathLike):
        rows, items, count = _from_lines(data, options)
    elif hasattr(data, "columns") or isinstance(data, Mapping) or not isinstance(data, Iterable):
        raise CliquewiseError(
            "Name the column of lists with item, or the columns of a long table with basket and item."
        )
    else:
        rows, items, count = _from_lists(data)
    if not (items.dtype.is_numeric() or items.dtype == pl.Null):
        items = items.cast(pl.String).str.strip_chars().str.normalize("NFC").replace("", None)
    items = items.fill_nan(None) if items.dtype.is_float() else items
    known, names = items.is_not_null().to_numpy(), items.drop_nulls().unique().sort()
    check_width(len(names))
    columns = items.drop_nulls().rank("dense").to_numpy().astype(np.int32) - 1 if len(names) else np.empty(0, np.int32)
    matrix = sparse.csr_array((np.ones(columns.size, bool), (rows[known], columns)), (count, len(names)))
    return SparseTable(matrix, tuple(map(as_text, names)), "polars", others, keys)


def _partition_recommendations(model: CompiledModel, count: int, lists: Any) -> Any:
    """A basket is named by its index, since a partition does not know how many came before it."""
    frame = _recommendations(model, baskets(lists), count, "pandas")
    index = lists.index.take(frame["basket"])
    return frame.assign(basket=index).set_axis(index.rename(None))


def recommendations(model: CompiledModel, data: Any, count: int, threads: int | None) -> Any:
    """A frame of each basket's likeliest other items; a lazy one for a Dask series of lists."""
    count = whole_number("n", count, 1)
    if is_dask(data, "Series"):
        from cliquewise.tables.remote.lazy import lazily

        return lazily(data, partial(_partition_recommendations, model, count), threads)
    table = as_sparse(data)
    with thread_limit(threads):
        return _recommendations(model, baskets(data) if table is None else table, count, model.record.library)


def _recommendations(model: CompiledModel, table: SparseTable, count: int, library: str) -> Any:
    items = [at for at, each in enumerate(model.variables) if each.states in ((False, True), ("0", "1"))]
    if not items:
        raise CliquewiseError("recommend needs a model of items: columns of False and True, or of 0 and 1.")
    reader, parts = SparseReader(replace(table, _others="unknown", _library="polars", _keys=None), model.variables), []
    for start, stop in spans(len(table), max(_CELLS_A_BLOCK // len(model.cards), 1)):
        codes = reader.read(slice(start, stop)).codes
        chances = np.where(codes[items].T == 1, -1, model.engine.posteriors(Rows(codes), items)[0][:, 1::2])
        best = np.argsort(-chances, axis=1, kind="stable")[:, :count]
        rows, ranks = np.nonzero((chances := np.take_along_axis(chances, best, axis=1)) >= 0)
        parts.append((start + rows, ranks + 1, best[rows, ranks], chances[rows, ranks]))
    rows, ranks, best, chances = map(np.concatenate, zip((*[np.empty(0, int)] * 3, np.empty(0)), *parts))
    keys = pl.Series(rows if table._keys is None else table._keys[rows])
    columns = {
        "basket": keys,
        "rank": pl.Series(ranks),
        "item": pl.Series(model.names.of(items)).gather(best),
        "probability": pl.Series(chances),
    }
    return frame_of({name: from_polars(cells, library) for name, cells in columns.items()}, library)
