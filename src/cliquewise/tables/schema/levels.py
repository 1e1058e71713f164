"""The labels of a text column: merge the spellings of one answer, and pool the rare ones."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from cliquewise.errors import listing
from cliquewise.model.rarity import FEWEST_SUBJECTS
from cliquewise.model.spelling import ANSWERS, folded, is_plain_word
from cliquewise.model.variable import Variable
from cliquewise.tables.limits import FEW_VALUES
from cliquewise.tables.schema.draft import Draft

POOLED = "(other)"
MOST_KEPT = 5_000

_STRAY_SHARE = 0.25  # of the rows that have the usual spelling
_THIN_ROWS = 20  # a label that is not rare is still too thin to learn from under so many rows...
_THIN_SHARE = 0.1  # ...if that is also under this share of the rows that have a typical row's label
_TYPOGRAPHY = str.maketrans("‘’“”‐–—", "''\"\"---")  # what a word processor makes of quotes and hyphens


@dataclass
class Merging:
    into: dict[str, str] = field(default_factory=dict)  # a stray spelling, and the usual one
    suspects: list[list[str]] = field(default_factory=list)  # spellings that were kept apart

    def notes(self, name: str) -> list[str]:
        notes = []
        if self.into:
            pairs = [f"{stray!r} as {usual!r}" for stray, usual in self.into.items()]
            more = f" and {len(pairs) - 4:,} more" if len(pairs) > 4 else ""
            notes.append(f"In {name!r}, read {', '.join(pairs[:4])}{more}. --no-merge-case keeps them apart.")
        if self.suspects:
            notes.append(
                f"In {name!r}, {listing(self.suspects[0])} differ only in case, form or punctuation, and were kept "
                "apart. If they mean the same, pass --merge-case (merge_case=True in Python)."
            )
        return notes


def merge_spellings(counts: dict[str, float], merge_case: bool | None) -> Merging:
    """Unless told otherwise, merge only a rare spelling of an ordinary word, or any spelling of yes and no."""
    merging = Merging()
    groups = defaultdict(list)
    for label in sorted(counts) if merge_case is not False else ():
        groups[" ".join(folded(label).translate(_TYPOGRAPHY).split())].append(label)
    for word, spellings in groups.items():
        if len(spellings) == 1:
            continue
        usual = max(reversed(spellings), key=counts.__getitem__)  # on a tie, the one in lower case
        plain = len(groups) > 1 and all(map(is_plain_word, spellings))
        for label in spellings:
            stray = plain and counts[label] <= _STRAY_SHARE * counts[usual]
            if label != usual and (merge_case or stray or word in ANSWERS):
                merging.into[label] = usual
        if len(apart := [label for label in spellings if label not in merging.into]) > 1:
            merging.suspects.append(apart)
    return merging


def labels_to_pool(counts: dict[str, float], min_count: int | None) -> list[str]:
    """Of many labels, the rare ones and those that are thin beside the others. So 300 equally common ones all stay."""
    if min_count is not None:
        pooled = {label for label, count in counts.items() if count < min_count}
    elif len(counts) > FEW_VALUES:
        typical = sum(count * count for count in counts.values()) / sum(counts.values())
        least = max(FEWEST_SUBJECTS, min(_THIN_ROWS, _THIN_SHARE * typical))
        commonest = sorted(counts, key=lambda label: (-counts[label], label))
        pooled = {label for label, count in counts.items() if count < least} | set(commonest[MOST_KEPT:])
    else:
        return []
    return sorted(pooled) if len(pooled) > 1 else []


def with_pool(draft: Draft, variable: Variable, counts: dict[str, float]) -> Variable:
    """The variable with the labels to pool as one last state. `counts` has each state's, by its text."""
    if draft.exact or draft.wanted == "label" or not (rare := labels_to_pool(counts, draft.options.get("min_count"))):
        return variable
    pool = POOLED
    while pool in counts:
        pool = f"({pool})"
    kept = counts.keys() - set(rare)
    states = (*(state for state in variable.states if str(state) in kept), pool)
    positions = {state: position for position, state in enumerate(states)}
    aliases = [(text, positions.get(variable.states[state], len(kept))) for text, state in variable.aliases]
    aliases += [(label, len(kept)) for label in rare]
    total = sum(counts[label] for label in rare)
    # Rounded, so that sums which were taken in another order give the same model.
    shares = tuple((label, float(f"{counts[label] / total:.10g}")) for label in rare if counts[label])
    draft.treatments.append(f"{len(rare):,} rare labels pooled as {pool}")
    draft.notes.append(
        f"Pooled {len(rare):,} rare labels of {draft.name!r} as {pool!r}: {listing(rare, 3)}. "
        "--min-count 0 (min_count=0 in Python) keeps them all."
    )
    return replace(variable, states=states, aliases=tuple(aliases), ordered=False, pooled=shares)
