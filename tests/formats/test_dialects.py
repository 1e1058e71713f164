"""What each format means, on files small enough to work out by hand."""

import gzip
import itertools
import math
import subprocess
import sys

import numpy as np
import pytest

import cliquewise as cw
from cliquewise.export.formats.registry import is_model

HEAD = """network n { }
variable a { type discrete [2] { <7.5, >=7.5 }; }
variable b { type discrete [3] { u, v, w }; }
variable c { type discrete [2] { yes, no }; }
probability ( a ) { table 0.25, 0.75; }
probability ( b ) { table 0.3333333, 0.3333333, 0.3333333; }
"""
YES = np.array([[0.1, 0.2, 0.3], [0.4, 0.6, 0.6]])
FLAT = "probability ( c | a, b ) { table .1 .2 .3 .4 .6 .6 .9 .8 .7 .6 .4 .4; }"
CHILD_FASTEST = ".1 .9 .2 .8 .3 .7 .4 .6 .6 .4 .6 .4"


def conditional(model):
    joint = model.query(model.variables).table
    return joint / joint.sum(axis=-1, keepdims=True)


@pytest.mark.parametrize(
    "block",
    [
        FLAT,
        'probability ( "c" "a" "b" ) { table .1 .2 .3 .4 .6 .6 .9 .8 .7 .6 .4 .4 ; }',
        """probability ( c | b, a ) {  // the parents in another order
          (w, <7.5) 3e-1, 0.7;
          property source = "a; b // c }";
          (u, >=7.5) 0.4, /* in the middle
          of a row */ 0.6;
          default 0.6 0.4;
          property without a semicolon
          ("v" "<7.5") 0.2, 0.8;
          property on two
             lines;
          (u,<7.5)0.1,0.9;
        }""",
    ],
)
def test_bif_rows_are_matched_by_label_and_a_flat_table_has_the_child_slowest(load, block):
    np.testing.assert_allclose(conditional(load(HEAD + block, ".bif"))[..., 0], YES)


def test_rounded_rows_are_normalised_quietly_and_coarse_ones_with_a_notice(load, recwarn):
    model = load(HEAD + FLAT, ".bif")
    assert model.log_partition == pytest.approx(0, abs=1e-12)
    assert not recwarn.list
    with pytest.warns(cw.Notice, match="'b' sums to 0.99"):
        assert load((HEAD + FLAT).replace("0.3333333", "0.33"), ".bif").query("b")["u"] == pytest.approx(1 / 3)


def test_bif_names_and_labels_may_have_spaces_and_brackets(load):
    model = load(
        """probability ( table | blood type ) { ((1_2]) 0.5, 0.5; (very high) 0.1, 0.9; }
        variable blood type { type discrete [2] { (1_2], very high }; }
        variable table { type discrete [2] { "a, b", default }; }
        probability ( blood type ) { table 0.5, 0.5; }""",
        ".bif",
    )
    assert model.states == {"blood type": ("(1_2]", "very high"), "table": ("a, b", "default")}
    assert model.query("table")["a, b"] == pytest.approx(0.3)


def highest_of(leak, draws):
    result = np.zeros(len(leak))
    for states in itertools.product(range(len(leak)), repeat=len(draws) + 1):
        result[max(states)] += math.prod(draw[state] for draw, state in zip([leak, *draws], states))
    return result


@pytest.fixture
def gate():
    """A leak, the draws of a parent of two states and of one of three, and the table that they imply."""
    leak, first, second = np.split(np.random.default_rng(0).dirichlet(np.ones(3), 6), [1, 3])
    first[0] = second[0] = 1, 0, 0
    return leak[0], first, second, np.array([[highest_of(leak[0], [x, y]) for y in second] for x in first])


