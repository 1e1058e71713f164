"""A question that is skipped in the middle of a number's range, and what is said where a rule cannot be kept."""

import json
import warnings

import numpy as np
import polars as pl
import pytest

import cliquewise as cw

MIDDLE_AGES = pl.col("age").is_between(20, 59)
AROUND_THEM = {"age": cw.between(10, 65)}


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    age = rng.integers(90, size=4000)
    table = pl.DataFrame({"age": age, "size": age + rng.normal(0, 5, 4000), "helped": rng.random(4000) < age / 90})
    return table.with_columns(helped=pl.when(~MIDDLE_AGES).then("helped"))


@pytest.fixture(scope="module")
def network(rows):
    with warnings.catch_warnings(action="ignore", category=cw.Notice):
        return cw.learn(rows)


@pytest.fixture(scope="module")
def mixture(rows):
    with warnings.catch_warnings(action="ignore", category=cw.Notice):
        return cw.learn_mixture(rows, classes=6)


def test_a_range_around_the_span_is_its_two_sides(model):
    sides = [model.log_evidence({"age": cw.between(*ends), "helped": True}) for ends in ((10, 19), (60, 65))]
    assert model.log_evidence({**AROUND_THEM, "helped": True}) == pytest.approx(np.logaddexp(*sides))


def test_a_share_in_that_range_is_among_those_asked(model, rows):
    share = rows.filter(pl.col("age").is_between(10, 65))["helped"].mean()
    assert model.query("helped", AROUND_THEM)[True] == pytest.approx(share, abs=0.04)


@pytest.mark.parametrize("given", [{}, AROUND_THEM])
def test_no_draw_that_has_an_answer_lies_in_the_span(model, given):
    drawn = model.sample(2000, {**given, "helped": False}, seed=0)
    assert drawn.filter(MIDDLE_AGES).is_empty()
    assert drawn["age"].min() < 20 < drawn["age"].max()


def test_both_sides_of_a_span_inside_one_bin_are_drawn_in_their_shares(rows):
    drawn = cw.learn(rows, bins={"age": [80]}).sample(4000, {"age": cw.between(0, 69), "helped": True}, seed=0)
    assert drawn.filter(MIDDLE_AGES).is_empty()
    assert (drawn["age"] < 20).mean() == pytest.approx(2 / 3, abs=0.05)


@pytest.mark.parametrize("extension", ["bif", "xmlbif", "net", "uai"])
def test_an_export_says_that_it_loses_the_rule(network, tmp_path, extension):
    with warnings.catch_warnings(record=True, action="always") as caught:
        network.save(tmp_path / f"model.{extension}")
    assert any("'helped' as if everyone" in str(each.message) for each in caught)


def test_the_command_answers_about_a_question_that_does_not_apply(network, command):
    network.save("model.json")
    for words in (["helped"], [], ["helped", "size"], ["helped", "--interval", "0.9"]):
        assert "(missing)" in command("query", "model.json", *words, "--given", "age=40")
    [answer] = json.loads(command("query", "model.json", "helped", "--json", "--given", "age=40"))["answers"]
    assert answer["states"] == [False, True, None]
    assert answer["prior"] == pytest.approx([*network.query("helped").table, 0])
