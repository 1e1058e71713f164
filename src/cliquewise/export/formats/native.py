"""Our JSON format. Reading checks every part of it, and runs no code."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from cliquewise.errors import CliquewiseError, TooLargeError
from cliquewise.export.formats.native_forest import StoredClique, checked_array, forest_from_json, forest_to_json
from cliquewise.export.formats.native_mixture import StoredMixture, mixture_from_json, mixture_to_json, require
from cliquewise.export.formats.native_variables import check_skips, variable_from_json, variable_to_json
from cliquewise.inference.sections.joining import rejoined
from cliquewise.model.assessment import Assessment, Deferred, Smoothing
from cliquewise.model.columns import ColumnReport
from cliquewise.model.factors import Factor, FactorSet, cells_of
from cliquewise.model.forest import Forest
from cliquewise.model.graph import LearnedArrows, LinkGraph
from cliquewise.model.mixture import Classes
from cliquewise.model.privacy import Privacy
from cliquewise.model.record import Caveats, ModelRecord, Search, Stability
from cliquewise.model.sections import Sections

FORMAT = "cliquewise"
VERSION = 3
_NO_ROW = 1e-4  # less than this in a cell is not worth keeping


class _Header(msgspec.Struct):
    format: str = ""
    version: int = 0


class _Factor(msgspec.Struct):
    scope: tuple[int, ...]
    table: list[float]


class _Smoothing(msgspec.Struct, omit_defaults=True):
    kind: Literal["flat", "hierarchical", "additive"]
    size: Annotated[float, msgspec.Meta(ge=0)]
    cells: list[Annotated[int, msgspec.Meta(ge=0, le=2**40)]] | None = None  # that have rows
    counts: list[Annotated[float, msgspec.Meta(ge=0)]] = []
    links: list[tuple[int, int]] | None = None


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
    cliques: list[StoredClique] | None = None
    factors: list[_Factor] | None = None
    directed: bool = False
    caveats: Caveats | None = None
    assessment: Assessment | None = None
    mixture: StoredMixture | None = None
    smoothing: _Smoothing | None = None
    sections: list[_Section] | None = None
    graph: LinkGraph | None = None
    learned_arrows: LearnedArrows | None = None
    privacy: Privacy | None = None


def to_json(record: ModelRecord) -> bytes:
    return msgspec.json.encode(_file(record), enc_hook=np.generic.item) + b"\n"


def _stored_smoothing(smoothing: Smoothing) -> _Smoothing:
    stored = msgspec.convert({"kind": smoothing.kind, "size": float(smoothing.size)}, _Smoothing)
    if smoothing.counts is not None:
        cells = np.flatnonzero(smoothing.counts > _NO_ROW)
        stored.cells = cells.tolist()
        stored.counts = smoothing.counts[cells].round(6).tolist()
    if smoothing.links is not None:
        stored.links = sorted(smoothing.links)
    return stored


def _file(record: ModelRecord) -> _File:
    file = _File(
        format=FORMAT,
        version=VERSION,
        library=record.library,
        variables=[variable_to_json(each) for each in record.variables],
        rows=record.rows,
        columns=record.columns,
        search=record.search,
        stability=record.stability,
        graph=record.graph,
        learned_arrows=record.learned_arrows,
        privacy=record.privacy,
        caveats=record.caveats,
        assessment=record.assessment,
        smoothing=_stored_smoothing(record.smoothing) if record.smoothing else None,
    )
    distribution = record.distribution
    if isinstance(distribution, Forest):
        file.cliques = forest_to_json(distribution)
    elif isinstance(distribution, Classes):
        file.mixture = mixture_to_json(distribution)
    elif isinstance(distribution, Sections):
        named = zip(distribution.names, distribution.disagreements, distribution.agents)
        file.sections = [_Section(name, gap, _file(agent.record())) for name, gap, agent in named]
    else:
        file.factors = [_Factor(factor.scope, factor.values.ravel().tolist()) for factor in distribution.factors]
        file.directed = distribution.directed
    return file


def _check_pairs(pairs: Iterable[tuple[int, int]], count: int) -> None:
    require(
        all(0 <= a < b < count for a, b in pairs), "a pair names a variable that does not exist, or is not in order"
    )


def _smoothing(stored: _Smoothing, distribution: object) -> Smoothing:
    require(isinstance(distribution, Forest), "it has smoothing, but no cliques")
    assert isinstance(distribution, Forest)
    require(stored.kind != "flat" or stored.cells is None, "its smoothing does not fit it")
    require(stored.kind != "hierarchical" or stored.cells is not None, "its smoothing lacks its counts")
    counts = None
    if stored.cells is not None:
        counts = np.zeros(distribution.log_table.size)
        counts[stored.cells] = stored.counts
    _check_pairs(stored.links or (), len(distribution.cards))
    return Smoothing(stored.kind, stored.size, counts, None if stored.links is None else frozenset(stored.links))


def _factor_set(cards: tuple[int, ...], stored: list[_Factor], directed: bool) -> FactorSet:
    factors = [Factor(factor.scope, checked_array(cards, factor.scope, factor.table)) for factor in stored]
    require(all(factor.values.min() >= 0 for factor in factors), "a table has a negative number")
    factor_set = FactorSet(cards, tuple(factors), directed)
    if directed:
        require(sorted(factor.scope[-1] for factor in factors) == list(range(len(cards))), "it is no Bayesian network")
        factor_set.parents_first()
    return factor_set


def _check_assessment(assessment: Assessment, cards: tuple[int, ...]) -> None:
    unfit = "its sample sizes do not fit its variables"
    require(len(assessment.seen) in (0, len(cards)) and all(0 < share <= 1 for share in assessment.seen), unfit)
    if assessment.state_rows:
        require(tuple(map(len, assessment.state_rows)) == cards and assessment.degrees >= 0, unfit)
        require(assessment.seen and all(min(sizes) > 0 for sizes in assessment.state_rows), unfit)
    require(tuple(map(len, assessment.state_degrees)) in ((), cards), unfit)
    require(len(assessment.predictability) in (0, len(cards)), "its predictability does not fit its variables")
    require(assessment.pair_dispersion >= 0, "its dispersion is negative")
    _check_pairs([table.pair for table in assessment.pair_tables], len(cards))
    for table in assessment.pair_tables:
        is_sound = len(table.counts) == cells_of(cards, table.pair) and min(table.counts) >= 0
        require(is_sound, "the counts of a pair do not fit it")


def _check_graph(graph: LinkGraph, count: int) -> None:
    _check_pairs([*graph.links, *graph.never_together, *((a, b) for a, b, _ in graph.probabilities)], count)
    require(set(graph.unheld) <= set(graph.links), "a link that its forest lacks is not in its graph")
    require(all(0 <= chance <= 1 for _, _, chance in graph.probabilities), "a link's probability is not from 0 to 1")


def _check_learned_arrows(learned: LearnedArrows, network: object) -> None:
    require(isinstance(network, FactorSet) and network.directed, "it has learned arrows, but is no Bayesian network")
    assert isinstance(network, FactorSet)
    _check_pairs([*learned.undecided, *learned.never_together], len(network.cards))
    are_links = all(a in network.parents[b] or b in network.parents[a] for a, b in learned.undecided)
    require(are_links, "an undecided arrow is not among its arrows")


def _check_links(file: _File, names: set[str]) -> None:
    links = []
    if file.search:
        links += [link for step in file.search.steps for link in step.links]
    if file.stability:
        links += [each.link for each in file.stability.links]
    if file.assessment:
        links += [each.link for each in file.assessment.effects]
    require(all(names.issuperset(link) for link in links), "a link names a variable that does not exist")


def _sections(file: _File, sections: list[_Section], budget: int) -> ModelRecord:
    require(sections and all(each.model.cliques for each in sections), "a section has no cliques")
    parts = {each.name: _record(each.model, budget) for each in sections}
    names = [variable["name"] for variable in file.variables]
    return rejoined(parts, [each.disagreement for each in sections], budget, names)


def _record(file: _File, budget: int) -> ModelRecord:
    require(file.rows is None or file.rows > 0, f"its number of rows is {file.rows}, and must be above 0")
    if file.sections is not None:
        return _sections(file, file.sections, budget)
    variables = tuple(variable_from_json(each) for each in file.variables)
    check_skips(variables)
    cards = tuple(len(each.states) for each in variables)
    names = {each.name for each in variables}
    require(variables and min(cards) and len(names) == len(variables), "its variables are empty or repeated")
    kinds = [file.cliques, file.factors, file.mixture]
    require(kinds.count(None) == 2, "it must have either cliques or factors, or a mixture")
    require(file.library in ("pandas", "polars", "pyarrow"), "it names an unknown frame library")
    _check_links(file, names)
    if file.graph:
        require(file.cliques is not None, "it has a graph, but no cliques")
        _check_graph(file.graph, len(cards))
    if file.assessment:
        _check_assessment(file.assessment, cards)

    distribution: Forest | FactorSet | Classes
    if file.mixture is not None:
        distribution = mixture_from_json(variables, file.mixture)
    elif file.cliques is not None:
        distribution = forest_from_json(cards, file.cliques, budget)
    else:
        distribution = _factor_set(cards, file.factors or [], file.directed)
    if file.learned_arrows:
        _check_learned_arrows(file.learned_arrows, distribution)
    return ModelRecord(
        variables=variables,
        distribution=distribution,
        search=file.search,
        stability=file.stability,
        columns=file.columns,
        rows=file.rows,
        library=file.library,
        graph=file.graph,
        learned_arrows=file.learned_arrows,
        privacy=file.privacy,
        caveats=file.caveats,
        assess=Deferred(file.assessment) if file.assessment else None,
        smoothing=_smoothing(file.smoothing, distribution) if file.smoothing else None,
    )


def from_json(content: bytes, name: str, budget: int) -> ModelRecord:
    content = content.removeprefix(b"\xef\xbb\xbf")
    try:
        header = msgspec.json.decode(content, type=_Header)
        if header.format == FORMAT and 1 <= header.version <= VERSION:
            return _record(msgspec.json.decode(content, type=_File), budget)
    except TooLargeError:
        raise
    except (msgspec.DecodeError, ValueError, KeyError, TypeError, IndexError, RecursionError) as error:
        raise CliquewiseError(f"{name} is damaged, or is not a cliquewise model: {error}.") from error
    if header.format == FORMAT and header.version > VERSION:
        raise CliquewiseError(f"{name} has format version {header.version}; upgrade cliquewise to open it.")
    raise CliquewiseError(f"{name} is not a cliquewise model.")
