"""From private rows to a model's record: count, settle the columns, and measure in rounds."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cliquewise.errors import CliquewiseError, listing, notify
from cliquewise.model.columns import ColumnReport
from cliquewise.model.graph import LinkGraph
from cliquewise.model.privacy import Privacy
from cliquewise.model.record import ModelRecord
from cliquewise.privacy.accounts import Accounts, rho_for
from cliquewise.privacy.cells import Stored
from cliquewise.privacy.curator import sealed
from cliquewise.privacy.declared import Declared, declare, public_facts
from cliquewise.privacy.domains import Domain, Surveyor
from cliquewise.privacy.rounds import Rounds
from cliquewise.privacy.settings import PrivacySettings
from cliquewise.runtime.memory import memory_budget
from cliquewise.runtime.options import generator
from cliquewise.runtime.threads import thread_limit
from cliquewise.tables.options import TableOptions, check_table_options
from cliquewise.tables.schema.levels import POOLED
from cliquewise.training.settings import Settings

_SHARE_TO_COUNT = 0.02
_DOUBT = 2  # deviations of that first count; a closer one follows, from all the tables
_FEWEST_ROWS = 10  # in deviations, were the whole budget spent on the counts of single columns
_UNNAMED_TO_NOTE = 0.1  # the share of a column's rows
_FAINT_TO_NOTE = 0.03  # the same
_DECLARE = "List labels in types, and give bounds, so that less must be found."
_SPELL = "Text with a decimal comma needs decimal, and dates that end in the year need dayfirst."
_SPENT = "This attempt has spent part of its budget."


@dataclass(frozen=True, eq=False)
class Release:
    """All that leaves a private call. Whatever is made from it is as private."""

    record: ModelRecord
    columns: Sequence[Stored]  # those that were wanted, and the subject's, in the table's order


def _accounts(columns: Sequence[Declared], settings: PrivacySettings) -> tuple[Accounts, float]:
    """The budget, and the delta that each column's labels may cost. Finding labels takes half of delta."""
    finding = sum(column.may_find_labels for column in columns)
    for_labels = settings.delta / 2 if finding else 0.0
    rho = rho_for(float(settings.epsilon), settings.delta - for_labels)
    return Accounts(rho, for_labels, settings.unit), math.nextafter(for_labels / max(finding, 1), 0)


def _rows_needed(columns: Sequence[Declared], accounts: Accounts) -> float:
    """With fewer, even the shares of single columns would be mostly noise."""
    states = float(np.median([len(column.labels) for column in columns]))
    return max(_FEWEST_ROWS, states) * accounts.deviation(accounts.rho / len(columns))


def _require_rows(total: float, doubt: float, needed: float, settings: PrivacySettings) -> None:
    """Refuse on a noisy count, which may be too low by `doubt`."""
    if total + doubt >= needed:
        return
    remedy = "Raise epsilon, or use fewer columns." if settings.unit == 1 else "Raise epsilon, or lower subject_rows."
    raise CliquewiseError(
        f"The budget is too small for this table: at epsilon={settings.epsilon:g} its columns need about "
        f"{needed:,.0f} rows to stand out from the noise, and a noisy count found {max(total, 0):,.0f}. "
        f"{remedy} {_SPENT}"
    )


def _require_header(domains: Sequence[Domain]) -> None:
    """A name that is also a common label of its column was a row."""
    if any(each.variable.name in each.variable.states for each in domains):
        raise CliquewiseError(
            f"The first row seems to be someone's values, not names. Give header=True or header=False. {_SPENT}"
        )


def _is_hidden(domain: Domain | None) -> bool:
    return domain is None or set(domain.variable.states) <= {POOLED, None}


def _note_losses(domains: dict[str, Domain | None], total: float, settings: PrivacySettings) -> None:
    hidden = [name for name, domain in domains.items() if _is_hidden(domain)]
    if len(hidden) == len(domains):
        raise CliquewiseError(
            f"The budget is too small for this table: at epsilon={settings.epsilon:g} no column has a label or a range "
            f"that stands out from the noise. {_DECLARE} {_SPELL} {_SPENT}"
        )
    if hidden:
        notify(f"No value of {listing(hidden)} is common enough to show through the noise. {_DECLARE} {_SPELL}")
    shown = [domain for domain in domains.values() if domain and not _is_hidden(domain)]
    unnamed = [domain.variable for domain in shown if domain.unnamed > _UNNAMED_TO_NOTE * total]
    if pooled := [each.name for each in unnamed if POOLED in each.states]:
        notify(f"Many labels of {listing(pooled)} are too rare to be named, and are {POOLED}. List them in types.")
    if lost := [each.name for each in unnamed if POOLED not in each.states]:
        notify(f"Many values of {listing(lost)} are not among the known labels, and are gaps. List them in types.")
    if faint := [domain for domain in shown if domain.faintest > _FAINT_TO_NOTE * total]:
        share = min(max(domain.faintest for domain in faint) / total, 1)
        notify(
            f"At this epsilon, a label or an outer value can be missed though it has {share:.0%} of the rows. "
            f"So {listing([domain.variable.name for domain in faint])} may lack some. {_DECLARE}"
        )


def _report(column: Declared, domain: Domain | None) -> ColumnReport:
    if domain is None:
        return ColumnReport(column.name, column.stored.kind, 0, 0, "left out: the noise hides its values")
    gap = domain.variable.missing_state
    gaps = 0 if gap is None else round(domain.counts[gap])
    return ColumnReport(column.name, domain.kind, domain.counts.size, gaps, domain.treatment)


def release(data: Any, options: TableOptions, settings: Settings, privacy: PrivacySettings) -> Release:
    """All that `learn` does with epsilon."""
    options = check_table_options(options)
    budget = memory_budget(settings.memory_limit)
    rng = generator(settings.seed)  # for what is drawn from the model, and never for noise
    with thread_limit(settings.threads), sealed(data, options, privacy, budget) as table:
        columns = declare(table.columns, [each.name for each in table.schema], options, privacy)
        accounts, delta = _accounts(columns, privacy)
        curator = table.curator(accounts)

        needed = _rows_needed(columns, accounts)
        count = curator.count(_SHARE_TO_COUNT * accounts.rho)
        _require_rows(float(count.counts[0]), _DOUBT * count.deviation, needed, privacy)
        total = max(float(count.counts[0]), needed)
        surveyor = Surveyor(curator, total, len(columns), delta)
        domains = {column.name: surveyor.domain(column) for column in columns}
        kept = [domain for domain in domains.values() if domain]
        if isinstance(data, str | os.PathLike) and "header" not in options:
            _require_header(kept)
        _note_losses(domains, total, privacy)

        rounds = Rounds(curator, kept, settings.max_cells, budget, rng)
        forest = rounds.run().forest
        _require_rows(rounds.total, 0.0, needed, privacy)

    guarantee = Privacy(
        float(privacy.epsilon), float(privacy.delta), accounts.rho, public_facts(columns), privacy.subject, privacy.unit
    )
    record = ModelRecord(
        tuple(domain.variable for domain in kept),
        forest,
        columns=tuple(_report(column, domains[column.name]) for column in columns),
        rows=float(round(rounds.total)),
        library=table.library,
        graph=LinkGraph(tuple(sorted(rounds.links)), (), ()),
        privacy=guarantee,
    )
    return Release(record, [each for each in table.schema if each.name in domains or each.name == privacy.subject])
