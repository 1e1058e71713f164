"""A mixture's answers, held to enumeration and to quadrature of its own likelihood."""

import pickle
import signal
from itertools import product

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import cliquewise as cw
from cliquewise.cli import main
from cliquewise.training.mixture import trials


def table_of(rows, seed=0):
    rng = np.random.default_rng(seed)
    group, x = rng.integers(3, size=rows), rng.normal(size=rows)
    flag = rng.random(rows) < 0.2 + 0.3 * group
    spent = np.where(rng.random(rows) < 0.3 + 0.3 * flag, 0, np.exp(0.5 * x + 0.3 * rng.normal(size=rows)))
    columns = {"group": np.array(list("abc"))[group], "flag": flag, "echo": flag ^ (rng.random(rows) < 0.2)}
    return pl.DataFrame(columns | {"size": x + 1.5 * group, "spent": spent})


@pytest.fixture(scope="module")
def mixture():
    return cw.learn_mixture(table_of(600))


@pytest.fixture(scope="module")
def labels():
    """A mixture of labels alone, and its joint table."""
    rng = np.random.default_rng(0)
    codes = (rng.integers(3, size=(400, 6)) * (rng.random((400, 6)) < 0.4)).cumsum(axis=1) % [2, 3, 2, 3, 2, 2]
    model = cw.learn_mixture(codes, treewidth=2)
    cells = np.array(list(product(*model.states.values())))
    return model, np.exp(model.log_likelihood(cells)).reshape(2, 3, 2, 3, 2, 2)


@pytest.mark.parametrize("seed", range(12))
def test_questions_about_labels_equal_enumeration(labels, seed):
    (model, joint), rng = labels, np.random.default_rng(seed)
    given, weighted = {}, joint
    for at in rng.permutation(6)[: rng.integers(5)]:
        weights = rng.random(joint.shape[at]) if rng.random() < 0.5 else np.eye(joint.shape[at])[rng.integers(2)]
        given[f"x{at}"] = dict(enumerate(weights.tolist()))
        weighted = weighted * np.expand_dims(weights, [axis for axis in range(6) if axis != at])
    asked = rng.permutation(6)[: 1 + seed % 3].tolist()
    assert joint.sum() == pytest.approx(1, abs=1e-12)
    assert model.log_evidence(given) == pytest.approx(np.log(weighted.sum()), abs=1e-10)
    expected = np.einsum(weighted / weighted.sum(), range(6), asked)
    assert model.query([f"x{at}" for at in asked], given).table == pytest.approx(expected, abs=1e-10)
    assert model.marginals(given)["x3"].table == pytest.approx(np.einsum(weighted / weighted.sum(), range(6), [3]))
    drawn = model.sample(20_000, given, seed=0).to_numpy()
    assert np.histogramdd(drawn[:, asked], [np.arange(joint.shape[at] + 1) for at in asked])[
        0
    ] / 20_000 == pytest.approx(expected, abs=0.015)


def test_rows_with_gaps_equal_enumeration(labels):
    model, joint = labels
    rows = np.where(np.random.default_rng(0).random((40, 6)) < 0.5, np.nan, model.sample(40, seed=0).to_numpy())
    parts = [
        joint[tuple(slice(None) if np.isnan(cell) else slice(int(cell), int(cell) + 1) for cell in row)] for row in rows
    ]
    assert model.log_likelihood(rows) == pytest.approx([np.log(part.sum()) for part in parts])
    for row, chances in zip(rows, model.predict_proba(rows, "x1")):
        given = {f"x{at}": int(cell) for at, cell in enumerate(row) if cell == cell and at != 1}
        assert chances == pytest.approx(model.query("x1", given).table)


@pytest.mark.parametrize("given", [{}, {"flag": True}, {"spent": 1.3}, {"spent": 0, "group": "b"}])
def test_questions_about_a_number_equal_quadrature(mixture, given):
    grid = np.linspace(-8, 12, 20_001)
    density = np.exp(
        mixture.log_likelihood({"size": grid} | {name: [value] * grid.size for name, value in given.items()})
    )
    chances, variable = density / density.sum(), mixture._model.variables[3]
    assert np.log(density.sum() * 0.001) == pytest.approx(mixture.log_evidence(given), abs=2e-3)
    assert mixture.query("size", given).table == pytest.approx(
        np.bincount(np.searchsorted(variable.bins.cuts, grid, "right"), chances), abs=2e-3
    )
    inside = np.exp(mixture.log_evidence(given | {"size": cw.between(0.5, 2)}) - mixture.log_evidence(given))
    assert inside == pytest.approx(chances[(grid >= 0.5) & (grid <= 2)].sum(), abs=2e-3)
    [found] = mixture.estimate({"size": [None]} | {name: [value] for name, value in given.items()}, "size", 0.8).rows()
    assert found == pytest.approx((chances @ grid, *grid[np.searchsorted(chances.cumsum(), [0.1, 0.9])]), abs=0.02)


