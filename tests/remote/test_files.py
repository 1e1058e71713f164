import gzip
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cliquewise as cw
from cliquewise.cli import main
from cliquewise.tables.remote import files

SMALL = "60kB"
GREEDY = {"method": "greedy", "score": "bic", "missing": "state", "exclude": ["times", "share"], "memory_limit": SMALL}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    monkeypatch.chdir(tmp_path)
    yield
    assert not list((tmp_path / "scratch").iterdir())


@pytest.fixture
def folder(table, tmp_path):
    """With an empty file, a file in which one column is all gaps, and the marks that Spark leaves."""
    (tmp_path / "parts").mkdir()
    table = table.with_columns(pl.when(pl.col("id") >= 500).then("level").alias("level"))
    for number, (start, stop) in enumerate([(0, 500), (500, 500), (500, 2_900), (2_900, 3_000)]):
        table[start:stop].write_parquet(f"parts/{number}.parquet")
        table[start:stop].write_csv(f"{number}.csv")
    (tmp_path / "parts/_SUCCESS").write_text("done")
    return table


@pytest.mark.parametrize("path", ["one.parquet", "one.csv"])
def test_a_file_in_chunks_on_disk_gives_the_model_of_the_whole(table, options, agrees, remotes, path):
    table.write_parquet("one.parquet", row_group_size=700)
    table.write_csv("one.csv")
    model = agrees(path, table, **options, memory_limit=SMALL)
    assert remotes[0].bytes_on_disk > 20_000
    assert model.states["late"] == ("early", "last")
    assert model.treewidth >= 2


@pytest.mark.parametrize("path", ["parts", "parts/*.parquet", "?.csv"])
def test_folders_and_globs(folder, agrees, path):
    agrees(path, folder, **GREEDY)


def test_gzipped_text_with_a_title_and_other_marks(table, agrees):
    text = "Members\r\n\r\n" + table.write_csv(separator=";", line_terminator="\r\n", decimal_comma=True)
    with gzip.open("one.csv.gz", "wt", encoding="utf-8-sig", newline="") as file:
        file.write(text)
    agrees("one.csv.gz", "one.csv.gz", **GREEDY)


def test_folders_named_for_a_value_give_a_column(table, agrees):
    table = table.select(pl.exclude("Gene"), pl.col("Gene").replace_strict({"AA": 7, "Aa": 8, "aa": 9})).sort("Gene")
    table.write_parquet("parts", partition_by="Gene")
    for path in Path("parts").rglob("*.parquet"):
        pl.read_parquet(path, hive_partitioning=False).drop("Gene").write_parquet(path)
    assert agrees("parts", table, **GREEDY).states["Gene"] == (7, 8, 9)


def test_declared_levels_keep_their_order(table, agrees):
    frame = table.to_pandas().astype({"Gene": "category"})
    frame["Gene"] = frame["Gene"].cat.set_categories(["aa", "unused", "AA", "Aa"])
    frame.to_parquet("one.parquet")
    assert agrees("one.parquet", frame, **GREEDY).states["Gene"] == ("aa", "unused", "AA", "Aa")


def test_one_weight_a_row(folder, agrees):
    agrees("parts", folder, **GREEDY, weights=np.arange(folder.height) % 3)


def test_files_whose_codes_fit_have_every_method_and_may_have_gaps(folder, remotes):
    options = {"method": "kutato", "score": "bic", "treewidth": 2, "columns": ["age", "Gene", "level", "income"]}
    options["missing"] = "unknown"  # to look for a threshold takes another pass
    found, expected = cw.learn("parts", **options, memory_limit="300kB"), cw.learn(folder, **options)
    assert not remotes
    assert found.edges == expected.edges != []
    np.testing.assert_array_equal(found.log_likelihood(folder), expected.log_likelihood(folder))


def test_fit_counts_chunks_too(folder, remotes):
    cliques, options = (
        [("age", "Gene"), ("Gene", "level")],
        {"missing": "state", "columns": ["age", "Gene", "level"], "bins": 5},
    )
    found = cw.fit("parts", cliques, memory_limit="20kB", **options)
    assert remotes
    np.testing.assert_array_equal(
        found.log_likelihood(folder), cw.fit(folder, cliques, **options).log_likelihood(folder)
    )


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"method": "anneal"}, "method='anneal' needs the rows in memory"),
        ({"method": "exact"}, "method='exact' needs the rows in memory"),
        ({"lookahead": 2}, "lookahead needs"),
        ({"certify": True}, "certify needs"),
        ({"bootstrap": 5}, "bootstrap needs"),
        ({"validation": 0.2, "score": None}, "validation needs"),
        ({"missing": "unknown"}, "There are gaps in .*'level'.*missing='state'"),
    ],
)
def test_an_unsupported_choice_is_an_error(folder, choice, message):
    with pytest.raises(cw.CliquewiseError, match=f"{message}.*raise memory_limit"):
        cw.learn("parts", **GREEDY | choice)


def test_the_chordal_search_says_that_it_was_greedy(folder):
    assert cw.learn("parts", **GREEDY | {"method": "auto"}).search.method == "greedy"


def test_bad_files_are_named(folder, tmp_path):
    with pytest.raises(cw.CliquewiseError, match="no table file in nothing/"):
        cw.learn("nothing/*.csv")
    folder.drop("age").write_parquet("parts/4.parquet")
    with pytest.raises(cw.CliquewiseError, match="4.parquet and .* differ in their columns: 'age'"):
        cw.learn("parts")
    (tmp_path / "parts/4.parquet").write_bytes((tmp_path / "parts/0.parquet").read_bytes()[:-50])
    with pytest.raises(cw.CliquewiseError, match="4.parquet"):
        cw.learn("parts")


def test_a_ragged_row_in_a_late_chunk_has_its_line_number(tmp_path):
    (tmp_path / "one.csv").write_text("a,b\n" + "x,y\nz,w\n" * 20_000 + "x,y,z\nx,y\n")
    with pytest.raises(cw.CliquewiseError, match="40,?002"):
        cw.learn("one.csv", memory_limit=SMALL)


def test_a_file_that_changes_between_the_passes_is_an_error(folder, monkeypatch):
    census = files.FileSet.census

    def then_change(self):
        found = census(self)
        folder[:500].with_columns(Gene=pl.lit("new")).write_parquet("parts/0.parquet")
        return found

    monkeypatch.setattr(files.FileSet, "census", then_change)
    with pytest.raises(cw.CliquewiseError, match="must not change"):
        cw.learn("parts", **GREEDY)


def test_the_command_takes_a_folder(folder, capsys):
    main(["learn", "parts", "--dry-run"])
    assert "3,000" in capsys.readouterr().out
    flags = f"--missing state --exclude times,share --method greedy --score bic --memory-limit {SMALL}"
    main(f"learn parts {flags} -o m.json".split())
    assert cw.load("m.json").edges == cw.learn(folder, **GREEDY | {"memory_limit": None}).edges
