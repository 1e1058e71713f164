"""The forest and the skip rules that the page's script answers with."""

import base64
from typing import Any

import msgspec
import numpy as np

from cliquewise.export.formats.native_forest import stored_conditional
from cliquewise.export.report.markup import legible
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.forest import Forest
from cliquewise.model.skips import Skip

MOST_CELLS = 500_000  # of the numbers that a page holds; about 5 MB of it
_MOST_CELLS_FROM_TERMS = 3_000_000  # that a browser visits in about a second


def fits_in_page(model: CompiledModel) -> bool:
    """Whether its tables do, or their terms."""
    forest = model.record.distribution
    if not isinstance(forest, Forest):
        return model.cells <= MOST_CELLS
    cells = np.diff(forest.ends)
    numbers = sum(forest.short_terms.get(clique, size) for clique, size in enumerate(cells.tolist()))
    return numbers <= MOST_CELLS and model.cells <= _MOST_CELLS_FROM_TERMS


def forest_data(model: CompiledModel) -> dict[str, Any]:
    """The cliques, with the terms of some and the tables of the others."""
    forest = model.network.forest
    has_table = [clique not in forest.short_terms for clique in range(len(forest.tree.cliques))]
    logs = forest.log_table[np.repeat(has_table, np.diff(forest.ends))]
    terms = {clique: [stored_conditional(each) for each in forest.terms[clique]] for clique in forest.short_terms}
    return {
        "separators": forest.tree.separators,
        "residuals": forest.tree.residuals,
        "parents": forest.tree.parents,
        # JSON has no -inf, and would take twice the room.
        "logTable": base64.b64encode(logs.astype("<f8").tobytes()).decode(),
        "terms": msgspec.to_builtins(terms),
    }


def _rule_data(model: CompiledModel, at: int, skip: Skip) -> dict[str, Any]:
    """`kept` is the share of each state that is asked. `cuts` has the two ends of each bin's skipped part."""
    variable = model.variables[at]
    rule = {"filter": at, "where": legible(skip.describe(variable)), "kept": (1 - skip.shares(variable)).tolist()}
    if skip.span is not None and variable.bins is not None and variable.missing_state is None:
        low, high = skip.span
        below = variable.bins.below
        rule["cuts"] = [
            (float(below(state, low, False)), float(below(state, high, True))) for state in range(len(variable.bins))
        ]
    return rule


def skip_data(model: CompiledModel) -> dict[str, Any]:
    """The distinct skip rules, and for each question the positions of its own."""
    rules = list(dict.fromkeys(rule for each in model.rules.values() for rule in each))
    return {
        "rules": [_rule_data(model, *rule) for rule in rules],
        "questions": {question: [rules.index(rule) for rule in each] for question, each in model.rules.items()},
    }
