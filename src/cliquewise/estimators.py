"""A classifier, a regressor, an imputer and a density estimator for scikit-learn.

Each takes an array or a frame as it is, with text, numbers and gaps, and keeps what it learned in `model_`.
"""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, hstack, issparse

from cliquewise.api.learn import learn
from cliquewise.api.mixture import learn_mixture
from cliquewise.data.weights import checked_weights, is_distribution
from cliquewise.errors import CliquewiseError
from cliquewise.runtime.text import unused_name
from cliquewise.tables.inputs import open_table
from cliquewise.tables.sparse.table import as_sparse

try:
    from sklearn.base import (
        BaseEstimator,
        ClassifierMixin,
        DensityMixin,
        OneToOneFeatureMixin,
        RegressorMixin,
        TransformerMixin,
    )
    from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("The estimators need scikit-learn. Install it with: pip install 'cliquewise[sklearn]'") from error

__all__ = ["MarkovNetworkClassifier", "MarkovNetworkDensity", "MarkovNetworkImputer", "MixtureRegressor"]


def _seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31))


class _Learner(BaseEstimator):
    """The parameters are those of `learn`, whose `score` is `criterion` here. `options` is a dict of any others.

    With `mixture=True` they are those of `learn_mixture`.
    """

    def __init__(
        self,
        *,
        treewidth: int | None = None,
        method: str = "auto",
        criterion: str | None = None,
        smoothing: float | str | None = None,
        validation: float | None = None,
        bins: Any = None,
        missing: str = "unknown",
        time_limit: float | None = None,
        random_state: Any = 0,
        threads: int | None = None,
        options: dict[str, Any] | None = None,
        mixture: bool = False,
    ) -> None:
        self.mixture = mixture
        self.treewidth = treewidth
        self.method = method
        self.criterion = criterion
        self.smoothing = smoothing
        self.validation = validation
        self.bins = bins
        self.missing = missing
        self.time_limit = time_limit
        self.random_state = random_state
        self.threads = threads
        self.options = options

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.non_deterministic = self.time_limit is not None
        return tags

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{position}" for position in range(self.n_features_in_)]))

    def _table(self, X: Any, *, reset: bool = False) -> Any:
        """A frame with the names of the fit stays as it is, with its types. Anything else becomes an array."""
        if not reset:
            check_is_fitted(self)
        is_frame = hasattr(X, "columns")
        table = X if is_frame else check_array(X, "csr", dtype=None, ensure_all_finite=False, estimator=self)
        validate_data(self, table, reset=reset, skip_check_array=True)
        if issparse(table):
            return table
        return table if is_frame and list(getattr(X, "column_names", X.columns)) == self._names() else np.asarray(table)

    def _named(self, table: Any) -> Any:
        return dict(zip(self._names(), table.T)) if isinstance(table, np.ndarray) else table

    def _options(self, rows: int, sample_weight: Any) -> dict[str, Any]:
        options = self.get_params(deep=False)
        others = options.pop("options") or {}
        options |= {"score": options.pop("criterion", None), "seed": _seed(options.pop("random_state"))}
        if sample_weight is not None:
            options["weights"] = checked_weights(sample_weight, rows, "sample_weight")
            # To `learn`, weights that sum to 1 are an exact distribution. Boosting passes them for a sample.
            options["weights"] *= rows if is_distribution(options["weights"]) else 1
        if "epsilon" in others:
            raise CliquewiseError("An estimator reads its rows outside the model, so it takes no epsilon. Use learn.")
        if repeated := sorted(options.keys() & others.keys()):
            raise CliquewiseError(f"options may not hold {repeated[0]!r}, which the estimator sets itself.")
        return options | others

    def _learn(self, table: Any, options: dict[str, Any]) -> Any:
        if not options.pop("mixture", True):
            return learn(table, **options)
        unset = {"method": "auto", "score": None, "smoothing": None, "validation": None}
        if given := [name for name, default in unset.items() if options.pop(name, default) != default]:
            raise CliquewiseError(f"{given[0].replace('score', 'criterion')} is for a network, not a mixture.")
        return learn_mixture(table, **options)

    def _with_target(self, table: Any, target: np.ndarray) -> Any:
        if (sparse := as_sparse(table)) is not None:
            matrix = hstack([sparse._matrix, csr_array(target[:, None])], "csr")
            return replace(sparse, _matrix=matrix, _names=(*self._names(), self.target_), _library="numpy", _keys=None)
        if isinstance(table, np.ndarray):
            return self._named(table) | {self.target_: target}
        return open_table(table, {}, None).with_column(self.target_, target)

    def _learn_with_target(self, table: Any, target: np.ndarray, name: str, kind: str, sample_weight: Any) -> Any:
        self.target_ = unused_name(name, self._names())
        options = self._options(len(target), sample_weight)
        types = options.get("types") or {}
        types = dict.fromkeys(self._names(), types) if isinstance(types, str) else types
        options["types"] = {**types, self.target_: kind}
        if "columns" in options:
            options["columns"] = [*options["columns"], self.target_]
        return self._learn(self._with_target(table, target), options)


