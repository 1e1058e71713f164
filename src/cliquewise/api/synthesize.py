"""`synthesize`: a table in, a table like it out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Unpack

from cliquewise.api.evidence import Given, evidence_from
from cliquewise.api.mixture import Mixture
from cliquewise.api.typed_evidence import parse_given
from cliquewise.errors import CliquewiseError, no_notices, notify
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.mixture import Classes
from cliquewise.runtime.clock import supervised
from cliquewise.runtime.files import PathLike, check_folder
from cliquewise.runtime.memory import MemoryLimit, memory_budget, require_memory
from cliquewise.runtime.options import generator, whole_number
from cliquewise.runtime.threads import thread_limit
from cliquewise.synthesis.frames import Frames
from cliquewise.synthesis.rules import read_rules
from cliquewise.synthesis.synthesiser import Synthesiser, real_draft
from cliquewise.tables.encode import encode_table
from cliquewise.tables.frames.joined import joined
from cliquewise.tables.frames.write import table_format, write_blocks
from cliquewise.tables.inputs import open_table
from cliquewise.tables.options import TableOptions, check_option_names, check_table_options
from cliquewise.training.mixture.train import fitting_rows, train_mixture_on
from cliquewise.training.remote import sampled_to_fit
from cliquewise.training.resolution import auto_columns
from cliquewise.training.settings import MixtureSettings

_BYTES_A_CELL = 120
_CARE = 4.0  # times a mixture's usual effort: a classifier finds faults that hardly move a prediction


def synthetic_blocks(
    data: Any,
    n: int | None,
    rules: Any,
    given: Given | list[str],
    settings: MixtureSettings,
    options: TableOptions,
    whole: bool,
) -> Iterator[Any]:
    """`given` may be as it is typed after --given. With `whole`, the blocks must fit in memory together."""
    budget, rng = memory_budget(settings.memory_limit), generator(settings.seed)
    with supervised(settings.time_limit) as deadline, thread_limit(settings.threads):
        options = check_table_options({**auto_columns(options)[1], "missing": "state"})
        data, options, rows = sampled_to_fit(data, options, budget, budget // _BYTES_A_CELL, rng)
        source = open_table(data, options, None)
        if rows:
            notify(f"The {rows:,} rows do not fit in memory_limit, so {source.rows:,} were taken at random.")
        with no_notices(about="Left out"):
            table = encode_table(source, options)
        repeats = table.design is None and table.weights is not None
        count = (
            whole_number("n", n, 0)
            if n is not None
            else rows or round(table.row_weights.sum() if repeats else table.rows)
        )
        if whole:
            require_memory(16 * count * len(source.names), budget, f"A table of {count:,} rows", "Give output a file.")
        frames = Frames(source, table)
        rules = read_rules(rules, frames.typed(real_draft(table)), {each.name: each.bins for each in table.variables})
        model = CompiledModel(
            train_mixture_on(fitting_rows(table), settings, deadline, care=_CARE), settings.memory_limit
        )
        classes = model.record.distribution
        assert isinstance(classes, Classes)
        synthesiser = Synthesiser(table, frames, classes, rules, rng)
    with (
        thread_limit(settings.threads),
        evidence_from(model, parse_given(Mixture(model), given) if isinstance(given, list) else given) as evidence,
    ):
        yield from synthesiser.blocks(count, evidence)


def synthesize(
    data: Any,
    n: int | None = None,
    *,
    rules: str | Iterable[str] = (),
    given: Given = None,
    output: PathLike | None = None,
    seed: int | None = 0,
    time_limit: float | None = None,
    memory_limit: MemoryLimit = None,
    threads: int | None = None,
    **table_options: Unpack[TableOptions],
) -> Any:
    """A table like `data`, and as long unless `n` is given. It is no guarantee of privacy.

    Parameters
    ----------
    rules
        SQL expressions that must hold in every row, such as "departure >= arrival". One such as "total = net + tax"
        defines its column.
    given
        Evidence that every row has, as in `query`.
    output
        A file that the rows are streamed to, in the format of its extension. Nothing is then returned.
    time_limit
        Seconds for learning the mixture that the rows are drawn from.
    """
    check_option_names(table_options, synthesize)
    if isinstance(given, list):
        raise CliquewiseError(f"given must map names to values, such as {{'age': 39}}, not {given!r}.")
    settings = MixtureSettings(None, None, time_limit, seed, memory_limit, threads)
    blocks = synthetic_blocks(data, n, rules, given, settings, table_options, whole=output is None)
    if output is None:
        return joined(list(blocks), renumber=True)
    table_format(output)
    check_folder(output)
    write_blocks(blocks, output)
    return None
