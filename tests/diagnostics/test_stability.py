import numpy as np
import polars as pl
import pytest

import cliquewise as cw
from cliquewise.export.report.stability import STABLE
from cliquewise.training import bootstrap, reading

TRUE_LINKS = {("a", "b"), ("a", "c"), ("b", "c"), ("c", "d")}


def frequencies(model):
    return {each.link: each.frequency for each in model.stability.links}


def stable(model):
    return {link for link, frequency in frequencies(model).items() if frequency >= STABLE}


@pytest.mark.parametrize("method", ["auto", "greedy", "anneal"])
def test_real_links_are_stable_and_no_others(people, method):
    model = cw.learn(people(3000), method=method, bootstrap=10)
    assert (model.stability.rounds, stable(model)) == (10, TRUE_LINKS)


@pytest.mark.parametrize("score", ["bic", "aic", "bdeu", "g-test"])
@pytest.mark.parametrize(("rows", "columns", "states"), [(60, 20, 2), (200, 20, 2), (1000, 12, 3), (2000, 40, 2)])
def test_no_link_between_independent_columns_looks_stable(score, rows, columns, states):
    for seed in range(2):
        table = np.random.default_rng(seed).integers(0, states, (rows, columns))
        assert not stable(cw.learn(table, method="greedy", score=score, treewidth=2, bootstrap=30, threads=1))


def test_a_start_does_not_make_its_links_look_stable(people):
    model = cw.learn(people(3000), method="greedy", start=[("d", "e")], bootstrap=10)
    assert (frequencies(model)["d", "e"], stable(model)) == (0, TRUE_LINKS)


def test_tuning_on_held_out_rows_does_not_make_chance_links_look_stable():
    table = np.random.default_rng(0).integers(0, 2, (200, 10))
    assert not stable(cw.learn(table, validation=0.2, bootstrap=20))


def test_the_usual_bootstrap_would_fail_that_test():
    table, rng = np.random.default_rng(0).integers(0, 2, (200, 20)), np.random.default_rng(0)
    link = next(iter(cw.learn(table, method="greedy", score="bic").strengths))
    models = [cw.learn(rng.choice(table, 200), method="greedy", score="bic") for _ in range(30)]
    assert np.mean([link in model.edges for model in models]) >= STABLE


@pytest.mark.parametrize("kind", ["counts", "survey weights", "few gaps", "many gaps"])
def test_weights_and_gaps_neither_hide_links_nor_invent_them(people, kind):
    table, rng, options = people(4000), np.random.default_rng(1), {}
    if kind == "counts":
        table, options = table.group_by(pl.all(), maintain_order=True).len(), {"weights": "len"}
    elif kind == "survey weights":
        options = {"weights": rng.uniform(0.5, 1.5, 4000)}
    else:
        blank = pl.Series(rng.random(4000) < (0.05 if kind == "few gaps" else 0.3))
        table = table.with_columns(pl.when(~blank).then(pl.col("d", "e")))
    assert stable(cw.learn(table, method="greedy", bootstrap=8, **options)) == TRUE_LINKS


def test_a_rival_that_the_model_lacks_is_listed_and_the_two_share_the_rounds():
    rng = np.random.default_rng(0)
    # Each row comes with a twin in which left and right are swapped, so they explain the child equally well.
    left = rng.random(1000) < 0.5
    right, child = left ^ (rng.random(1000) < 0.05), left ^ (rng.random(1000) < 0.2)
    table = {"left": np.r_[left, right], "right": np.r_[right, left], "child": np.r_[child, child]}
    model = cw.learn(table, treewidth=1, bootstrap=40)
    [rival] = [each for each in model.stability.links if not each.in_model]
    [kept] = set(model.edges) - {("left", "right")}
    assert {rival.link, kept} == {("left", "child"), ("right", "child")}
    assert 0.3 < rival.frequency < 0.7
    assert rival.frequency + frequencies(model)[kept] == pytest.approx(1)
    assert [line.split()[-3:] for line in str(model).splitlines() if " – ".join(rival.link) in line] == [
        ["not", "in", "it"]
    ]


def test_the_seed_alone_decides_the_frequencies_and_the_model_is_untouched(people):
    table = people(250)
    one, two, other = (
        cw.learn(table, method="greedy", bootstrap=30, seed=seed, threads=threads)
        for seed, threads in [(1, 1), (1, 3), (2, 3)]
    )
    assert one.stability == two.stability != other.stability
    assert one.strengths == cw.learn(table, method="greedy", seed=1).strengths


def test_rounds_keep_to_the_limits(people):
    model = cw.learn(people(2000), method="greedy", bootstrap=6, required=[("d", "e")], forbidden=[("c", "d")])
    assert frequencies(model)["d", "e"] == 1
    assert ("c", "d") not in frequencies(model)


def test_the_table_is_encoded_once(people, monkeypatch):
    calls, encode = [], reading.encode_table
    monkeypatch.setattr(reading, "encode_table", lambda *arguments: calls.append(1) or encode(*arguments))
    cw.learn(people(300), method="greedy", bootstrap=5)
    assert calls == [1]


def test_the_rounds_get_only_a_part_of_the_time_limit(people, monkeypatch):
    allowed, search = [], bootstrap.find_structure
    monkeypatch.setattr(bootstrap, "find_structure", lambda *each: allowed.append(each[2].left()) or search(*each))
    cw.learn(people(300), method="greedy", bootstrap=4, time_limit=1000, threads=1)
    assert len(allowed) == 4
    assert 500 < sum(allowed) < 1000


def test_stability_is_saved_with_the_model(people, tmp_path):
    model = cw.learn(people(300), method="greedy", bootstrap=7)
    model.save(tmp_path / "a.json")
    assert cw.load(tmp_path / "a.json").stability == model.stability


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"a": [0, 1, 0], "b": [1, 1, 0]}, {}, "at least 4 rows"),
        ({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}, {"weights": [0.4, 0.1, 0.1, 0.4]}, "exact distribution"),
        ({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}, {"bootstrap": -1}, "bootstrap"),
    ],
)
def test_what_cannot_be_resampled_is_refused(table, options, message):
    with pytest.raises(cw.CliquewiseError, match=message):
        cw.learn(table, **{"bootstrap": 5} | options)
