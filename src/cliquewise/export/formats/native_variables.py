"""Variables as our JSON format holds them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, fields
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from cliquewise.errors import CliquewiseError
from cliquewise.model.bins import KINDS, Bins, Profile, point_text
from cliquewise.model.skips import Skip, rules_of
from cliquewise.model.spelling import Spelling
from cliquewise.model.variable import Label, Variable

# Strict JSON has no infinity, and the text "inf" is another label.
_INFINITIES = {"inf": math.inf, "-inf": -math.inf}


def variable_to_json(variable: Variable) -> dict[str, Any]:
    record: dict[str, Any] = {"name": variable.name, "states": _labels_to_json(variable.states)}
    if variable.bins is not None:
        record["bins"] = _fields(variable.bins)
    if variable.aliases:
        record["aliases"] = dict(variable.aliases)
    if variable.spelling != Spelling():
        record["spelling"] = _fields(variable.spelling)
    if variable.ordered and not variable.ordered_by_value:
        record["ordered"] = True
    if variable.counted:
        record["counted"] = True
    if variable.nominal:
        record["nominal"] = True
    if variable.pooled:
        record["pooled"] = dict(variable.pooled)
    if variable.title:
        record["title"] = variable.title
    if variable.skips:
        record["skips"] = list(map(_skip_to_json, variable.skips))
    return record


def _labels_to_json(labels: Iterable[Label]) -> list[Any]:
    return [{"number": str(label)} if isinstance(label, float) and math.isinf(label) else label for label in labels]


def _skip_to_json(skip: Skip) -> dict[str, Any]:
    if skip.span is None:
        return {"filter": skip.filter, "labels": _labels_to_json(skip.labels)}
    return {"filter": skip.filter, "span": _labels_to_json(skip.span)}


def _skip(record: dict[str, Any]) -> Skip:
    name = _typed(_typed(record, dict)["filter"], str)
    if "span" not in record:
        return Skip(name, tuple(map(_label, _typed(record["labels"], list))))
    return Skip(name, span=msgspec.convert(list(map(_label, _typed(record["span"], list))), tuple[float, float]))


def check_skips(variables: Sequence[Variable]) -> None:
    """Refuse a rule that does not suit its filter."""
    for question, rules in rules_of(variables).items():
        for at, skip in rules:
            if variables[at].bins is None:
                suits = bool(skip.labels) and all(label in variables[at].states for label in skip.labels)
            else:
                suits = skip.span is not None and skip.span[0] <= skip.span[1]
            if at == question or not suits:
                raise CliquewiseError(f"A rule for skipping {variables[question].name!r} does not suit its filter.")


def _fields(value: Bins | Spelling) -> dict[str, Any]:
    """Those that do not have their default."""
    defaults = {each.name: each.default for each in fields(value)}
    known = {name: item for name, item in asdict(value).items() if item != defaults[name]}
    return {name: list(item) if isinstance(item, tuple) else item for name, item in known.items()}


def variable_from_json(record: dict[str, Any]) -> Variable:
    name = _typed(_typed(record, dict)["name"], str)
    states = tuple(_label(state) for state in _typed(record["states"], list))
    distinct = {(isinstance(state, bool), state) for state in states}
    if not states or len(distinct) < len(states):
        raise CliquewiseError(f"The states of {name!r} must be at least one, and all different.")
    bins = _bins(_typed(record["bins"], dict)) if "bins" in record else None
    if bins is not None and len(bins) != len(states) - (states[-1] is None):
        raise CliquewiseError(f"{name!r} does not have one state for each bin.")
    aliases = tuple((text, _typed(state, int)) for text, state in _typed(record.get("aliases", {}), dict).items())
    if not all(0 <= state < len(states) for _, state in aliases):
        raise CliquewiseError(f"A spelling of {name!r} points to no state.")
    pooled = msgspec.convert(record.get("pooled", {}), dict[str, float])
    if not (pooled.keys() <= dict(aliases).keys() and all(0 < share <= 1 for share in pooled.values())):
        raise CliquewiseError(f"A pooled label of {name!r} has no state, or a share that is not from 0 to 1.")
    nominal = _typed(record.get("nominal", False), bool)
    if nominal and bins is not None:
        raise CliquewiseError(f"{name!r} cannot have both bins and codes.")
    spelling = _spelling(_typed(record.get("spelling", {}), dict))
    return Variable(
        name,
        states,
        bins,
        aliases,
        spelling,
        ordered=_typed(record.get("ordered", False), bool),
        title=_typed(record.get("title", ""), str),
        counted=_typed(record.get("counted", False), bool),
        nominal=nominal,
        pooled=tuple(pooled.items()),
        skips=tuple(map(_skip, _typed(record.get("skips", []), list))),
    )


def _typed(value: Any, *kinds: type) -> Any:
    if type(value) not in kinds or (isinstance(value, float) and not math.isfinite(value)):
        raise TypeError(f"expected {kinds[0].__name__}, found {value!r:.40}")
    return value


def _label(state: Any) -> Label:
    if isinstance(state, dict):
        return _INFINITIES[state["number"]]
    return _typed(state, str, int, float, bool, type(None))


def _bins(record: dict[str, Any]) -> Bins:
    try:
        cuts, lows, highs, medians = (
            tuple(float(_typed(point, float, int)) for point in _typed(record[name], list))
            for name in ("cuts", "lows", "highs", "medians")
        )
        bins = Bins(
            record["kind"],
            cuts,
            lows,
            highs,
            medians,
            float(_typed(record["step"], float, int)),
            msgspec.convert(record.get("profiles", ()), tuple[Profile, ...]),
            float(_typed(record.get("grain", 0), float, int)),
            msgspec.convert(record.get("limits", (None, None)), tuple[float | None, float | None]),
            _zone(_typed(record.get("zone", ""), str)),
        )
        for point in (*cuts, *lows, *highs):
            point_text(point, bins.kind)
    except OverflowError as error:
        raise CliquewiseError("A bin is out of range.") from error
    ordered = all(left < right for left, right in pairwise(cuts))
    complete = len(lows) == len(highs) == len(medians) == len(bins)
    centred = all(low <= median <= high for low, median, high in zip(lows, medians, highs))
    inside = all(high < cut <= low for high, cut, low in zip(highs, cuts, lows[1:]))
    # Values on a grid of whole numbers or moments must fit the types that they are given back in.
    held = max(map(abs, (*lows, *highs)), default=0) < (2**53 if bins.kind == "number" else 9e12) or (
        bins.kind == "number" and bins.step < 1
    )
    if not (bins.kind in KINDS and ordered and complete and centred and inside and held and bins.step >= 0):
        raise CliquewiseError("The bins are of an unknown kind, out of order, out of range or incomplete.")
    if (
        bins.grain < 0
        or len(bins.profiles) not in (0, len(bins))
        or not all(map(_is_sound, bins.profiles, lows, highs))
    ):
        raise CliquewiseError("The values inside a bin are out of order or out of range.")
    return bins


def _zone(name: str) -> str:
    try:
        return name and ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise CliquewiseError(f"The time zone {name!r:.60} is not known.") from None


def _is_sound(profile: Profile, low: float, high: float) -> bool:
    rising = all(
        left <= right for each in ((low, *profile.values, high), profile.shares) for left, right in pairwise(each)
    )
    whole = len(profile.values) == len(profile.shares) > 1 and (profile.shares[0], profile.shares[-1]) == (0, 1)
    return rising and whole and math.isfinite(profile.mean)


def _spelling(record: dict[str, Any]) -> Spelling:
    na = tuple(_typed(text, str) for text in _typed(record["na"], list)) if "na" in record else None
    if record.get("decimal") not in (None, ".", ","):
        raise CliquewiseError("The decimal mark must be a point or a comma.")
    dayfirst, merge_case = (_typed(record.get(name), bool, type(None)) for name in ("dayfirst", "merge_case"))
    captions, answer = msgspec.convert(
        [record.get("captions"), record.get("answer")], tuple[tuple[str, ...] | None, tuple[str, str, str] | None]
    )
    latest_year = _typed(record.get("latest_year"), int, type(None))
    return Spelling(na, record.get("decimal"), dayfirst, merge_case, captions, answer, latest_year)
