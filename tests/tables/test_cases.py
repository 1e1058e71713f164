from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

from cliquewise.errors import CliquewiseError, Notice
from cliquewise.model.variable import Variable
from cliquewise.tables.case_reading import read_cases
from cliquewise.tables.encode import encode_table
from cliquewise.tables.frames.decode import decode
from cliquewise.tables.frames.write import write_table

ANSWER = Variable("answer", ("no", "yes"))
COUNT = Variable("count", (1, 2, 3))

FORMS = {
    "polars": lambda frame: frame,
    "enum": lambda frame: frame.cast(
        {"plan": pl.Enum(["full", "basic", "None"]), "age": pl.UInt8, "children": pl.Float32}
    ),
    "categorical": lambda frame: frame.cast({"plan": pl.Categorical}),
    "zoned": lambda frame: frame.cast({"joined": pl.Datetime("ms", "UTC")}),
    "pandas": lambda frame: frame.to_pandas().set_axis([5, 5, *range(118)]),
    "nullable": lambda frame: frame.to_pandas().convert_dtypes(),
    "pandas category": lambda frame: frame.to_pandas().astype({"plan": "category", "children": "category"}),
    "pandas objects": lambda frame: frame.to_pandas().astype(object),
    "pandas zoned": lambda frame: frame.cast({"joined": pl.Datetime("ms", "UTC")}).to_pandas(),
    "pandas on arrow": lambda frame: frame.to_pandas(use_pyarrow_extension_array=True),
    "arrow": lambda frame: frame.to_arrow(),
    "arrow dictionary": lambda frame: frame.cast({"plan": pl.Categorical}).to_arrow(),
    "objects": lambda frame: np.array(frame.rows(), dtype=object),
}


@pytest.fixture(scope="module")
def trained(survey):
    return encode_table(survey, {})


def types_of(frame):
    return (
        frame.dtype
        if isinstance(frame, np.ndarray)
        else frame.schema
        if isinstance(frame, pa.Table)
        else list(frame.dtypes)
    )


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize("form", FORMS)
def test_filling_keeps_the_form(form, seed, survey, trained):
    frame = FORMS[form](survey)
    cases = read_cases(frame, trained.variables, {})
    np.testing.assert_array_equal(cases.codes, trained.codes)
    wanted = np.where(cases.codes == 255, 1, cases.codes)
    filled = cases.filled(np.ones_like(wanted), None if seed is None else np.random.default_rng(seed))
    assert (type(filled), types_of(filled)) == (type(frame), types_of(frame))
    np.testing.assert_array_equal(read_cases(filled, trained.variables, {}).codes, wanted)
    np.testing.assert_array_equal(read_cases(frame, trained.variables, {}).codes, trained.codes)
    if isinstance(frame, pd.DataFrame):
        complete = survey["age"].is_not_null().to_numpy()
        pd.testing.assert_frame_equal(filled[complete], frame[complete])


@pytest.mark.parametrize("extension", ["csv", "parquet", "xlsx", "ods", "arff"])
def test_a_model_predicts_on_any_format(extension, survey, trained, tmp_path):
    write_table(survey.select(reversed(survey.columns)), path := tmp_path / f"t.{extension}")
    cases = read_cases(path, trained.variables, {})
    np.testing.assert_array_equal(cases.codes, trained.codes)
    filled = cases.filled(np.ones_like(cases.codes))
    assert filled["age"][5] == trained.variables[1].bins.medians[1]
    assert filled["pay"].to_list() == survey["pay"].to_list()


