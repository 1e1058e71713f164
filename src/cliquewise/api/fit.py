"""`fit`: parameters for a structure that the user gives."""

from typing import Any, Unpack

from cliquewise.api.building import training_data
from cliquewise.api.network import MarkovNetwork
from cliquewise.inference.compiled import CompiledModel
from cliquewise.runtime.memory import MemoryLimit
from cliquewise.tables.options import TableOptions, check_option_names
from cliquewise.training.given import train_given
from cliquewise.training.settings import Settings


def fit(
    data: Any,
    cliques_or_edges: Any,
    *,
    smoothing: float | str | None = None,
    triangulate: bool = True,
    sample_size: float | None = None,
    memory_limit: MemoryLimit = None,
    threads: int | None = None,
    **table_options: Unpack[TableOptions],
) -> MarkovNetwork:
    """Fit the tables of a given structure, as `learn` does: a list of cliques or links, a model, or a networkx graph.

    A graph that is not chordal gets the links that it lacks, with a notice; a model from `learn` keeps its graph. With
    `triangulate=False` the model has the listed interactions and no others, by proportional fitting. The other
    options are those of `learn`.
    """
    check_option_names(table_options, fit)
    settings = Settings(smoothing=smoothing, sample_size=sample_size, memory_limit=memory_limit, threads=threads)
    structure = cliques_or_edges._model if isinstance(cliques_or_edges, MarkovNetwork) else cliques_or_edges
    record = train_given(training_data(data, memory_limit), structure, triangulate, table_options, settings)
    return MarkovNetwork(CompiledModel(record, memory_limit))
