"""A forest in our JSON format. A clique is stored by its table or, where they are fewer, by its terms."""

from __future__ import annotations

import math
from typing import Annotated

import msgspec
import numpy as np

from cliquewise.export.formats.native_mixture import checked_tree, require
from cliquewise.inference.sizes import require_room
from cliquewise.model.conditionals import Blend, Conditional, Effect, Product, clique_logs
from cliquewise.model.factors import cells_of
from cliquewise.model.forest import Forest, row_lengths

_LARGEST = 1e100  # so that no sum of terms overflows
_Number = Annotated[float, msgspec.Meta(ge=-_LARGEST, le=_LARGEST)]
_Position = Annotated[int, msgspec.Meta(ge=0, le=2**40)]


class _Effect(msgspec.Struct, omit_defaults=True):
    parents: tuple[int, ...]
    logits: list[_Number]
    states: list[_Position] | None = None


class _Product(msgspec.Struct):
    parents: tuple[int, int]
    scores: tuple[list[_Number], list[_Number]]
    slopes: list[_Number]


class _Blend(msgspec.Struct):
    size: Annotated[float, msgspec.Meta(gt=0, le=_LARGEST)]
    cells: list[_Position]
    counts: list[Annotated[float, msgspec.Meta(ge=0, le=_LARGEST)]]


class _Conditional(msgspec.Struct, omit_defaults=True):
    parents: tuple[int, ...]
    effects: list[_Effect] = []
    products: list[_Product] = []
    floor: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0
    blend: _Blend | None = None


class StoredClique(msgspec.Struct, omit_defaults=True):
    separator: tuple[int, ...]
    residual: tuple[int, ...]
    log_table: list[float | None] | None = None  # null is the logarithm of zero
    conditionals: list[_Conditional] | None = None  # for each of the residual


def stored_conditional(conditional: Conditional) -> _Conditional:
    stored = _Conditional(conditional.parents, floor=conditional.floor)
    for effect in conditional.effects:
        states = None if effect.states is None else effect.states.tolist()
        stored.effects.append(_Effect(effect.parents, effect.logits.ravel().tolist(), states))
    stored.products = [
        _Product(product.parents, (product.scores[0].tolist(), product.scores[1].tolist()), product.slopes.tolist())
        for product in conditional.products
    ]
    if blend := conditional.blend:
        stored.blend = _Blend(blend.size, blend.cells.tolist(), blend.counts.tolist())
    return stored


def forest_to_json(forest: Forest) -> list[StoredClique]:
    cliques = []
    for index, (separator, residual) in enumerate(zip(forest.tree.separators, forest.tree.residuals)):
        clique = StoredClique(separator, residual)
        if index in forest.short_terms:
            clique.conditionals = [stored_conditional(each) for each in forest.terms[index]]
        else:
            clique.log_table = forest.part(forest.log_table, index).ravel().tolist()
        cliques.append(clique)
    return cliques


def check_scope(cards: tuple[int, ...], scope: tuple[int, ...]) -> None:
    require(len(set(scope)) == len(scope), "a table names a variable twice")
    require(all(0 <= member < len(cards) for member in scope), "a table names a variable that does not exist")


def checked_array(
    cards: tuple[int, ...], scope: tuple[int, ...], values: list[float] | list[float | None]
) -> np.ndarray:
    """The values, with an axis for each member of the scope."""
    check_scope(cards, scope)
    require(cells_of(cards, scope) == len(values), "a table has the wrong length")
    return np.array(values, np.float64).reshape([cards[member] for member in scope])


def _effect(cards: tuple[int, ...], child: int, stored: _Effect) -> Effect:
    if stored.states is None:
        return Effect(stored.parents, checked_array(cards, (child, *stored.parents), stored.logits))
    require(len(stored.logits) == cards[child] * len(stored.states), "a table has the wrong length")
    require(
        max(stored.states, default=0) < cells_of(cards, stored.parents), "an effect has a state that does not exist"
    )
    logits = np.array(stored.logits, np.float64).reshape(cards[child], len(stored.states))
    return Effect(stored.parents, logits, np.array(stored.states, np.int64))


def _conditional(cards: tuple[int, ...], child: int, earlier: tuple[int, ...], stored: _Conditional) -> Conditional:
    family = (child, *stored.parents)
    check_scope(cards, family)
    require(set(stored.parents) <= set(earlier), "a conditional has a parent that its clique lacks")
    for parents in [each.parents for each in stored.effects] + [each.parents for each in stored.products]:
        check_scope(cards, parents)
        require(set(parents) <= set(stored.parents), "a term has a parent that its conditional lacks")
    effects = [_effect(cards, child, each) for each in stored.effects]
    products = []
    for product in stored.products:
        first, second = (checked_array(cards, (end,), each) for end, each in zip(product.parents, product.scores))
        products.append(Product(product.parents, (first, second), checked_array(cards, (child,), product.slopes)))
    blend = None
    if stored.blend is not None:
        blend = Blend(stored.blend.size, np.array(stored.blend.cells, np.int64), np.array(stored.blend.counts))
        is_inside = blend.cells.max(initial=0) < cells_of(cards, family)
        require(is_inside and blend.cells.size == blend.counts.size, "a conditional's counts do not fit it")
    return Conditional(child, stored.parents, tuple(effects), tuple(products), stored.floor, blend)


def forest_from_json(cards: tuple[int, ...], cliques: list[StoredClique], budget: int) -> Forest:
    for clique in cliques:
        check_scope(cards, clique.separator + clique.residual)
        require((clique.log_table is None) != (clique.conditionals is None), "a clique needs a table or its terms")
    tree = checked_tree(len(cards), [clique.separator for clique in cliques], [clique.residual for clique in cliques])
    if any(clique.conditionals for clique in cliques):  # a small file can stand for tables of any size
        require_room(cards, tree, budget, "This model")

    tables = []
    terms = {}
    for index, (scope, clique) in enumerate(zip(tree.cliques, cliques)):
        if clique.conditionals is None:
            table = checked_array(cards, scope, clique.log_table or [])
            tables.append(np.where(np.isnan(table), -math.inf, table).ravel())
            continue
        require(len(clique.conditionals) == len(clique.residual), "a clique needs a conditional for each new variable")
        places = range(len(clique.separator), len(scope))
        terms[index] = tuple(
            _conditional(cards, scope[place], scope[:place], stored)
            for place, stored in zip(places, clique.conditionals)
        )
        tables.append(clique_logs(cards, scope, terms[index]).ravel())

    logs = np.concatenate(tables)
    lengths = row_lengths(cards, tree)
    totals = np.add.reduceat(np.exp(np.minimum(logs, 1)), np.cumsum(lengths) - lengths)
    require(((totals == 0) | (abs(totals - 1) < 1e-6)).all(), "a conditional table does not sum to 1")
    return Forest(cards, tree, logs).with_terms(terms)
