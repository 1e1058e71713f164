from itertools import combinations

import numpy as np
import polars as pl
import pytest

import cliquewise as cw

TRUTH = [("a", "b", "c"), ("c", "d")]


def with_gaps(table, seed):
    rng = np.random.default_rng(seed)
    return table.select(pl.when(pl.Series(rng.random(len(table)) > 0.15)).then(name) for name in table.columns)


@pytest.mark.parametrize("seed", range(3))
def test_every_pair_agrees_with_counting_and_asking_one_by_one(people, seed):
    table = with_gaps(people(400, seed), seed)
    model = cw.fit(people(300, seed + 5), [("a", "b"), ("b", "d"), ("c", "e")])
    result = cw.check(model, table, pairs=99)
    assert sorted(each.pair for each in result.pairs) == list(combinations("abcde", 2))
    for each in result.pairs:
        rows, joint = table.select(each.pair).drop_nulls().rows(), model.query(each.pair)
        seen, due = np.array([[rows.count(cell) / len(rows), joint[cell]] for cell in joint]).T
        assert each.divergence == pytest.approx(sum(p * np.log(p / q) for p, q in zip(seen, due) if p))
        assert each.distance == pytest.approx(np.abs(seen - due).sum() / 2)
        assert (each.observed, each.expected) == pytest.approx(
            (rows.count(each.states), len(rows) * joint[each.states])
        )
        assert each.linked == (each.pair in model.edges)
    order = [(each.beyond_chance, each.divergence) for each in result.pairs]
    assert order == sorted(order, reverse=True)


@pytest.mark.parametrize("seed", range(3))
def test_the_least_likely_rows_and_their_cells_agree_with_asking_one_by_one(people, seed):
    model, table = cw.fit(people(500), TRUTH), with_gaps(people(200, seed), seed)
    logs, result = model.log_likelihood(table), cw.check(model, table, rows=6)
    assert [each.log_likelihood for each in result.rows] == pytest.approx(np.sort(logs)[:6])
    for each in result.rows:
        known = {name: cell for name, cell in table.row(each.row - 1, named=True).items() if cell is not None}
        asked = {name: model.query(name, {k: v for k, v in known.items() if k != name}) for name in known}
        posterior = asked[each.variable]
        assert each.log_likelihood == pytest.approx(logs[each.row - 1])
        assert each.probability == pytest.approx(min(asked[name][known[name]] for name in known))
        assert (each.state, each.likeliest) == (known[each.variable], max(posterior, key=posterior.get))
        assert each.probability == pytest.approx(posterior[each.state])


def test_a_link_that_the_model_lacks_fits_worst_and_the_true_model_passes(people):
    table = people(3000)
    assert cw.check(cw.fit(table, TRUTH), table).pairs_beyond_chance == 0
    worst = cw.check(cw.fit(table, TRUTH[:1]), table).pairs[0]
    assert (worst.pair, worst.linked, worst.beyond_chance) == (("c", "d"), False, True)


def test_counts_stand_for_rows(people):
    table = people(1000)
    model = cw.fit(table, TRUTH[1:])
    plain, counted = cw.check(model, table), cw.check(model, table.group_by(pl.all()).len(), weights="len")
    assert counted.log_likelihood == pytest.approx(plain.log_likelihood)
    assert [each.divergence for each in counted.pairs] == pytest.approx([each.divergence for each in plain.pairs])
    assert counted.pairs_beyond_chance == plain.pairs_beyond_chance > 0


def test_empty_rows_keep_their_numbers_and_stay_out_of_the_average():
    result = cw.check(cw.from_factors([("a", [1, 3])]), {"a": [None, 1, None, 0]})
    assert [each.row for each in result.rows] == [4, 2]
    assert result.log_likelihood == pytest.approx(np.log([0.25, 0.75]).mean())


def test_impossible_rows_come_first_even_when_no_one_cell_is_to_blame():
    model = cw.from_factors([(("a", "b"), np.eye(2)), (("c", "d"), np.eye(2))])
    result = cw.check(model, {"a": [0, 0, 0], "b": [0, 1, 0], "c": [0, 0, 1], "d": [0, 1, 0]})
    blamed = [(each.row, each.variable, each.probability) for each in result.rows]
    assert blamed == [(2, "b", 0), (3, "c", 0), (1, "a", 1)]
    assert result.pairs[0].divergence == np.inf
    assert "impossible" in str(result)


def test_names_print_as_they_are_but_cannot_steer_a_terminal():
    table = {"שלום": [0, 1, 1], "\x1b[2J": [0, 1, 0]}
    text = str(cw.check(cw.fit(table, []), table))
    assert "שלום – \\x1b[2J" in text
    assert "\x1b" not in text


def test_too_many_states_are_refused_for_pairs_but_not_for_rows():
    model, table = cw.from_factors([("a", np.ones(10_000)), ("b", [1, 9])]), {"a": [5, 6], "b": [1, 0]}
    with pytest.raises(cw.TooLargeError, match="pairs=0"):
        cw.check(model, table)
    assert cw.check(model, table, pairs=0).rows[0].row == 2


def test_a_bad_check_is_refused(people):
    table = people(50)
    with pytest.raises(cw.CliquewiseError, match="model must be a model"):
        cw.check("model.json", table)
    with pytest.raises(cw.CliquewiseError, match="rows"):
        cw.check(cw.fit(table, []), table, rows=-1)
    with pytest.raises(cw.CliquewiseError, match="nothing to judge"):
        cw.check(cw.fit(table, []), table.clear())