def test_csv_cells_come_back_as_they_were(saved, tmp_path):
    text = ",answer,count,zip,price,size\n0,?,1.0,007,1.50,22\n,,,,,\n2,maybe,,NA,2,0.42\n"
    with pytest.warns(Notice, match="1 cell has a label.*'maybe'"):
        cases = read_cases(saved(text + "\n"), [ANSWER, COUNT], {})
    assert cases.codes.tolist() == [[255, 255, 255], [0, 255, 255]]
    codes = np.array([[1, 255, 0], [2, 255, 2]], np.uint8)
    write_table(cases.filled(codes), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == '""' + text.replace("?", "yes").replace("maybe,", "maybe,3")
    assert cases.filled(codes, exact_text=False).row(0) == (0, "yes", 1.0, "007", 1.5, 22.0)


def test_columns_are_matched_by_name():
    cases = read_cases({"extra": [0, 0], " Count": [3.0, 1.0]}, [ANSWER, COUNT], {})
    assert (cases.codes.tolist(), cases.absent) == ([[255, 255], [2, 0]], ("answer",))
    with pytest.raises(CliquewiseError, match="No column of the table"):
        read_cases({"extra": [0]}, [ANSWER], {})
    with pytest.raises(CliquewiseError, match="no names"):
        read_cases(np.ones((2, 3)), [ANSWER, COUNT], {})
    with pytest.warns(Notice, match="Rename"):
        read_cases({"count": [1], "an_swer": ["no"]}, [ANSWER, COUNT], {})


def test_the_models_names_settle_the_header(saved):
    years = [Variable("2019", (1, 2)), Variable("2020", (1, 2))]
    assert read_cases(saved("2020,2019\n1,2\n"), years, {}).codes.tolist() == [[1], [0]]
    plain = [Variable("x0", (0, 1)), Variable("x1", (0, 1))]
    assert read_cases(saved(",\n1,\n0,\n"), plain, {}).codes.tolist() == [[255, 1, 0], [255] * 3]


def test_no_rows(saved):
    for data in (saved("answer,count\n"), pd.DataFrame({"answer": [], "count": []})):
        cases = read_cases(data, [ANSWER, COUNT], {})
        assert (cases.codes.shape, len(cases.filled(cases.codes)), len(cases.series(ANSWER, cases.codes[0]))) == (
            (2, 0),
            0,
            0,
        )


@pytest.mark.parametrize(
    ("states", "cells", "codes"),
    [
        (("False", "True"), [True, False], [1, 0]),
        ((False, True), ["TRUE", "false"], [1, 0]),
        ((0, 1), [True, False], [255, 255]),
        (("01", "02"), [2, 1], [1, 0]),
        (("1", "2"), ["01", "2"], [255, 1]),
        (("no", "yes"), ["YES", " no "], [1, 0]),
        (("AA", "BB"), ["Aa", "AA"], [255, 0]),
        (("NA", "DE"), ["NA", "?"], [0, 255]),
        (("Nan", "Bo"), ["Nan", "NaN"], [0, 255]),
        (("=x", "y"), ["'=x", "y"], [0, 1]),
        (("a", None), ["", "b"], [1, 255]),
        ((1, None), ["refused", "7"], [1, 255]),
    ],
)
def test_labels_across_types(states, cells, codes):
    assert read_cases({"v": cells}, [Variable("v", states)], {}).codes.tolist() == [codes]


def test_prediction_reads_as_training_did(saved):
    text = "n;day\n" + "".join(f"{n},5;{n}/{n % 12 + 1}/2024\n" for n in range(1, 29)) * 5 + "-99;-\n"
    variables = encode_table(saved(text), {"na": ["-99", "-"]}).variables
    cases = read_cases(saved("n;day\n-99;01/12/2024\n1,250;-\n"), variables, {})
    assert cases.codes.tolist() == [[255, 0], [4, 255]]
    assert cases.filled(np.zeros((2, 2), np.uint8))["n"].to_list() == ["3,5", "1,250"]


def test_a_column_widens_only_when_it_must():
    half = Variable("count", (1.0, 1.5))
    ones = np.ones((2, 2), np.uint8)
    for frame in (
        pl.DataFrame({"answer": [np.nan] * 2, "count": [1, None]}),
        pd.DataFrame({"answer": np.nan, "count": pd.array([1, None])}),
    ):
        filled = read_cases(frame, [ANSWER, half], {}).filled(ones)
        assert (list(filled["answer"]), list(filled["count"])) == (["yes", "yes"], [1, 1.5])
    for frame in (
        pd.DataFrame({"answer": pd.Categorical(["no", None])}),
        pl.DataFrame({"answer": ["no", None]}, {"answer": pl.Enum(["no"])}),
    ):
        assert list(read_cases(frame, [ANSWER], {}).filled(ones)["answer"]) == ["no", "yes"]


def test_arrays_come_back_as_arrays():
    variables = [Variable("x0", (0, 5)), Variable("x1", (0, 1))]
    for array in (np.array([[np.nan, 1], [0, np.nan]], np.float32), np.ma.masked_equal([[9, 1], [0, 9]], 9)):
        cases = read_cases(array, variables, {})
        filled = cases.filled(np.ones((2, 2), np.uint8))
        assert (filled.tolist(), filled.dtype) == ([[5, 1], [0, 1]], array.dtype)
        assert cases.codes.tolist() == read_cases(array, variables, {}).codes.tolist() == [[255, 0], [1, 255]]
    assert cases.series(variables[0], np.array([1, 0], np.uint8)).tolist() == [5, 0]


def test_results_have_the_inputs_library_and_index():
    frame = pd.DataFrame({"answer": ["no", "yes"]}, index=["r", "s"])
    codes, matrix = np.array([2, 255], np.uint8), np.eye(3)[:2]
    cases = read_cases(frame, [ANSWER, COUNT], {})
    pd.testing.assert_series_equal(cases.series(COUNT, codes), pd.Series([3, None], ["r", "s"], "Int64", "count"))
    pd.testing.assert_frame_equal(cases.probabilities(COUNT, matrix), pd.DataFrame(matrix, ["r", "s"], [1, 2, 3]))
    assert cases.beside({"answer": cases.series(ANSWER, codes % 2)}).rows(named=True)[1] == {
        "answer": "yes",
        "answer_": "yes",
    }
    cases = read_cases(pa.table({"answer": ["no", "yes"]}), [ANSWER, COUNT], {})
    assert cases.series(COUNT, codes).to_pylist() == [3, None]
    assert cases.probabilities(Variable("v", ("a", "(missing)", None)), matrix).column_names == [
        "a",
        "(missing)",
        "(missing)_",
    ]


@pytest.mark.parametrize("library", ["polars", "pandas", "pyarrow"])
@pytest.mark.parametrize("missing", ["unknown", "state"])
@pytest.mark.parametrize("seed", [None, 1])
def test_decoded_frames_read_back(library, missing, seed, survey):
    notes = pl.Series("note", ["usual"] * 115 + list("vwxyz"))
    table = encode_table(survey.with_columns(notes), {"missing": missing, "min_count": 2})
    frame = decode(table.variables, table.codes, library, None if seed is None else np.random.default_rng(seed))
    assert type(frame).__module__.startswith(library)
    cases = read_cases(frame, table.variables, {})
    np.testing.assert_array_equal(cases.codes, table.codes)
    assert read_cases(cases.filled(np.ones_like(table.codes)), table.variables, {}).codes[1, 5] == 1


def test_decoded_types(survey, trained):
    frame = decode(trained.variables, trained.codes, "polars", np.random.default_rng(0))
    assert_frame_equal(frame.select("member", "children"), survey.select("member", "children"))
    assert (frame["age"].dtype, frame["age"].n_unique() > 20, frame["joined"].min() >= date(2024, 1, 1)) == (
        pl.Int64,
        True,
        True,
    )


@pytest.mark.parametrize("states", [255, 256, 300])
def test_decoding_many_states(states):
    variable = Variable("v", tuple(f"s{n}" for n in range(states)))
    for library in ("polars", "pandas", "pyarrow"):
        frame = decode([variable], np.array([[states - 1, 65_535]], np.uint16), library)
        assert read_cases(frame, [variable], {}).codes.tolist() == [[states - 1, 255 if states == 255 else 65_535]]
