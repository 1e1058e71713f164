"""Read the models of pgmpy and pyAgrum through their own methods, so that neither library is imported."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from cliquewise.errors import CliquewiseError, listing
from cliquewise.export.formats.assembly import Assembly
from cliquewise.model.record import ModelRecord
from cliquewise.model.variable import Label


def read(model: Any, budget: int) -> ModelRecord:
    network, kinds = Assembly(budget), {kind.__name__ for kind in type(model).__mro__}
    if "DiscreteBayesianNetwork" in kinds and all(hasattr(table, "state_names") for table in model.cpds):
        return _from_pgmpy_bayesian(network, model)
    if kinds & {"DiscreteMarkovNetwork", "FactorGraph", "ClusterGraph"}:
        nodes = (
            model.nodes if "DiscreteMarkovNetwork" in kinds else [v for each in model.factors for v in each.variables]
        )
        return _from_pgmpy_markov(network, nodes, model.factors)
    if kinds & {"IBayesNet", "IMarkovRandomField"}:
        return _from_pyagrum(network, model, directed="IBayesNet" in kinds)
    raise CliquewiseError(f"A {type(model).__name__} is no discrete Bayesian or Markov network, so it cannot be read.")


def _labels(table: Any, node: Any) -> list[Label]:
    plain = (state.item() if isinstance(state, np.generic) else state for state in table.state_names[node])
    return [state if isinstance(state, Label) else str(state) for state in plain]


def _declare(network: Assembly, nodes: Iterable[Any], tables: dict[Any, Any]) -> None:
    for node in dict.fromkeys(nodes):
        if node not in tables:
            raise CliquewiseError(f"The variable {str(node)!r} has no table.")
        network.declare(str(node), _labels(tables[node], node))


def _values(network: Assembly, scope: tuple[int, ...], table: Any) -> np.ndarray:
    """With the first axis last, and states matched by label: each pgmpy table has an order of its own."""
    values = np.moveaxis(np.asarray(table.values, np.float64), 0, -1)
    for axis, (member, node) in enumerate(zip(scope, [*table.variables[1:], table.variables[0]])):
        places = {label: place for place, label in enumerate(_labels(table, node))}
        states = network.variables[member].states
        if places.keys() != set(states):
            raise CliquewiseError(
                f"{network.subject(scope)} gives {str(node)!r} the states {listing(places)}, not {listing(states)}."
            )
        values = values.take([places[label] for label in states], axis)
    return values


def _from_pgmpy_bayesian(network: Assembly, model: Any) -> ModelRecord:
    _declare(network, model.nodes, {table.variable: table for table in model.cpds})
    for table in model.cpds:
        child, *parents = table.variables
        scope = network.family(str(child), list(map(str, parents)))
        if set(parents) != set(model.predecessors(child)):
            raise CliquewiseError(f"{network.subject(scope)} does not match the arcs into {str(child)!r}.")
        network.add_conditional(scope, _values(network, scope, table))
    return network.bayesian_network(str(model.name))


def _from_pgmpy_markov(network: Assembly, nodes: Iterable[Any], tables: list[Any]) -> ModelRecord:
    _declare(network, nodes, {node: table for table in reversed(tables) for node in table.variables})
    for table in tables:
        first, *rest = map(str, table.variables)
        scope = network.family(first, rest)
        network.add(scope, _values(network, scope, table))
    return network.markov_network()


def _from_pyagrum(network: Assembly, model: Any, directed: bool) -> ModelRecord:
    nodes = sorted(model.nodes())
    for variable in map(model.variable, nodes):
        network.declare(variable.name(), variable.labels())
    for table in map(model.cpt, nodes) if directed else map(model.factor, model.factors()):
        scope = network.scope(table.names[::-1])  # the order of the array's axes
        # For a noisy-OR or an aggregator, which store no table, `toarray` returns uninitialised memory.
        (network.add_conditional if directed else network.add)(scope, np.array(table.tolist(), np.float64))
    return network.bayesian_network(model.propertyWithDefault("name", "")) if directed else network.markov_network()
