"""Tables drawn from a known truth. The benchmarks run them at length, and the tests in small."""

from typing import Any

import numpy as np

Links = set[tuple[str, str]]
KINDS = ("coins", "rare", "numbers", "skewed", "zeros", "ratings", "labels", "mixed")


def planted(kind: str, width: int, rows: int, seed: int, count: int = 30) -> tuple[np.ndarray, Links]:
    """A random k-tree of linear effects, seen as "numbers" that are skewed or as "ratings" of five points."""
    rng, scores = np.random.default_rng(seed), np.zeros((rows, count))
    cliques: list[list[int]] = []
    links: Links = set()
    for new in range(count):
        earlier = list(range(new)) if new <= width else rng.permutation(cliques[rng.integers(len(cliques))])[:width]
        cliques += [[*earlier, new]] * (new >= width)
        slopes = rng.uniform(0.3, 0.6, len(earlier)) * rng.choice([-1, 1], len(earlier))
        column = scores[:, earlier] @ slopes + rng.normal(size=rows)
        scores[:, new] = (column - column.mean()) / column.std()
        links |= {(f"x{old}", f"x{new}") for old in earlier}
    return (np.exp(scores) if kind == "numbers" else np.digitize(scores, np.linspace(-1.3, 1.3, 4))), links


def f1(found: Links, true: Links) -> float:
    return 2 * len(found & true) / (len(found) + len(true))


def unrelated(kind: str, rows: int, columns: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    falling = 0.5 ** np.arange(8)
    draws = {
        "coins": lambda: rng.integers(2, size=rows),
        "rare": lambda: (rng.random(rows) < 0.02).astype(int),
        "numbers": lambda: rng.normal(size=rows),
        "skewed": lambda: rng.lognormal(size=rows).round(),
        "zeros": lambda: (rng.random(rows) < 0.01) * rng.lognormal(size=rows),
        "ratings": lambda: rng.choice(5, rows, p=[0.02, 0.08, 0.2, 0.3, 0.4]),
        "labels": lambda: np.array(list("abcdefgh"))[rng.choice(8, rows, p=falling / falling.sum())],
    }
    return {f"x{at}": draws[KINDS[at % len(draws)] if kind == "mixed" else kind]() for at in range(columns)}


def weak_chain(rng: np.random.Generator, columns: int = 100, rows: int = 2000) -> np.ndarray:
    """Two-state columns whose neighbours correlate by 0.15, with half of the cells blank."""
    cells = np.cumsum(rng.random((rows, columns)) < [0.5, *[0.425] * (columns - 1)], axis=1) % 2
    return np.where(rng.random(cells.shape) < 0.5, np.nan, cells)


def patterns(rng: np.random.Generator, rows: int = 1000) -> dict[str, tuple[dict[str, Any], Links]]:
    """Dependence that is no trend, each among unrelated columns, with the links that hold it."""
    x, noise, pair = rng.normal(size=rows), rng.normal(size=rows), {("a", "b")}
    code, bits, thirds = rng.integers(8, size=rows), rng.integers(2, size=(2, rows)), rng.integers(3, size=(2, rows))
    shift, wrong = np.array([0, 1, -1, 1, -1, -1, 1, 0])[code], rng.random(rows) < 0.1
    triangle = {("a", "b"), ("a", "c"), ("b", "c")}
    cases = {
        "a U shape": ({"a": x, "b": x**2 + 1.5 * noise}, pair),
        "a spread that depends on a number": ({"a": x, "b": noise * np.exp(x)}, pair),
        "a label that shifts a number": ({"a": np.array(list("abcdefgh"))[code], "b": 0.4 * shift + noise}, pair),
        "integer codes with no order": ({"a": code, "b": shift + noise}, pair),
        "two labels": ({"a": np.array(list("abc"))[thirds[0]], "b": np.where(x > 0.5, thirds[0] == 1, bits[0])}, pair),
        "a parity of two-state columns": ({"a": bits[0], "b": bits[1], "c": (bits.sum(0) + wrong) % 2}, triangle),
        "a parity of integer codes": ({"a": thirds[0], "b": thirds[1], "c": (thirds.sum(0) + wrong) % 3}, triangle),
    }
    return {name: (table | unrelated("mixed", rows, 7, rng), links) for name, (table, links) in cases.items()}


def clustered(rng: np.random.Generator, columns: int, strata: int = 20, size: int = 40) -> tuple[np.ndarray, dict]:
    """Unrelated normal columns, half of whose variance lies between clusters, and a design of three a stratum."""
    cluster = np.repeat(np.arange(3 * strata), size)
    values = rng.normal(size=(3 * strata, columns))[cluster] + rng.normal(size=(cluster.size, columns))
    weights = rng.lognormal(sigma=0.6, size=cluster.size)
    return values, {"survey_weights": weights, "strata": cluster // 3, "clusters": cluster % 3}
