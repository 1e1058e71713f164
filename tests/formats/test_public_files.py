"""Files written by other people, against other tools and published answers."""

import math
import re

import numpy as np
import pytest

import cliquewise as cw
from cliquewise.cli import main
from cliquewise.export.formats.uai_answers import read_mar, read_pr

NETWORKS = ["alarm", "andes", "asia", "cancer", "hailfinder", "hepar2", "insurance", "water"]
DIALECTS = ["agrum_alarm.bifxml", "agrum_alarm.net", "agrum_dog.bifxml"]


def some_evidence(model):
    case = model.sample(1, seed=0).row(0, named=True)
    return {name: case[name] for name in model.variables[1::4]}


def tables(model):
    return {factor.scope: factor.values for factor in model._model.record.distribution.factors}


@pytest.mark.parametrize(
    "file",
    [
        *(f"networks/{name}.bif" for name in NETWORKS),
        *(f"formats/{name}" for name in [*DIALECTS, "hugin_chest_clinic.net"]),
    ],
)
def test_posteriors_are_pyagrums(data, agrees, file):
    model = cw.load(data / file)
    agrees(model, "pyagrum", data / file, some_evidence(model))


def test_child_has_pgmpys_posteriors_and_its_own_labels(data, agrees):
    model = cw.load(data / "networks/child.bif")
    assert model.states["CO2Report"] == ("<7.5", ">=7.5")
    agrees(model, "pgmpy", data / "networks/child.bif", {"CO2Report": ">=7.5", "XrayReport": "Asy/Patchy"})


def test_a_file_from_genie_has_pgmpys_posteriors(data, agrees):
    """pyAgrum is no judge here: it takes the parents of a table in reverse."""
    model = cw.load(data / "formats/agrum_benefits.xdsl")
    agrees(model, "pgmpy", data / "formats/agrum_benefits.xdsl", some_evidence(model))


def test_link_answers_under_the_default_limit(data):
    import pyagrum

    path = data / "networks/link.bif"
    posteriors, theirs = cw.load(path).marginals(), pyagrum.loadBN(str(path))
    for name in list(posteriors)[::120]:  # one at a time, as pyAgrum's junction tree of the whole is huge
        engine = pyagrum.VariableElimination(theirs)
        np.testing.assert_allclose(posteriors[name].table, engine.posterior(name).toarray(), atol=1e-6)


@pytest.mark.parametrize("extension", [".bif", ".net", ".xmlbif", ".uai", ".json"])
def test_a_network_beyond_the_limit_is_converted_with_its_arcs(data, tmp_path, extension):
    source, copy = data / "networks/link.bif", tmp_path / f"link{extension}"
    main(["convert", str(source), str(copy), "--memory-limit", "10MB"])
    before, after = tables(cw.load(source)), tables(cw.load(copy))
    assert before.keys() == after.keys()
    assert max(abs(after[scope] - table).max() for scope, table in before.items()) < 1e-15
    with pytest.raises(cw.TooLargeError):
        cw.load(copy, memory_limit="10MB").most_likely()


def test_carpo_keeps_every_row_that_it_lists_and_fills_in_the_rest(data):
    path = data / "formats/agrum_carpo.bif"
    with pytest.warns(cw.Notice, match="'N117' is not given"):
        model = cw.load(path)
    by_child = {model.variables[scope[-1]]: table for scope, table in tables(model).items()}
    blocks = re.findall(r"probability \( (\w+)[^{]*\{\s*property function max;([^}]*)", path.read_text())
    assert len(blocks) == 45
    for child, body in blocks:
        for states, row in re.findall(r"\((.*)\)(.*);", body):
            listed = by_child[child][tuple(map(int, states.split(",")))]
            np.testing.assert_allclose(listed, np.array(row.split(","), float), atol=1e-6)
    assert by_child["N42"][1, 1, 0, 0, 0, 0] == pytest.approx(0.4 * 0.25 / 0.95)
    assert model.query("N5", {"N143": 1, "N187": 0})["1"] == pytest.approx(0.5)


def half_a_last_digit(value):
    """The published answers have six significant digits."""
    return 0.5001 * 10 ** (math.floor(math.log10(abs(value))) - 5) if value else 1e-300


@pytest.mark.parametrize("name", ["Alchemy_11", "CSP_12", "Promedus_24", "Segmentation_11"])
def test_answers_match_the_competitions_to_the_last_digit(data, tmp_path, capsys, name):
    stem = data / "uai" / f"{name}.uai"
    main(["solve", str(stem), "--evidence", f"{stem}.evid"])
    pr, heading, mar = capsys.readouterr().out.partition("MAR")
    (tmp_path / "a.PR").write_text(pr)
    (tmp_path / "a.MAR").write_text(heading + mar)
    published = read_pr(f"{stem}.PR") / math.log(10)
    assert abs(read_pr(tmp_path / "a.PR") / math.log(10) - published) <= half_a_last_digit(published)
    ours, theirs = np.concatenate(read_mar(tmp_path / "a.MAR")), np.concatenate(read_mar(f"{stem}.MAR"))
    assert (abs(ours - theirs) <= [half_a_last_digit(value) for value in theirs]).all()


@pytest.mark.parametrize(
    ("name", "evidence", "given"),
    [("merlin_cancer.uai", "merlin_cancer.evid", {1: 0}), ("sample1.uai", "sample1.uai.evid", {0: 1, 4: 1, 5: 1})],
)
def test_the_format_samples_match_the_full_product(data, tmp_path, name, evidence, given):
    model = cw.load(data / "uai" / name)
    parts = [part for scope, table in tables(model).items() for part in (table, scope)]
    joint = np.einsum(*parts, range(len(model.variables)))
    main(["solve", str(data / "uai" / name), "--evidence", str(data / "uai" / evidence), "-o", str(tmp_path / "a.PR")])
    mass = joint[tuple(given.get(axis, slice(None)) for axis in range(joint.ndim))].sum()
    assert read_pr(tmp_path / "a.PR") == pytest.approx(math.log(mass))


@pytest.fixture(scope="module")
def adult(data):
    return cw.learn(data / "tables/adult.data", method="greedy", treewidth=2, missing="unknown")


def adult_evidence(adult):
    age, income = adult.variables[0], adult.variables[-1]
    return {age: adult.states[age][1], income: ">50K"}


@pytest.mark.parametrize("peer", ["pgmpy", "pyagrum"])
@pytest.mark.parametrize("extension", [".bif", ".net", ".bifxml"])
def test_binned_adult_opens_in_the_other_tools(adult, agrees, tmp_path, extension, peer):
    with pytest.warns(cw.Notice, match="has no bins"):
        adult.save(tmp_path / f"adult{extension}")
    agrees(adult, peer, tmp_path / f"adult{extension}", adult_evidence(adult))


def test_binned_adult_converts_in_memory_and_through_uai(adult, agrees, tmp_path):
    given = adult_evidence(adult)
    agrees(adult, "pgmpy", adult.to_pgmpy(), given)
    agrees(adult, "pyagrum", adult.to_pyagrum(), given)
    adult.save(tmp_path / "adult.uai")
    by_position = {f"x{adult.variables.index(name)}": adult.states[name].index(given[name]) for name in given}
    copies = cw.load(tmp_path / "adult.uai").marginals(by_position)
    for ours, copy in zip(adult.marginals(given).values(), copies.values(), strict=True):
        np.testing.assert_allclose(copy.table, ours.table, atol=1e-12)
