import json
import math
from datetime import date, timedelta
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from inference.enumeration import enumerated, margin

import cliquewise as cw
from cliquewise.api import cases
from cliquewise.errors import Notice
from cliquewise.inference.explanation import CERTAINTY
from cliquewise.inference.mixture.cases import Scored
from cliquewise.inference.protocol import Rows
from cliquewise.inference.shapley import Sampler
from cliquewise.inference.target_engine import aimed_at


def subsets(players):
    return [chosen for size in range(len(players) + 1) for chosen in combinations(players, size)]


def by_definition(players, payoffs):
    """Shapley's formula, from the payoff of each of `subsets(players)`."""
    payoff = dict(zip(map(frozenset, subsets(players)), payoffs, strict=True))
    count = len(players)
    return {
        player: sum(
            (payoff[others | {player}] - value) / (count * math.comb(count - 1, len(others)))
            for others, value in payoff.items()
            if player not in others
        )
        for player in players
    }


def logit(chance, rest):
    with np.errstate(divide="ignore"):
        return np.clip(np.log(chance) - np.log(rest), -CERTAINTY, CERTAINTY)


def answers(model, frame, target, state):
    if state is None:
        return model.estimate(frame, target).to_numpy()
    chances = model.predict_proba(frame, target)
    return logit(chances[state], chances.drop(columns=state).sum(axis=1)).to_numpy()


def by_enumeration(model, row, target, state=None):
    """The parts of a frame of one row, from the model's answers with cells blanked."""
    known = [name for name in row if name != target and row[name].notna().all()]
    shown = pd.DataFrame([{name: name in chosen for name in row} for chosen in subsets(known)])
    blanked = row.iloc[[0] * len(shown)].reset_index(drop=True).where(shown)
    return pd.Series(by_definition(known, answers(model, blanked, target, state)))


@pytest.fixture(scope="module")
def houses():
    rng = np.random.default_rng(0)
    count = 500
    area = rng.choice(["north", "south", "west"], count)
    size = rng.gamma(9, 10, count) + 30 * (area == "south")
    garden = np.where(rng.random(count) < 0.4, 0, size * rng.uniform(0.5, 2, count))
    price = 2000 * size + 300 * garden + 40_000 * (area == "west") + rng.normal(0, 20_000, count)
    table = {
        "area": area,
        "size": size.round(1),
        "garden": garden.round(1),
        "rooms": (size / 25 + rng.normal(0, 0.6, count)).round().clip(1, 7),
        "price": price.round(),
        "sold": np.where(price + rng.normal(0, 60_000, count) < 250_000, "yes", "no"),
    }
    return pd.DataFrame(table, index=np.arange(count) * 3)


@pytest.fixture(scope="module")
def network(houses):
    return cw.fit(
        houses, [("area", "size"), ("size", "rooms"), *(("price", name) for name in houses if name != "price")]
    )


@pytest.fixture(scope="module")
def mixture(houses):
    return cw.learn_mixture(houses, classes=3, treewidth=1)


@pytest.mark.parametrize("seed", range(25))
def test_a_network_gives_the_parts_of_its_joint_table(seed):
    truth = enumerated(seed)
    rng = np.random.default_rng(seed)
    target = int(np.argmax(truth.joint.shape))
    state = int(rng.integers(truth.joint.shape[target]))
    rows, frame = truth.rows(rng, 5)
    found = truth.model.explain(frame, f"v{target}", state)
    assert found.columns == [name for name in frame.columns if name != f"v{target}"]

    def payoff(row, chosen):
        chances = margin(truth.given_row([cell if at in chosen else None for at, cell in enumerate(row)]), [target])
        return logit(chances[state], np.delete(chances, state).sum())

    for row, parts in zip(rows, found.to_dicts()):
        row[target] = None
        known = [at for at, cell in enumerate(row) if cell is not None]
        if truth.given_row(row).sum() == 0:
            assert set(parts.values()) == {None}
            continue
        expected = by_definition(known, [payoff(row, chosen) for chosen in subsets(known)])
        assert parts == pytest.approx({name: expected.get(int(name[1:]), 0) for name in parts}, abs=1e-9)


@pytest.mark.parametrize("kind", ["network", "mixture"])
@pytest.mark.parametrize(("target", "state"), [("price", None), ("rooms", None), ("sold", "no"), ("area", "west")])
def test_parts_are_those_of_the_answers_with_cells_blanked(request, houses, kind, target, state):
    model = request.getfixturevalue(kind)
    rows = houses[:3].copy()
    rows.iloc[1, 1] = np.nan
    found = model.explain(rows, target, state)
    assert found.index.equals(rows.index)
    for at in range(3):
        expected = by_enumeration(model, rows[at : at + 1], target, state).reindex(found.columns, fill_value=0)
        np.testing.assert_allclose(found.iloc[at], expected, atol=1e-9 * expected.abs().max())