def test_bif_noisy_max_rows_are_filled_in(load, gate):
    table = gate[-1]
    rows = [f"({['<7.5', '>=7.5'][a]}, {'uvw'[b]}) {' '.join(map(str, table[a, b]))};" for a, b in np.ndindex(2, 3)]
    head = (
        HEAD.replace("[2] { yes, no }", "[3] { none, mild, bad }") + "probability (c | a, b) { property function max;"
    )
    np.testing.assert_allclose(conditional(load(head + "".join(rows[:4]) + "}", ".bif")), table)
    with pytest.raises(cw.CliquewiseError, match=r"noisy-MAX, and has no row for \('<7.5', 'v'\)"):
        load(head + "".join(rows[:1] + rows[2:4]) + "}", ".bif")
    with pytest.raises(cw.CliquewiseError, match="no noisy-MAX table"):
        load(head + "(<7.5, u) .1 .1 .8; (<7.5, v) 1 0 0; (<7.5, w) 1 0 0; (>=7.5, u) 1 0 0; }", ".bif")


def xdsl(node):
    return f"""<smile><nodes>
      <cpt id="a"><state id="p"/><state id="q"/><probabilities>0.5 0.5</probabilities></cpt>
      <cpt id="b"><state id="u"/><state id="v"/><state id="w"/><probabilities>0.2 0.3 0.5</probabilities></cpt>
      {node}</nodes></smile>"""


def test_xdsl_noisy_max_follows_the_strengths(load, gate):
    leak, first, second, table = gate
    rows = np.array([*first[[1, 0]], *second[[1, 2, 0]], leak])[:, ::-1]
    node = f"""<noisymax id="c"><state id="bad"/><state id="mild"/><state id="none"/><parents>a b</parents>
      <strengths>1 0 1 2 0</strengths><parameters>{" ".join(map(str, rows.ravel()))}</parameters></noisymax>"""
    np.testing.assert_allclose(conditional(load(xdsl(node), ".xdsl")), table[..., ::-1])
    with pytest.raises(cw.CliquewiseError, match="'c'.*strengths"):
        load(xdsl(node.replace("1 0 1 2 0", "1 0 1 1 0")), ".xdsl")


def test_xdsl_deterministic_nodes(load):
    node = """<deterministic id="c"><state id="yes"/><state id="no"/><parents>a b</parents>
      <resultingstates>yes no no yes yes no</resultingstates></deterministic>"""
    np.testing.assert_allclose(conditional(load(xdsl(node), ".xdsl"))[..., 0], [[1, 0, 0], [1, 1, 0]])


def xmlbif(states, tables):
    variables = "".join(
        f"<VARIABLE><NAME>{name}</NAME>{''.join(f'<OUTCOME>{x}</OUTCOME>' for x in labels)}</VARIABLE>"
        for name, labels in states.items()
    )
    definitions = "".join(
        f"<DEFINITION><FOR>{child}</FOR>{''.join(f'<GIVEN>{x}</GIVEN>' for x in parents)}"
        f"<TABLE>{table}</TABLE></DEFINITION>"
        for (child, *parents), table in tables.items()
    )
    doctype = "<!DOCTYPE BIF [ <!ELEMENT BIF ( NETWORK )*> <!ATTLIST BIF VERSION CDATA #REQUIRED> ]>"
    return f'{doctype}<BIF VERSION="0.3"><NETWORK>{variables}{definitions}</NETWORK></BIF>'


TEXTS = {
    ".bif": HEAD + FLAT,
    ".xmlbif": xmlbif({"a": "pq", "b": "uvw", "c": "yn"}, {"a": ".5 .5", "b": ".2 .3 .5", "cab": CHILD_FASTEST}),
    ".xdsl": xdsl(
        '<cpt id="c"><state id="y"/><state id="n"/><parents>a b</parents>'
        f"<probabilities>{CHILD_FASTEST}</probabilities></cpt>"
    ),
    ".uai": f"BAYES\n3\n2 3 2\n3\n1 0 # a\n1 1\n3 0 1 2\n\n2 5e-1 5.0E-01\n3 .2 .3 .5\n12 {CHILD_FASTEST}\n",
    ".net": """net { HR_Desc = "100% \\"sure\\"; {really}"; }
        node a { states = ("<12%" "a b"); } % a comment with a " quote
        discrete node b { label = ""; states = (u v w); }
        node c { states = ("y" "n"); }
        potential (a) { data = (0.5 0.5); }
        potential (b |) { data = (.2 .3 .5); }
        potential (c | a b) { data = (((.1 .9) (.2 .8) (.3 .7))  % a = <12%
                                      ((.4 .6) (.6 .4) (.6 .4))); }""",
}


