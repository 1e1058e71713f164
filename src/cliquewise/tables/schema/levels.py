"""The labels of a text column: merge the spellings of one answer, and pool the rare ones."""

from collections import defaultdict
from dataclasses import dataclass, field

from cliquewise.errors import listing
from cliquewise.model.spelling import ANSWERS, folded, is_plain_word
from cliquewise.tables.limits import FEW_VALUES

POOLED = "(other)"
MOST_KEPT = 5_000

_STRAY_SHARE = 0.25  # of the rows that have the usual spelling
_RARE_ROWS = 20
_RARE_SHARE = 0.1  # of the rows that share a typical row's label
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


def rare_labels(counts: dict[str, float], min_count: int | None) -> list[str]:
    """The labels to pool. Rare is judged beside the other labels, so 300 equally common ones all stay."""
    if min_count is not None:
        rare = {label for label, count in counts.items() if count < min_count}
    elif len(counts) > FEW_VALUES:
        typical = sum(count * count for count in counts.values()) / sum(counts.values())
        least = max(2, min(_RARE_ROWS, _RARE_SHARE * typical))
        commonest = sorted(counts, key=lambda label: (-counts[label], label))
        rare = {label for label, count in counts.items() if count < least} | set(commonest[MOST_KEPT:])
    else:
        return []
    return sorted(rare) if len(rare) > 1 else []


def pool_shares(counts: dict[str, float], rare: list[str]) -> tuple[tuple[str, float], ...]:
    """Each rare label that has weight, with its share of the pool."""
    total = sum(counts[label] for label in rare)
    return tuple((label, float(f"{counts[label] / total:.10g}")) for label in rare if counts[label])


def is_free_text(counts: dict[str, float], rare: list[str]) -> bool:
    """Whether most rows have a rare label, or many do and hardly any label is common."""
    rows = sum(counts.values())
    pooled = sum(counts[label] for label in rare)
    common = sum(count for count in counts.values() if count >= _RARE_ROWS)
    return pooled > rows / 2 or pooled > rows / 4 > common