def test_the_kernel_that_shares_messages_agrees_with_the_one_that_does_not(houses):
    engine = cw.learn_mixture(
        houses.assign(rooms=houses["rooms"].astype(str) + " r"), classes=3, treewidth=2
    )._model.engine
    rng = np.random.default_rng(0)
    levels = rng.integers(engine.classes.levels, size=(20_000, engine.classes.levels.size), dtype=np.int32)
    levels[rng.random(levels.shape) < 0.5] = -1
    rows = Scored(levels, np.empty((len(levels), 0)), np.arange(len(levels)))
    [run] = engine._batches.runs
    np.testing.assert_allclose(run.label_logs(rows), run.label_logs(rows, np.ones(engine.classes.levels.sum())))


def test_strong_evidence_at_an_unknown_hub_does_not_underflow():
    factors = {("hub", f"x{at}"): [[1, 1e-9], [1, 1e-9 * (1 + at / 50)]] for at in range(45)}
    model = cw.from_factors({("target", "hub"): [[9, 1], [1, 9]], **factors})
    row = pd.DataFrame({f"x{at}": [1] for at in range(45)})
    rows = Rows.of(cases.read(model._model, row, {}).encoded)
    target = model.variables.index("target")
    found, log_likelihood = aimed_at(model._model, target).engine.posteriors(rows, [target])
    assert log_likelihood < -900
    np.testing.assert_allclose(found, model.predict_proba(row, "target"))


@pytest.fixture(scope="module")
def symptoms():
    """Thirteen signs of one cause, which the target follows: each says much of what the others do."""
    rng = np.random.default_rng(1)
    factors = {("cause", f"sign{at}"): rng.dirichlet([1, 1, 1], 3) for at in range(13)}
    model = cw.from_factors({("ill", "cause"): [[8, 1, 3], [1, 9, 2]], **factors})
    return model, model.sample(4, seed=0, backend="pandas").drop(columns="cause")


def test_sampled_parts_are_near_the_exact_ones_and_add_up(symptoms):
    model, rows = symptoms
    exact = model.explain(rows, "ill", samples=2**13)
    np.testing.assert_allclose(exact.iloc[0].drop("cause"), by_enumeration(model, rows[:1], "ill", 1), atol=1e-10)
    sampled = [model.explain(rows, "ill", seed=seed) for seed in range(3)]
    for parts in sampled:
        errors = (parts - exact).abs().max(axis=1) / exact.abs().max(axis=1)
        assert errors.between(1e-6, 0.05).all()
        np.testing.assert_allclose(parts.sum(axis=1), exact.sum(axis=1), atol=1e-10)
    assert not sampled[0].equals(sampled[1])
    pd.testing.assert_frame_equal(model.explain(rows[2:3], "ill", threads=1), sampled[0][2:3], atol=1e-12, rtol=0)


def test_standard_errors_are_those_of_the_sampling():
    weights = np.random.default_rng(0).normal(size=14)

    def payoffs(games, coalitions):
        return np.tanh(coalitions @ weights)[None]

    total = np.tanh(weights.sum(keepdims=True))
    found = [Sampler(14, [40], seed).values(payoffs, total, 0) for seed in range(60)]
    values = np.array([each.values[0] for each in found])
    spread = values.std(axis=0).max() / np.abs(values.mean(axis=0)).max()
    assert np.mean([each.errors for each in found]) == pytest.approx(spread, rel=0.25)


def test_too_few_samples_are_refused_and_rough_parts_are_noticed(symptoms):
    model, rows = symptoms
    with pytest.raises(cw.CliquewiseError, match="samples must be at least 168"):
        model.explain(rows, "ill", samples=100)
    with pytest.warns(Notice, match="standard error is over"):
        model.explain(rows, "ill", 1, samples=168)


def test_a_row_of_too_many_cells_is_refused():
    model = cw.from_factors({(f"x{at}", f"x{at + 1}"): [[2, 1], [1, 2]] for at in range(301)})
    with pytest.raises(cw.TooLargeError, match="one has 301"):
        model.explain({name: [0] for name in model.variables}, "x0")


def test_the_state_is_the_second_of_two_or_each_rows_likeliest(network, houses):
    rows = houses[:20]
    with pytest.warns(Notice, match="log-odds that 'sold' is 'yes'"):
        assert network.explain(rows, "sold").equals(network.explain(rows, "sold", "yes"))
    found = network.explain(rows, "area")
    likeliest = network.predict(rows, "area")
    assert likeliest.nunique() > 1
    for state, alike in rows.groupby(likeliest, observed=True):
        np.testing.assert_allclose(found.loc[alike.index], network.explain(alike, "area", state), atol=1e-12)
    with pytest.raises(cw.CliquewiseError, match="'east'"):
        network.explain(rows, "area", "east")


