"""Hierarchical smoothing, and choices made on held-out rows."""

from functools import reduce

import numpy as np
import pytest
from oracle import cell_table, counted, dependent_rows
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

import cliquewise as cw
from cliquewise.kernels.logits import WORK_ROWS, fit_effects

pytestmark = pytest.mark.usefixtures("short_runs")


def logistic_rows(seed, rows):
    """Nine columns, each a little swayed by all those before it: wide, but with no interactions."""
    slopes, rng, codes = (
        np.random.default_rng(0).normal(0, 0.5, (9, 9)),
        np.random.default_rng(seed),
        np.zeros((rows, 9), int),
    )
    for child in range(9):
        codes[:, child] = rng.random(rows) < expit((2 * codes[:, :child] - 1) @ slopes[child, :child])
    return codes


@pytest.mark.parametrize("seed", range(6))
def test_the_kernel_finds_the_most_probable_effects(seed):
    rng = np.random.default_rng(seed)
    cards, states = rng.integers(2, 4, seed % 4), int(rng.integers(2, 4))
    bases = [rng.normal(size=(card, card)) for card in cards]
    design = reduce(np.kron, bases, np.ones((1, 1)))
    counts, precision = rng.poisson(2, (len(design), states)).astype(float), rng.uniform(0.3, 3, len(design) * states)

    def loss(effects):
        return -(counts * log_softmax(design @ effects.reshape(-1, states), axis=1)).sum() + precision @ effects**2 / 2

    effects, packed = np.zeros(counts.size), np.concatenate([[], *(basis.ravel() for basis in bases)])
    fit_effects(
        counts.ravel(), cards, states, packed, precision, 2000, 1e-12, effects, np.zeros((WORK_ROWS, counts.size))
    )
    assert loss(effects) == pytest.approx(minimize(loss, np.zeros(counts.size)).fun, abs=1e-6)


def test_the_result_is_a_positive_distribution_that_many_rows_decide():
    codes = dependent_rows(np.random.default_rng(0), [2, 3, 4, 2], 3000)
    counts, clique = counted(codes) + 1, [["x0", "x1", "x2", "x3"]]
    few = np.exp(cw.fit(codes[:10], clique, smoothing="hierarchical").log_likelihood(cell_table(counts)))
    assert (few.sum(), few.min() > 0) == (pytest.approx(1), True)
    many = cw.fit(cell_table(1000 * counts), clique, weights="w", smoothing="hierarchical")
    assert np.exp(many.log_likelihood(cell_table(counts))) == pytest.approx(counts.ravel() / counts.sum(), rel=0.02)


def test_the_order_of_labels_changes_nothing():
    codes, clique = dependent_rows(np.random.default_rng(0), [3, 4, 3], 200), [["x0", "x1", "x2"]]
    relabelled = (codes + 1) % [3, 4, 3]
    first, second = (
        cw.fit(each, clique, smoothing="hierarchical").log_likelihood(each) for each in (codes, relabelled)
    )
    assert first == pytest.approx(second, abs=0.02)


def test_wide_cliques_pay_once_they_are_shrunk():
    train, test = logistic_rows(1, 800), logistic_rows(2, 20_000)
    wide, narrow = cw.learn(train, score="predictive"), cw.learn(train, score="ebic")
    assert wide.treewidth > narrow.treewidth
    rivals = [narrow, *(cw.fit(train, wide, smoothing=size) for size in (1, 10, 100))]
    assert wide.log_likelihood(test).mean() > max(each.log_likelihood(test).mean() for each in rivals) + 0.01
    assert cw.learn(train, score="ebic", smoothing="hierarchical").edges == narrow.edges


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("method", ["auto", "greedy"])
def test_validation_beats_the_usual_score_and_records_its_choices(method, gaps, tmp_path):
    train, test = logistic_rows(1, 1000), logistic_rows(2, 20_000)
    train = np.where(np.random.default_rng(0).random(train.shape) < gaps, np.nan, train)
    model = cw.learn(train, validation=0.25, treewidth=4, method=method)
    assert model.log_likelihood(test).mean() > cw.learn(train, method=method, score="ebic").log_likelihood(test).mean()
    assert model.treewidth <= model.search.choices["width"] <= 4
    assert {"penalty", "smoothing", "log_likelihood"} <= model.search.choices.keys()
    model.save(tmp_path / "model.json")
    assert cw.load(tmp_path / "model.json").search == model.search


def test_validation_runs_after_the_bins_are_chosen():
    scores = np.random.default_rng(0).normal(size=(3000, 3)).cumsum(axis=1)
    model = cw.learn(scores, bins="auto", validation=0.2)
    assert "log_likelihood" in model.search.choices
    assert min(map(len, model.states.values())) > 5


def test_validation_keeps_trends_where_they_predict_better_than_tables():
    rng = np.random.default_rng(0)
    train, test = (rng.normal(size=(rows, 6)) @ np.triu(np.ones((6, 6)) + np.eye(6)) for rows in (400, 2000))
    trends, tables = (cw.learn(train, bins=12, validation=0.2, score=score) for score in (None, "predictive"))
    assert (trends.search.score_name, tables.search.score_name) == ("ebic", "predictive")
    assert trends.log_likelihood(test).mean() > tables.log_likelihood(test).mean() + 0.1


def test_the_last_fit_has_all_the_rows_and_a_number_for_smoothing_is_kept():
    train, held = logistic_rows(1, 600), logistic_rows(2, 300)
    both = np.vstack([train, held])
    for model in (cw.learn(train, validation=held, smoothing=2), cw.learn(both, validation=0.3, smoothing=2)):
        assert model.search.choices["smoothing"] == 2
        assert model.log_likelihood(both) == pytest.approx(cw.fit(both, model, smoothing=2).log_likelihood(both))


def test_noise_is_not_fitted():
    rng = np.random.default_rng(0)
    model = cw.learn(rng.integers(3, size=(1500, 12)), validation=0.3)
    assert model.log_likelihood(rng.integers(3, size=(20_000, 12))).mean() > -12 * np.log(3) - 0.02


def test_validation_needs_rows_with_every_column():
    train = logistic_rows(1, 100)
    for data, validation, message in [
        (train, cell_table(np.ones((2, 2))), "no column 'x2'"),
        (train[:2], 0.1, "too few rows"),
        (cw.learn(train), 0.2, "validation"),
    ]:
        with pytest.raises(cw.CliquewiseError, match=message):
            cw.learn(data, validation=validation)
