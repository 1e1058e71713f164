"""Models that are given, not learned: from a file, from another library, or from factors."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from cliquewise.api.mixture import Mixture
from cliquewise.api.network import MarkovNetwork
from cliquewise.api.sections import SectionedNetwork
from cliquewise.errors import CliquewiseError, listing
from cliquewise.export.formats.registry import is_model, read_model
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.factors import Factor, FactorSet, checked_table
from cliquewise.model.mixture import Classes
from cliquewise.model.record import ModelRecord
from cliquewise.model.sections import Sections
from cliquewise.model.variable import Label, Variable, declared_variable
from cliquewise.runtime.memory import MemoryLimit, memory_budget
from cliquewise.tables.sparse.files import sparse_file

# The class that users hold, for each kind of distribution that is not a network.
_CLASSES: dict[type, Any] = {Classes: Mixture, Sections: SectionedNetwork}


def load(path: Any, *, memory_limit: MemoryLimit = None) -> Any:
    """Open a model file, whose extension names its format, or convert a pgmpy or pyAgrum model."""
    record = read_model(path, memory_budget(memory_limit))
    return _CLASSES.get(type(record.distribution), MarkovNetwork)(CompiledModel(record, memory_limit))


def training_data(data: Any, memory_limit: MemoryLimit) -> Any:
    """What training takes in place of a model or its file. Other data stays as it is."""
    data = sparse_file(data)
    if is_model(data):
        data = load(data, memory_limit=memory_limit)
    data = data.merge() if isinstance(data, SectionedNetwork) else data
    if isinstance(data, Mixture):
        raise CliquewiseError("A network cannot be learned from a mixture itself. Draw rows from it with sample.")
    if not isinstance(data, MarkovNetwork):
        return data
    model = data._model
    return model if memory_limit in (None, model.memory_limit) else CompiledModel(model.record, memory_limit)


def _scope_and_table(factor: Any) -> tuple[tuple[str, ...], np.ndarray]:
    if not isinstance(factor, tuple | list) or len(factor) != 2:
        raise CliquewiseError("Give each factor as (names, table), such as (('a', 'b'), [[1, 2], [3, 4]]).")
    names, values = factor
    scope = tuple(map(str, names)) if isinstance(names, Iterable) and not isinstance(names, str) else (str(names),)
    if len(set(scope)) < len(scope):
        raise CliquewiseError(f"The factor on {listing(scope)} names a variable twice.")
    return scope, checked_table(values, scope)


def from_factors(
    factors: Any, states: Mapping[str, Sequence[Label]] | None = None, *, memory_limit: MemoryLimit = None
) -> MarkovNetwork:
    """The distribution in proportion to a product of non-negative factors, whose graph need not be chordal.

    `factors` is a list of (names, table) pairs, or a dict of them; a table has one axis for each name. `states`
    gives variables their labels, which are otherwise the integers from 0.

    >>> from_factors([(("a", "b"), [[1, 2], [3, 4]])], states={"a": ["no", "yes"]}).query("a")["yes"]
    0.7
    """
    variables = {str(name): declared_variable(name, labels) for name, labels in (states or {}).items()}
    positions = {name: position for position, name in enumerate(variables)}
    tables = []
    for factor in factors.items() if isinstance(factors, Mapping) else factors:
        scope, table = _scope_and_table(factor)
        for name, length in zip(scope, table.shape):
            if name not in variables:
                variables[name] = Variable(name, tuple(range(length)))
                positions[name] = len(positions)
            if len(variables[name].states) != length:
                count = len(variables[name].states)
                raise CliquewiseError(f"{name!r} has {count} states, but {length} in the factor on {listing(scope)}.")
        tables.append(Factor(tuple(positions[name] for name in scope), table))
    if not variables:
        raise CliquewiseError("A model needs at least one variable.")
    distribution = FactorSet(tuple(len(variable.states) for variable in variables.values()), tuple(tables))
    model = CompiledModel(ModelRecord(tuple(variables.values()), distribution), memory_limit)
    model.network.log_partition  # noqa: B018 - factors that cannot be a model are refused now, not at the first question
    return MarkovNetwork(model)
