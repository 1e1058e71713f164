"""The order of text labels: as it is given, as a usual scale in words has it, or by the numbers in them."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache

from cliquewise.model.spelling import ABOVE, AT_LEAST, AT_MOST, BELOW, LIMIT_WORDS, folded

# A scale runs from low to high. Its steps are set apart by commas, and other words for one step by bars.
_MIDDLE = "neutral|undecided|neither|mixed|indifferent|in between"
# Of any one quality, such as "useful".
_DEGREES = (
    "not at all {0}|not {0} at all, not {0}, not very {0}|not so {0}|not too {0}|not really {0}, "
    "slightly {0}|a little {0}|a bit {0}|mildly {0}, somewhat {0}, moderately {0}|fairly {0}|pretty {0}|rather {0}, "
    "{0}, quite {0}|mostly {0}, very {0}|highly {0}|strongly {0}, extremely {0}, completely {0}|totally {0}"
)
# Of two opposites. The words for degrees stand before them or after them.
_STRENGTHS = (
    "slightly|a little|a bit|mildly, somewhat|moderately|fairly|rather|tend to|partly|partially, , quite|mostly, "
    "strongly|very|much|highly|definitely, extremely|completely|totally|entirely|very strongly"
)
_OPPOSITES = (
    "oppose support, oppose favor, oppose favour, difficult easy, hard easy, negative positive, worse better, "
    "bad good, poor good, low high, false true, less more, sad happy, weak strong, slow fast, cold hot, "
    "liberal conservative, decreased increased, short long, young old"
)
_NEGATION = re.compile(r"(?:dis|un|in|im|ir|non[- ]?|not |no )(?=\w{3})")
_SCALES = (
    "never|not at all|none of the time, almost never|very rarely|hardly ever, rarely|a little of the time, seldom, "
    "occasionally|once in a while|several days, sometimes|some of the time, about half the time, "
    "fairly often|regularly|more than half the days, often|quite often, frequently, very often|very frequently, "
    "usually|most of the time|mostly, almost always|nearly always|nearly every day, "
    "always|all the time|all of the time",
    "never, rarely|seldom|less often, yearly|annually|once a year, a few times a year|several times a year, quarterly, "
    "less than monthly|less than once a month, monthly|once a month, a few times a month|several times a month, "
    "fortnightly|less than once a week, weekly|once a week, twice a week, a few times a week|several times a week, "
    "most days|almost daily|almost every day, daily|every day|once a day, twice a day, several times a day, hourly",
    "none|not at all|nothing, very little|hardly any, not very|not much|not really|little, "
    "a little|slightly|a little bit|a few, "
    "some|somewhat, a moderate amount|moderately|fairly|a fair amount, quite|quite a bit|quite a lot|mostly, "
    "a lot|much|many|very, very much, a great deal|extremely, completely|all",
    "terrible|awful, very poor|very bad, bad, poor, below average, fair, "
    f"average|ok|okay|acceptable|satisfactory|adequate|{_MIDDLE}, above average, good, very good, great, excellent, "
    "outstanding|exceptional",
    "none|zero, very low|lowest, low|lower, lower middle|below average, "
    "medium|mid|med|middle|moderate|normal|average|avg, "
    "upper middle|above average|elevated, high|higher|upper, very high|highest, critical|urgent|extreme",
    "none|no|absent|normal, minimal|very mild, mild|slight|minor|light, moderate, moderately severe, "
    "severe|major|heavy|serious, very severe, extreme|critical|profound",
    "xxs, tiny|very small|extra small|xs, small|s, medium|m, large|l|big, very large|extra large|huge|xl, xxl, xxxl",
    "definitely not|definitely no, probably not|probably no, no|n, maybe|might or might not|possibly, yes|y, "
    "probably|probably yes, definitely|definitely yes",
    "none|no formal education, primary|primary school|elementary, less than high school|some high school, "
    "secondary|secondary school|high school, some college, associate|associate degree, "
    "tertiary|college|university|bachelor|bachelors|bachelor's|bachelor's degree, "
    "master|masters|master's|master's degree|graduate degree|postgraduate, phd|doctorate|doctoral degree",
    "beginner|novice, intermediate, advanced, expert",
    "underweight, normal|normal weight|healthy weight, overweight, obese",
    "first, second, third, fourth, fifth",
    "cold, cool, mild, warm, hot",
    "absent, present",
    "fail|failed|failure, pass|passed|success",
    "off, on",
    "before|pre, after|post",
)
# These go round, or may as well be names, so they give an order only where one is asked for.
_SEQUENCES = (
    "monday|mon, tuesday|tue, wednesday|wed, thursday|thu, friday|fri, saturday|sat, sunday|sun",
    "january|jan, february|feb, march|mar, april|apr, may, june|jun, july|jul, august|aug, september|sep, "
    "october|oct, november|nov, december|dec",
    "a, b, c, d, e, f, g",
)
_LONGEST_SCALE = 16
_NUMBER = re.compile(r"(?:(?<![\w.])-)?[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?")
_NUMBERING = re.compile(r"\(?-?[0-9]+(?:$|[.):=] ?(?=\D)| ?[-=–] ?(?=[^\d ])| (?=\())")
_BAND = re.compile(r"[0-9]\D{0,2}(?:[-–]|to )\D{0,2}[0-9]|^[\[(].*,.*[\])]$")
_BELOW = re.compile(f"^(?:{AT_MOST}|{BELOW})")
_ABOVE = re.compile(f"^(?!{AT_LEAST})(?:{ABOVE})")
_OPEN_END = re.compile(r"\b(?:to|or|and|more|less|over|under|above|below|older|younger|plus|old)\b|[\W\d_]")

Rank = tuple[float, ...]


def plain(label: str) -> str:
    """A label as the scales write it."""
    return " ".join(folded(label).replace("_", " ").replace("’", "'").split())


def evident_order(labels: Collection[str]) -> list[str] | None:
    """The labels from low to high, if their words or their bands of numbers leave no doubt of it; else None."""
    order = _evident_order(tuple(labels)) if len(labels) > 1 else None
    return order and list(order)


def possible_order(labels: Collection[str]) -> list[str] | None:
    """The same for labels that the user says have an order. A numbering or a sequence then shows it too."""
    words = {label: plain(label) for label in labels}
    numbered = all(map(_NUMBERING.match, words.values()))
    rankings = [*map(_steps, _SEQUENCES), _by_numbers(words.values(), one_unit=not numbered)]
    order = evident_order(labels) or _first_order(words, iter(rankings))
    return order or (sorted(labels) if len(labels) <= 2 else None)


@lru_cache(256)  # the items of a questionnaire share one scale
def _evident_order(labels: tuple[str, ...]) -> list[str] | None:
    words = {label: plain(label) for label in labels}
    if _are_bands(words.values()):
        return _first_order(words, iter([_by_numbers(words.values(), one_unit=True)]))
    if all(map(_NUMBERING.match, words.values())) and 0 < sum(word.isdigit() for word in words.values()) < len(words):
        return _first_order(words, iter([_by_numbers(words.values(), one_unit=False)]))  # only the ends have words
    if len(labels) > _LONGEST_SCALE:
        return None
    words = {label: _unnumbered(word) for label, word in words.items()}
    return _first_order(words, _scales_for(words.values()))


def _unnumbered(word: str) -> str:
    numbering = _NUMBERING.match(word)
    return word[numbering.end() if numbering else 0 :].strip(" ()").replace("-", " ")


def _first_order(words: Mapping[str, str], rankings: Iterator[Mapping[str, Rank]]) -> list[str] | None:
    """By the first ranking that gives each label a step of its own."""
    for ranks in rankings:
        if len({ranks.get(word) for word in words.values()} - {None}) == len(words):
            return sorted(words, key=lambda label: ranks[words[label]])
    return None


def _scales_for(words: Collection[str]) -> Iterator[Mapping[str, Rank]]:
    """The usual scales, and those that can be built on the words of these labels."""
    # Two single letters, such as S and M, are more often initials.
    if len(words) > 2 or set(words) == {"n", "y"} or any(len(word) > 1 for word in words):
        yield from map(_steps, _SCALES)
    qualities = sorted({quality for word in words for quality in (word, *word.split())} - {""})
    for low, high in map(str.split, _OPPOSITES.split(", ")):
        if low in qualities or high in qualities:
            yield _poles(low, high)
    for quality in qualities:
        if (negation := _NEGATION.match(quality)) and quality[negation.end() :] in qualities:
            yield _poles(quality, quality[negation.end() :])
    for quality in qualities:
        if all(quality in word for word in words):
            yield _steps(_DEGREES.format(quality))


def _poles(low: str, high: str) -> Mapping[str, Rank]:
    middles = [*_MIDDLE.split("|"), "moderate", "average", "same", "the same", "about the same", "no change"]
    middles += [f"neither {a} {link} {b}" for a, b in ((low, high), (high, low)) for link in ("nor", "or")]
    ranks: dict[str, Rank] = dict.fromkeys(middles, (0,))
    for strength, adverbs in enumerate(_STRENGTHS.split(", "), 1):
        for adverb in adverbs.split("|"):
            for sign, pole in ((-1, low), (1, high)):
                ranks[f"{adverb} {pole}".strip()] = ranks[f"{pole} {adverb}".strip()] = (sign * strength,)
    return ranks


def outside_scale(labels: Collection[str]) -> list[str]:
    """The few labels without which the others would lie on a usual scale."""
    scales = _scales_for([plain(label) for label in labels])
    misses = ([label for label in labels if plain(label) not in ranks] for ranks in scales)
    outside = min(misses, key=len, default=list(labels))
    return sorted(outside) if 2 * len(outside) < len(labels) else []


@lru_cache(256)
def _steps(scale: str) -> Mapping[str, Rank]:
    return {word: (rank,) for rank, step in enumerate(scale.split(", ")) for word in step.split("|")}


def _are_bands(words: Collection[str]) -> bool:
    """Whether each is a number, a range or an open end, and not a code such as A-1 or 12-345."""
    spans = [word for word in words if _BAND.search(word) or re.search(LIMIT_WORDS, word)]
    if not any(_NUMBER.search(word) for word in spans):
        return False
    bounds = sorted([float(number.replace(",", "")) for number in _NUMBER.findall(word)] for word in spans)
    numbers = [number for pair in bounds for number in pair]
    return all(len(pair) <= 2 for pair in bounds) and numbers == sorted(numbers)


def _by_numbers(words: Collection[str], one_unit: bool) -> Mapping[str, Rank]:
    """For numbered answers such as "2 - fair", and for bands such as "under 18", "18-24" and "65+"."""
    ranks: dict[str, Rank] = {"none": (-math.inf,), "never": (-math.inf,)}
    units = set()
    for word in words:
        if number := _NUMBER.search(word):
            side = bool(_ABOVE.match(word)) - bool(_BELOW.match(word))
            ranks[word] = (float(number[0].replace(",", "")), side)
            units.add(_OPEN_END.sub("", re.sub(LIMIT_WORDS, "", word)).removesuffix("s"))
    return ranks if not one_unit or len(units - {""}) <= 1 else {}


def given_order(labels: Collection[str], scale: Sequence[str]) -> dict[str, int]:
    """The step of each label that is on a scale which the user wrote down, in any case."""
    exact = {step: rank for rank, step in enumerate(scale)}
    loose = {plain(step): rank for rank, step in enumerate(scale)}
    ranks = {label: exact.get(label, loose.get(plain(label), -1)) for label in labels}
    return {label: rank for label, rank in ranks.items() if rank >= 0}
