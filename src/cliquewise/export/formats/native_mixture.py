"""A mixture as our JSON format holds it. Its large arrays are little-endian single precision, in base 64."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from cliquewise.chordal.junction import Clique, JunctionForest
from cliquewise.model.factors import cells_of
from cliquewise.model.mixture import Classes, MixtureFit, Run, Scale, Setting
from cliquewise.model.variable import Variable


class _Scale(msgspec.Struct):
    values: list[float]
    scores: list[float]
    atoms: list[float]


class _Run(msgspec.Struct):
    separators: tuple[Clique, ...]
    residuals: tuple[Clique, ...]
    weights: bytes
    tables: bytes
    means: bytes
    roots: bytes  # the lower triangle


class _Fit(msgspec.Struct, omit_defaults=True):
    setting: Setting
    log_likelihood: float | None
    parameters: int | None
    sampled_from: int | None
    # From format version 3.
    rows: float | None = None
    known: tuple[float, ...] = ()
    omissions: tuple[str, ...] = ()


class StoredMixture(msgspec.Struct, omit_defaults=True):
    scales: list[_Scale]  # for the variables that have bins, in order
    shifters: tuple[int, ...]
    fit: _Fit
    runs: list[_Run]
    covariates: dict[int, list[float]] = {}  # from format version 3


def require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def checked_tree(count: int, separators: Sequence[Clique], residuals: Sequence[Clique]) -> JunctionForest:
    homes: dict[int, int] = {}
    parents = []
    for index, (separator, residual) in enumerate(zip(separators, residuals, strict=True)):
        members = separator + residual
        require(len(set(members)) == len(members), "a table names a variable twice")
        require(all(0 <= member < count for member in members), "a table names a variable that does not exist")
        parents.append(parent := max((homes.get(member, index) for member in separator), default=-1))
        in_order = parent < index and set(separator) <= {*separators[parent], *residuals[parent]}
        require(in_order and residual and homes.keys().isdisjoint(residual), "it is no junction forest")
        homes.update(dict.fromkeys(residual, index))
    require(len(homes) == count, "a variable is in no clique")
    return JunctionForest(tuple(separators), tuple(residuals), tuple(parents))


def mixture_to_json(classes: Classes) -> StoredMixture:
    def stored(run: Run) -> _Run:
        arrays = run.weights, run.tables, run.means, run.roots[np.tril_indices(classes.normals)]
        return _Run(run.tree.separators, run.tree.residuals, *(each.astype("<f4").tobytes() for each in arrays))

    scales = [
        _Scale(each.values.tolist(), each.scores.tolist(), each.atoms.tolist()) for each in classes.scales.values()
    ]
    covariates = {at: values.tolist() for at, values in classes.covariates.items()}
    runs = list(map(stored, classes.runs))
    return StoredMixture(scales, classes.shifters, _Fit(**vars(classes.fit)), runs, covariates)


def _array(content: bytes, *shape: int) -> np.ndarray:
    require(len(content) == 4 * math.prod(shape), "a table has the wrong length")
    values = np.frombuffer(content, "<f4").astype(np.float32).reshape(shape)
    require(np.isfinite(values).all(), "a table has a number that is not finite")
    return values


def _run(classes: Classes, stored: _Run) -> Run:
    tree, numbers, count = (
        checked_tree(len(classes.cards), stored.separators, stored.residuals),
        classes.normals,
        len(stored.weights) // 4,
    )
    place = {child: at for at, (child, _) in enumerate(tree.families())}
    require(
        all(list(each) == sorted(each, key=place.__getitem__) for each in tree.separators),
        "a separator is out of order",
    )
    cells = sum(cells_of(classes.levels.tolist(), (*parents, child)) for child, parents in tree.families())
    weights, tables = _array(stored.weights, count), _array(stored.tables, cells, count)
    roots = np.zeros((numbers, numbers, count), np.float32)
    roots[np.tril_indices(numbers)] = _array(stored.roots, numbers * (numbers + 1) // 2, count)
    require(
        count and (weights > 0).all() and (tables > 0).all() and (roots.diagonal() > 0).all(),
        "a number must be positive",
    )
    return Run(tree, weights, tables, _array(stored.means, int(classes.first_terms[-1]), numbers, count), roots)


def mixture_from_json(variables: Sequence[Variable], stored: StoredMixture) -> Classes:
    scales, binned = {}, [(at, each.bins) for at, each in enumerate(variables) if each.bins is not None]
    for (position, bins), scale in zip(binned, stored.scales, strict=True):
        values, scores, atoms = (np.array(each, float) for each in (scale.values, scale.scores, scale.atoms))
        rising = all((np.diff(each) > 0).all() for each in (values, scores, atoms))
        require(rising and values.size == scores.size > 1, "a number's scale does not rise")
        scales[position] = Scale(values, scores, atoms, None in variables[position].states, bins)
    require(
        stored.runs and list(stored.shifters) == [at for at in range(len(variables)) if at in stored.shifters],
        "it has no run, or a bad shifter",
    )
    fit = MixtureFit(**msgspec.structs.asdict(stored.fit))
    shares_fit = len(fit.known) in (0, len(variables)) and all(0 <= share <= 1 for share in fit.known)
    require(shares_fit and (fit.rows is None or fit.rows > 0), "its counts of rows are out of range")
    classes = Classes(tuple(len(each.states) for each in variables), scales, stored.shifters, (), fit)
    for at, own in stored.covariates.items():
        is_free = 0 <= at < len(variables) and at not in stored.shifters
        require(scales and is_free and len(own) == classes.levels[at], "a covariate does not fit its variable")
    classes = replace(classes, covariates={at: np.array(own) for at, own in sorted(stored.covariates.items())})
    return replace(classes, runs=tuple(_run(classes, run) for run in stored.runs))
