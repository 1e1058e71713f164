"""`synthesize`: a table in, a table like it out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Unpack

from cliquewise.api.evidence import Given, evidence_from
from cliquewise.api.mixture import Mixture
from cliquewise.api.overwriting import refuse_overwriting
from cliquewise.api.typed_evidence import parse_given
from cliquewise.errors import CliquewiseError, not_found
from cliquewise.model.rarity import FEWEST_SUBJECTS
from cliquewise.runtime.clock import supervised
from cliquewise.runtime.files import PathLike, check_folder
from cliquewise.runtime.memory import MemoryLimit, require_memory
from cliquewise.runtime.options import generator, whole_number
from cliquewise.runtime.threads import thread_limit
from cliquewise.synthesis.frames import Frames
from cliquewise.synthesis.real import RealTable, read_real
from cliquewise.synthesis.regularities.finding import find_regularities
from cliquewise.synthesis.regularities.plan import Plan
from cliquewise.synthesis.rules import apply_rules
from cliquewise.synthesis.synthesiser import Synthesiser
from cliquewise.tables.encode import LoadedTable, load_table
from cliquewise.tables.frames.joined import joined
from cliquewise.tables.frames.write import table_format, write_blocks
from cliquewise.tables.options import TableOptions, check_option_names
from cliquewise.training.settings import MixtureSettings

_BYTES_A_CELL = 120
_BYTES_A_FINISHED_CELL = 16
_FEWEST_TO_HIDE_IN = 4 * FEWEST_SUBJECTS  # with fewer subjects, even a column of three labels has a rare one


@dataclass(frozen=True)
class Request:
    """What the rows are to be like."""

    n: int | None = None
    subject: str | None = None
    rules: str | Iterable[str] = ()
    given: Given | list[str] = None  # a list is as it is typed after --given


def _given_names(given: Given | list[str], names: Iterable[str]) -> set[str]:
    if isinstance(given, list):
        starts = [[name for name in names if text.startswith(f"{name}=")] for text in given]
        return {max(each, key=len) for each in starts if each}
    return {str(name) for name in given} if hasattr(given, "items") else set()  # type: ignore[union-attr]


def _refuse_small(real: RealTable) -> None:
    count = real.subjects.repeats.sum()
    if count >= _FEWEST_TO_HIDE_IN:
        return
    problem = f"rows belong to {count:,.0f} subjects, by {real.subjects.name!r}" if real.subjects.name else ""
    raise CliquewiseError(
        f"The {problem or f'table has {count:,.0f} rows'}: too few to hide anyone. "
        f"Synthesis needs {_FEWEST_TO_HIDE_IN} or more."
    )


def _row_count(n: int | None, loaded: LoadedTable, real: RealTable) -> int:
    if n is not None:
        return whole_number("n", n, 0)
    if loaded.sampled_from:
        return loaded.sampled_from
    return round(real.table.row_weights.sum()) if real.table.design is None else real.table.rows


def synthetic_blocks(
    data: Any, request: Request, settings: MixtureSettings, options: TableOptions, whole: bool
) -> Iterator[Any]:
    """The synthetic table in parts. With `whole`, they must fit in memory together; otherwise a file takes them."""
    rng = generator(settings.seed)
    with supervised(settings.time_limit) as deadline, thread_limit(settings.threads):
        loaded = load_table(data, options, settings.memory_limit, bytes_a_cell=_BYTES_A_CELL, seed=settings.seed)
        given_names = _given_names(request.given, loaded.table.names)
        real = read_real(loaded, request.subject, given_names)
        _refuse_small(real)
        count = _row_count(request.n, loaded, real)
        if whole:
            needed = _BYTES_A_FINISHED_CELL * count * len(real.source.names)
            require_memory(needed, loaded.budget, f"A table of {count:,} rows", "Give output a file.")
        columns = {column.name: column for column in real.columns if column not in real.codes}
        for name in sorted(given_names - columns.keys()):
            raise not_found("given names no column that keeps its values:", name, columns)
        plan = Plan(real.columns, real.subjects, real.codes, {columns[name] for name in given_names})
        apply_rules(plan, request.rules)
        find_regularities(plan)
        frames = Frames(real, plan, count, not whole, rng)
        synthesiser = Synthesiser(plan, real.table, settings, deadline, rng)
    given = request.given
    if isinstance(given, list):
        given = parse_given(Mixture(synthesiser.model), given)
    with thread_limit(settings.threads), evidence_from(synthesiser.model, given) as evidence:
        yield from map(frames.frame, synthesiser.blocks(count, evidence))


def synthesize(
    data: Any,
    n: int | None = None,
    *,
    subject: str | None = None,
    rules: str | Iterable[str] = (),
    given: Given = None,
    output: PathLike | None = None,
    seed: int | None = 0,
    time_limit: float | None = None,
    memory_limit: MemoryLimit = None,
    threads: int | None = None,
    **table_options: Unpack[TableOptions],
) -> Any:
    """A table like `data`, and as long unless `n` is given, with new identifiers and no one's own values.

    What always holds in the real rows is found and kept. This is no formal guarantee of privacy: `audit` checks it.

    Parameters
    ----------
    subject
        The column that says whose row it is, where one person or firm has several. By default it is found, if plain.
    rules
        SQL expressions that must hold in every row, such as "departure - arrival <= 30". One such as
        "total = net + tax" defines its column.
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
    blocks = synthetic_blocks(data, Request(n, subject, rules, given), settings, table_options, whole=output is None)
    if output is None:
        return joined(list(blocks), renumber=True)
    table_format(output)
    check_folder(output)
    refuse_overwriting(output, [data])
    write_blocks(blocks, output)
    return None
