"""A column as its distinct raw values and, for each row, which of them it holds.

Every rule then looks at the values alone, which are usually few, and the rows are touched twice: to count them and
to look up their codes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from cliquewise.data.weights import are_repeats
from cliquewise.model.spelling import as_text
from cliquewise.runtime.threads import spans

_FEW_LABELS = 100
_CELLS_IN_CACHE = 2**15
_SAMPLE = 2_000
_NARROW_RANGE = 4_096


@dataclass(frozen=True)
class Origin:
    """What a column's source says about its cells, beyond their values."""

    comma_separated: bool = False  # in such a file a comma is seldom a decimal mark
    bare_na: bool = False  # NA is the only word without quotes, as R writes a gap
    zone: str = ""  # of its moments


@dataclass(frozen=True)
class Tally:
    """All that is needed to decide a column's states.

    A value may occur more than once, so the tallies of the parts of a table can be joined end to end.
    """

    name: str
    values: pl.Series
    counts: np.ndarray  # the weight of the rows that hold each value
    declared: bool = False  # the values are levels that the source declares, in their order
    untyped: bool = False  # the source has no types, so the text "1" is the number 1
    ordered: bool = False  # the source says that its levels rise
    origin: Origin = Origin()
    rows: np.ndarray | None = None  # that hold each value, where the weights are not numbers of rows


@dataclass(frozen=True)
class Column:
    values: pl.Series  # may include values that no row holds
    index: np.ndarray | None  # None where values hardly repeat: `values` is then the column itself
    declared: bool = False
    ordered: bool = False
    origin: Origin = Origin()

    def by_row(self) -> pl.Series:
        """Each row's cell."""
        return self.values if self.index is None else self.values.gather(self.index)

    def counts(self, weights: np.ndarray | None) -> np.ndarray:
        if self.index is None:
            return np.ones(len(self.values)) if weights is None else weights
        if weights is None and len(self.values) <= 12 and self.index.itemsize == 1 and len(self.index) > _SAMPLE:
            # Comparing bytes is several times faster than bincount, which first widens them.
            return np.array([np.count_nonzero(self.index == value) for value in range(len(self.values))], float)
        return np.bincount(self.index, weights, len(self.values)).astype(float)

    def tally(self, name: str, weights: np.ndarray | None, untyped: bool) -> Tally:
        rows = None if weights is None or are_repeats(weights) else self.counts(None)
        return Tally(name, self.values, self.counts(weights), self.declared, untyped, self.ordered, self.origin, rows)

    def take(self, rows: np.ndarray) -> "Column":
        """The rows at these positions, with the same values."""
        return replace(self, index=rows if self.index is None else self.index.take(rows))

    def occurring(self) -> "Column":
        """Without the values that no row holds, unless they are declared."""
        if self.index is None or self.declared or (occurs := self.counts(None) > 0).all():
            return self
        index = self.spread((np.cumsum(occurs) - 1).astype(self.index.dtype))
        return replace(self, values=self.values.filter(occurs), index=index)

    def spread(self, per_value: np.ndarray) -> np.ndarray:
        """One entry a row, from one entry a value."""
        if self.index is None:
            return per_value
        if self.index.itemsize == per_value.itemsize == 1:
            lookup = per_value.tobytes()[:256].ljust(256, b"\0")
            return np.frombuffer(self.index.tobytes().translate(lookup), per_value.dtype)
        return per_value.take(self.index)


def from_levels(levels: pl.Series, index: np.ndarray, declared: bool = False, ordered: bool = False) -> Column:
    """From each row's position in `levels`, which is -1 for a gap."""
    size = len(levels) + 1
    narrow = np.where(index < 0, size - 1, index.astype(np.int32)).astype(np.min_scalar_type(size))
    return Column(_with_gap(levels), narrow, declared, ordered, _origin(levels))


def _origin(series: pl.Series) -> Origin:
    return Origin(zone=getattr(series.dtype, "time_zone", None) or "")


def _with_gap(levels: pl.Series) -> pl.Series:
    return pl.concat([levels, levels.clear(1)], rechunk=True)


def from_series(series: pl.Series, nominal: bool = False) -> Column:
    """An enum is ordered, unless it is `nominal`: it only stands in for another library's categories."""
    if isinstance(series.dtype, pl.Enum):
        return replace(_from_enum(series), declared=True, ordered=not nominal)
    if series.dtype == pl.Object:
        series = typed_series(series.to_list())
    if series.dtype in (pl.Categorical, pl.String):
        return _from_text(series.cast(pl.String))
    if series.dtype == pl.Boolean:
        return from_levels(pl.Series([False, True]), series.cast(pl.Int8).fill_null(-1).to_numpy())
    if series.dtype.is_float() or (series.dtype.is_integer() and not series.has_nulls()):
        return Column(series, None) if series.dtype in (pl.Int128, pl.UInt128) else from_numbers(series.to_numpy())
    if (
        series.dtype.is_integer()
        and np.nanmax(np.abs(numbers := series.cast(pl.Float64).to_numpy()), initial=0) < 2**53
    ):
        return from_numbers(numbers)
    return Column(series, None, origin=_origin(series))


def _from_enum(series: pl.Series) -> Column:
    levels = series.dtype.categories  # type: ignore[attr-defined]
    index = series.to_physical()
    if not index.has_nulls():
        return Column(levels, index.to_numpy())
    wide = index if len(levels) < 255 else index.cast(pl.UInt32)
    return Column(_with_gap(levels), wide.fill_null(len(levels)).to_numpy())


