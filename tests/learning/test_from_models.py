import numpy as np
import pytest
from oracle import cell_table, margin
from scipy.special import rel_entr
from scipy.stats import entropy

import cliquewise as cw
from cliquewise.inference.model_source import ModelSource

pytestmark = pytest.mark.usefixtures("short_runs")


def loopy_model(seed):
    """With zeros, and its joint table."""
    rng = np.random.default_rng(seed)
    cards, scopes = rng.integers(2, 4, 7), [rng.permutation(7)[: rng.integers(2, 4)].tolist() for _ in range(7)]
    tables = [rng.gamma(1, 1, cards[scope]) * (rng.random(cards[scope]) > 0.1) for scope in scopes]
    joint = np.einsum(np.ones(cards), range(7), *[part for pair in zip(tables, scopes) for part in pair], range(7))
    factors = [([f"x{each}" for each in scope], table) for scope, table in zip(scopes, tables)]
    return cw.from_factors(factors, {f"x{at}": range(card) for at, card in enumerate(cards)}), joint / joint.sum()


class Table:
    def __init__(self, joint):
        self.joint, self.states = joint, {f"x{at}": range(card) for at, card in enumerate(joint.shape)}

    def marginal(self, variables):
        return margin(self.joint, [int(name[1:]) for name in variables])


class TableWithEntropy(Table):
    def entropy(self):
        return entropy(self.joint.ravel())


@pytest.mark.parametrize("seed", range(8))
def test_a_model_gives_the_marginals_of_its_joint(seed):
    model, joint = loopy_model(seed)
    rng = np.random.default_rng(seed)
    sets = [(*shared, other) for shared in [(), (3,), (6, 1)] for other in (0, 2, 4, 5)]
    sets += [tuple(rng.permutation(7)[:size].tolist()) for size in (2, 3, 4, 5, 7)]
    expected = np.concatenate([margin(joint, members).ravel() for members in sets])
    assert ModelSource(model._model).counts(sets) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("method", ["auto", "greedy", "chow-liu", "anneal", "windmill", "exact", "ilp", "kutato"])
def test_each_learner_treats_a_model_like_its_joint_table(method):
    source, joint = loopy_model(1)
    options = {"method": method, "treewidth": 2}
    expected = cw.learn(cell_table(joint), weights="w", **options).search.score
    for data in (source, TableWithEntropy(joint)):
        model = cw.learn(data, **options)
        assert model.search.score == pytest.approx(expected, abs=1e-8)
        loss = rel_entr(joint.ravel(), np.exp(model.log_likelihood(cell_table(joint)))).sum()
        assert (model.search.divergence.kl, model.search.divergence.i_map) == (pytest.approx(loss), False)


def test_enough_width_gives_a_certified_i_map(command):
    loopy_model(2)[0].save("source.json")
    command("learn", "source.json", "-o", "model.json")
    assert "KL divergence from the source: 0.000000 nats; a certified I-map" in command("show", "model.json")


def test_no_verdict_is_given_without_the_sources_entropy():
    assert cw.learn(Table(loopy_model(0)[1]), method="greedy").search.divergence is None


def test_a_wrong_marginal_is_named():
    with pytest.raises(cw.CliquewiseError, match="sums to 2"):
        cw.learn(Table(2 * loopy_model(0)[1]))


def test_samples_are_drawn_only_when_asked_for_and_the_loss_stays_exact():
    source, joint = loopy_model(3)
    model = cw.learn(source, samples=2000, treewidth=2)
    loss = rel_entr(joint.ravel(), np.exp(model.log_likelihood(cell_table(joint)))).sum()
    assert (model.search.score_name, model.search.divergence.kl) == ("ebic", pytest.approx(loss))


def test_the_estimated_loss_agrees_with_the_exact_one(data):
    source = cw.load(data / "networks" / "water.bif")
    with pytest.warns(cw.Notice, match="rows drawn from it"):
        model = cw.learn(source, treewidth=1, memory_limit="2MB")
    rows, estimate = source.sample(200_000, seed=1), model.search.divergence
    loss = (source.log_likelihood(rows) - model.log_likelihood(rows)).mean()
    assert abs(estimate.kl - loss) < 5 * estimate.standard_error < 0.1


def test_a_network_too_wide_for_the_limit_is_sampled(data):
    with pytest.warns(cw.Notice, match="the loss is an estimate"):
        model = cw.learn(data / "networks" / "link.bif", treewidth=2, method="greedy", memory_limit="100MB")
    assert 0 < model.search.divergence.standard_error < model.search.divergence.kl / 10
    assert "(from samples)" in str(model)


def test_alarm_thinned_to_each_width(data):
    models = [cw.learn(data / "networks" / "alarm.bif", treewidth=width, method="greedy") for width in (1, 2, 3, None)]
    losses = [model.search.divergence.kl for model in models]
    assert losses == sorted(losses, reverse=True)
    assert [model.search.divergence.i_map for model in models] == [False, False, False, True]
