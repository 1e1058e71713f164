"""Whether tests hold their level and intervals their coverage, on tables drawn from a known truth."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

import cliquewise as cw
from benchmarks.simulations import clustered

Case = tuple[dict[str, Any], dict[str, Any]]  # columns a, b and any conditions; options
LETTERS = np.array(list("abcde"))


def _drawn(chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (rng.random(len(chances))[:, None] > chances.cumsum(axis=1)).sum(axis=1).clip(0, chances.shape[1] - 1)


def _labels(rng: np.random.Generator, rows: int, conditions: int, spell: Callable[[np.ndarray], Any]) -> Case:
    given = rng.integers(5, size=(conditions, rows))
    cell = np.ravel_multi_index(tuple(given), [5] * conditions)
    shared = rng.dirichlet(np.ones(3) * 2, 5**conditions)
    columns = {"a": _drawn(shared[cell], rng), "b": _drawn(shared[cell], rng)} | dict(zip("cde", given))
    return {name: spell(column) for name, column in columns.items()}, {}


def _shared_cause(rng: np.random.Generator, shape: Callable[[np.ndarray], np.ndarray]) -> Case:
    cause = rng.normal(size=500)
    return {"a": np.exp(shape(cause) + rng.normal(size=500)), "b": shape(cause) + rng.normal(size=500), "c": cause}, {}


def _in_clusters(rng: np.random.Generator) -> Case:
    values, design = clustered(rng, 3)
    return {"a": np.digitize(values[:, 0], [-1, 0, 1]), "b": values[:, 1], "c": values[:, 2] > 0}, design


def ratings(rng: np.random.Generator, rows: int, conditions: int, slope: float) -> np.ndarray:
    """(columns, rows) of five-point ratings: a, b, and conditions that share a trait and that both follow."""
    cuts = np.linspace(-1.3, 1.3, 4)
    given = np.digitize(0.6 * rng.normal(size=rows) + 0.8 * rng.normal(size=(conditions, rows)), cuts)
    shared = 0.6 * (given.mean(axis=0) - 2)
    first, second = 0.9 * rng.normal(size=(2, rows))
    return np.vstack([np.digitize([shared + first, shared + second + slope * first], cuts), given])


def _named(columns: Any) -> dict[str, Any]:
    return dict(zip(["a", "b", *(f"c{at}" for at in range(len(columns)))], columns))


def _product_of_causes(rng: np.random.Generator) -> Case:
    causes = rng.normal(size=(6, 500))
    return _named([*(causes[0] * causes[1] + rng.normal(size=(2, 500))), *causes]), {}


def _logistic(rng: np.random.Generator) -> Case:
    causes = rng.random((15, 3000)) < 0.3
    chance = 1 / (1 + np.exp(5 - 0.8 * causes.sum(axis=0)))
    return _named([*(rng.random((2, 3000)) < chance), *causes]), {}


def _shared_spread(rng: np.random.Generator) -> Case:
    cause = rng.normal(size=1000)
    return _named([*(np.exp(cause / 2) * rng.normal(size=(2, 1000))), cause]), {}


def _rare_labels(rng: np.random.Generator) -> Case:
    falling = 0.6 ** np.arange(10)
    return _named(np.array(list("abcdefghij"))[rng.choice(10, (2, 1000), p=falling / falling.sum())]), {}


def _scattered_gaps(rng: np.random.Generator, labels: bool) -> Case:
    causes = 0.6 * rng.normal(size=1000) + 0.8 * rng.normal(size=(6, 1000))
    ends = causes.mean(axis=0) + rng.normal(size=(2, 1000))
    ends = LETTERS[np.digitize(ends, [-0.5, 0.5])] if labels else ends
    return _named([*ends, *np.where(rng.random(causes.shape) < 0.3, np.nan, causes)]), {}


def _few_clusters(rng: np.random.Generator, strata: int, holding: int, labels: bool = False) -> Case:
    """Only the first `holding` clusters of a survey have a and b."""
    values, design = clustered(rng, 3, strata)
    if labels:
        return _named([*LETTERS[np.digitize(values.T[:2], [-0.6, 0.6])], values[:, 2]]), design
    values[holding * 40 :, :2] = np.nan
    return _named(values.T), design


NULLS: dict[str, Callable[[np.random.Generator], Case]] = {
    "dense labels": lambda rng: _labels(rng, 2000, 1, LETTERS.take),
    "dense ratings": lambda rng: _labels(rng, 2000, 1, np.asarray),
    "sparse labels": lambda rng: _labels(rng, 200, 3, LETTERS.take),
    "sparse ratings": lambda rng: _labels(rng, 200, 3, np.asarray),
    "numbers with a shared cause": lambda rng: _shared_cause(rng, lambda cause: 2 * cause),
    "the same, curved": lambda rng: _shared_cause(rng, np.square),
    "lognormal weights": lambda rng: (
        _labels(rng, 1000, 1, LETTERS.take)[0],
        {"survey_weights": rng.lognormal(size=1000)},
    ),
    "the same, numbers": lambda rng: (_shared_cause(rng, np.asarray)[0], {"survey_weights": rng.lognormal(size=500)}),
    "weights with clusters": _in_clusters,
    "given 20 ratings": lambda rng: (_named(ratings(rng, 500, 20, 0)), {}),
    "a product of two causes, among six": _product_of_causes,
    "logistic in 15 two-state causes": _logistic,
    "a spread that both share": _shared_spread,
    "labels with rare states": _rare_labels,
    "two states, each in 2% of the rows": lambda rng: (_named(rng.random((2, 2000)) < 0.02), {}),
    "20 rows": lambda rng: (_named(rng.normal(size=(3, 20))), {}),
    "numbers, with 30% gaps in six conditions": lambda rng: _scattered_gaps(rng, labels=False),
    "labels, with the same": lambda rng: _scattered_gaps(rng, labels=True),
    "a survey of 6 clusters": lambda rng: _few_clusters(rng, 2, 6),
    "the same, labels": lambda rng: _few_clusters(rng, 2, 6, labels=True),
    "a subgroup in 3 of 60 clusters": lambda rng: _few_clusters(rng, 20, 3),
    "a subgroup in 8 of 60 clusters": lambda rng: _few_clusters(rng, 20, 8),
}


def rejects(case: Case) -> bool:
    columns, options = case
    return cw.independence_test(columns, "a", "b", list(columns)[2:], **options).p_value < 0.05


def level(name: str, tables: int) -> float:
    rng = np.random.default_rng(0)
    return float(np.mean([rejects(NULLS[name](rng)) for _ in range(tables)]))


def trend_power(tables: int, conditions: int, rows: int) -> tuple[float, float]:
    """Ours and the partial-correlation test's, between two ratings given others, where that has about half."""
    rng = np.random.default_rng(0)
    found = []
    for _ in range(tables):
        columns = ratings(rng, rows, conditions, 2.5 / rows**0.5)
        precision = np.linalg.inv(np.corrcoef(columns))
        partial = precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
        score = abs(np.arctanh(partial)) * (rows - conditions - 3) ** 0.5
        found.append([rejects((_named(columns), {})), 2 * stats.norm.sf(score) < 0.05])
    ours, theirs = np.mean(found, axis=0)
    return ours, theirs


