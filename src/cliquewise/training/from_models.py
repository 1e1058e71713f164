"""Learn from another model, and say how much of it was lost."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from cliquewise.data.dataset import CountedDataset, Dataset, DrawnDataset
from cliquewise.data.encoded import EncodedTable
from cliquewise.data.source import Source
from cliquewise.data.supplied import Marginals, SuppliedSource
from cliquewise.errors import CliquewiseError, TooLargeError, listing, notify
from cliquewise.inference.compiled import CompiledModel
from cliquewise.inference.forest_engine import ForestEngine
from cliquewise.inference.forward import draw_forward, log_probabilities
from cliquewise.inference.model_source import ModelSource
from cliquewise.inference.protocol import NO_EVIDENCE
from cliquewise.inference.rows import log_likelihoods
from cliquewise.model.forest import Forest
from cliquewise.model.record import Divergence
from cliquewise.model.variable import declared_variable
from cliquewise.runtime.memory import require_memory
from cliquewise.runtime.options import generator
from cliquewise.tables.options import TableOptions, check_table_options
from cliquewise.training.settings import Settings

_SAMPLES = 100_000
_FEWEST_SAMPLES = 1000
_TEST_SAMPLES = 20_000
_BYTES_A_CELL = 4
_NO_LOSS = 1e-10


def _sampled(model: CompiledModel, count: int, seed: int | None) -> Dataset:
    require_memory(_BYTES_A_CELL * count * len(model.cards), model.budget, f"A sample of {count:,} rows")
    codes = model.engine.draw(count, NO_EVIDENCE, generator(seed)).codes
    return DrawnDataset.of(EncodedTable(model.variables, codes, None, library=model.record.library), model)


def _model_dataset(model: CompiledModel, settings: Settings) -> Dataset:
    """The model's exact marginals, or rows drawn from it where those are asked for or too dear."""
    if settings.samples:
        return _sampled(model, settings.samples, settings.seed)
    try:
        source = ModelSource(model, settings.sample_size or 1.0)
    except TooLargeError as error:
        if not model.network.bayesian_network:
            raise
        count = max(min(_SAMPLES, model.budget // (_BYTES_A_CELL * len(model.cards))), _FEWEST_SAMPLES)
        notify(f"{error} So the model is learned from {count:,} rows drawn from it, and the loss is an estimate.")
        return _sampled(model, count, settings.seed)
    return CountedDataset(model.variables, settings.sample_size, source, exact=True, library=model.record.library)


def _refuse_table_options(options: TableOptions) -> None:
    if given := check_table_options(options):
        raise CliquewiseError(f"The data is a model, so options for tables do not apply: {listing(given)}.")


def open_model(data: Any, options: TableOptions, settings: Settings) -> AbstractContextManager[Dataset] | None:
    """A model as data; None for anything else."""
    if not isinstance(data, CompiledModel):
        if settings.samples:
            raise CliquewiseError("samples is for learning from a model, whose rows can be drawn.")
        return None
    _refuse_table_options(options)
    return nullcontext(_model_dataset(data, settings))


def open_marginals(data: Any, options: TableOptions, settings: Settings) -> AbstractContextManager[Dataset] | None:
    """An object that gives marginals as data; None for anything else."""
    # A frame's columns can pass for attributes, so the method is looked for on the class.
    if not (hasattr(type(data), "marginal") and isinstance(data, Marginals)):
        return None
    _refuse_table_options(options)
    variables = tuple(declared_variable(name, states) for name, states in data.states.items())
    source = SuppliedSource(data, settings.sample_size or 1.0)
    return nullcontext(CountedDataset(variables, settings.sample_size, source, exact=True))


def _exact_divergence(source: Source, forest: Forest) -> Divergence | None:
    """What the forest loses of the source. None if the source does not know its entropy."""
    if (entropy := source.joint_entropy()) is None:
        return None
    marginals = source.counts(forest.tree.cliques) / source.total
    possible = marginals > 0

    def loss(model: Forest) -> float:
        return max(float(-marginals[possible] @ model.log_table[possible]) - entropy, 0.0)

    # The graph is an I-map when the source's own projection on it loses nothing, whatever smoothing did after.
    return Divergence(loss(forest), loss(Forest.from_counts(forest.cards, forest.tree, marginals)) <= _NO_LOSS)


def _estimated_divergence(origin: CompiledModel, forest: Forest, count: int, seed: int) -> Divergence:
    """From fresh rows: those that the model was fitted to would flatter it."""
    network = origin.network.bayesian_network
    assert network
    codes = draw_forward(network, count, np.random.default_rng([seed, 1]))
    ratios = log_probabilities(network, codes) - log_likelihoods(ForestEngine(forest, origin.budget), codes)
    with np.errstate(invalid="ignore"):
        return Divergence(float(ratios.mean()), False, float(np.nan_to_num(ratios.std(ddof=1))) / count**0.5)


def divergence(dataset: Dataset, forest: Forest, seed: int) -> Divergence | None:
    """None unless the data was an exact distribution, or drawn from one, whose entropy can be had."""
    if not isinstance(dataset, DrawnDataset):
        return _exact_divergence(dataset.source, forest) if dataset.exact and not dataset.has_gaps else None
    try:
        return _exact_divergence(ModelSource(dataset.origin), forest)
    except TooLargeError:
        return _estimated_divergence(dataset.origin, forest, min(_TEST_SAMPLES, max(int(dataset.rows or 0), 2)), seed)