def test_several_numbers_are_integrated_with_a_notice(mixture):
    with pytest.warns(cw.Notice, match="not exact"):
        joint = mixture.query(["size", "spent", "flag"])
    drawn = mixture.sample(100_000, seed=0, numbers=False).group_by("size", "spent", "flag").len()
    assert [joint[cell[:3]] for cell in drawn.rows()] == pytest.approx(drawn["len"] / 100_000, abs=0.004)
    rows = mixture.sample(300, {"size": cw.between(0, 1), "spent": cw.between(1, 2)}, seed=0)
    assert rows.select(pl.col("size").is_between(0, 1) & pl.col("spent").is_between(1, 2)).to_series().all()
    with pytest.warns(cw.Notice, match="not exact"):
        assert mixture.most_likely(given={"group": "c"})["flag"] is True


def test_a_shared_value_has_a_mass_of_its_own(mixture):
    assert np.exp(mixture.log_evidence({"spent": 0})) == pytest.approx((table_of(600)["spent"] == 0).mean(), abs=0.01)


def test_it_predicts_better_than_a_network_and_compares_with_one(mixture):
    network, new = cw.learn(table_of(600)), table_of(1500, 1)
    errors = [((model.estimate(new, "size") - new["size"]) ** 2).mean() for model in (mixture, network)]
    assert errors[0] < errors[1]
    with pytest.warns(cw.Notice, match="estimate"):
        compared = cw.compare(network, mixture, new[:40])
    with pytest.warns(cw.Notice):
        binned = [
            mixture.log_evidence(
                {
                    name: mixture.states[name][variable.index(row[name])]
                    for name, variable in zip(new.columns, mixture._model.variables)
                }
            )
            for row in new[:40].to_dicts()
        ]
    assert compared.second.log_likelihood == pytest.approx(np.mean(binned), abs=0.05)
    assert cw.check(mixture, table_of(600)).pairs_beyond_chance == 0


def test_imputing_gives_no_impossible_pair():
    a = np.repeat(["x", "y", "y"], [400, 300, 300])
    model = cw.learn_mixture({"a": a, "b": np.repeat(["p", "q", "r"], [400, 300, 300])})
    assert model.impute({"a": [None], "b": [None]}).row(0) in [("x", "p"), ("y", "q"), ("y", "r")]


def test_gaps_weights_and_threads():
    table = table_of(300).select(
        pl.when(pl.Series(np.random.default_rng(at).random(300) > 0.2)).then(name)
        for at, name in enumerate(table_of(1).columns)
    )
    first, second = (cw.learn_mixture(table, threads=threads, survey_weights=np.arange(1, 301)) for threads in (1, 3))
    assert (first.log_likelihood(table) == second.log_likelihood(table)).all()
    assert first.impute(table).null_count().sum_horizontal().item() == 0
    assert cw.learn_mixture(table, missing="state").sample(2000, seed=0)["size"].null_count() == pytest.approx(
        400, abs=130
    )


def test_an_interrupt_keeps_what_there_is(monkeypatch):
    best = trials.Trials.best
    monkeypatch.setattr(trials.Trials, "best", lambda *given: [best(*given), signal.raise_signal(signal.SIGINT)][0])
    with pytest.warns(cw.Notice, match="Interrupted"):
        assert cw.learn_mixture(table_of(200)).query("flag")[True] == pytest.approx(0.5, abs=0.1)


def test_rows_that_cannot_be_gone_over_again_are_sampled():
    import sqlite3

    table_of(6000).to_pandas().to_sql("t", connection := sqlite3.connect(":memory:"), index=False)
    for data, options in ((table_of(6000), {"classes": 2}), (cw.SQLTable(connection, "t"), {})):
        with pytest.warns(cw.Notice, match="6,000 rows do not fit"):
            assert "drawn at random from 6,000" in str(cw.learn_mixture(data, memory_limit="300KB", **options))


