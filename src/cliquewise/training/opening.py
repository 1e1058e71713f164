"""Tell what kind of data was passed, and open it."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from cliquewise.api.building import load
from cliquewise.api.network import MarkovNetwork
from cliquewise.data.supplied import Marginals
from cliquewise.errors import CliquewiseError, listing
from cliquewise.export.formats.registry import is_model
from cliquewise.inference.compiled import CompiledModel
from cliquewise.tables.encode import encode_table
from cliquewise.tables.options import TableOptions, check_table_options
from cliquewise.training.from_models import model_material, supplied_material
from cliquewise.training.material import Material, table_material
from cliquewise.training.remote import open_remote
from cliquewise.training.settings import Settings


def _supplies_marginals(data: Any) -> bool:
    # A frame's columns can pass for attributes, so the method is looked for on the class.
    return hasattr(type(data), "marginal") and isinstance(data, Marginals)


def open_material(data: Any, options: TableOptions, settings: Settings) -> AbstractContextManager[Material]:
    if is_model(data):
        data = load(data, memory_limit=settings.memory_limit)
    if settings.samples and not isinstance(data, MarkovNetwork):
        raise CliquewiseError("samples is for learning from a model, whose rows can be drawn.")
    if not isinstance(data, MarkovNetwork) and not _supplies_marginals(data):
        remote = open_remote(data, options, settings)
        return remote or nullcontext(table_material(encode_table(data, options), settings.sample_size))
    if given := check_table_options(options):
        raise CliquewiseError(f"The data is a model, so options for tables do not apply: {listing(given)}.")
    if not isinstance(data, MarkovNetwork):
        return nullcontext(supplied_material(data, settings))
    model = data._model
    if settings.memory_limit not in (None, model.memory_limit):
        model = CompiledModel(model.record, settings.memory_limit)
    return nullcontext(model_material(model, settings))
