import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import estimator_checks

import cliquewise as cw
from cliquewise.estimators import MarkovNetworkClassifier, MarkovNetworkDensity, MarkovNetworkImputer, MixtureRegressor

ESTIMATORS = [MarkovNetworkClassifier, MarkovNetworkImputer, MarkovNetworkDensity, MixtureRegressor]


def expected_failures(estimator):
    reason = "Classes start at random rows, so weights equal repeated rows in distribution, not digit for digit."
    names = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    return dict.fromkeys(names, reason) if isinstance(estimator, MixtureRegressor) else {}


@estimator_checks.parametrize_with_checks([kind() for kind in ESTIMATORS], expected_failed_checks=expected_failures)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_scikit_learns_checks_of_feature_names(kind):
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind())


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_scikit_learns_checks_of_output(library):
    getattr(estimator_checks, f"check_set_output_transform_{library}")("imputer", MarkovNetworkImputer())


@pytest.fixture(scope="module")
def shoppers():
    """Text, numbers and gaps. Whether a row buys follows from its region nine times in ten."""
    rng = np.random.default_rng(0)
    north = rng.random(600) < 0.5
    table = pd.DataFrame(
        {
            "class": np.where(north, "north", "south"),
            "coat": pd.Categorical(np.where(north, "wool", "linen")),
            "spend": rng.normal(50 + 30 * north, 10),
        },
        index=rng.permutation(600),
    )
    return table.mask(rng.random(table.shape) < 0.15), np.where(north ^ (rng.random(600) < 0.1), "buys", "leaves")


@pytest.mark.parametrize("form", [lambda table: table, pl.from_pandas, pd.DataFrame.to_numpy])
def test_the_classifier_takes_raw_tables_and_gives_the_models_posterior(shoppers, form):
    table, buys = form(shoppers[0]), shoppers[1]
    classifier = MarkovNetworkClassifier().fit(table, buys)
    assert classifier.score(table, buys) > 0.85
    given = dict(zip(classifier.model_.variables, shoppers[0].iloc[3]))
    posterior = classifier.model_.query(classifier.target_, given).table
    np.testing.assert_allclose(classifier.predict_proba(table)[3], posterior)


def test_a_pipeline_in_a_parallel_grid_search(shoppers):
    imputer = MarkovNetworkImputer(bins=2, options={"exclude": ["spend"]})
    words = make_pipeline(imputer, MarkovNetworkClassifier(method="greedy"))
    search = GridSearchCV(words, {"markovnetworkclassifier__treewidth": [0, 2]}, cv=2, n_jobs=2, error_score="raise")
    unlinked, linked = search.fit(*shoppers).cv_results_["mean_test_score"]
    assert unlinked < 0.6 < 0.85 < linked
    search = GridSearchCV(MarkovNetworkDensity(), {"treewidth": [0, 1]}, cv=2, n_jobs=2, error_score="raise")
    assert search.fit(shoppers[0]).best_params_ == {"treewidth": 1}
    assert list(search.best_estimator_.sample(5, random_state=0).dtypes == "category") == [True, True, False]


def test_the_imputer_fills_only_gaps_and_feeds_other_estimators(shoppers):
    table, buys = shoppers
    imputer = MarkovNetworkImputer().fit(table)
    filled = imputer.transform(table)
    assert filled.notna().all(axis=None)
    pd.testing.assert_frame_equal(filled.mask(table.isna()), table)
    with pytest.warns(UserWarning, match="feature names"):
        assert (imputer.transform(table.to_numpy()) == filled.to_numpy()).all()
    words = table[["class", "coat"]]
    pipeline = make_pipeline(MarkovNetworkImputer(), OneHotEncoder(), LogisticRegression())
    assert pipeline.fit(words, buys).score(words, buys) > 0.85


def test_many_rare_classes_are_neither_binned_nor_pooled():
    classes = np.repeat(np.arange(40), 2)
    classifier = MarkovNetworkClassifier(options={"types": "label"}, criterion="entropy").fit(classes[:, None], classes)
    assert (classifier.predict(classes[:, None]) == classes).all()


def test_with_no_usable_feature_or_an_impossible_row_the_prior_answers():
    identifiers = pd.DataFrame({"who": [f"person {each}" for each in range(40)]})
    classifier = MarkovNetworkClassifier(smoothing=0).fit(identifiers, [0, 1, 1, 1] * 10)
    np.testing.assert_allclose(classifier.predict_proba(identifiers[:1]), [[0.25, 0.75]])
    classifier.fit([[0, 0], [1, 1], [1, 1], [1, 1]] * 10, [0, 1, 1, 1] * 10)
    np.testing.assert_allclose(classifier.predict_proba([[0, 1], [0, 0]]), [[0.25, 0.75], [1, 0]])


def test_weights_that_sum_to_one_are_still_a_sample():
    noise = np.random.default_rng(0).integers(2, size=(200, 6))
    boosted = AdaBoostClassifier(MarkovNetworkClassifier(), n_estimators=1).fit(noise[:, 1:], noise[:, 0])
    unweighted = MarkovNetworkClassifier().fit(noise[:, 1:], noise[:, 0]).model_
    assert boosted.estimators_[0].model_.edges == unweighted.edges
    assert boosted.estimators_[0].model_.search.score == pytest.approx(unweighted.search.score)


def test_the_regressors_weights_count_as_repeated_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 1))
    raised = np.arange(400) % 2
    y = x[:, 0] + raised + 0.5 * rng.normal(size=400)
    found = MixtureRegressor().fit(x, y, sample_weight=1 + 8 * raised).predict([[-1.0], [1.0]])
    assert found == pytest.approx([-0.1, 1.9], abs=0.15)


def test_options_reach_learn(shoppers):
    density = MarkovNetworkDensity(criterion="aic", bins=3, missing="state", options={"forbidden": [("class", "coat")]})
    model = density.fit(shoppers[0]).model_
    assert (model.search.score_name, len(model.states["spend"])) == ("aic", 4)
    assert ("class", "coat") not in model.edges
    with pytest.raises(cw.CliquewiseError, match="may not hold 'bins'"):
        MarkovNetworkDensity(options={"bins": 3}).fit(shoppers[0])
