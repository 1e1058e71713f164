"""The order of text labels: as it is given, as a usual scale in words has it, or by the numbers in them."""

import re
from collections.abc import Collection, Mapping, Sequence

from cliquewise.model.spelling import folded

_MIDDLE = "neutral|undecided|neither"
_DEGREES = (
    "not at all {0}|not {0} at all, not very {0}|not so {0}|not too {0}|not {0}, slightly {0}|a little {0}, "
    "somewhat {0}|moderately {0}|fairly {0}, {0}|quite {0}, very {0}, extremely {0}"
)
_POLES = (
    "extremely {0}|completely {0}, strongly {0}|very {0}, mostly {0}, {0}, somewhat {0}|moderately {0}|fairly {0}|"
    "tend to {0}, slightly {0}, " + _MIDDLE + "|neither {0} nor {1}|neither {1} nor {0}|neither {1} or {0}, "
    "slightly {1}, somewhat {1}|moderately {1}|fairly {1}|tend to {1}, {1}, mostly {1}, strongly {1}|very {1}, "
    "extremely {1}|completely {1}"
)
_OPPOSITES = (
    "disagree agree, dissatisfied satisfied, unsatisfied satisfied, unlikely likely, unimportant important, "
    "oppose support, oppose favor, disapprove approve, difficult easy, unhappy happy, negative positive, "
    "uncomfortable comfortable, inaccurate accurate"
)
_QUALITIES = "important likely satisfied interested confident concerned familiar useful helpful effective happy well"
# From low to high. Steps are set apart by commas, and other words for one step by bars.
_SCALES = (
    *(_POLES.format(*pair.split()) for pair in _OPPOSITES.split(", ")),
    *(_DEGREES.format(word) for word in _QUALITIES.split()),
    _DEGREES.replace(" {0}", "").replace("{0}|", ""),
    "never, almost never|very rarely|hardly ever, rarely|seldom, occasionally, sometimes, about half the time, "
    "often|frequently, very often|very frequently|usually|most of the time, almost always, always",
    "never, yearly, quarterly, monthly, weekly, daily, hourly",
    "none|not at all, a little, some|a moderate amount, a lot, a great deal",
    f"terrible, very poor|very bad, poor|bad, below average, fair|average|ok|okay|{_MIDDLE}, above average, good, "
    "very good, excellent",
    "much worse, worse, somewhat worse, the same|same|about the same, somewhat better, better, much better",
    "none, very low, low, medium|mid|med|middle|moderate|normal|average, high, very high",
    "none, minimal, mild, moderate, severe, very severe",
    "very small|xs, small|s, medium|m, large|l|big, very large|extra large|xl, xxl",
    "definitely not, probably not, no, maybe|might or might not, yes, probably|probably yes, definitely|definitely yes",
    "monday|mon, tuesday|tue, wednesday|wed, thursday|thu, friday|fri, saturday|sat, sunday|sun",
    "january|jan, february|feb, march|mar, april|apr, may, june|jun, july|jul, august|aug, september|sep, "
    "october|oct, november|nov, december|dec",
    "a, b, c, d, e, f, g",
)
_NUMBER = re.compile(r"(?:(?<![\w.])-)?[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?")
_BELOW = re.compile(r"^(?:<|≤|under |below |less than |fewer than |up to )")
_ABOVE = re.compile(r"^(?:>|≥|over |above |more than )")
_OPEN_END = re.compile(r"\b(?:to|or|and|more|less|over|under|above|below|older|younger|plus)\b|[\W\d_]")

Rank = tuple[float, ...]


def plain(label: str) -> str:
    return " ".join(folded(label).replace("_", " ").split())


def known_order(labels: Collection[str]) -> list[str] | None:
    """The labels from low to high, or None if they do not show an order."""
    words = {label: plain(label) for label in labels}
    for ranks in (*map(_steps, _SCALES), _by_numbers(words.values())):
        if len({ranks.get(word) for word in words.values()} - {None}) == len(words):
            return sorted(labels, key=lambda label: ranks[words[label]])
    return sorted(labels) if len(labels) <= 2 else None


def outside_scale(labels: Collection[str]) -> list[str]:
    """The few labels, such as "Don't know", without which the others would lie on a usual scale."""
    outside = min(([label for label in labels if plain(label) not in _steps(scale)] for scale in _SCALES), key=len)
    return sorted(outside) if 2 * len(outside) < len(labels) else []


def _steps(scale: str) -> Mapping[str, Rank]:
    return {word: (rank,) for rank, step in enumerate(scale.split(", ")) for word in step.split("|")}


def _by_numbers(words: Collection[str]) -> Mapping[str, Rank]:
    """For numbered answers such as "2 - fair", and for bands of one unit such as "under 18", "18-24" and "65+"."""
    ranks: dict[str, Rank] = {}
    units = set()
    for word in words:
        if number := _NUMBER.search(word):
            side = -1 if _BELOW.match(word) else 1 if _ABOVE.match(word) else 0
            ranks[word] = (float(number[0].replace(",", "")), side)
            units.add(_OPEN_END.sub("", _ABOVE.sub("", _BELOW.sub("", word))).removesuffix("s"))
    numbered = all(re.match(r"\(?[0-9]+(?:$|[.):=] ?\D| [-=] \D)", word) for word in words)
    return ranks if numbered or len(units - {""}) <= 1 else {}


def given_order(labels: Collection[str], scale: Sequence[str]) -> dict[str, int]:
    """The step of each label that is on a scale which the user wrote down, in any case."""
    exact = {step: rank for rank, step in enumerate(scale)}
    loose = {plain(step): rank for rank, step in enumerate(scale)}
    ranks = {label: exact.get(label, loose.get(plain(label), -1)) for label in labels}
    return {label: rank for label, rank in ranks.items() if rank >= 0}
