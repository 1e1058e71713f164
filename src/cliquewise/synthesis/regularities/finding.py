"""Look for each kind of regularity in turn, the tightest first, and say what was found."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cliquewise.errors import notify
from cliquewise.synthesis.regularities.absences import find_absences
from cliquewise.synthesis.regularities.calendars import find_months, find_parts, find_rhythms
from cliquewise.synthesis.regularities.clusters import find_clusters
from cliquewise.synthesis.regularities.lookups import find_lookups
from cliquewise.synthesis.regularities.orders import find_orders
from cliquewise.synthesis.regularities.plan import MOST_COLUMNS, Plan
from cliquewise.synthesis.regularities.sums import find_flags, find_products, find_sums

_MOST_KEPT_SHOWN, _MOST_ABSENT_SHOWN = 20, 5


def _listed(phrases: Sequence[str], most: int) -> str:
    more = f"; and {len(phrases) - most:,} more" if len(phrases) > most else ""
    return "; ".join(phrases[:most]) + more


def find_regularities(plan: Plan) -> None:
    columns = plan.columns[:MOST_COLUMNS]
    plan.note("; ".join(f"{column.name} is a date" for column in columns if column.as_digits))
    with np.errstate(all="ignore"):  # arithmetic that overflows shows no regularity
        find_months(plan, columns)
        find_flags(plan)
        weekly = find_parts(plan)
        find_lookups(plan, plan.free[:MOST_COLUMNS])
        find_sums(plan)
        find_products(plan)
        find_lookups(plan, find_clusters(plan))
        find_orders(plan, columns)
        find_rhythms(plan, columns, weekly)
        absent = find_absences(plan)
    if plan.phrases:
        notify(f"Kept as in the real rows: {_listed(plan.phrases, _MOST_KEPT_SHOWN)}.")
    if absent:
        notify(
            f"Absent from the real rows far beyond chance, and so from these: {_listed(absent, _MOST_ABSENT_SHOWN)}."
        )
