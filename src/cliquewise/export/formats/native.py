"""Our JSON format. Reading checks every part of it, and runs no code."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from cliquewise.errors import CliquewiseError
from cliquewise.export.formats.native_mixture import (
    StoredMixture,
    checked_tree,
    mixture_from_json,
    mixture_to_json,
    require,
)
from cliquewise.export.formats.native_variables import variable_from_json, variable_to_json
from cliquewise.inference.sections.joining import rejoined
from cliquewise.model.columns import ColumnReport
from cliquewise.model.factors import Factor, FactorSet, cells_of
from cliquewise.model.forest import Forest, row_lengths
from cliquewise.model.mixture import Classes
from cliquewise.model.record import Assessment, Caveats, Deferred, ModelRecord, Search, Smoothing, Stability
from cliquewise.model.sections import Sections

FORMAT = "cliquewise"
VERSION = 2
_NO_ROW = 1e-4  # less than this in a cell is not worth keeping


class _Header(msgspec.Struct):
    format: str = ""
    version: int = 0


class _Clique(msgspec.Struct):
    separator: tuple[int, ...]
    residual: tuple[int, ...]
    log_table: list[float | None]  # null is the logarithm of zero


class _Factor(msgspec.Struct):
    scope: tuple[int, ...]
    table: list[float]


class _Smoothing(msgspec.Struct, omit_defaults=True):
    kind: Literal["flat", "hierarchical", "additive"]
    size: Annotated[float, msgspec.Meta(ge=0)]
    cells: list[Annotated[int, msgspec.Meta(ge=0, le=2**40)]] | None = None  # that have rows
    counts: list[Annotated[float, msgspec.Meta(ge=0)]] = []


class _Section(msgspec.Struct):
    name: str
    disagreement: float
    model: _File


class _File(msgspec.Struct, omit_defaults=True):
    format: str
    version: int
    library: str
    variables: list[dict[str, Any]]
    rows: float | None = None
    columns: tuple[ColumnReport, ...] = ()
    search: Search | None = None
    stability: Stability | None = None
    cliques: list[_Clique] | None = None
    factors: list[_Factor] | None = None
    directed: bool = False
    caveats: Caveats | None = None
    assessment: Assessment | None = None
    mixture: StoredMixture | None = None
    smoothing: _Smoothing | None = None
    sections: list[_Section] | None = None


def to_json(record: ModelRecord) -> bytes:
    return msgspec.json.encode(_file(record), enc_hook=np.generic.item) + b"\n"


def _file(record: ModelRecord) -> _File:
    variables, distribution = [variable_to_json(each) for each in record.variables], record.distribution
    file = _File(
        FORMAT, VERSION, record.library, variables, record.rows, record.columns, record.search, record.stability
    )
    file.caveats, file.assessment = record.caveats, record.assessment
    if isinstance(distribution, Forest):
        tables = np.split(distribution.log_table, distribution.ends[1:-1])
        parts = zip(distribution.tree.separators, distribution.tree.residuals, tables)
        file.cliques = [_Clique(separator, residual, table.tolist()) for separator, residual, table in parts]
    elif isinstance(distribution, Classes):
        file.mixture = mixture_to_json(distribution)
    elif isinstance(distribution, Sections):
        named = zip(distribution.names, distribution.disagreements, distribution.agents)
        file.sections = [_Section(name, gap, _file(agent.record())) for name, gap, agent in named]
    else:
        file.factors = [_Factor(factor.scope, factor.values.ravel().tolist()) for factor in distribution.factors]
        file.directed = distribution.directed
    if smoothing := record.smoothing:
        file.smoothing = msgspec.convert({"kind": smoothing.kind, "size": float(smoothing.size)}, _Smoothing)
        if smoothing.counts is not None:
            cells = np.flatnonzero(smoothing.counts > _NO_ROW)
            file.smoothing.cells, file.smoothing.counts = cells.tolist(), smoothing.counts[cells].round(6).tolist()
    return file


def _smoothing(stored: _Smoothing, distribution: object) -> Smoothing:
    require(
        isinstance(distribution, Forest) and (stored.cells is None) == (stored.kind == "flat"),
        "its smoothing does not fit it",
    )
    assert isinstance(distribution, Forest)
    counts = np.zeros(distribution.log_table.size)
    counts[stored.cells or []] = stored.counts
    return Smoothing(stored.kind, stored.size, None if stored.cells is None else counts)


def _check_table(cards: tuple[int, ...], scope: tuple[int, ...], length: int) -> None:
    require(len(set(scope)) == len(scope), "a table names a variable twice")
    require(all(0 <= member < len(cards) for member in scope), "a table names a variable that does not exist")
    require(cells_of(cards, scope) == length, "a table has the wrong length")


def _forest(cards: tuple[int, ...], cliques: list[_Clique]) -> Forest:
    for clique in cliques:
        _check_table(cards, clique.separator + clique.residual, len(clique.log_table))
    tree = checked_tree(len(cards), [clique.separator for clique in cliques], [clique.residual for clique in cliques])
    logs = np.concatenate([np.array(clique.log_table, np.float64) for clique in cliques])
    logs[np.isnan(logs)] = -np.inf
    lengths = row_lengths(cards, tree)
    totals = np.add.reduceat(np.exp(np.minimum(logs, 1)), np.cumsum(lengths) - lengths)
    require(((totals == 0) | (abs(totals - 1) < 1e-6)).all(), "a conditional table does not sum to 1")
    return Forest(cards, tree, logs)


def _factor_set(cards: tuple[int, ...], stored: list[_Factor], directed: bool) -> FactorSet:
    factors = []
    for factor in stored:
        _check_table(cards, factor.scope, len(factor.table))
        require(min(factor.table) >= 0, "a table has a negative number")
        factors.append(Factor(factor.scope, np.reshape(factor.table, [cards[member] for member in factor.scope])))
    factor_set = FactorSet(cards, tuple(factors), directed)
    if directed:
        require(sorted(factor.scope[-1] for factor in factors) == list(range(len(cards))), "it is no Bayesian network")
        factor_set.parents_first()
    return factor_set


def _is_sound(assessment: Assessment, cards: tuple[int, ...]) -> bool:
    seen, sizes = assessment.seen, assessment.state_rows
    shaped = len(seen) in (0, len(cards)) and (
        not sizes or (tuple(map(len, sizes)) == cards and assessment.degrees > 0)
    )
    return shaped and all(0 < share <= 1 for share in seen) and all(min(each) > 0 for each in sizes)


def _record(file: _File, budget: int) -> ModelRecord:
    if file.sections is not None:
        require(file.sections and all(each.model.cliques for each in file.sections), "a section has no cliques")
        parts = {each.name: _record(each.model, budget) for each in file.sections}
        return rejoined(
            parts, [each.disagreement for each in file.sections], budget, [each["name"] for each in file.variables]
        )
    variables = tuple(variable_from_json(each) for each in file.variables)
    cards, names = tuple(len(each.states) for each in variables), {each.name for each in variables}
    require(variables and min(cards) and len(names) == len(variables), "its variables are empty or repeated")
    require(
        [file.cliques, file.factors, file.mixture].count(None) == 2,
        "it must have either cliques or factors, or a mixture",
    )
    require(file.library in ("pandas", "polars", "pyarrow"), "it names an unknown frame library")
    links = [link for step in file.search.steps for link in step.links] if file.search else []
    links += [each.link for each in file.stability.links] if file.stability else []
    links += [each.link for each in file.assessment.effects] if file.assessment else []
    require(file.assessment is None or _is_sound(file.assessment, cards), "its sample sizes do not fit its variables")
    require(all(names.issuperset(link) for link in links), "a link names a variable that does not exist")
    distribution: Forest | FactorSet | Classes
    if file.mixture is not None:
        distribution = mixture_from_json(variables, file.mixture)
    elif file.cliques is not None:
        distribution = _forest(cards, file.cliques)
    else:
        distribution = _factor_set(cards, file.factors or [], file.directed)
    about = file.search, file.stability, file.columns, file.rows, file.library, file.caveats
    record = ModelRecord(variables, distribution, *about, Deferred(file.assessment) if file.assessment else None)
    return replace(record, smoothing=_smoothing(file.smoothing, distribution)) if file.smoothing else record


def from_json(content: bytes, name: str, budget: int) -> ModelRecord:
    content = content.removeprefix(b"\xef\xbb\xbf")
    try:
        header = msgspec.json.decode(content, type=_Header)
        if header.format == FORMAT and 1 <= header.version <= VERSION:
            return _record(msgspec.json.decode(content, type=_File), budget)
    except (msgspec.DecodeError, ValueError, KeyError, TypeError, IndexError, RecursionError) as error:
        raise CliquewiseError(f"{name} is damaged, or is not a cliquewise model: {error}.") from error
    if header.format == FORMAT and header.version > VERSION:
        raise CliquewiseError(f"{name} has format version {header.version}; upgrade cliquewise to open it.")
    raise CliquewiseError(f"{name} is not a cliquewise model.")
