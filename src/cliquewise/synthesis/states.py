"""The variable that a mixture learns for each column. Rare labels are pooled, so it never learns one by itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cliquewise.errors import no_notices
from cliquewise.model.rarity import is_rare
from cliquewise.model.variable import Variable
from cliquewise.runtime.text import unused_name
from cliquewise.synthesis.columns import LABEL, Column
from cliquewise.synthesis.regularities.plan import Plan
from cliquewise.tables.encode import encode_table
from cliquewise.tables.limits import DEFAULT_BINS

_MOST_STATES = 1000
_MOST_STATES_WITH_EFFECTS = 100  # the rest are better known by what follows from them
_GRADES = 5  # that a number which follows from a label is cut into, to sort those labels into pools


@dataclass(frozen=True, eq=False)
class States:
    column: Column
    variable: Variable
    of_codes: np.ndarray | None = None  # for a discrete column: the state of each distinct value, and of a gap

    def points(self, values: np.ndarray) -> np.ndarray:
        """An infinite value counts as the end of the range."""
        finite = self.column.distinct[np.isfinite(self.column.distinct)]
        return np.where(np.isinf(values), values.clip(finite[0], finite[-1]), values)

    def codes(self, values: np.ndarray) -> np.ndarray:
        if self.of_codes is not None:
            return self.of_codes.take(self.column.places(values), mode="clip")
        assert self.variable.bins is not None
        bins = np.searchsorted(self.variable.bins.cuts, values, "right")
        return np.where(np.isnan(values), len(self.variable.states) - 1, bins)


def states_of(plan: Plan, columns: Sequence[Column], rows: np.ndarray) -> list[States]:
    """From these of the real rows. Each variable has its column's name, unless an earlier one has it."""
    found: dict[str, States] = {}
    for column in columns:
        values = plan.margin(column).safe_values[rows]
        varies = np.unique(values[np.isfinite(values)][:: 1 if values.size < 10_000 else 7]).size > 1
        states = _binned(column, values) if varies and not column.is_discrete else _listed(plan, column, values)
        name = unused_name(column.name, found)
        variable = replace(states.variable, name=name)
        if column.variable is not None:
            variable = replace(variable, spelling=column.variable.spelling)
        found[name] = replace(states, variable=variable)
    return list(found.values())


def _binned(column: Column, values: np.ndarray) -> States:
    cells = column.series(np.where(np.isinf(values), np.nanmedian(values[np.isfinite(values)]), values))
    with no_notices():
        [variable] = encode_table({"x": cells}, {"bins": {"x": DEFAULT_BINS}, "missing": "state"}).variables
    return States(column, variable)


def _listed(plan: Plan, column: Column, values: np.ndarray) -> States:
    pools = np.arange(column.distinct.size + 1)
    if column.is_label and column not in plan.given:
        pools = _pools(plan, column)
    used = np.unique(pools[column.places(values)])
    of_codes = np.searchsorted(used, pools).clip(max=used.size - 1)
    if column.variable is None or used[-1] > column.distinct.size:
        return States(column, Variable(column.name, tuple(map(str, used.tolist()))), of_codes)
    labels = column.series(np.append(column.distinct, np.nan)[used]).to_list()
    if column.kind not in (LABEL, "number"):
        labels = [label and str(label) for label in labels]
    return States(column, Variable(column.name, tuple(labels), ordered=column.variable.ordered), of_codes)


def _pools(plan: Plan, column: Column) -> np.ndarray:
    """For each label and for a gap: its own position, or a greater number that it shares with others."""
    margin = plan.margin(column)
    count = column.distinct.size
    effects = [each.target for each in plan.derivations.values() if each.is_lookup and each.inputs[0] is column]
    pooled = margin.traceable & margin.renamed
    pooled[np.argsort(-margin.holders, kind="stable")[_MOST_STATES_WITH_EFFECTS if effects else _MOST_STATES :]] = True
    pools = np.arange(count + 1)
    if not pooled.any():
        return pools

    def hidden(groups: np.ndarray) -> np.ndarray:
        """Whether enough subjects have each pooled label's group."""
        values = np.append(np.where(pooled, groups, np.nan), np.nan)[column.codes]
        grouped = Column("", values, LABEL)
        return ~is_rare(plan.subjects.holders(grouped))[grouped.places(groups).clip(max=grouped.distinct.size - 1)]

    groups = np.zeros(count)
    firsts = np.unique(column.codes, return_index=True)[1][:count]
    for effect in sorted(effects, key=lambda each: (not each.is_discrete, each.distinct.size)):
        grades = effect.codes[firsts] if effect.is_discrete else effect.codes[firsts] * _GRADES // effect.distinct.size
        finer = groups.max() + 1 + np.unique(groups * (grades.max() + 1) + grades, return_inverse=True)[1]
        candidate = np.where(hidden(finer), finer, groups)
        if np.unique(candidate[pooled]).size <= _MOST_STATES_WITH_EFFECTS:
            groups = candidate
    # A pool that is still too small joins the commonest label, and then tells the mixture nothing about its rows.
    lonely = margin.holders.argmax() if not pooled.all() else count + 1
    pools[:count] = np.where(pooled, np.where(hidden(groups), count + 2 + groups, lonely), pools[:count])
    return pools
