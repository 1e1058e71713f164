"""Sparse tables, baskets, survey files and the exports of form tools."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from scipy import sparse

import cliquewise as cw
from benchmarks.shopping import long_tail
from cliquewise.cli import main
from cliquewise.data.rows import RowSource
from cliquewise.data.sparse import SparseSource
from cliquewise.kernels.rules import Rule
from cliquewise.scoring.scorer import TableScorer
from cliquewise.scoring.sparse_scorer import SparseScorer

pytestmark = pytest.mark.usefixtures("short_runs")
LISTS = [["milk", "bread"], ["beer", "nuts", "beer"], ["milk", "bread", "jam"], ["nuts", "beer"], ["tea"]] * 30


@pytest.mark.parametrize("weighted", [False, True])
def test_sparse_counts_equal_dense_ones(weighted, monkeypatch):
    monkeypatch.setattr("cliquewise.data.sparse._COMMON", 0.15)
    rng, cards = np.random.default_rng(0), [2, 3, 2, 4, 2, 3]
    codes = (rng.integers(cards, size=(700, 6)) * (rng.random((700, 6)) < [0.9, 0.1, 0.05, 0.6, 0.2, 0.01])).astype(
        np.uint8
    )
    sets, weights = (
        [tuple(rng.permutation(6)[: rng.integers(6)].tolist()) for _ in range(60)],
        rng.random(700) if weighted else None,
    )
    assert SparseSource(sparse.csc_array(codes), cards, weights).counts(sets) == pytest.approx(
        RowSource(codes.T, cards, weights).counts(sets)
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("cards", [[2] * 7, [1, 2, 2, 1, 2, 2, 1], [2, 3, 1, 4, 2, 5, 3]])
@pytest.mark.parametrize("rule", [Rule(1.5, 2.0), Rule(prior=1.0)])
@pytest.mark.parametrize("max_cells", [3, 8, 100])
def test_sparse_pairs_are_scanned_without_counting_each(weighted, cards, rule, max_cells, monkeypatch):
    rng = np.random.default_rng(0)
    codes = (rng.integers(cards, size=(300, 7)) * (rng.random((300, 7)) < rng.random(7))).astype(np.uint8)
    weights = rng.random(300) if weighted else None
    expected = TableScorer(RowSource(codes.T, cards, weights), rule).pair_gains(0, 7, max_cells)
    scorer = SparseScorer(SparseSource(sparse.csc_array(codes), cards, weights), rule)
    monkeypatch.setattr(scorer, "link_gains", None)
    found = np.vstack([scorer.pair_gains(*span, max_cells) for span in ((0, 3), (3, 7))])
    np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("method", ["auto", "greedy"])
def test_a_sparse_table_gives_the_model_of_its_dense_twin(large, method, monkeypatch):
    if large:
        for module in ("training.sparse", "tables.sparse.cases"):
            monkeypatch.setattr(f"cliquewise.{module}.MOST_CELLS_AS_CODES", 100_000)
    matrix = long_tail(2000, 400)
    ours, twin = (cw.learn(each, method=method) for each in (matrix, matrix.toarray()))
    assert (ours.edges, ours.states) == (twin.edges, twin.states)
    assert ours.log_likelihood(matrix.tocoo()) == pytest.approx(twin.log_likelihood(matrix.toarray()))
    assert (ours.predict(matrix, "x1") == twin.predict(matrix.toarray(), "x1")).all()


def test_sparse_numbers_gaps_frames_and_estimators():
    rng = np.random.default_rng(0)
    dense = (rng.random((400, 1)) < 0.4) * np.column_stack(
        [rng.normal(size=400), rng.integers(1, 4, 400), np.ones(400)]
    )
    frame = pd.DataFrame(dense, columns=list("abc")).astype(pd.SparseDtype(float, 0))
    assert cw.learn(frame).log_likelihood(frame) == pytest.approx(cw.learn(dense).log_likelihood(dense))
    classifier = cw.estimators.MarkovNetworkClassifier().fit(sparse.csr_matrix(dense[:, :2]), dense[:, 2])
    assert classifier.score(sparse.csr_matrix(dense[:, :2]), dense[:, 2]) == 1
    gapped = np.where(rng.random((400, 3)) < [0, 0, 0.1], np.nan, dense)
    assert (cw.learn(sparse.csr_array(gapped)).impute(sparse.csr_array(gapped)).toarray() == dense).all()


def test_a_large_sparse_arff_stays_sparse(tmp_path, monkeypatch):
    lines = [
        "@relation r",
        "@attribute a {no,yes}",
        "@attribute b numeric",
        "@data",
        *["{0 yes, 1 2}", "{}", "{}"] * 20,
    ]
    (file := tmp_path / "t.arff").write_text("\n".join(lines))
    usual = cw.learn(file)
    monkeypatch.setattr("cliquewise.tables.io.arff.MOST_CELLS_AS_CODES", 10)
    monkeypatch.setattr("cliquewise.tables.io.arff._Attribute.stored", None)
    assert cw.learn(file).states == usual.states
    assert usual.log_likelihood(file)[:2] == pytest.approx(np.log([1 / 3, 2 / 3]), abs=0.02)


def test_every_shape_of_baskets_gives_one_table(tmp_path):
    (tmp_path / "b.csv").write_text("".join(f"{', '.join(each)},\r\n" for each in LISTS) + "\r\n", "utf-8-sig")
    long = pd.DataFrame(
        [(f"o{at}", item) for at, each in enumerate(LISTS) for item in each], columns=["order", "product"]
    )
    shapes = [cw.baskets(each) for each in (LISTS, tmp_path / "b.csv", pl.Series(LISTS), pd.Series(LISTS))]
    shapes += [
        cw.baskets(long, basket="order", item="product"),
        cw.baskets(pl.DataFrame({"bought": LISTS}), item="bought"),
    ]
    for shape in shapes:
        assert shape.items == ("beer", "bread", "jam", "milk", "nuts", "tea")
        assert (shape._matrix != shapes[0]._matrix).nnz == 0
    (tmp_path / "b.csv").write_text("\n".join(map(",".join, LISTS[4:])) + "\na,b,c,d,e")
    with pytest.raises(cw.CliquewiseError, match="baskets"):
        cw.learn(tmp_path / "b.csv")


def test_baskets_as_evidence_and_recommendations(tmp_path, capsys):
    model = cw.learn(cw.baskets(LISTS))
    assert model.query("bread", cw.baskets([["milk"]], others="unknown"))[True] > 0.95
    assert model.log_evidence(cw.baskets([["tea"]])) == pytest.approx(np.log(0.2), abs=0.1)
    found = model.recommend([["milk"], ["beer"]], 1)
    assert found.select("basket", "item").rows() == [(0, "bread"), (1, "nuts")]
    (file := tmp_path / "b.txt").write_text("\n".join(";".join(each) for each in LISTS))
    for command in (
        f"learn {file} --baskets -o {file}.json",
        f"score {file}.json {file} --baskets",
        f"query {file}.json jam --only milk bread",
        f"recommend {file}.json {file} -n 1",
    ):
        main(command.split())
    assert "0,1,jam," in capsys.readouterr().out


@pytest.mark.parametrize("ending", ["dta", "sav"])
def test_survey_files_keep_labels_gaps_dates_and_titles(tmp_path, ending):
    frame = pd.DataFrame({"vote": [2.0, 1, 9, 3] * 10, "when": [date(2024, 1, 1 + at % 28) for at in range(40)]})
    labels, more = {1: "right", 2: "left", 3: "centre", 9: "refused"}, {"missing_ranges": {"vote": [9]}}
    if ending == "dta":
        frame["vote"], labels, more = (
            [2, 1, "a", 3] * 10,
            {1: "right", 2: "left", 3: "centre", "a": "refused"},
            {"missing_user_values": {"vote": ["a"]}},
        )
    getattr(pyreadstat, f"write_{ending}")(
        frame,
        str(file := tmp_path / f"s.{ending}"),
        column_labels=["Vote <last> time", None],
        variable_value_labels={"vote": labels},
        **more,
    )
    cw.learn(file).save(tmp_path / "m.json")
    model = cw.load(tmp_path / "m.json")
    assert model.states["vote"] == ("right", "left", "centre")
    assert [(column.kind, column.gaps) for column in model.columns] == [("category", 10), ("date", 0)]
    model.draw(tmp_path / "r.html")
    assert "Vote &lt;last&gt; time" in (tmp_path / "r.html").read_text()


def test_a_sas_file_is_read_and_another_binary_file_is_called_that(tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"A": [1.0, 2] * 9}), str(tmp_path / "s.xpt"))
    assert cw.learn(tmp_path / "s.xpt").states == {"A": (1, 2)}
    (tmp_path / "t.rds").write_bytes(bytes(range(256)) * 9)
    with pytest.raises(cw.CliquewiseError, match="binary file"):
        cw.learn(tmp_path / "t.rds")


def test_several_answers_in_a_cell(tmp_path):
    cells = ["Bus;Train", "Bus", "Walk", "Train; Walk;Bus", None, "Train", "Bus;Walk"] * 9
    with pytest.warns(cw.Notice, match="multiple="):
        cw.learn({"travel": cells})
    cw.learn(pd.DataFrame({"travel": cells}), multiple={"travel": ";"}).save(tmp_path / "m.json")
    model = cw.load(tmp_path / "m.json")
    assert model.variables == ("travel: Bus", "travel: Train", "travel: Walk")
    expected = model.log_evidence(dict(zip(model.variables, [True, False, True])))
    assert model.log_likelihood({"travel": ["Walk;Bus", None]}) == pytest.approx([expected, 0])


def test_two_header_rows_and_tick_boxes(tmp_path):
    lines = ["Age,How do you travel?,,Town", ",Bus,Train,", *["30,Bus,,Ely", "41,,Train,Rye", "52,Bus,Train,Ely"] * 5]
    (file := tmp_path / "f.csv").write_text("\n".join(lines))
    boxes = ["How do you travel?: Bus", "How do you travel?: Train"]
    model = cw.learn(file)
    assert model.variables == ("Age", *boxes, "Town")
    assert (model.states[boxes[0]], model.log_likelihood(file).size) == (("Bus", None), 15)


def test_rows_that_learning_skipped_are_skipped_again(tmp_path):
    head = ["Q1,Q2", "Your age?,Your view?", '"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"']
    (tmp_path / "a.csv").write_text("\n".join([*head, *["30,yes", "41,no"] * 9]))
    (tmp_path / "b.csv").write_text("\n".join([*head, "30,yes"]))
    assert cw.learn(tmp_path / "a.csv").log_likelihood(tmp_path / "b.csv") == pytest.approx([np.log(0.5)], abs=0.05)


def test_gaps_by_column(tmp_path, capsys):
    (file := tmp_path / "t.csv").write_text("a,b,c,d\n" + "9,9,,\n1,1,1,1\n2,2,2,2\n" * 5)
    expected = {"a": (1, 2), "b": (1, 2, 9), "c": (1, 2, None), "d": (1, 2)}
    assert cw.learn(file, na={"a": [9]}, missing={"c": "state"}).states == expected
    main(["learn", str(file), "--na", "a=9", "--missing", "c=state", "-o", str(tmp_path / "m.json")])
    assert cw.load(tmp_path / "m.json").states == expected
    with pytest.raises(cw.CliquewiseError, match="na names a column"):
        cw.learn(file, na={"z": [9]})


@pytest.mark.parametrize("first", ["tea,milk", "fruit,bread,margarine,soup"])
def test_a_file_of_baskets_that_is_read_as_a_table_is_told_of_baskets(tmp_path, first):
    lines = [first, *["yogurt,coffee,jam", "milk", "pears,yogurt,cheese,ham", "rice,tea"] * 10]
    (tmp_path / "tills.csv").write_text("\n".join(lines))
    with pytest.raises(cw.CliquewiseError, match="pass --baskets"):
        cw.learn(tmp_path / "tills.csv")