class _Unsupervised(_Learner):
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        table = self._table(X, reset=True)
        self.model_ = self._learn(table, self._options(table.shape[0], sample_weight))
        return self


class MarkovNetworkClassifier(ClassifierMixin, _Learner):
    """Learn one network of the features and the class, and predict the class from whichever cells a row has."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        table = self._table(X, reset=True)
        y = check_array(column_or_1d(y, warn=True), dtype=None, ensure_2d=False, input_name="y")
        check_consistent_length(table, y)
        check_classification_targets(y)
        self.classes_, classes = np.unique(y, return_inverse=True)
        self.model_ = self._learn_with_target(table, classes, "class", "label", sample_weight)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`. A row that is impossible, as it can be with no smoothing, gets the prior."""
        table = self._table(X)
        # With a blank class column, the table matches the model even if every feature was left out of it.
        blank = self._with_target(table, np.full(table.shape[0], np.nan))
        known = np.asarray(self.model_.predict_proba(blank, self.target_, threads=self.threads))
        chances = np.zeros((table.shape[0], len(self.classes_)))
        prior = self.model_.query(self.target_)
        chances[:, list(prior)] = np.where(np.isnan(known), prior.table, known)
        return chances

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class MixtureRegressor(RegressorMixin, _Learner):
    """Learn one mixture of the features and the target, and estimate the target from whichever cells a row has."""

    def __init__(
        self,
        *,
        treewidth: int | None = None,
        missing: str = "unknown",
        time_limit: float | None = None,
        random_state: Any = 0,
        threads: int | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.treewidth = treewidth
        self.missing = missing
        self.time_limit = time_limit
        self.random_state = random_state
        self.threads = threads
        self.options = options

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        table = self._table(X, reset=True)
        y = check_array(column_or_1d(y, warn=True), dtype=np.float64, ensure_2d=False, input_name="y")
        check_consistent_length(table, y)
        self.model_ = self._learn_with_target(table, y, "target", "number", sample_weight)
        return self

    def _estimate(self, X: Any, interval: float | None) -> Any:
        table = self._table(X)
        blank = self._with_target(table, np.full(table.shape[0], np.nan))
        return self.model_.estimate(blank, self.target_, interval, threads=self.threads)

    def predict(self, X: Any) -> np.ndarray:
        return np.asarray(self._estimate(X, None))

    def predict_interval(self, X: Any, interval: float = 0.9) -> np.ndarray:
        """For each row, the low and the high end of a prediction interval."""
        found = self._estimate(X, interval)
        return found[:, 1:] if isinstance(found, np.ndarray) else np.column_stack([found["low"], found["high"]])


class MarkovNetworkImputer(OneToOneFeatureMixin, TransformerMixin, _Unsupervised):
    """Fill the gaps of each row with their most likely joint values. Frames and arrays keep their form."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def transform(self, X: Any) -> Any:
        table = self._table(X)
        if isinstance(table, np.ndarray) and hasattr(self, "feature_names_in_"):
            return self.model_.impute(self._named(table), threads=self.threads).to_numpy()
        return self.model_.impute(table, threads=self.threads)


class MarkovNetworkDensity(DensityMixin, _Unsupervised):
    """The probability of rows. A number counts as its bin, so scores compare only between models of the same bins."""

    def score_samples(self, X: Any) -> np.ndarray:
        """ln P(row) for each row, with empty cells summed out."""
        table = self._named(self._table(X))
        return self.model_.log_likelihood(table, threads=self.threads)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Any:
        """A frame of exact draws. A binned column gets numbers drawn inside its bins."""
        check_is_fitted(self)
        return self.model_.sample(n_samples, seed=_seed(random_state), threads=self.threads)
