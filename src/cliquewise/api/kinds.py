"""The class that users hold, for each kind of distribution."""

import pkgutil
from typing import Any

from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.factors import FactorSet
from cliquewise.model.forest import Forest
from cliquewise.model.mixture import Classes
from cliquewise.model.record import ModelRecord
from cliquewise.model.sections import Sections
from cliquewise.runtime.memory import MemoryLimit

# Named, as the engines are, so that one kind can give another without importing it.
_CLASSES: dict[type, str] = {
    Forest: "cliquewise.api.network:MarkovNetwork",
    FactorSet: "cliquewise.api.network:MarkovNetwork",
    Classes: "cliquewise.api.mixture:Mixture",
    Sections: "cliquewise.api.sections:SectionedNetwork",
}


def model_classes() -> set[type]:
    """Every class of model."""
    return {pkgutil.resolve_name(name) for name in _CLASSES.values()}


def model_of(record: ModelRecord, memory_limit: MemoryLimit) -> Any:
    """The model that a user holds for this record."""
    return pkgutil.resolve_name(_CLASSES[type(record.distribution)])(CompiledModel(record, memory_limit))
