"""A gap is filled with the very value that was there, in the column's own type."""

from datetime import datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import cliquewise as cw

MOMENTS = [datetime(2020, 1, 1, 12), datetime(2020, 6, 1, 3, 30), datetime(2021, 3, 4, 5, 6, 7)]
ZONED = [pd.Timestamp(each, tz="America/New_York") for each in MOMENTS]
OFFSET = [each.replace(tzinfo=timezone(timedelta(hours=5, minutes=30))) for each in MOMENTS]
DAYS, TIMES = [each.date() for each in MOMENTS], [each.time() for each in MOMENTS]
SPANS = [each - MOMENTS[0] for each in MOMENTS]
DECIMALS = [Decimal("1.10"), Decimal("2.25"), Decimal("30.00")]
ARROW = {
    pa.timestamp("us", "America/New_York"): ZONED,
    pa.timestamp("s", "+05:30"): OFFSET,
    pa.timestamp("ns"): MOMENTS,
    **dict.fromkeys([pa.date32(), pa.date64()], DAYS),
    **dict.fromkeys([pa.time32("s"), pa.time64("ns")], TIMES),
    pa.duration("s"): SPANS,
    **dict.fromkeys([pa.decimal32(8, 2), pa.decimal128(10, 2), pa.decimal256(50, 2)], DECIMALS),
    pa.float16(): np.float16([0.5, 1.5, 0.1]),
    **{kind: [0.1, 0.2, 0.7] for kind in (pa.float32(), pa.float64())},
    **{kind: [1, 2, -3] for kind in (pa.int8(), pa.int32(), pa.int64())},
    pa.uint64(): [1, 2, 2**63 + 5],
    pa.bool_(): [True, False, True],
    **dict.fromkeys([pa.string(), pa.large_string(), pa.string_view()], "abc"),
    pa.month_day_nano_interval(): [pa.MonthDayNano([months, 2, 3]) for months in range(3)],
}
PANDAS = [
    *((values, None) for values in (ZONED, OFFSET, MOMENTS, SPANS, DECIMALS, DAYS, TIMES, [1j, 2j, 3j])),
    (ZONED, object),
    ([pd.Interval(0.0, 1.0), pd.Interval(1.0, 5.0), pd.Interval(5.0, 9.0)], None),
    ([pd.Period(each, "M") for each in MOMENTS], None),
    ([1, 2, 3], "Int16"),
    ([0.1, 0.2, 0.3], "Float32"),
    ([True, False, True], "boolean"),
    ("abc", "string"),
]
KEY = list("xyz" * 20)


def cells(values, gaps):
    return [None] * gaps + (list(values) * 20)[gaps:]


def arrow_frames(kind, gaps):
    column = pa.array(cells(ARROW[kind], gaps), kind)
    yield pa.table({"key": KEY, "value": column})
    if kind != pa.string_view():
        yield pa.table({"key": KEY, "value": pc.run_end_encode(column)})
        yield pd.DataFrame({"key": KEY, "value": pd.Series(column, dtype=pd.ArrowDtype(kind))})
    if pa.types.is_timestamp(kind) or kind in (pa.decimal128(10, 2), pa.string(), pa.date32()):
        yield pa.table({"key": KEY, "value": column.dictionary_encode()})
    if not (pa.types.is_decimal256(kind) or pa.types.is_interval(kind) or getattr(kind, "tz", "") == "+05:30"):
        yield pl.DataFrame({"key": KEY, "value": pl.Series(column)})


def assert_same(filled, whole):
    if isinstance(whole, pa.Table):
        assert (filled.schema, filled.to_pylist()) == (whole.schema, whole.to_pylist())
    else:
        assert filled.equals(whole)


@pytest.mark.parametrize("types", [None, {"value": "label"}])
@pytest.mark.parametrize("kind", ARROW, ids=str)
def test_each_arrow_type_in_each_library(kind, types):
    for whole, gapped in zip(arrow_frames(kind, 0), arrow_frames(kind, 3)):
        assert_same(cw.fit(gapped, [("key", "value")], types=types).impute(gapped), whole)


@pytest.mark.parametrize("types", [None, {"value": "label"}])
@pytest.mark.parametrize("categorical", [False, True])
@pytest.mark.parametrize(("values", "dtype"), PANDAS, ids=range(len(PANDAS)))
def test_each_pandas_type(values, dtype, categorical, types):
    column = pd.Series(cells(values, 0), dtype=dtype)
    whole = pd.DataFrame({"key": KEY, "value": column.astype("category") if categorical else column})
    gapped = whole.assign(value=whole["value"].mask(whole.index < 3))
    assert_same(cw.fit(gapped, [("key", "value")], types=types).impute(gapped), whole)


@pytest.mark.parametrize("types", [None, {"value": "label"}])
@pytest.mark.parametrize(
    "dtype", [pd.ArrowDtype(pa.timestamp("us", "America/New_York")), "datetime64[us, America/New_York]"]
)
def test_a_zoned_moment_that_the_column_does_not_hold(dtype, types):
    whole = pd.DataFrame({"key": KEY, "value": pd.Series(cells(ZONED, 0), dtype=dtype)})
    first = whole[:3]
    gapped = first.assign(value=first["value"].mask(first.index == 1))
    assert_same(cw.fit(whole, [("key", "value")], types=types).impute(gapped), first)