def _by_hashes(series: pl.Series, levels: pl.Series) -> Column | None:
    """Far quicker than a cast: 16 bits of a hash find a level, and all 64 confirm it. None if any does not."""
    known, hashes = levels.hash().to_numpy(), series.hash().to_numpy()
    slots = np.zeros(2**16, np.uint8)
    slots[known.astype(np.uint16)] = np.arange(len(known))
    index = np.empty(len(series), np.uint8)
    for start, stop in spans(len(series), _CELLS_IN_CACHE):
        index[start:stop] = slots.take(hashes[start:stop].view(np.int64) & 0xFFFF)
        if not np.array_equal(known.take(index[start:stop]), hashes[start:stop]):
            return None
    return Column(levels, index)


def _from_text(series: pl.Series) -> Column:
    """Looking cells up among the labels of a sample is one pass; finding all the labels first would be two."""
    if len(series) <= _SAMPLE:
        cells = series.to_list()
        positions = {cell: position for position, cell in enumerate(dict.fromkeys(cells))}
        index = np.fromiter(map(positions.__getitem__, cells), np.uint16, len(cells))
        return Column(pl.Series(list(positions), dtype=pl.String), index)
    sample = series.gather_every(len(series) // _SAMPLE)
    levels = sample.unique().drop_nulls().sort()
    if len(levels) > 0.9 * len(sample):
        return Column(series, None)
    if len(levels) <= _FEW_LABELS and (column := _by_hashes(series, _with_gap(levels))):
        return column
    coded = series.cast(pl.Enum(levels), strict=False)
    if coded.null_count() > series.null_count():
        others = series.filter(coded.is_null()).unique().drop_nulls()
        coded = series.cast(pl.Enum(pl.concat([levels, others]).sort()))
    return _from_enum(coded)


def from_numbers(numbers: np.ndarray) -> Column:
    """From integers, or from floats with NaN for a gap."""
    if numbers.dtype.char in "eg":  # half and extended precision
        numbers = numbers.astype(str).astype(float)
    numbers = np.ascontiguousarray(numbers, numbers.dtype.newbyteorder("="))
    if not len(numbers):
        return Column(pl.Series(numbers), None)
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    narrow = float(high) - float(low) < _NARROW_RANGE and max(-float(low), float(high)) < 2**24
    if narrow and (numbers.dtype.kind != "f" or not (np.floor(numbers) < numbers).any()):
        levels = [*range(int(low), int(high) + 1), None]
        index_type = np.min_scalar_type(len(levels))
        if numbers.dtype.kind == "f":
            index = np.fmin(numbers - low, len(levels) - 1).astype(index_type)  # NaN becomes the last
        else:  # both casts may wrap around, and the difference is right all the same
            index = np.subtract(numbers, low, dtype=index_type, casting="unsafe")
        return Column(pl.Series(levels, dtype=pl.Int64), index)
    if len(np.unique(numbers[:: len(numbers) // _SAMPLE + 1])) > 256:
        return Column(pl.Series(numbers), None)
    distinct = np.unique(numbers)
    return Column(pl.Series(distinct), np.searchsorted(distinct, numbers).astype(np.min_scalar_type(len(distinct))))


def zone_name(zone: tzinfo) -> str:
    """Its name in the time zone database. UTC stands in for one that has none, such as +05:30."""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):  # of zoneinfo, and of pytz
        return str(name)
    hours = (zone.utcoffset(None) or timedelta()) / timedelta(hours=1)
    # The signs of the database's own offsets are the wrong way round.
    return f"Etc/GMT{-int(hours):+}" if hours and hours.is_integer() and -12 <= hours <= 14 else "UTC"


def python_value(cell: Any) -> Any:
    """None for each library's own mark of a gap."""
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return cell.astype(f"{cell.dtype.kind}8[us]").item()
    if isinstance(cell, np.floating | Decimal):
        cell = float(str(cell))
    elif isinstance(cell, np.generic):
        cell = cell.item()
    if type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant") or (
        isinstance(cell, float | complex) and cell != cell
    ):
        return None
    if isinstance(cell, datetime) and cell.tzinfo:
        return cell.astimezone(UTC).replace(tzinfo=None)
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else cell


def typed_series(cells: Sequence[Any]) -> pl.Series:
    """Python values in the one type that they share, else as text."""
    zones = set()
    if not set(map(type, cells)) <= {str, int, bool, type(None)}:
        zones = {zone_name(cell.tzinfo) for cell in cells if isinstance(cell, datetime) and cell.tzinfo}
        cells = [python_value(cell) for cell in cells]
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {int} and all(cell is None or abs(cell) < 2**63 for cell in cells):
        return pl.Series(cells, dtype=pl.Int64)
    if float in kinds and kinds <= {int, float}:
        return pl.Series([None if cell is None else float(cell) for cell in cells], dtype=pl.Float64)
    if kinds in ({bool}, {date}, {time}) or (kinds and all(issubclass(kind, timedelta) for kind in kinds)):
        return pl.Series(cells)
    if kinds and all(issubclass(kind, date) for kind in kinds):
        moments = [datetime.combine(cell, time()) if type(cell) is date else cell for cell in cells]
        series = pl.Series(moments, dtype=pl.Datetime("us"))
        if not zones:
            return series
        return series.dt.replace_time_zone("UTC").dt.convert_time_zone(zones.pop() if len(zones) == 1 else "UTC")
    texts = [None if cell is None else as_text(cell).encode(errors="backslashreplace").decode() for cell in cells]
    return pl.Series(texts, dtype=pl.String)
