"""`fit`: parameters for a structure that the user gives."""

from typing import Any, Unpack

from cliquewise.api.building import load, training_data
from cliquewise.api.network import MarkovNetwork
from cliquewise.errors import CliquewiseError
from cliquewise.export.formats.registry import is_model
from cliquewise.inference.compiled import CompiledModel
from cliquewise.runtime.memory import MemoryLimit
from cliquewise.tables.options import TableOptions, check_option_names
from cliquewise.training.given import train_given, train_given_arrows
from cliquewise.training.settings import Settings


def fit(
    data: Any,
    cliques_or_edges: Any = None,
    *,
    arrows: Any = None,
    smoothing: float | str | None = None,
    triangulate: bool = True,
    sample_size: float | None = None,
    memory_limit: MemoryLimit = None,
    threads: int | None = None,
    **table_options: Unpack[TableOptions],
) -> MarkovNetwork:
    """Fit the tables of a given structure, as `learn` does: a list of cliques or links, a model, or a networkx graph.

    A graph that is not chordal gets the links that it lacks, with a notice; a model from `learn` keeps its graph. With
    `triangulate=False` the model has the listed interactions and no others, by proportional fitting.

    Arrows are kept: those of a networkx `DiGraph`, of a network that has some, or the (parent, child) pairs in
    `arrows`. A loaded network also keeps its states. Whoever gives arrows vouches for them as causes, so `do` works;
    a learned network that is given whole stays a learned one. The other options are those of `learn`.
    """
    check_option_names(table_options, fit)
    settings = Settings(smoothing=smoothing, sample_size=sample_size, memory_limit=memory_limit, threads=threads)
    if (cliques_or_edges is None) == (arrows is None):
        raise CliquewiseError("Give fit one structure: cliques, links, a graph or a model; or else arrows.")
    structure = cliques_or_edges
    if is_model(structure) and not hasattr(structure, "is_directed"):  # pgmpy's models are networkx graphs
        structure = load(structure, memory_limit=memory_limit)
    if isinstance(structure, MarkovNetwork):
        structure = structure._model
    elif hasattr(structure, "is_directed") and structure.is_directed():
        arrows = structure
    data = training_data(data, memory_limit)
    if arrows is None:
        record = train_given(data, structure, triangulate, table_options, settings)
    else:
        record = train_given_arrows(data, arrows, table_options, settings)
    return MarkovNetwork(CompiledModel(record, memory_limit))
