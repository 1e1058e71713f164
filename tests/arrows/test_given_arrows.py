"""fit with arrows, who may use do, and the exports."""

import networkx as nx
import numpy as np
import polars as pl
import pytest

import cliquewise as cw

BIF = """network coins {}
variable a { type discrete [3] {up, down, edge}; }
variable b { type discrete [2] {TRUE, FALSE}; }
probability (a) { table 0.4, 0.4, 0.2; }
probability (b | a) { (up) 0.5, 0.5; (down) 0.5, 0.5; (edge) 0.5, 0.5; }
"""


@pytest.fixture(scope="module")
def given(lawn, true_arrows):
    return cw.fit(lawn, nx.DiGraph(sorted(true_arrows)), smoothing=0)


def test_the_tables_are_the_rows_own_and_the_arrows_are_kept(lawn, given, true_arrows):
    assert set(given.arrows) == true_arrows
    assert given.links()["direction"].null_count() == 0
    for rain, sprinkler, share in lawn.group_by("rain", "sprinkler").agg(pl.mean("wet")).rows():
        assert given.query("wet", {"rain": rain, "sprinkler": sprinkler})[True] == pytest.approx(share)
    assert given.query("rain", do={"wet": True})[True] == pytest.approx(lawn["rain"].mean())


def test_an_update_gives_what_all_the_rows_would(lawn, true_arrows):
    arrows = [("season", "rain"), ("rain", "wet"), ("wet", "slip")]
    whole = cw.fit(lawn, arrows=arrows, smoothing=0)
    updated = cw.fit(lawn[:2000], arrows=arrows, smoothing=0).update(lawn[2000:])
    assert updated.arrows == whole.arrows
    assert updated.log_likelihood(lawn[:50]) == pytest.approx(whole.log_likelihood(lawn[:50]))


def test_gaps_that_depend_on_a_child_are_allowed_for(lawn):
    hidden = lawn["slip"].to_numpy() & (np.random.default_rng(0).random(6000) < 0.7)
    rows = lawn.select(pl.when(pl.Series(~hidden)).then("wet"), "slip")
    network = cw.fit(rows, arrows=[("wet", "slip")], smoothing=0)
    wet_by_slip = dict(rows.group_by("slip").agg(pl.mean("wet")).rows())
    likeliest = np.mean([wet_by_slip[slip] for slip in rows["slip"]])
    assert network.query("wet")[True] == pytest.approx(likeliest, abs=1e-5)


def test_a_loaded_network_is_refitted_over_its_own_states(tmp_path):
    (tmp_path / "m.bif").write_text(BIF)
    rows = pl.DataFrame({"b": [True, True, True, False], "a": ["down", "down", "up", "up"]})
    for structure in (cw.load(tmp_path / "m.bif"), tmp_path / "m.bif"):
        network = cw.fit(rows, structure, smoothing=0)
        assert network.states == {"a": ("up", "down", "edge"), "b": ("TRUE", "FALSE")}
        assert network.query("b", do={"a": "down"})["TRUE"] == 1
        assert network.query("b", do={"a": "edge"})["TRUE"] == 0.5
    with pytest.raises(cw.CliquewiseError, match="no column for 'b'"):
        cw.fit(rows.drop("b"), tmp_path / "m.bif")


def test_bad_structures_are_refused(lawn):
    with pytest.raises(cw.CliquewiseError, match="cycle in the arrows: 'slip' -> 'rain' -> 'wet' -> 'slip'"):
        cw.fit(lawn, nx.DiGraph([("rain", "wet"), ("wet", "slip"), ("slip", "rain")]))
    with pytest.raises(cw.CliquewiseError, match="needs directions"):
        cw.fit(lawn, arrows=nx.Graph([("rain", "wet")]))
    with pytest.raises(cw.CliquewiseError, match="one structure"):
        cw.fit(lawn, [("rain", "wet")], arrows=[("rain", "wet")])


def test_do_waits_until_learned_arrows_are_adopted(lawn):
    network = cw.learn(lawn, arrows=True)
    for still_learned in (network, network.update(lawn), cw.fit(lawn[:, ::-1], network)):
        assert set(still_learned.arrows) == set(network.arrows)
        assert still_learned.links()["direction"].null_count() == 1
        with pytest.raises(cw.CliquewiseError, match="vouches") as refusal:
            still_learned.marginals(do={"wet": True})
    names = {"cw": cw, "data": lawn, "network": network}
    exec(str(refusal.value).splitlines()[-1].strip(), names)
    assert names["network"].query("rain", do={"wet": True})[True] == pytest.approx(lawn["rain"].mean(), abs=0.01)


def round_trip(network, way, folder):
    if way.startswith("."):
        network.save(folder / f"m{way}")
        return cw.load(folder / f"m{way}")
    pytest.importorskip(way)
    return cw.load(getattr(network, f"to_{way}")())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("way", [".json", ".bif", ".xmlbif", ".net", ".uai", "pgmpy", "pyagrum"])
def test_an_export_keeps_arrows_tables_and_the_guard(lawn, given, way, tmp_path):
    def intervene(network):
        wet = network.variables[2]
        return network.query(network.variables[3], do={wet: network.states[wet][1]}).table

    assert intervene(round_trip(given, way, tmp_path)) == pytest.approx(intervene(given))
    for learned in (cw.learn(lawn), cw.learn(lawn, arrows=True)):
        back = round_trip(round_trip(learned, way, tmp_path), way, tmp_path)
        assert back.query(back.variables).table == pytest.approx(learned.query(learned.variables).table)
        with pytest.raises(cw.CliquewiseError, match="causes"):
            intervene(back)
    assert way == ".uai" or back.arrows == learned.arrows
