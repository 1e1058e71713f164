"""A model as the Bayesian network that other tools want."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cliquewise.errors import listing, notify
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.factors import Factor, log_sum
from cliquewise.model.forest import Forest
from cliquewise.model.variable import Variable
from cliquewise.runtime.threads import spans

_ROWS_AT_ONCE = 4096
# A network's name is the one note that every format has, and that other tools keep when they save it again.
NOT_CAUSES = "arrows_are_not_causes"


def has_causes(model: CompiledModel) -> bool:
    """Whether someone vouches for the arrows that an export has."""
    return model.arrows is not None and model.record.learned_arrows is None


def network_name(model: CompiledModel) -> str:
    """The name under which a model is exported, by which `do` knows it when it comes back."""
    return "unknown" if has_causes(model) else NOT_CAUSES


def conditional_tables(model: CompiledModel) -> list[Factor]:
    """One for each variable, in order. A Bayesian network keeps its arcs; other factors must first be calibrated."""
    if model.rules:
        notify(
            "Only our own format keeps the rules of who is asked, so this export answers about "
            f"{listing(model.names.of(sorted(model.rules)))} as if everyone had been."
        )
    directed = model.network.bayesian_network
    tables = directed.factors if directed else _forest_tables(model.network.forest)
    return sorted(tables, key=lambda table: table.scope[-1])


def _forest_tables(forest: Forest) -> Iterator[Factor]:
    for vertex, earlier in forest.tree.families():
        clique = forest.part(forest.log_table, forest.tree.homes[vertex])
        logs = log_sum(clique, tuple(range(len(earlier) + 1, clique.ndim)))
        # A row that cannot occur becomes uniform: any row would do, but other tools refuse zeros.
        logs[np.isneginf(logs).all(axis=-1)] = 0
        rows = np.exp(logs - logs.max(axis=-1, keepdims=True))
        yield Factor((*earlier, vertex), rows / rows.sum(axis=-1, keepdims=True))


def with_two_states(model: CompiledModel, target: str) -> tuple[list[Variable], list[Factor]]:
    """The variables and their conditional tables, for a format in which pyAgrum refuses a variable of one state."""
    constant = [variable.name for variable in model.variables if len(variable.states) == 1]
    if constant:
        notify(f"Some tools need two states in {target}, so {listing(constant)} got a second that never occurs.")
    variables = [
        replace(variable, states=(*variable.states, "never")) if len(variable.states) == 1 else variable
        for variable in model.variables
    ]
    return variables, [_widened(table) if 1 in table.values.shape else table for table in conditional_tables(model)]


def _widened(table: Factor) -> Factor:
    values = np.zeros([max(length, 2) for length in table.values.shape])
    values[..., : table.values.shape[-1]] = table.values
    return Factor(table.scope, values)


def row_texts(table: Factor, separator: str = " ") -> Iterator[str]:
    """The rows over the last variable, with every digit that a number needs to be read back exactly."""
    rows = np.reshape(table.values, (-1, table.values.shape[-1] if table.scope else 1))
    for start, stop in spans(len(rows), _ROWS_AT_ONCE):
        yield from (separator.join(map(repr, row)) for row in rows[start:stop].tolist())