def u_power(tables: int) -> float:
    draws = np.random.default_rng(0).normal(size=(tables, 2, 300))
    return float(np.mean([rejects(({"a": x, "b": 0.3 * x**2 + noise}, {})) for x, noise in draws]))


def effect_coverage(tables: int, survey: bool) -> float:
    rng, covered = np.random.default_rng(0), []
    for _ in range(tables):
        values, design = clustered(rng, 3) if survey else (rng.normal(size=(300, 3)), {})
        a, b, c = values.T
        test = cw.independence_test({"a": np.exp(a + c), "b": 0.75 * a + b - c, "c": c}, "a", "b", "c", **design)
        covered.append(test.low <= 0.6 <= test.high)
    return float(np.mean(covered))


def query_coverage(tables: int, rows: int, survey: bool = False) -> float:
    """Of P(a), P(a | c) and P(b | a, c), in the chain a - b - c."""
    rng, covered = np.random.default_rng(0), []
    tables_of = [
        ("a", [0.3, 0.7]),
        ("ab", [[0.6, 0.3, 0.1], [0.2, 0.3, 0.5]]),
        ("bc", [[0.8, 0.2], [0.5, 0.5], [0.3, 0.7]]),
    ]
    truth = cw.from_factors([(tuple(names), table) for names, table in tables_of])
    for _ in range(tables):
        values, design = clustered(rng, 3, size=rows // 60) if survey else (rng.normal(size=(rows, 3)) * 2**0.5, {})
        chances, state, columns = stats.norm.cdf(values.T / 2**0.5), np.zeros(len(values), int), {}
        for name, chance, (_, table) in zip("abc", chances, tables_of):
            state = columns[name] = (chance[:, None] > np.cumsum(np.atleast_2d(table), axis=1)[state]).sum(axis=1)
        model = cw.fit(columns, [("a", "b"), ("b", "c")], **design)
        for target, given in (("a", {}), ("a", {"c": 1}), ("b", {"a": 0, "c": 1})):
            answer = model.query(target, given, interval=0.95)
            covered += [
                answer.low[each] <= true <= answer.high[each] for each, true in truth.query(target, given).items()
            ]
    return float(np.mean(covered))


def gapped_effects(tables: int, blank: float, explained: bool = False) -> tuple[float, float, float]:
    """For a link of 0.3 with six neighbours that have gaps: the mean effect, the coverage and the mean width.

    With `explained`, the gaps are three times as likely where an end is high as where it is low.
    """
    rng = np.random.default_rng(0)
    found = []
    for _ in range(tables):
        causes = 0.6 * rng.normal(size=1000) + 0.8 * rng.normal(size=(6, 1000))
        first, second = rng.normal(size=(2, 1000))
        ends = causes.mean(axis=0) + np.array([first, 0.3 * first + 0.91**0.5 * second])
        chance = blank * np.where(ends[0] > 0, 1.5, 0.5) if explained else blank
        columns = _named([*ends, *np.where(rng.random(causes.shape) < chance, np.nan, causes)])
        test = cw.independence_test(columns, "a", "b", list(columns)[2:])
        found.append([test.effect, test.low <= 0.3 <= test.high, test.high - test.low])
    effect, coverage, width = np.mean(found, axis=0)
    return effect, coverage, width


def label_effects(tables: int, states: int, copied: float) -> tuple[float, float]:
    """For two labels of which one copies the other in a share of 1,000 rows: the mean effect, and the coverage."""
    rng = np.random.default_rng(0)
    found = []
    for _ in range(tables):
        first, second = np.char.add("s", rng.integers(states, size=(2, 1000)).astype(str))
        test = cw.independence_test({"a": first, "b": np.where(rng.random(1000) < copied, first, second)}, "a", "b")
        found.append([test.effect, test.low <= copied <= test.high])
    effect, coverage = np.mean(found, axis=0)
    return effect, coverage
