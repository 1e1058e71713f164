"""Whether tests hold their level and intervals their coverage, on tables drawn from a known truth."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

import cliquewise as cw
from benchmarks.simulations import clustered, planted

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
}


def rejects(case: Case) -> bool:
    columns, options = case
    return cw.independence_test(columns, "a", "b", list(columns)[2:], **options).p_value < 0.05


def level(name: str, tables: int) -> float:
    rng = np.random.default_rng(0)
    return float(np.mean([rejects(NULLS[name](rng)) for _ in range(tables)]))


def trend_power(tables: int) -> tuple[float, float]:
    """Ours and the partial-correlation test's, between two ratings given a third."""
    rng, found = np.random.default_rng(0), []
    for _ in range(tables):
        c, a, b = rng.normal(size=(3, 300))
        ratings = np.digitize([a, b + 0.16 * a, c], np.linspace(-1.3, 1.3, 4))
        precision = np.linalg.inv(np.corrcoef(ratings))
        partial = precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
        found.append(
            [rejects((dict(zip("abc", ratings)), {})), 2 * stats.norm.sf(abs(np.arctanh(partial)) * 296**0.5) < 0.05]
        )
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


def false_differences(tables: int) -> float:
    found = []
    for seed in range(tables):
        values = planted("ratings" if seed % 2 else "numbers", 2, 600, seed, count=8)[0]
        columns = {f"x{at}": column for at, column in enumerate(values.T)}
        columns["x0"] = LETTERS[np.digitize(stats.rankdata(columns["x0"]), [200, 400])]
        found.append(len(cw.differences(columns | {"group": np.arange(600) % 3}, "group")) > 0)
    return float(np.mean(found))
