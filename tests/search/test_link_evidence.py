"""The default search's kernels, held to plain linear algebra and to scipy."""

import math

import networkx as nx
import numpy as np
import pytest
from scipy import stats

from cliquewise.data.dataset import table_dataset
from cliquewise.kernels.evidence import Prior
from cliquewise.kernels.link_sampler import add_decisive
from cliquewise.kernels.regressions import Moments
from cliquewise.runtime.clock import Deadline
from cliquewise.scoring.features import correlate
from cliquewise.scoring.latent import latent_correlations
from cliquewise.search.graph.count_tests import CountTests, Question
from cliquewise.search.graph.moments import moments_of
from cliquewise.search.graph.prior import evidence_of
from cliquewise.search.graph.sampler import Fixed, _Sampler, sample_graph
from cliquewise.tables.encode import encode_table


def dataset_of(table, **options):
    return table_dataset(encode_table(table, options))


@pytest.mark.parametrize("freedom", [1, 2, 4, 9, 100])
def test_a_bayes_factor_is_a_ratio_of_chi_squared_densities(freedom):
    strengths = np.array([2.0, 5.0, 12.0])
    weights = np.array([0.2, 0.5, 0.3])
    statistics = freedom * np.array([0.2, 1, 2]) + [0, 5, 60]
    densities = stats.ncx2.pdf(statistics[:, None], freedom, strengths**2 * freedom**0.3) @ weights
    expected = np.log(densities) - stats.chi2.logpdf(statistics, freedom)
    found = evidence_of(statistics / 2, np.full(3, float(freedom)), Prior(strengths, np.log(weights), np.zeros(4)))
    assert found == pytest.approx(expected, abs=1e-6 if freedom == 1 else 0.3)


def brute_gain(correlations, blocks, neighbours, variable, other, rows):
    """From the inverse of the block of the pair and of the neighbours that stand between them."""
    around = neighbours[variable] - {other}
    beyond = nx.Graph(dict(enumerate(neighbours))).subgraph(set(range(len(blocks))) - around - {variable})
    reach = nx.node_connected_component(beyond, other)
    members = [variable, other, *(each for each in around if neighbours[each] & reach)]
    features = np.concatenate([blocks[member] for member in members])
    inverse = np.linalg.inv(correlations[np.ix_(features, features)])
    down, across = len(blocks[variable]), len(blocks[other])
    first, second = slice(down), slice(down, down + across)
    roots = [np.linalg.inv(np.linalg.cholesky(inverse[part, part])) for part in (first, second)]
    squares = (roots[0] @ inverse[first, second] @ roots[1].T) ** 2
    return (rows - len(features) + 0.5) / 2 * -np.log1p(-squares).sum()


@pytest.mark.parametrize("seed", range(5))
def test_the_regressions_that_were_kept_up_are_those_worked_out_afresh(seed):
    """After hundreds of additions and removals."""
    rng = np.random.default_rng(seed)
    first = np.cumsum([0, *rng.integers(1, 4, 6)])
    blocks = np.split(np.arange(first[-1]), first[1:-1])
    values = rng.normal(size=(400, first[-1])) + 0.3 * rng.normal(size=(400, 1))
    values = np.hstack([np.linalg.qr(values[:, block] - values[:, block].mean(axis=0))[0] for block in blocks])
    correlations = (values.T @ values).astype(np.float32)
    ones = np.ones(first[-1])
    moments = Moments(correlations[None], first, 0 * ones, 3 * ones, ones, np.empty((0, 0), np.float32), 400.0)
    required = {(a, b) for a in range(6) for b in range(a + 1, 6) if rng.random() < 0.4}
    links = sample_graph(moments, Fixed(frozenset(required), frozenset()), seed, Deadline(), 1.0).links()
    neighbours = [{sum(link) - each for link in links if each in link} for each in range(6)]
    assert required <= links.keys()
    for (a, b), gain in links.items():
        sides = [brute_gain(correlations.astype(float), blocks, neighbours, *ends, 400) for ends in ((a, b), (b, a))]
        assert gain == pytest.approx(np.mean(sides), rel=0.01, abs=0.02)  # less a little for misfit