@pytest.mark.parametrize("extension", TEXTS)
def test_files_load_as_people_save_them(load, extension):
    text = TEXTS[extension]
    windows = ("\ufeff" + text.replace("\n", "\r\n")).encode()
    for content, ending in [
        (text, extension),
        (windows, extension.upper()),
        (gzip.compress(windows), f"{extension}.gz"),
    ]:
        np.testing.assert_allclose(conditional(load(content, ending))[..., 0], YES)


def test_xml_may_declare_another_encoding(load):
    text = '<?xml version="1.0" encoding="ISO-8859-1"?>' + xmlbif({"a": ["São", "x"]}, {"a": ".5 .5"})
    assert load(text.encode("latin-1"), ".xml").states == {"a": ("São", "x")}


def test_an_xmlbif_table_of_a_million_cells(load):
    parents = [f"p{each}" for each in range(19)]
    tables = {(name,): ".5 .5" for name in parents} | {("c", *parents): ".25 .75 " * (2**19 - 1) + ".9 .1"}
    model = load(xmlbif(dict.fromkeys([*parents, "c"], "01"), tables), ".xmlbif")
    assert model.query("c", dict.fromkeys(parents, "1"))["0"] == pytest.approx(0.9)


def test_hugin_classes_blank_labels_weights_and_missing_data(load):
    text = """class C { inputs = ();
        node a { subtype = interval; states = ("" ""); state_values = (0 1.5 infinity); }
        node b { subtype = number; states = ("" ""); state_values = (3 7); }
        potential (a) { data = (1 3); }
        potential (b | a) { } }"""
    with pytest.warns(cw.Notice) as notices:
        model = load(text, ".net")
    assert ["scaled" in str(notices[0].message), "equally likely" in str(notices[1].message)] == [True, True]
    assert model.states == {"a": ("0 - 1.5", "1.5 - infinity"), "b": ("3", "7")}
    np.testing.assert_allclose(model.query(["a", "b"]).table, [[1 / 8, 1 / 8], [3 / 8, 3 / 8]])


def test_uai_keeps_the_mass_of_constants_lone_variables_and_unnormalised_bayes_tables(load):
    model = load("MARKOV 3 2 3 5 2 2 1 0 0 6 1 2 3 4 5 6 1 1e2", ".uai")
    assert model.states == {"x0": (0, 1), "x1": (0, 1, 2), "x2": (0, 1, 2, 3, 4)}
    assert model.query("x0")[0] == pytest.approx(9 / 21)
    assert model.log_partition == pytest.approx(math.log(21 * 5 * 100))
    with pytest.warns(cw.Notice, match="read as MARKOV"):
        assert load("BAYES 1 2 1 1 0 2 0.3 0", ".uai").log_partition == pytest.approx(math.log(0.3))


def test_tables_are_not_taken_for_models(tmp_path):
    assert all(map(is_model, ["a.bif", "A.NET", tmp_path / "a.uai.gz", "a.json"]))
    assert not any(map(is_model, ["a.csv", "a.bif.csv", "a.csv.gz", "bif", "-", np.zeros((2, 2)), {"a": [1]}, None]))


def test_our_own_format_imports_no_parser_and_no_peer(tmp_path):
    cw.from_factors({"a": [1, 2]}).save(tmp_path / "a.json")
    script = "import sys, cliquewise; cliquewise.load(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.json"], text=True).split()
    assert "cliquewise.export.formats.native" in modules
    assert not {"lark", "defusedxml", "pgmpy", "pyagrum", "networkx"} & set(modules)
