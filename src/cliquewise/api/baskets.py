"""`baskets`: lists of items as a table, and the items to recommend for them."""

from __future__ import annotations

import csv
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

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
from cliquewise.tables.table import Table

_CELLS_A_BLOCK = 4_000_000
_LINES_TO_JUDGE_A_HEADER = 20  # in a shorter file, a first basket of rare items is no surprise


class _Entries(NamedTuple):
    """Baskets in the long form: an entry for each item of each basket."""

    rows: np.ndarray  # each entry's basket
    items: pl.Series
    baskets: int  # how many, with the empty ones
    keys: pl.Series | None = None  # their names, if they have some


def _items_of(basket: Any) -> Any:
    """The items of one basket. A gap is an empty one."""
    if basket is None or (isinstance(basket, float) and basket != basket):
        return []
    if isinstance(basket, str | bytes | Mapping) or not isinstance(basket, Iterable):
        raise CliquewiseError(
            f"A basket is a list of items, not {basket!r:.60}. For a long table, name basket and item."
        )
    return basket


def _from_lists(lists: Any) -> _Entries:
    """The entries of a list of lists, or of a column of them."""
    if isinstance(lists, pl.Series) and isinstance(lists.dtype, pl.List | pl.Array):
        exploded = pl.DataFrame({"item": lists}).with_row_index().explode("item")
        return _Entries(exploded["index"].to_numpy(), exploded["item"], len(lists))
    if hasattr(lists, "to_pylist"):
        lists = lists.to_pylist()
    lists = [_items_of(basket) for basket in lists]
    items = [item for basket in lists for item in basket]
    sizes = [len(basket) for basket in lists]
    try:
        cells = pl.Series(items)
    except (TypeError, OverflowError):
        cells = pl.Series([None if item is None or item != item else as_text(item) for item in items])
    return _Entries(np.repeat(np.arange(len(sizes)), sizes), cells, len(sizes))


def _from_lines(path: Any, options: ReadOptions) -> _Entries:
    """The entries of a file with a basket on each line."""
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
    skipped = options.get("skip", 0) + bool(options.get("header"))
    lines = [line for line in lines[skipped:] if "".join(line).strip()]
    if "header" not in options and len(lines) > _LINES_TO_JUDGE_A_HEADER and _stands_apart(lines):
        notify(f"No item of the first line of {content.source} occurs again. If that line is a header, pass --header.")
    return _from_lists(lines)


def _stands_apart(lines: list[list[str]]) -> bool:
    """Whether no item of the first line occurs in another."""
    first = {cell.strip() for cell in lines[0]} - {""}
    return not any(cell.strip() in first for line in lines[1:] for cell in line)


def _from_table(table: Table, basket: str | None, item: str) -> _Entries:
    """The entries of a long table or, with no `basket`, of a table's column of lists."""
    for name in (basket, item):
        if name is not None and name not in table.names:
            raise not_found("The table has no column", name, table.names)
    if basket is None:
        if table.library == "polars":
            return _from_lists(table.native.to_series(table.names.index(item)))
        return _from_lists(table.native[item])
    basket_column, item_column = table.columns([table.names.index(basket), table.names.index(item)])
    names = basket_column.by_row()
    if names.dtype == pl.String:
        names = names.str.strip_chars().replace("", None)
    elif names.dtype.is_float():
        names = names.fill_nan(None)
    if names.has_nulls():
        raise CliquewiseError(f"Row {names.is_null().arg_true()[0] + 1:,} names no basket in {basket!r}.")
    keys = names.unique(maintain_order=True)
    rows = names.replace_strict(keys, np.arange(len(keys))).to_numpy()
    return _Entries(rows, item_column.by_row(), len(keys), keys)


def _sparse_table(entries: _Entries, others: str) -> SparseTable:
    """The table with a column for each distinct item, in order."""
    items = entries.items
    if items.dtype.is_float():
        items = items.fill_nan(None)
    elif not (items.dtype.is_numeric() or items.dtype == pl.Null):
        items = items.cast(pl.String).str.strip_chars().str.normalize("NFC").replace("", None)
    rows = entries.rows[items.is_not_null().to_numpy()]
    items = items.drop_nulls()
    names = items.unique().sort()
    check_width(len(names))
    columns = items.rank("dense").to_numpy().astype(np.int32) - 1 if len(names) else np.empty(0, np.int32)
    matrix = sparse.csr_array((np.ones(columns.size, bool), (rows, columns)), (entries.baskets, len(names)))
    return SparseTable(matrix, tuple(map(as_text, names)), "polars", others, entries.keys)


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
    options = check_read_options(reading)
    choice("others", others, ("absent", "unknown"))
    if basket is not None and item is None:
        raise CliquewiseError("basket names a column of a long table, so item must name the other.")
    if item is not None:
        entries = _from_table(open_table(data, options, None), basket, item)
    elif isinstance(data, str | os.PathLike):
        entries = _from_lines(data, options)
    elif hasattr(data, "columns") or isinstance(data, Mapping) or not isinstance(data, Iterable):
        raise CliquewiseError(
            "Name the column of lists with item, or the columns of a long table with basket and item."
        )
    else:
        entries = _from_lists(data)
    return _sparse_table(entries, others)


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
    """A frame with a row for each basket and rank."""
    items = [at for at, each in enumerate(model.variables) if each.states in ((False, True), ("0", "1"))]
    if not items:
        raise CliquewiseError("recommend needs a model of items: columns of False and True, or of 0 and 1.")
    reader = SparseReader(replace(table, _others="unknown", _library="polars", _keys=None), model.variables)
    blocks = [(np.empty(0, int), np.empty(0, int), np.empty(0, int), np.empty(0))]
    for start, stop in spans(len(table), max(_CELLS_A_BLOCK // len(model.cards), 1)):
        codes = reader.read(slice(start, stop)).codes
        posteriors = model.engine.posteriors(Rows(codes), items)[0]
        chances = np.where(codes[items].T == 1, -1, posteriors[:, 1::2])  # a basket's own items come last
        best = np.argsort(-chances, axis=1, kind="stable")[:, :count]
        chances = np.take_along_axis(chances, best, axis=1)
        rows, ranks = np.nonzero(chances >= 0)
        blocks.append((start + rows, ranks + 1, best[rows, ranks], chances[rows, ranks]))
    rows, ranks, best, chances = map(np.concatenate, zip(*blocks))
    keys = pl.Series(rows if table._keys is None else table._keys[rows])
    columns = {
        "basket": keys,
        "rank": pl.Series(ranks),
        "item": pl.Series(model.names.of(items)).gather(best),
        "probability": pl.Series(chances),
    }
    return frame_of({name: from_polars(cells, library) for name, cells in columns.items()}, library)
