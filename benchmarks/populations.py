"""Populations whose every share is known, and how often the intervals of `query` hold those shares."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

import cliquewise as cw

_FEWEST_IN_A_GROUP = 1 / 500  # of the population
_REACHES = (0.1, 1.0)  # the least and the most that a range goes to each side of a number, in deviations


def _as_labels(codes: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({f"x{at}": np.array(list("abcdef"))[column] for at, column in enumerate(codes.astype(int))})


def hidden_classes(size: int, rng: np.random.Generator) -> pl.DataFrame:
    """Twelve labels that share one of four hidden classes, so that no independence holds."""
    classes = rng.integers(4, size=size)
    running = rng.dirichlet([1.5] * 3, (12, 4)).cumsum(axis=2)
    return _as_labels((running[:, classes, :2] < rng.random((12, size, 1))).sum(axis=2))


def weak_factors(size: int, rng: np.random.Generator) -> pl.DataFrame:
    """Twenty ratings on two hidden factors: every pair is linked, most too weakly to be found."""
    values = rng.uniform(-0.2, 0.7, (20, 2)) @ rng.normal(size=(2, size)) + rng.normal(size=(20, size))
    return pl.DataFrame(np.digitize(values, [-1, 0, 1]).T, [f"x{at}" for at in range(20)], orient="row")


def interactions(size: int, rng: np.random.Generator) -> pl.DataFrame:
    """Twelve two-state labels, each caused by three earlier ones and by the product of two of them."""
    signs = np.where(rng.random((12, size)) < 0.5, 1, -1)
    for child in range(3, len(signs)):
        causes = signs[rng.choice(child, 3, replace=False)]
        logits = rng.normal(0, 0.6, 3) @ causes + rng.normal(0, 0.3) * causes[0] * causes[1] + rng.normal(0, 0.5)
        signs[child] = np.where(rng.random(size) < expit(logits), 1, -1)
    return _as_labels(signs > 0)


def chain(size: int, rng: np.random.Generator) -> pl.DataFrame:
    """Ten labels, each a copy of the last in half of the rows. A thin model fits this one."""
    codes = rng.integers(3, size=(10, size))
    for at in range(1, len(codes)):
        codes[at] = np.where(rng.random(size) < 0.5, codes[at - 1], codes[at])
    return _as_labels(codes)


def curves(size: int, rng: np.random.Generator) -> pl.DataFrame:
    """Four related numbers, and six labels that each follow two of them: by a slope, a bend or a wave."""
    numbers = 0.6 * rng.normal(size=size) + 0.8 * rng.normal(size=(4, size))
    shapes = [lambda x: x, lambda x: np.maximum(x - 0.5, 0) * 2, lambda x: np.sin(2 * x)]
    labels = np.empty((6, size), bool)
    for at in range(len(labels)):
        first, second = numbers[rng.choice(len(numbers), 2, replace=False)]
        labels[at] = rng.random(size) < expit(shapes[at % len(shapes)](first) + 0.5 * second - 1)
    return _as_labels(labels).hstack(pl.DataFrame({f"n{at}": values for at, values in enumerate(numbers)}))


TRUTHS: dict[str, Callable[[int, np.random.Generator], pl.DataFrame]] = {
    "a chain": chain,
    "hidden classes": hidden_classes,
    "weak factors": weak_factors,
    "interactions": interactions,
    "curves, given ranges": curves,
}


class Coverage(NamedTuple):
    held: list[bool]  # for each probability: whether its interval holds the population's share
    widths: list[float]  # each interval's, over that which the sample's rows in the group would give


def coverage(
    population: pl.DataFrame, rows: int, conditions: list[int], questions: int, rng: np.random.Generator
) -> dict[int, Coverage]:
    """Learn from one sample, and ask random questions with each number of conditions."""
    model = cw.learn(population[rng.integers(len(population), size=rows)])
    known = {name: set(states) for name, states in model.states.items()}
    found = {count: Coverage([], []) for count in conditions}
    numbers = population.select(pl.col(pl.Float64)).columns
    for count in conditions * questions:
        target = str(rng.choice([name for name in known if name not in numbers]))
        others = rng.choice([name for name in known if name != target], count, replace=False).tolist()
        person = population.row(int(rng.integers(len(population))), named=True)
        labels = {name: person[name] for name in others if name not in numbers}
        ranges = {name: person[name] + rng.uniform(*_REACHES, 2) * [-1, 1] for name in others if name in numbers}
        group = population.filter(*(pl.col(name).is_between(*ends) for name, ends in ranges.items()), **labels)[target]
        if len(group) < _FEWEST_IN_A_GROUP * len(population) or any(labels[name] not in known[name] for name in labels):
            continue
        given = labels | {name: cw.between(*ends) for name, ends in ranges.items()}
        answer = model.query(target, given, interval=0.95)
        for state in known[target].intersection(population[target].unique()):
            share = (group == state).mean()
            found[count].held.append(answer.low[state] <= share <= answer.high[state])
            if 0 < share < 1:
                direct = 2 * 1.96 * np.sqrt(share * (1 - share) * len(population) / (rows * len(group)))
                found[count].widths.append((answer.high[state] - answer.low[state]) / direct)
    return found
