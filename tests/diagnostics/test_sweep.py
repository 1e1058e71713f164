from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import cliquewise as cw


def test_each_trial_is_the_model_that_learn_gives_at_that_width(people):
    train, test = people(3000), people(1000, seed=1)
    result = cw.sweep(train, held_out=test, widths=[2, 0, 1], method="greedy")
    models = [cw.learn(train, treewidth=width, method="greedy") for width in range(3)]
    best = models[2].log_likelihood(test)
    for width, (trial, model) in enumerate(zip(result.trials, models, strict=True)):
        logs = model.log_likelihood(test)
        assert (trial.treewidth, trial.links, trial.cells) == (width, len(model.edges), model.cells)
        assert trial.log_likelihood == pytest.approx(logs.mean())
        assert trial.standard_error == pytest.approx((best - logs).std(ddof=1) / np.sqrt(1000))
        assert trial.query_seconds > 0
    assert (result.recommended, result.training_rows, result.held_out_rows) == (2, 3000, 1000)


@pytest.mark.parametrize(("columns", "width"), [("ae", 0), ("cde", 1), ("abcde", 2)])
def test_the_true_width_is_recommended_and_the_sweep_stops_soon_after(people, columns, width):
    result = cw.sweep(people(4000).select(list(columns)))
    assert (result.recommended, result.training_rows, result.held_out_rows) == (width, 3200, 800)
    assert [trial.treewidth for trial in result.trials] == list(range(width + 2))
    assert f"Width {width} is recommended" in str(result)


def test_a_narrower_model_wins_while_it_is_within_one_standard_error(people):
    result = cw.sweep(people(3000), held_out=people(12, seed=3), widths=[1, 2], method="greedy")
    narrow, wide = result.trials
    assert 0 < wide.log_likelihood - narrow.log_likelihood < narrow.standard_error
    assert result.recommended == 1


def test_held_out_rows_are_not_learned_from():
    noise = np.random.default_rng(0).integers(0, 2, (150, 12))
    result = cw.sweep(noise, widths=[0, 5], method="greedy", score="entropy", held_out=0.5)
    assert result.trials[1].log_likelihood < result.trials[0].log_likelihood - 1


@pytest.mark.parametrize("counts", [True, False])
def test_weighted_rows_are_split_too(people, counts):
    table = people(4000)
    if counts:
        table = table.group_by(pl.all(), maintain_order=True).len("w")
    else:
        table = table.with_columns(w=np.random.default_rng(0).uniform(0.5, 1.5, 4000))
    result = cw.sweep(table, weights="w", method="greedy")
    assert (result.recommended, result.trials[0].cells) == (2, 11)
    assert result.held_out_rows == pytest.approx(800, abs=80)


def test_rows_that_only_learning_skips_do_not_shift_the_split(people, tmp_path):
    table = people(500)
    (tmp_path / "a.csv").write_text(table[:200].write_csv() + ",,,,\n" + table[200:].write_csv())
    from_file, from_frame = (cw.sweep(each, widths=[1]).trials[0] for each in (tmp_path / "a.csv", table))
    assert from_file.log_likelihood == pytest.approx(from_frame.log_likelihood)


def test_required_links_set_the_least_width(people):
    assert cw.sweep(people(500), required=[("a", "e")], method="greedy").trials[0].treewidth == 1


def test_the_plot_has_a_point_for_each_width_and_marks_the_recommended_one(people, tmp_path):
    result = cw.sweep(people(3000), method="greedy")
    result.draw(tmp_path / "a.svg")
    *points, ring = ElementTree.parse(tmp_path / "a.svg").findall("{*}circle")
    heights = [-float(point.get("cy")) for point in points]
    assert np.corrcoef(heights, [trial.log_likelihood for trial in result.trials])[0, 1] > 0.9999
    assert ring.get("cx") == points[result.recommended].get("cx")
    with pytest.raises(cw.CliquewiseError, match=".svg"):
        result.draw(tmp_path / "a.png")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"treewidth": 2}, "takes no treewidth"),
        ({"metod": "greedy"}, "method"),
        ({"widths": 3}, "a list of whole numbers"),
        ({"widths": [1, -1]}, "Each width"),
        ({"held_out": 1}, "held_out"),
        ({"held_out": 0.001}, "too few rows"),
        ({"held_out": {"a": [None], "b": [None]}}, "nothing to judge"),
        ({"weights": np.full(100, 0.01)}, "exact distribution"),
    ],
)
def test_a_bad_sweep_is_refused(people, options, message):
    with pytest.raises(cw.CliquewiseError, match=message):
        cw.sweep(people(100), **options)