def test_polychoric_correlations_undo_the_steps():
    rng = np.random.default_rng(0)
    true = np.array([[1, 0.8, -0.4], [0.8, 1, -0.2], [-0.4, -0.2, 1]])
    scores = rng.multivariate_normal(np.zeros(3), true, 100_000)
    table = {"a": np.digitize(scores[:, 0], [0, 1]), "b": np.digitize(scores[:, 1], [-1, -0.5, 0]), "c": scores[:, 2]}
    features = correlate(dataset_of(table), [0] * 3, 32)
    latent = np.empty((3, 3), np.float32)
    latent_correlations(features, latent)
    assert latent[np.triu_indices(3, 1)] == pytest.approx(true[np.triu_indices(3, 1)], abs=0.01)
    assert features.correlations[0, 1] < 0.65


def ask(table, members, modifiers=()):
    dataset = dataset_of(table, types="label")
    return CountTests(dataset, dataset.source, 1).ask([Question(members, modifiers)])


def test_two_states_get_the_mantel_haenszel_test():
    from statsmodels.stats.contingency_tables import StratifiedTable

    rng = np.random.default_rng(0)
    stratum, a = rng.integers(30, size=20_000), rng.integers(2, size=20_000)
    b = (rng.random(20_000) < 0.48 + 0.03 * a).astype(int)
    expected = StratifiedTable.from_data(0, 1, 2, np.column_stack([a, b, stratum])).test_null_odds().statistic
    answers = ask({"s": stratum, "a": a, "b": b}, (0, 1, 2))
    assert (2 * answers.gain[0], answers.freedom[0]) == pytest.approx((expected, 1), rel=1e-3)


def test_one_coincidence_of_rare_states_gains_what_its_likelihood_does():
    rows = np.arange(2000)
    answers = ask({"a": rows < 10, "b": (rows >= 9) & (rows < 19)}, (0, 1))
    assert answers.gain[0] == pytest.approx(math.log(1 / 0.05) - 0.95, rel=0.05)  # Pearson's would be 9


def test_an_association_that_changes_sign_shows_as_a_change():
    a, b = np.random.default_rng(0).integers(2, size=(2, 1000))
    answers = ask({"c": a ^ b, "a": a, "b": b}, (0, 1, 2), (0,))
    assert answers.gain[0] < 3
    assert answers.change_gain[0] > 400


@pytest.mark.parametrize(("states", "rows"), [(3, 300), (12, 300), (40, 1000)])
def test_the_count_test_is_not_too_bold_in_sparse_strata(states, rows):
    rng = np.random.default_rng(0)
    stratum = rng.integers(6, size=rows)
    table = {"s": stratum} | {f"x{at}": (rng.geometric(3 / (states + 3), rows) + stratum) % states for at in range(30)}
    dataset = dataset_of(table, types="label", min_count=0)
    questions = [Question((0, a, b), ()) for a in range(1, 31) for b in range(1, a)]
    answers = CountTests(dataset, dataset.source, 1).ask(questions)
    p_values = stats.chi2.sf(2 * answers.gain, answers.freedom)
    assert (p_values < 0.01).mean() < 0.025
    assert 0.2 < np.median(p_values) < 0.8


@pytest.mark.parametrize("seed", range(3))
def test_the_gains_that_the_sampler_keeps_are_those_of_the_present_graph(seed):
    """The links are weak, so that neighbours come and go."""
    rng = np.random.default_rng(seed)
    moments = moments_of(dataset_of(rng.normal(size=(200, 12)) + 0.7 * rng.normal(size=(200, 1))))
    sampler = _Sampler(moments, Fixed(frozenset(), frozenset()), seed)
    sampler.screen()
    candidates = sampler.candidates
    every_pair = np.arange(len(candidates.ends))
    graphs = set()
    for _ in range(20):
        sampler.sweep()
        graphs.add(candidates.linked.tobytes())
        add_decisive(sampler.chain, every_pair, np.inf)
        kept = candidates.gains.copy()
        assert candidates.signatures.any()
        candidates.signatures[:] = 0
        add_decisive(sampler.chain, every_pair, np.inf)
        assert candidates.gains == pytest.approx(kept, abs=1e-6)
    assert len(graphs) > 10
