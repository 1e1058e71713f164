"""A bad file gets an error that says where, and never a model."""

import ast
import gzip
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from formats.test_dialects import FLAT, HEAD, TEXTS, xdsl

import cliquewise as cw

ROWS = HEAD + "probability (c | a) {\n(<7.5) .5 .5;\n(>=7.5) .2 .8;\n}"


@pytest.mark.parametrize(
    ("extension", "old", "new", "message"),
    [
        (".bif", "0.25, 0.75", "0.25, 0.5, 0.25", "Line 5: The table of 'a' has 3 numbers where it needs 2"),
        (".bif", "0.25, 0.75", "-0.25, 1.25", "Line 5: The table of 'a' has a number that is negative"),
        (".bif", "0.25, 0.75", "nan, 1", "Line 5: The table of 'a' has a number that is negative or not finite"),
        (".bif", "0.25, 0.75", "0.25, x", "Line 5: The table of 'a' has something that is no number: 'x'"),
        (".bif", "0.25, 0.75", "0.25, 0.25", "Line 5: The table of 'a' sums to 0.5"),
        (".bif", "0.25, 0.75", "0, 0", "Line 5: The table of 'a' sums to 0"),
        (".bif", "c | a, b", "c | a, z", "Line 7: 'c' has the unknown parent 'z'"),
        (".bif", "c | a, b", "c | a, a", "names 'a' twice"),
        (".bif", "( a ) { table", "( a | c ) { default", "cycle: 'a' -> 'c' -> 'a'"),
        (".bif", "[3]", "[4]", "Line 3: The variable 'b' declares 4 states, but lists 3"),
        (".bif", "u, v, w", "u, v, u", "Line 3: The variable 'b' has the state 'u' twice"),
        (".bif", "variable c", "variable a", "Line 4: The variable 'a' is declared twice"),
        (".bif", "variable c", "varable c", "Line 4: Did not expect 'varable c"),
        (".bif", FLAT, FLAT * 2, "'c' has 2 tables"),
        (".bif", FLAT, "", "'c' has no table"),
        (".net", "(0.5 0.5)", "(0.5)", "Line 5: The table of 'a' has 1 numbers where it needs 2"),
        (".net", "(0.5 0.5)", "(-0.5 1.5)", "Line 5: The table of 'a' has a number that is negative"),
        (".net", "(0.5 0.5)", "((0.5 0.5)", "Line 5: The table of 'a' has a parenthesis without"),
        (".net", "c | a b", "c | a z", "Line 7: 'c' has the unknown parent 'z'"),
        (".net", "(a) { data = (0.5 0.5)", "(a | c) { data = (1 0 0 1)", "cycle: 'a' -> 'c' -> 'a'"),
        (".net", "data = (0.5 0.5)", "model_data = (Binomial (1, 0.5))", "Line 5: The table of 'a' is an expression"),
        (".net", "discrete node", "continuous node", "Line 3: 'b' is a continuous node"),
        (".net", "discrete node", "decision", "Line 3: 'b' is a decision node"),
        (".xmlbif", ".5 .5", ".5 .2 .3", "'a' has 3 numbers where it needs 2"),
        (".xmlbif", ".5 .5", "-.5 1.5", "'a' has a number that is negative"),
        (".xmlbif", "<GIVEN>b", "<GIVEN>z", "'c' has the unknown parent 'z'"),
        (".xmlbif", "<TABLE>.5 .5", "<GIVEN>c</GIVEN><TABLE>1 0 0 1", "cycle: 'a' -> 'c' -> 'a'"),
        (".xmlbif", "<VARIABLE><NAME>b", '<VARIABLE TYPE="utility"><NAME>b', "'b' is a utility node"),
        (".xmlbif", "<!ELEMENT BIF", '<!ENTITY more "text"> <!ELEMENT BIF', "declares entities"),
        (".xdsl", "0.5 0.5", "1", "'a' has 1 numbers where it needs 2"),
        (".xdsl", ">a b<", ">a z<", "'c' has the unknown parent 'z'"),
        (".xdsl", "</nodes>", '<equation id="e"/></nodes>', "'e' is a node of the kind <equation>"),
        (".xdsl", "</nodes>", '</nodes><dynamic numslices="3"/>', "dynamic"),
        (".xdsl", "smile>", "other>", "starts with <other>"),
        (".uai", "3 .2 .3 .5", "2 .5 .5", "Line 10: The table of 'x1' declares 2 numbers where it needs 3"),
        (".uai", "3 .2 .3 .5", "3 -.2 .7 .5", "Line 10: The table of 'x1' has a number that is negative"),
        (".uai", "3 0 1 2", "3 0 7 2", "Line 7: Expected a variable, a whole number below 3, but found '7'"),
        (".uai", ".6 .4\n", ".6 .4\n1", "Line 12: Expected the end of the file"),
        (".uai", "BAYES", "BAYS", "Line 1: Expected MARKOV or BAYES"),
        (".uai", TEXTS[".uai"], "BAYES 2 2 2 2 2 1 0 2 0 1 4 1 0 0 1 4 1 0 0 1", "cycle: 'x0' -> 'x1' -> 'x0'"),
    ],
)
def test_the_error_names_the_file_and_the_line_or_variable(load, extension, old, new, message):
    assert old in TEXTS[extension]
    with pytest.raises(cw.CliquewiseError, match=f"model{extension}: .*{re.escape(message)}"):
        load(TEXTS[extension].replace(old, new), extension)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("(>=7.5) .2 .3 .5;", "Line 9: The table of 'c' by 'a' has 3 numbers"),
        ("(>=7.5) -.2 1.2;", "Line 9: The table of 'c' by 'a' has a number that is negative"),
        ("(>7.5) .2 .8;", "Line 9: 'a' has no state '>7.5'"),
        ("(>=7.5, u) .2 .8;", "Line 9: The table of 'c' by 'a' has a row with 2 labels"),
        ("(<7.5) .2 .8;", "Line 9: The table of 'c' by 'a' has two rows for ('<7.5')"),
        ("", "Line 7: The table of 'c' by 'a' has no row for ('>=7.5')"),
    ],
)
def test_a_bad_bif_row(load, row, message):
    with pytest.raises(cw.CliquewiseError, match=re.escape(message)):
        load(ROWS.replace("(>=7.5) .2 .8;", row), ".bif")


