"""Tables drawn from a known truth. The benchmarks run them at length, and the tests in small."""

from collections.abc import Callable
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


def graph_of(shape: str, count: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    """A "ring", a square "grid", or a "random" graph with twice as many links as variables."""
    if shape == "ring":
        return [*((at, at + 1) for at in range(count - 1)), (0, count - 1)]
    if shape == "grid":
        side = round(count**0.5)
        across = [(at, at + 1) for at in range(count) if (at + 1) % side]
        return across + [(at, at + side) for at in range(count - side)]
    pairs = np.column_stack(np.triu_indices(count, 1))
    return list(map(tuple, pairs[rng.choice(len(pairs), 2 * count, replace=False)].tolist()))


def normal_rows(partials: np.ndarray, rows: int, rng: np.random.Generator) -> np.ndarray:
    """Standard normals with these partial correlations, all scaled down if they would hardly fit together."""
    largest = np.linalg.eigvalsh(partials)[-1]
    covariance = np.linalg.inv(np.eye(len(partials)) - partials * min(0.9 / max(largest, 1e-9), 1))
    return rng.normal(size=(rows, len(partials))) @ np.linalg.cholesky(covariance).T / np.sqrt(covariance.diagonal())


def as_ratings(scores: np.ndarray, points: int, rng: np.random.Generator) -> np.ndarray:
    return np.digitize(scores + rng.uniform(-0.6, 0.6, scores.shape[1]), np.linspace(-1.3, 1.3, points - 1))


def _gibbs_labels(
    edges: list[tuple[int, int]], sizes: np.ndarray, shape: tuple[int, int], states: int, rng: np.random.Generator
) -> np.ndarray:
    """Each link multiplies the odds of one matching of its ends' states by exp(size)."""
    rows, count = shape
    terms: list[list[tuple[int, np.ndarray]]] = [[] for _ in range(count)]
    for (a, b), size in zip(edges, sizes):
        table = size * np.eye(states)[rng.permutation(states)]
        terms[a].append((b, table.T))
        terms[b].append((a, table))
    cells = rng.integers(states, size=(count, rows))
    for _ in range(40):
        for variable, around in enumerate(terms):
            odds = np.exp(sum((table[cells[other]] for other, table in around), np.zeros((rows, states)))).cumsum(1)
            cells[variable] = (rng.random((rows, 1)) * odds[:, -1:] > odds).sum(axis=1)
    return cells.T


def any_graph(
    kind: str, shape: str, count: int, rows: int, seed: int, weakest: float | None = None
) -> tuple[np.ndarray, Links]:
    """Skewed "numbers", "ratings", or labels of "two states" or "three states", on a graph that is not chordal.

    With `weakest` 0, the links' strengths run down to nothing.
    """
    rng = np.random.default_rng(seed)
    edges = graph_of(shape, count, rng)
    links = {(f"x{a}", f"x{b}") for a, b in edges}
    signs = np.where(rng.random(len(edges)) < 0.3, -1, 1)
    if kind.endswith("states"):
        sizes = signs * rng.uniform(0.6 if weakest is None else weakest, 1.1, len(edges))
        cells = _gibbs_labels(edges, sizes, (rows, count), 2 if kind == "two states" else 3, rng)
        return np.array(list("abc"))[cells], links
    partials = np.zeros((count, count))
    partials[tuple(np.array(edges).T)] = signs * rng.uniform(0.2 if weakest is None else weakest, 0.4, len(edges))
    scores = normal_rows(partials + partials.T, rows, rng)
    return (np.exp(scores) if kind == "numbers" else as_ratings(scores, 5, rng)), links


def like(items: np.ndarray, rows: int, seed: int) -> tuple[np.ndarray, Links]:
    """Six-point ratings whose partial correlations are those of 0.06 or more among these complete rows."""
    rng = np.random.default_rng(seed)
    precision = np.linalg.inv(np.corrcoef(items.T))
    partials = -precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    partials[(np.abs(partials) < 0.06) | np.eye(len(partials), dtype=bool)] = 0
    links = {(f"x{a}", f"x{b}") for a, b in np.argwhere(np.triu(partials)).tolist()}
    return as_ratings(normal_rows(partials, rows, rng), 6, rng), links


def districts(rng: np.random.Generator, rows: int) -> tuple[np.ndarray, Callable[[], np.ndarray]]:
    """Each house's district, and a function that draws a standardised trait from four factors which districts shift."""
    district = rng.integers(25, size=rows)
    factors = rng.normal(size=(rows, 4)) + 0.8 * rng.normal(size=(25, 4))[district]

    def trait() -> np.ndarray:
        values = factors @ (rng.normal(size=4) * (rng.random(4) < 0.6)) + rng.normal(size=rows)
        return (values - values.mean()) / values.std()

    return district, trait
