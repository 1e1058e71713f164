"""`learn`: table in, model out."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Unpack

from cliquewise.api.network import MarkovNetwork
from cliquewise.inference.compiled import CompiledModel
from cliquewise.runtime.clock import Deadline
from cliquewise.runtime.memory import MemoryLimit
from cliquewise.runtime.threads import thread_limit
from cliquewise.tables.options import TableOptions, check_option_names
from cliquewise.training.bootstrap import check_resampling, link_stability
from cliquewise.training.opening import open_material
from cliquewise.training.pipeline import find_structure, plan_job, record_of, with_certificate
from cliquewise.training.settings import Settings
from cliquewise.training.validation import validate


def learn(
    data: Any,
    *,
    treewidth: int | None = None,
    method: str = "auto",
    score: str | None = None,
    threshold: float | None = None,
    alpha: float | None = None,
    lookahead: int | None = None,
    prune: bool = False,
    time_limit: float | None = None,
    seed: int | None = 0,
    validation: Any = None,
    smoothing: float | str | None = None,
    sample_size: float | None = None,
    required: Iterable[Sequence[str]] | None = None,
    forbidden: Iterable[Sequence[str]] | None = None,
    start: Any = None,
    order: Sequence[str] | None = None,
    rounding: str | None = None,
    certify: bool = False,
    bootstrap: int | None = None,
    samples: int | None = None,
    max_cells: int = 100_000,
    memory_limit: MemoryLimit = None,
    threads: int | None = None,
    **table_options: Unpack[TableOptions],
) -> MarkovNetwork:
    """Learn a chordal Markov network.

    Parameters
    ----------
    data
        A path, a frame, a 2-D array, an `SQLTable`, a model, or an object that gives marginals.
    treewidth
        No clique has more than one variable over this. By default the score and `max_cells` decide.
    method
        "auto" (exact where that is quick, else greedy and then annealing), "greedy", "chow-liu", "anneal",
        "windmill", "exact", "ilp" or "kutato".
    score
        "bic" (the default for data), "aic", "bdeu", "g-test", "entropy" (the default for an exact distribution)
        or "predictive", which takes the wider cliques that pay under hierarchical smoothing.
    threshold
        For "entropy": the least information, in nats, that earns a link.
    alpha
        For "g-test": the chance of any false link; 0.05 by default.
    lookahead
        Let the greedy search add up to this many links at once.
    prune
        After the greedy search, remove the links that have become needless.
    time_limit
        Seconds for the whole call. Annealing uses all of them; the result then depends on the machine.
    seed
        Without `time_limit`, the same table and seed give the same model on any number of threads.
    validation
        A table, or a share of the rows, on which to choose penalty, smoothing and width for prediction.
    smoothing
        The size of the flat prior, 1 by default for data, or "hierarchical", the default for "predictive".
    sample_size
        The number of rows that probabilities stand for.
    required, forbidden
        Pairs of names that must, or must not, be linked.
    start
        A model, or a list of links or cliques, to search from.
    order
        For "kutato": the variables, causes first.
    rounding
        For "windmill": "mixed" (the default: some roundings of each of the next two), "undamped", "damped",
        "labelled" or "labelled-ilp".
    certify
        Also prove a bound on the best possible score.
    bootstrap
        Learn again on this many resamples, and record how often each link is found.
    samples
        Learn from this many rows drawn from a model, not from its exact marginals.
    max_cells
        The largest table that a clique may have.
    memory_limit
        Such as "500MB". Half the machine's memory by default.
    threads
        All cores by default.
    **table_options
        `weights`, `missing`, `bins` and the other options for reading a table.
    """
    given = locals()
    check_option_names(table_options, learn)
    settings = Settings(**{name: given[name] for name in Settings.__dataclass_fields__})
    whole = Deadline(time_limit)
    deadline = whole.share(0.5) if bootstrap else whole
    with thread_limit(threads), open_material(data, table_options, settings) as material:
        if bootstrap:
            check_resampling(material)
        job = plan_job(material, settings)
        if validation is not None:
            material, job = validate(material, job, settings, table_options, deadline)
        outcome = find_structure(material, job, deadline.share(0.5) if certify else deadline)
        if certify:
            outcome = with_certificate(material, outcome, deadline.share(0.95))
        record = record_of(material, job, outcome, deadline)
        if bootstrap:
            record = replace(record, stability=link_stability(material, job, outcome, bootstrap, whole))
    return MarkovNetwork(CompiledModel(record, memory_limit))
