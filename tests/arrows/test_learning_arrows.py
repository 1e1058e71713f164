"""learn(arrows=True), as a user calls it."""

import json
import re
import sqlite3

import numpy as np
import polars as pl
import pytest

import cliquewise as cw
from cliquewise.cli import main

LAWN = {("rain", "wet"), ("sprinkler", "wet"), ("wet", "slip"), frozenset({"season", "rain"})}


def pattern(network):
    """A pair for each decided arrow, and a set for each undecided link."""
    found = set()
    for a, b, direction in network.links().select("a", "b", "direction").rows():
        found.add({"->": (a, b), "<-": (b, a), None: frozenset({a, b})}[direction])
    return found


@pytest.fixture(scope="module")
def learned(lawn):
    return cw.learn(lawn, arrows=True)


def test_directions_are_given_only_where_the_rows_tell(learned, tmp_path):
    assert pattern(learned) == LAWN
    assert len(learned.arrows) == 4
    assert "To read arrows as causes, assume" in repr(learned)
    assert learned.independent("rain", "sprinkler")
    assert not learned.independent("rain", "sprinkler", "slip")
    assert learned.markov_blanket("sprinkler") == ("wet", "rain")
    learned.save(tmp_path / "m.json")
    assert cw.load(tmp_path / "m.json").links().equals(learned.links())


def test_a_markov_network_has_no_arrows(lawn):
    network = cw.learn(lawn)
    assert network.arrows is None
    assert "direction" not in network.links().columns


def test_answers_have_intervals_that_hold_the_truth(learned):
    answer = learned.query("slip", {"wet": "TRUE"}, interval=0.99)
    assert answer.low[True] < 0.6 < answer.high[True] < answer.low[True] + 0.1


def test_an_effect_is_given_the_other_parents_and_not_a_common_child():
    a, b, c = np.random.default_rng(0).normal(size=(3, 3000))
    b = a + b
    network = cw.fit({"a": a, "b": b, "c": a + b + c}, arrows=[("a", "b"), ("a", "c"), ("b", "c")])
    effects = {(a, b): effect for a, b, effect in network.links().select("a", "b", "effect").rows()}
    assert effects == pytest.approx({("a", "b"): 0.707, ("a", "c"): 0.577, ("b", "c"): 0.707}, abs=0.03)


@pytest.mark.parametrize("gaps", [0, 0.3])
def test_the_order_of_the_columns_changes_nothing(gaps):
    rng = np.random.default_rng(0)
    columns = {}
    for at in range(14):
        earlier = rng.permutation(list(columns))[:2]
        columns[f"v{at}"] = sum(1.5 * columns[name] for name in earlier) + rng.normal(size=500) > 1
    columns = {name: np.where(rng.random(500) < gaps, np.nan, values) for name, values in columns.items()}
    first = cw.learn(columns, arrows=True)
    second = cw.learn({name: columns[name] for name in reversed(columns)}, arrows=True)
    assert len(first.arrows) > 6
    assert set(first.arrows) == set(second.arrows)


def test_labels_ratings_and_numbers_together():
    rng = np.random.default_rng(0)
    shift = rng.choice(["day", "night", "weekend"], 4000)
    heat = rng.normal(size=4000)
    speed = np.select([shift == "day", shift == "night"], [0.6, -0.6]) + 0.6 * heat + rng.normal(size=4000)
    grade = np.digitize(speed + rng.normal(size=4000), [-2, -1, 0, 1, 2]) + 1
    rows = {"grade": grade, "speed": np.exp(speed), "heat": heat, "shift": shift, "noise": rng.random(4000)}
    assert pattern(cw.learn(rows, arrows=True)) == {("shift", "speed"), ("heat", "speed"), ("speed", "grade")}
    assert pattern(cw.learn({"shift": shift, "speed": speed}, arrows=True)) == {frozenset({"shift", "speed"})}


def test_parents_that_tell_nothing_apart_are_found():
    a, b, flip = np.random.default_rng(0).random((3, 2000)) < [[0.5], [0.5], [0.1]]
    network = cw.learn({"a": a, "b": b, "c": a ^ b ^ flip}, arrows=True, tiers=[["a", "b"], ["c"]])
    assert pattern(network) == {("a", "c"), ("b", "c")}
    assert network.query("c", {"a": True, "b": False})[True] == pytest.approx(0.9, abs=0.04)


def test_gaps_weights_designs_databases_and_models_give_the_same_pattern(lawn, learned):
    rng = np.random.default_rng(0)
    gapped = pl.DataFrame([column.set(pl.Series(rng.random(6000) < 0.2), None) for column in lawn])
    assert pattern(cw.learn(gapped, arrows=True)) == LAWN
    assert pattern(cw.learn(lawn.group_by(lawn.columns).len(), weights="len", arrows=True)) == LAWN
    assert pattern(cw.learn(lawn, survey_weights=rng.uniform(1, 3, 6000), arrows=True)) == LAWN
    assert pattern(cw.learn(learned, arrows=True)) == LAWN
    connection = sqlite3.connect(":memory:")
    connection.execute(f"create table lawn ({', '.join(lawn.columns)})")
    connection.executemany("insert into lawn values (?, ?, ?, ?, ?)", lawn.rows())
    assert pattern(cw.learn(cw.SQLTable(connection, "lawn"), arrows=True)) == LAWN