@pytest.mark.parametrize("extension", TEXTS)
def test_a_file_cut_off_anywhere_is_refused(load, extension):
    text = TEXTS[extension].rstrip()
    for length in range(len(text)):
        with pytest.raises(cw.CliquewiseError, match=r"Line \d+|variable"):
            load(text[:length], extension)


def test_a_uai_file_cut_inside_its_last_number(load):
    tables = "2 2 2 2 1 0 2 0 1 2 0.5 0.5 4 0.12345 0.87655 0.24995 0.75005"
    for cut in (4, 5, 6):
        with pytest.raises(cw.CliquewiseError, match="Line 1: The file may have been cut off inside its last number"):
            load(f"BAYES {tables}"[:-cut], ".uai")
    for text in (f"BAYES {tables}"[:-1], f"MARKOV {tables}"[:-4]):
        with pytest.warns(cw.Notice, match="cut off inside its last number"):
            load(text, ".uai")
    with warnings.catch_warnings(action="error"):
        for text in (
            f"BAYES {tables}",
            f"MARKOV {tables}",
            "MARKOV 1 2 1 1 0 2 0.25 1\n",
            "BAYES 1 3 1 1 0 3 .25 .25 .5",
        ):
            load(text, ".uai")


def test_no_pattern_is_possessive_or_atomic():
    """Python 3.11.0 to 3.11.4 match those wrongly."""
    for path in Path(cw.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
                pattern = re.sub(r"\\p\{\w+\}", "x", str(node.value))  # a class of letters, for polars
                assert not re.search(r"(?<!\\)[*+?}]\+|\(\?>", pattern), f"{path}:{node.lineno}"


PARENTS = [f"p{each}" for each in range(50)]
HUGE = {
    ".bif": "".join(f"variable {name} {{ type discrete [2] {{a, b}}; }}" for name in [*PARENTS, "c"])
    + f"probability (c | {', '.join(PARENTS)}) {{ default .5 .5; }}",
    ".net": "".join(f"node {name} {{ states = (a b); }}" for name in [*PARENTS, "c"])
    + f"potential (c | {' '.join(PARENTS)}) {{ }}",
    ".xdsl": xdsl(
        "".join(
            f'<cpt id="{name}"><state id="a"/><state id="b"/><probabilities>1 0</probabilities></cpt>'
            for name in PARENTS
        )
        + f'<noisymax id="c"><state id="a"/><state id="b"/><parents>{" ".join(PARENTS)}</parents></noisymax>'
    ),
    ".uai": f"MARKOV 3 60000 60000 60000 1 3 0 1 2 {60000**3} 1",
    ".UAI": "MARKOV 1 999999999999 0",
}


@pytest.mark.parametrize("extension", HUGE)
def test_a_tiny_file_that_declares_a_huge_table_is_refused_at_once(load, extension):
    with pytest.raises(cw.TooLargeError):
        load(HUGE[extension], extension)


def test_gzip_that_is_cut_off_or_unpacks_past_the_limit(load):
    with pytest.raises(cw.CliquewiseError, match="not a whole gzip file"):
        load(gzip.compress(HEAD.encode())[:-9], ".bif.gz")
    with pytest.raises(cw.TooLargeError, match="unpacks to more than memory_limit"):
        load(gzip.compress(b" " * 3_000_000), ".bif.gz", memory_limit="1MB")


def test_other_bytes_other_extensions_and_other_objects(load, tmp_path):
    with pytest.raises(cw.CliquewiseError, match="Line 2: This is not UTF-8"):
        load("\nvariable São".encode("latin-1"), ".bif")
    with pytest.raises(cw.CliquewiseError, match="Cannot tell the format.*xdsl"):
        load("", ".dsc")
    with pytest.raises(cw.CliquewiseError, match="Cannot read"):
        cw.load(tmp_path / "absent.bif")
    with pytest.raises(cw.CliquewiseError, match="not a dict"):
        cw.load({})


NOISY = {
    ".BIF": HEAD + "probability (c | a, b) { property function max; (<7.5, u) .9 .1; (<7.5, v) .5 .5;"
    " (<7.5, w) .2 .8; (>=7.5, u) .1 .9; }",
    ".XDSL": xdsl(
        '<noisymax id="c"><state id="y"/><state id="n"/><parents>a</parents><strengths>0 1</strengths>'
        '<parameters>.8 .2 0 1 .1 .9</parameters></noisymax><deterministic id="d"><state id="y"/><state id="n"/>'
        "<parents>c</parents><resultingstates>n y</resultingstates></deterministic>"
    ),
}
SPLINTERS = [*'{}()[];,|"%#<>/=\\\n\x00²é', "/*", "-1", "0", "1e308", "1e999", "nan", "9" * 5000, "table", "default"]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("extension", TEXTS | NOISY)
def test_a_mutated_file_gives_a_model_or_our_error(load, extension):
    rng, pieces = np.random.default_rng(0), re.findall(r"[\w.]+|\s+|.", (TEXTS | NOISY)[extension])
    loaded = 0
    for _ in range(400):
        mutant = list(pieces)
        for _ in range(rng.integers(1, 4)):
            at, supply = rng.integers(len(mutant)), (pieces, SPLINTERS)[rng.integers(2)]
            mutant[at : at + rng.integers(3)] = [supply[rng.integers(len(supply))]] * rng.integers(2)
        try:
            posteriors = load("".join(mutant), extension).marginals()
        except cw.CliquewiseError:
            continue
        loaded += 1
        assert [each.table.sum() for each in posteriors.values()] == pytest.approx([1] * len(posteriors))
    assert 0 < loaded < 400
