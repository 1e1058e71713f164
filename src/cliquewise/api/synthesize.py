"""`synthesize`: a table in, a table like it out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Unpack

from cliquewise.api.evidence import Given, evidence_from
from cliquewise.api.mixture import Mixture
from cliquewise.api.network import MarkovNetwork
from cliquewise.api.overwriting import refuse_overwriting
from cliquewise.api.typed_evidence import parse_given
from cliquewise.errors import CliquewiseError, not_found
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.rarity import FEWEST_SUBJECTS
from cliquewise.privacy.settings import PrivacySettings, privacy_settings, refuse_unsafe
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
from cliquewise.training.settings import MixtureSettings, Settings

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
    privacy: Mapping[str, Any] = field(default_factory=dict)  # epsilon, and the options that go with it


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


def _private_blocks(
    data: Any, request: Request, privacy: PrivacySettings, settings: MixtureSettings, options: TableOptions, whole: bool
) -> Iterator[Any]:
    """Only `release` sees the rows. What it gives has noise enough, so none of the usual safeguards runs."""
    from cliquewise.privacy.train import release
    from cliquewise.synthesis.private import PrivateSynthesiser

    refuse_unsafe({**options, "time_limit": settings.time_limit})
    count = None if request.n is None else whole_number("n", request.n, 0)
    learning = Settings(seed=settings.seed, memory_limit=settings.memory_limit, threads=settings.threads)
    released = release(data, options, learning, privacy)
    model = CompiledModel(released.record, settings.memory_limit)
    if count is None:
        count = round(released.record.rows or 0)
    if whole:
        needed = _BYTES_A_FINISHED_CELL * count * len(released.columns)
        require_memory(needed, model.budget, f"A table of {count:,} rows", "Give output a file.")
    synthesiser = PrivateSynthesiser(released, model, request.rules, generator(settings.seed))
    given = request.given
    if isinstance(given, list):
        given = parse_given(MarkovNetwork(model), given)
    with evidence_from(model, given) as evidence:
        yield from synthesiser.frames(count, evidence)


def synthetic_blocks(
    data: Any, request: Request, settings: MixtureSettings, options: TableOptions, whole: bool
) -> Iterator[Any]:
    """The synthetic table in parts. With `whole`, they must fit in memory together; otherwise a file takes them.

    The caller limits the threads: a limit in here would outlive a caller that stopped reading.
    """
    subject = request.subject if request.privacy.get("epsilon") is not None else None
    privacy, _ = privacy_settings({**request.privacy, "subject": subject})
    if privacy is None:
        return _ordinary_blocks(data, request, settings, options, whole)
    return _private_blocks(data, request, privacy, settings, options, whole)


def _ordinary_blocks(
    data: Any, request: Request, settings: MixtureSettings, options: TableOptions, whole: bool
) -> Iterator[Any]:
    rng = generator(settings.seed)
    with supervised(settings.time_limit) as deadline:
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
    with evidence_from(synthesiser.model, given) as evidence:
        yield from map(frames.frame, synthesiser.blocks(count, evidence))


def synthesize(
    data: Any,
    n: int | None = None,
    *,
    subject: str | None = None,
    rules: str | Iterable[str] = (),
    given: Given = None,
    output: PathLike | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    bounds: Mapping[str, tuple[Any, Any]] | None = None,
    public_levels: bool = False,
    subject_rows: int | None = None,
    seed: int | None = 0,
    time_limit: float | None = None,
    memory_limit: MemoryLimit = None,
    threads: int | None = None,
    **table_options: Unpack[TableOptions],
) -> Any:
    """A table like `data`, and as long unless `n` is given, with new identifiers and no one's own values.

    What always holds in the real rows is found and kept. This is no formal guarantee of privacy: `audit` checks it.
    With `epsilon` there is one, and the rows come from noisy counts alone.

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
    epsilon, delta, bounds, public_levels, subject_rows
        For differential privacy, as in `learn`. A subject is then never found, and `seed` does not fix the noise.
    time_limit
        Seconds for learning the mixture that the rows are drawn from.
    """
    check_option_names(table_options, synthesize)
    if isinstance(given, list):
        raise CliquewiseError(f"given must map names to values, such as {{'age': 39}}, not {given!r}.")
    settings = MixtureSettings(None, None, time_limit, seed, memory_limit, threads)
    privacy = {
        "epsilon": epsilon,
        "delta": delta,
        "bounds": bounds,
        "public_levels": public_levels,
        "subject_rows": subject_rows,
    }
    blocks = synthetic_blocks(
        data, Request(n, subject, rules, given, privacy), settings, table_options, whole=output is None
    )
    with thread_limit(threads):
        if output is None:
            return joined(list(blocks), renumber=True)
        table_format(output)
        check_folder(output)
        refuse_overwriting(output, [data])
        write_blocks(blocks, output)
    return None