def test_gaps_in_numbers_invent_no_arrows():
    rng = np.random.default_rng(1)
    a, b, noise = rng.normal(size=(3, 2000))
    # The echoes go with a more than b does, but only b tells what c leaves of a.
    rows = {"a": a, "b": b, "c": a + b + 0.5 * noise} | {f"echo{at}": a + 2 * rng.normal(size=2000) for at in range(12)}
    rows["a"] = np.where(rng.random(2000) < 0.4, np.nan, a)
    expected = {("a", "c"), ("b", "c"), *(frozenset({"a", f"echo{at}"}) for at in range(12))}
    assert pattern(cw.learn(rows, arrows=True)) == expected


def test_columns_that_no_row_has_together_are_not_called_independent(lawn):
    half = pl.int_range(6000) < 3000
    rows = lawn.with_columns(pl.when(half).then("slip"), pl.when(~half).then("season"))
    network = cw.learn(rows, arrows=True, required=[("season", "rain")])
    assert pattern(network) == {("season", "rain"), ("rain", "wet"), ("sprinkler", "wet"), ("wet", "slip")}
    with pytest.raises(cw.CliquewiseError, match="No row has both"):
        network.independent("slip", "season", "wet")


def test_a_filter_points_to_its_question_unless_that_is_ruled_out():
    rng = np.random.default_rng(0)
    smokes = rng.choice(["yes", "no"], 800)
    rows = pl.DataFrame({"brand": rng.choice(list("abc"), 800), "smokes": smokes})
    rows = rows.with_columns(pl.when(smokes="yes").then("brand"))
    assert pattern(cw.learn(rows, arrows=True)) == {("smokes", "brand")}
    assert cw.learn(rows, arrows=True, tiers=[["brand"], ["smokes"]]).arrows == []


def test_noise_gets_no_arrows():
    rng = np.random.default_rng(0)
    labels = {f"l{at}": rng.choice(list("abcdef")[: 2 + at % 5], 400) for at in range(10)}
    assert cw.learn(labels | {f"n{at}": rng.exponential(size=400) for at in range(5)}, arrows=True).arrows == []
    assert cw.learn({"only": labels["l0"]}, arrows=True).arrows == []


@pytest.mark.parametrize(
    "options",
    [{"tiers": [["season"], ["rain", "wet"]]}, {"required": [("season", "rain")]}, {"forbidden": [("rain", "season")]}],
)
def test_what_is_known_decides_a_direction(lawn, true_arrows, options):
    assert pattern(cw.learn(lawn, arrows=True, **options)) == true_arrows


def test_what_is_known_holds_against_the_rows(lawn):
    known = {"required": [("sprinkler", "season")], "forbidden": [("rain", "wet"), ("wet", "rain")]}
    arrows = cw.learn(lawn, arrows=True, tiers=[["slip"], ["wet"]], **known).arrows
    assert {("sprinkler", "season"), ("slip", "wet")} <= set(arrows)
    assert set(known["forbidden"]).isdisjoint(arrows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required": [("wet", "rain"), ("rain", "wet")]}, "cycle in required: 'wet' -> 'rain' -> 'wet'"),
        ({"required": [("wet", "rain")], "forbidden": [("wet", "rain")]}, "'wet' -> 'rain' is both required and"),
        (
            {"required": [("slip", "wet"), ("wet", "rain")], "tiers": [["rain"], ["slip"]]},
            "required has 'slip' -> 'wet' -> 'rain', but tiers puts 'rain' before 'slip'",
        ),
        ({"required": [("season", "rain")], "max_cells": 5}, "required gives 'rain' the parents 'season'"),
        ({"required": [{"wet", "rain"}]}, "A set has no direction"),
        ({"tiers": [["wet"], ["wet"]]}, "'wet' is in two tiers"),
        ({"tiers": [["wet"], ["rian"]]}, "There is no variable 'rian'"),
        ({"tiers": [["wet"], ["rain"]], "arrows": False}, "needs arrows=True"),
        ({"treewidth": 2}, "treewidth is for a chordal graph"),
        ({"arrows": [("wet", "rain")]}, "fit(data, arrows=pairs)"),
    ],
)
def test_a_conflict_is_named(lawn, options, message):
    with pytest.raises(cw.CliquewiseError, match=re.escape(message)):
        cw.learn(lawn, **{"arrows": True, **options})


def test_the_bootstrap_counts_links_and_directions(lawn):
    found = {each.link: each for each in cw.learn(lawn, arrows=True, bootstrap=6).stability.links}
    shares = {link: (each.frequency, each.forward, each.backward) for link, each in found.items()}
    assert shares["slip", "wet"] == (1, 0, 1)
    assert shares["season", "rain"] == (1, 0, 0)


def test_a_network_too_wide_for_a_forest_is_still_read_and_judged(lawn):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({f"v{at}": rng.choice(list("abcd"), 300) for at in range(60)})
    arrows = [(f"v{parent}", f"v{child}") for child in range(30, 60) for parent in rng.choice(30, 3, replace=False)]
    network = cw.fit(rows, arrows=arrows, smoothing=1, memory_limit="50MB")
    assert network.cells > 5e6
    assert network.links()["information"].min() > 0
    assert np.isfinite(network.log_likelihood(rows)).all()
    assert network.update(rows).arrows == network.arrows


def test_the_command(lawn, true_arrows, tmp_path, capsys):
    lawn.write_csv(tmp_path / "lawn.csv")
    main(["learn", str(tmp_path / "lawn.csv"), "--arrows", "--tiers", "season,sprinkler", "--tiers", "rain", "--json"])
    printed = json.loads(capsys.readouterr().out)
    assert set(map(tuple, printed["arrows"])) == true_arrows
    assert all(link["direction"] for link in printed["links"])
