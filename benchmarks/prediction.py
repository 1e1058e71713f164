"""Predicting a class and filling hidden cells on public tables, cross-validated, beside scikit-learn.

Every method sees the same folds and the same hidden cells, and none is tuned on a test fold.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import arff
import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer, OneHotEncoder, StandardScaler

import cliquewise as cw
from benchmarks.measuring import sized, timed
from benchmarks.samples import DATA

TABLES = {
    "Adult": ("adult.data", 3),
    "credit.g": ("credit.g.arff", 5),
    "soybean": ("soybean.arff", 5),
    "vote": ("vote.arff", 5),
}
TABLES = sized(TABLES, {"credit.g": ("credit.g.arff", 2)})
OURS: dict[str, dict[str, Any]] = {"cliquewise": {}, "cliquewise, `validation=0.2`": {"validation": 0.2}}
HIDDEN_SHARE, MOST_ROWS_TO_FILL = 0.2, 1000
NUMBER_BINS = 10

Filler = Callable[[pd.DataFrame], pd.DataFrame]
Figures = dict[tuple[str, str], list[tuple[float, ...]]]  # by table and method, for each fold

LABELS, NUMBERS = make_column_selector(dtype_include="category"), make_column_selector(dtype_include="number")


def _read(file: str) -> pd.DataFrame:
    """Labels as categories, and the class last."""
    path = DATA / "tables" / file
    if path.suffix == ".arff":
        content = arff.loads(path.read_text())
        table = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
    else:
        table = pd.read_csv(path, skipinitialspace=True, na_values="?")
    table = sized(table, table.iloc[:200, -6:])
    return table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))


def _codes(labels: pd.DataFrame) -> pd.DataFrame:
    """A gap is -1."""
    return labels.apply(lambda column: column.cat.codes)


def _classifiers(features: pd.DataFrame) -> dict[str, Any]:
    """Each treats a gap as one more label. Bins by k-means keep a column that is mostly zero from becoming one bin."""
    levels = [features[name].cat.categories.size + 1 for name in LABELS(features)]
    as_codes = make_column_transformer(
        (FunctionTransformer(lambda labels: _codes(labels) + 1), LABELS),
        (KBinsDiscretizer(NUMBER_BINS, encode="ordinal", strategy="kmeans"), NUMBERS),
    )
    as_numbers = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), LABELS), (StandardScaler(), NUMBERS))
    return {
        "naive Bayes": make_pipeline(
            as_codes, CategoricalNB(min_categories=levels + [NUMBER_BINS] * len(NUMBERS(features)))
        ),
        "logistic regression": make_pipeline(as_numbers, LogisticRegression(max_iter=2000)),
        "histogram boosting": HistGradientBoostingClassifier(max_iter=300, early_stopping=True, random_state=0),
    }


def _most_frequent(train: pd.DataFrame) -> Filler:
    modes = train[LABELS(train)].mode().iloc[0]
    return lambda table: table.fillna(modes)


def _nearest_neighbours(train: pd.DataFrame) -> Filler:
    """Ten neighbours vote on a column of indicators for each label. Numbers are scaled to weigh like one label."""
    labels, numbers = LABELS(train), train[NUMBERS(train)]
    ends = np.cumsum([train[name].cat.categories.size for name in labels])

    def matrix(table: pd.DataFrame) -> np.ndarray:
        indicators = [pd.get_dummies(table[name], dtype=float).mask(table[name].isna(), axis=0) for name in labels]
        return np.hstack([*indicators, (table[numbers.columns] - numbers.mean()) / (2 * numbers.std())], dtype=float)

    imputer = KNNImputer(n_neighbors=10, weights="distance").fit(matrix(train))

    def fill(table: pd.DataFrame) -> pd.DataFrame:
        votes = np.split(imputer.transform(matrix(table)), ends, axis=1)
        return pd.DataFrame(
            {name: train[name].cat.categories[each.argmax(axis=1)] for name, each in zip(labels, votes)}
        )

    return fill


def _iterative(train: pd.DataFrame) -> Filler:
    """A forest for each column of labels, as in missForest: the default, a regression, would average the codes."""
    labels, numbers = LABELS(train), NUMBERS(train)

    def matrix(table: pd.DataFrame) -> np.ndarray:
        return np.hstack([_codes(table[labels]).replace(-1, np.nan), table[numbers]], dtype=float)

    # Only columns that have a gap get a forest, so one more row has a gap in every column of labels.
    rows = np.vstack([matrix(train), matrix(train[:1])])
    rows[-1, : len(labels)] = np.nan
    forest = RandomForestClassifier(
        sized(30, 2), min_samples_leaf=3, max_samples=min(10_000 / len(train), 1.0), random_state=0
    )
    imputer = IterativeImputer(forest, max_iter=2, tol=0, initial_strategy="most_frequent", skip_complete=True).fit(
        rows
    )

    def fill(table: pd.DataFrame) -> pd.DataFrame:
        codes = imputer.transform(matrix(table)).T.astype(int)
        return pd.DataFrame({name: train[name].cat.categories[each] for name, each in zip(labels, codes)})

    return fill


IMPUTERS = {"most frequent": _most_frequent, "nearest neighbours": _nearest_neighbours, "iterative": _iterative}


def _predicting(train: pd.DataFrame, test: pd.DataFrame, models: dict[str, Any]) -> dict[str, tuple[float, ...]]:
    target = train.columns[-1]
    features, truth, classes = test.drop(columns=target), test[target].cat.codes, test[target].cat.categories
    answers = {name: (model.predict_proba(features, target)[classes], fit) for name, (model, fit) in models.items()}
    for name, peer in _classifiers(features).items():
        fit = timed(peer.fit, train[features.columns], train[target].cat.codes)[1]
        answers[name] = peer.predict_proba(features), fit
    return {
        name: (log_loss(truth, chances, labels=range(classes.size)), np.mean(np.argmax(chances, axis=1) == truth), fit)
        for name, (chances, fit) in answers.items()
    }


def _filling(train: pd.DataFrame, test: pd.DataFrame, models: dict[str, Any]) -> dict[str, tuple[float, ...]]:
    test, labels = test[:MOST_ROWS_TO_FILL], LABELS(test)
    hidden = test[labels].notna() & (np.random.default_rng(0).random(test[labels].shape) < HIDDEN_SHARE)
    gapped = test.assign(**test[labels].mask(hidden))
    fillers = {name: (model.impute, fit) for name, (model, fit) in models.items()}
    fillers |= {name: timed(imputer, train) for name, imputer in IMPUTERS.items()}
    figures = {}
    for name, (filler, fit) in fillers.items():
        filled, seconds = timed(filler, gapped)
        figures[name] = (filled[labels].to_numpy() == test[labels].to_numpy())[hidden].mean(), fit, seconds
    return figures


def _print(caption: str, headings: list[str], figures: Figures) -> None:
    print(f"\n{caption}\n\n| table | method | {' | '.join(headings)} |\n|---|---|{'---:|' * len(headings)}")
    for (table, method), folds in figures.items():
        print(f"| {table} | {method} | {' | '.join(f'{mean:.3f}' for mean in np.mean(folds, axis=0))} |")


def run() -> None:
    predicting: Figures = defaultdict(list)
    filling: Figures = defaultdict(list)
    with warnings.catch_warnings():
        for category in (cw.Notice, ConvergenceWarning):
            warnings.simplefilter("ignore", category)
        warnings.filterwarnings("ignore", "Bins whose width")
        for name, (file, folds) in TABLES.items():
            table = _read(file)
            for rows in StratifiedKFold(folds, shuffle=True, random_state=0).split(table, table.iloc[:, -1]):
                train, test = (table.iloc[part].reset_index(drop=True) for part in rows)
                models = {method: timed(cw.learn, train, **options) for method, options in OURS.items()}
                for figures, task in ((predicting, _predicting), (filling, _filling)):
                    for method, fold in task(train, test, models).items():
                        figures[name, method].append(fold)
    means = "Means over 5 folds, or 3 for Adult."
    _print(f"Predicting the class. {means}", ["log-loss", "accuracy", "fit, s"], predicting)
    task_text = f"Filling {HIDDEN_SHARE:.0%} of the labels, hidden in up to {MOST_ROWS_TO_FILL:,} held-out rows."
    _print(f"{task_text} {means}", ["accuracy", "fit, s", "fill, s"], filling)