def test_an_answered_question_speaks_for_its_filter_and_a_skipped_target_has_no_parts():
    rng = np.random.default_rng(0)
    smokes = rng.random(3000) < 0.4
    packs = np.where(smokes, rng.choice(["few", "many"], 3000), None)
    cough = rng.random(3000) < 0.1 + 0.3 * smokes + 0.3 * (packs == "many")
    table = pd.DataFrame({"smokes": np.where(smokes, "yes", "no"), "packs": packs, "cough": np.where(cough, "y", "n")})
    model = cw.learn(table)
    assert model._model.rules
    rows = pd.DataFrame({"smokes": ["yes", "no"], "packs": ["many", None], "cough": ["y", "y"]})
    expected = by_enumeration(model, rows[:1], "cough", "y")
    np.testing.assert_allclose(model.explain(rows, "cough").iloc[0], expected, atol=1e-10)
    assert model.explain(rows, "packs").isna().to_numpy().tolist() == [[False, False], [True, True]]


def test_a_date_has_parts_in_days(tmp_path):
    late = np.arange(400) % 2 == 1
    days = [date(2020, 1, 1) + timedelta(int(day)) for day in 300 * late + np.arange(400) % 97]
    table = pl.DataFrame({"late": late, "day": days})
    parts = cw.fit(table, [("late", "day")]).explain(table[:2], "day", plot=tmp_path / "why.svg")
    assert parts["late"].to_list() == pytest.approx([-150, 150], abs=5)
    assert "in days" in (tmp_path / "why.svg").read_text()


def test_the_result_is_in_the_library_of_the_table(network, houses):
    expected = network.explain(houses[:2], "price").to_numpy()
    assert np.array_equal(network.explain(houses[:2].to_numpy(), "price"), expected)
    assert np.array_equal(network.explain(pl.from_pandas(houses[:2]), "price").to_numpy(), expected)
    assert network.explain(houses[:0], "price").shape == (0, 5)


def texts(path):
    return ["".join(node.itertext()) for node in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def test_one_row_is_drawn_as_a_waterfall_and_a_table_as_swarms(mixture, houses, tmp_path):
    path = tmp_path / "why.svg"
    parts = mixture.explain(houses[:1], "price", plot=path).iloc[0]
    largest = parts.abs().idxmax()
    assert f"This row: {mixture.estimate(houses[:1], 'price').iloc[0]:,.0f}" in texts(path)
    assert next(text for text in texts(path) if " = " in text).startswith(largest)
    assert f"{parts[largest]:+,.0f}" in texts(path)
    parts = mixture.explain(houses[:40], "price", plot=path)
    assert f"{parts['size'].abs().mean():,.0f}" in texts(path)
    assert path.read_text().count("<circle") == parts.size
    with pytest.raises(cw.CliquewiseError, match="must end in .svg"):
        mixture.explain(houses, "price", plot=tmp_path / "why.png")


def test_names_and_labels_stay_text_in_a_picture(tmp_path):
    model = cw.from_factors({("<b>&", '"t"'): [[3, 1], [1, 3]]}, {"<b>&": ["</text>", "\x01"], '"t"': ["<i>", "<u>"]})
    model.explain({"<b>&": ["</text>"]}, '"t"', plot=tmp_path / "why.svg")
    assert "<b>& = </text>" in texts(tmp_path / "why.svg")


def test_the_command_adds_the_answer_and_its_parts(command, network, houses):
    network.save("m.json")
    houses[:4].to_csv("t.csv", index=False)
    rows = pd.DataFrame(json.loads(command("explain", "m.json", "t.csv", "sold", "--state", "no", "--json")))
    parts = rows.filter(like="part(")
    np.testing.assert_allclose(parts, network.explain(houses[:4], "sold", "no"))
    np.testing.assert_allclose(rows["baseline"] + parts.sum(axis=1), answers(network, houses[:4], "sold", "no"))
    np.testing.assert_allclose(rows["log-odds"], answers(network, houses[:4], "sold", "no"))
    assert set(rows["explained sold"]) == {"no"}

    [row] = json.loads(command("explain", "m.json", "t.csv", "price", "--row", 3, "--plot", "why.svg", "--json"))
    assert row["estimated price"] == pytest.approx(network.estimate(houses, "price").iloc[2])
    assert f"size = {houses['size'].iloc[2]}" in texts(Path("why.svg"))
    with pytest.raises(SystemExit):
        command("explain", "m.json", "t.csv", "price", "--row", 5)
