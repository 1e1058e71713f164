"""Effects, tests and intervals."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from scipy import stats

import cliquewise as cw
from benchmarks import calibration
from benchmarks.simulations import planted
from cliquewise.cli import main


@pytest.fixture(scope="module")
def values():
    return planted("numbers", 2, 1000, 0, count=6)[0]


@pytest.fixture(scope="module")
def network(values):
    return cw.learn(values)


def test_each_link_has_its_conditional_information_and_partial_correlation(values, network):
    scores = stats.norm.ppf(stats.rankdata(values, axis=0) / 1001)
    assert len(network.edges) >= 5
    for row in network.links().to_dicts():
        first, second = (set(network.markov_blanket(row[end])) for end in "ab")
        information = network.mutual_information(row["a"], row["b"], sorted(first & second))
        assert row["information"] == pytest.approx(information, abs=1e-9)
        given = sorted((first | second) - {row["a"], row["b"]})
        precision = np.linalg.inv(np.cov(scores[:, [int(name[1:]) for name in (row["a"], row["b"], *given)]].T))
        assert row["effect"] == pytest.approx(-precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1]))
        fishers = np.tanh(np.arctanh(row["effect"]) + np.array([-1.96, 1.96]) / 1000**0.5)
        assert (row["low"], row["high"]) == pytest.approx(fishers, abs=0.015)
        test = cw.independence_test(values, row["a"], row["b"], given)
        assert (row["low"], np.log(row["p_value"])) == pytest.approx((test.low, np.log(test.p_value)))


def test_drawn_information_is_close_to_the_exact(network, monkeypatch):
    exact = network.links().sort("a", "b")["information"].to_numpy()
    monkeypatch.setattr("cliquewise.runtime.policy.MOST_CELLS_FOR_EXACT_INFORMATION", 1)
    assert network.links().sort("a", "b")["information"].to_numpy() == pytest.approx(exact, rel=0.02)


def test_links_are_kept_when_saved_or_pickled(values, tmp_path):
    model = cw.learn(values, method="greedy")
    model.save(tmp_path / "m.json")
    assert model.links()["p_value"].count() >= 5
    assert cw.load(tmp_path / "m.json").links().equals(model.links())
    assert pickle.loads(pickle.dumps(cw.learn(values, method="greedy"))).links().equals(model.links())


def test_a_parity_has_no_effect_but_a_small_p_value():
    a, b = np.random.default_rng(0).integers(2, size=(2, 400))
    links = cw.learn({"a": a, "b": b, "c": a ^ b}).links()
    assert (links["effect"].abs().max() < 0.2, links["p_value"].max() < 1e-20) == (True, True)
    assert not ((links["low"] < 0) & (links["high"] > 0)).any()


def test_a_given_model_has_information_alone():
    [row] = cw.from_factors([(("a", "b"), [[1, 0], [0, 1]])]).links().to_dicts()
    assert (row["information"], row["effect"], row["p_value"]) == (pytest.approx(np.log(2)), None, None)


def test_the_test_holds_its_level():
    """At 5%, over 5 of 25 happens once in 800 times. The mean catches a test that is off by half, or never rejects."""
    levels = {name: calibration.level(name, 25) for name in calibration.NULLS}
    assert {name: level for name, level in levels.items() if level > 5 / 25} == {}
    assert 0.015 < np.mean(list(levels.values())) < 0.07


def test_p_values_are_spread_evenly_under_independence():
    rng = np.random.default_rng(0)
    tables = [dict(zip("abc", rng.integers(2, size=(3, 200)))) for _ in range(200)]
    p_values = [cw.independence_test(table, "a", "b", "c").p_value for table in tables]
    assert stats.kstest(p_values, "uniform").statistic < 0.13


def test_the_test_has_power():
    ours, theirs = calibration.trend_power(60, conditions=20, rows=500)
    assert ours >= 0.8 * theirs > 0.3  # the benchmark has enough tables to show nine tenths
    assert calibration.u_power(20) >= 0.8


def test_one_meeting_of_rare_states_is_no_finding():
    a, b = np.zeros((2, 1000), int)
    a[:10], b[9:19] = 1, 1
    assert 0.03 < cw.independence_test({"a": a, "b": b}, "a", "b").p_value < 0.12
    b[7:9] = 1
    three = cw.independence_test({"a": a, "b": b}, "a", "b")
    assert three.p_value == pytest.approx(stats.fisher_exact([[3, 7], [9, 981]]).pvalue, abs=3e-4)
    assert three.low > 0


def test_the_test_uses_the_rows_that_have_its_columns(values):
    gapped = np.where(np.arange(1000)[:, None] < [100, 0, 200, 500, 0, 0], np.nan, values)
    assert cw.independence_test(gapped, "x0", "x1", "x2").rows == 800
    with pytest.raises(cw.CliquewiseError, match="nothing to test"):
        cw.independence_test({"a": [1] * 9, "b": [0, 1, 2] * 3}, "a", "b")
    with pytest.raises(cw.CliquewiseError, match="different columns"):
        cw.independence_test(values, "x0", "x1", ["x0"])


def test_a_survey_agrees_with_r(data):
    """The figures of survey::svychisq and svymean."""
    file, design = (
        data / "surveys" / "nhanes.csv.gz",
        {"survey_weights": "WTMEC2YR", "strata": "SDMVSTRA", "clusters": "SDMVPSU"},
    )
    test = cw.independence_test(file, "Gender", "HomeOwn", **design)
    assert (test.statistic, test.p_value) == pytest.approx((0.377, 0.65), abs=0.001)
    race = cw.fit(file, [], columns=["Race1"], smoothing=0, **design).query("Race1", interval=0.6827)
    assert race["White"] == pytest.approx(0.671657, abs=1e-6)
    assert (race.high["White"] - race.low["White"]) / 2 == pytest.approx(0.0256, rel=0.05)


@pytest.mark.parametrize("survey", [False, True])
def test_intervals_cover(survey):
    assert 0.9 < calibration.effect_coverage(100, survey) < 1
    assert 0.9 < calibration.query_coverage(40, 600, survey) < 1


def test_three_rows_look_different_from_three_thousand():
    model = cw.fit({"a": ["rare"] * 3 + ["usual"] * 3000, "b": [1, 1, 0] * 1001}, [("a", "b")])
    rare, usual = (model.query("b", {"a": each}, interval=0.95) for each in ("rare", "usual"))
    assert rare.high[1] - rare.low[1] > 0.7
    assert usual.high[1] - usual.low[1] == pytest.approx(2 * 1.96 * (2 / 9 / 3000) ** 0.5, rel=0.01)
    assert rare.to_frame().columns == ["b", "low", "high", "probability"]
    with pytest.raises(cw.CliquewiseError, match="counted from rows"):
        cw.from_factors([("a", [1, 2])]).query("a", interval=0.9)


def test_differences_finds_a_link_that_changes_sign_and_no_other():
    rng = np.random.default_rng(0)
    (a, b, c), group = rng.normal(size=(3, 1000)), np.arange(1000) % 2
    found = cw.differences(
        {"a": a, "b": b + (group - 0.5) * a, "c": c + a + group, "g": np.array(["u", "v"])[group]}, "g"
    )
    [row] = found.to_dicts()
    assert (row["a"], row["b"], row["u"] < -0.25, row["v"] > 0.25) == ("a", "b", True, True)


def test_a_conditional_table(network):
    table = network.conditional("x0", ["x1"])
    assert table.columns == ["x1", "x0", "probability"]
    assert table["probability"][5:10].to_list() == pytest.approx(network.query("x0", {"x1": table["x1"][5]}).table)


def test_many_pairs_off_get_a_notice():
    with pytest.warns(cw.Notice, match="differ from the model by more than chance"):
        cw.learn(planted("ratings", 3, 5000, 0, count=8)[0], treewidth=1)


def test_the_commands(values, network, tmp_path, capsys):
    def run(*arguments):
        main([str(each) for each in arguments])
        return capsys.readouterr().out

    network.save(model := tmp_path / "m.json")
    pl.DataFrame(values, list(network.variables), orient="row").with_columns(g=np.arange(1000) % 2).write_csv(
        rows := tmp_path / "r.csv"
    )
    assert "do not allow for the search" in run("show", model, "--links")
    assert pl.read_csv(run("show", model, "--links", "-o", "-").encode()).shape == (len(network.edges), 8)
    other = next(name for name in network.variables[:-1] if name not in network.markov_blanket("x5"))
    answer = " ".join(
        run("independent", model, "x5", other, "--given", *network.markov_blanket("x5"), "--data", rows).split()
    )
    assert all(words in answer for words in ("is the model's", "could have hidden a correlation", "p = "))
    assert json.loads(run("independent", "x0", "x1", "--data", rows, "--json"))["rows"] == 1000
    assert run("query", model, "x0", "--interval", "0.9", "-o", "-").startswith("x0,low,high,probability")
    assert run("query", model, "x0", "--by", "x1").startswith("x1,x0,probability")
    assert run("differences", rows, "g", "--level", "1").startswith("a,b,0,1,p_value")
    assert run("check", model, rows, "-o", "-").startswith("pair_a,pair_b,linked")
    network.draw(tmp_path / "p.svg")
    assert (tmp_path / "p.svg").read_text().count('class="link"') == len(network.edges)