def test_segments(tmp_path):
    rng = np.random.default_rng(0)
    truth = rng.random(1000) < 0.3
    table = {f"q{at}": rng.random(1000) < np.where(truth, 0.9, 0.2) for at in range(6)} | {
        "age": rng.normal(40 + 20 * truth, 8)
    }
    models = [cw.learn_mixture({name: table[name] for name in list(table)[:6]}, classes=count) for count in (1, 2, 3)]
    assert np.argmin([each.bic for each in models]) == 1
    model = cw.learn_mixture(table, classes=2)
    profiles = {row[:2]: row[2:] for row in model.profiles().rows()}
    assert (*profiles["(class)", "(share)"], *profiles["q0", "True"]) == pytest.approx((0.7, 0.3, 0.2, 0.9), abs=0.04)
    assert profiles["age", "(mean)"] == pytest.approx((40, 60), abs=1.5)
    assert ((model.membership(table)["class 2"].to_numpy() > 0.5) == truth).mean() > 0.97
    model.draw(tmp_path / "p.svg")
    assert "class 2: " in (tmp_path / "p.svg").read_text()


def test_it_states_no_independences(mixture, tmp_path):
    for ask in (
        lambda: mixture.edges,
        lambda: mixture.independent("flag", "size"),
        lambda: mixture.save(tmp_path / "m.bif"),
    ):
        with pytest.raises(cw.CliquewiseError, match="MarkovNetwork"):
            ask()
    with pytest.raises(cw.CliquewiseError, match="classes=K"):
        mixture.profiles()


def test_it_saves_whole_and_works_in_the_commands(mixture, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mixture.save("m.json")
    (rows := table_of(60, 1)).write_csv("r.csv")
    for other in (cw.load("m.json"), pickle.loads(pickle.dumps(mixture))):
        assert (other.log_likelihood(rows) == mixture.log_likelihood(rows)).all()

    def run(command):
        main(command.split())
        return capsys.readouterr().out

    def table(command):
        return pl.read_csv(run(command).encode())

    assert run("show m.json").strip() == str(mixture).strip()
    assert '"spent"' in run("show m.json --json")
    chance = mixture.query("flag", {"size": cw.between(1, 2)})[True]
    assert f"{chance:.1%}" in run("query m.json flag --given size=1..2")
    informative = run("query m.json size --informative")
    assert informative.index("group") < informative.index("echo")
    assert_frame_equal(table("sample m.json --seed 0"), mixture.sample(10, seed=0).cast({"group": pl.String}))
    run("score m.json r.csv -o scored.csv")
    assert pl.read_csv("scored.csv")["log-likelihood"].to_numpy() == pytest.approx(mixture.log_likelihood(rows))
    assert table("predict m.json r.csv flag")["predicted flag"].to_list() == mixture.predict(rows, "flag").to_list()
    assert table("estimate m.json r.csv size")["estimated size"].to_numpy() == pytest.approx(
        mixture.estimate(rows, "size")
    )
    gapped = rows.with_columns(size=pl.when(pl.int_range(60) > 9).then("size"))
    gapped.write_csv("gapped.csv")
    drawn = pl.concat(mixture.impute(gapped, draws=2, seed=0))
    assert table("impute m.json gapped.csv --draws 2 --seed 0")["size"].to_numpy() == pytest.approx(drawn["size"])
    mean = f"{mixture.log_likelihood(rows).mean():.2f}"[:-1]
    assert mean in run("check m.json r.csv --report c.html")
    assert run("compare m.json m.json r.csv").count(mean) >= 2
    assert "2 latent classes" in run("learn r.csv --classes 2 --report s.html")
    assert "class 2: " in (tmp_path / "s.html").read_text()
    for command in (
        "independent m.json flag size",
        "sql m.json --dialect sqlite",
        "learn r.csv --mixture --method greedy",
    ):
        with pytest.raises(SystemExit):
            main(command.split())
        assert "mixture" in capsys.readouterr().err


def test_the_estimators():
    features, new = table_of(400), table_of(300, 1)
    regressor = cw.estimators.MixtureRegressor().fit(features.drop("size"), features["size"])
    assert regressor.score(new.drop("size"), new["size"]) > 0.7
    assert regressor.predict_interval(new.drop("size")).shape == (300, 2)
    classifier = cw.estimators.MarkovNetworkClassifier(mixture=True).fit(features.drop("group"), features["group"])
    assert (isinstance(classifier.model_, cw.Mixture), classifier.score(new.drop("group"), new["group"]) > 0.7) == (
        True,
        True,
    )
