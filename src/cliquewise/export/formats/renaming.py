"""Names and labels as a format can hold them: unchanged if possible, else readable, distinct and reported."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cliquewise.errors import listing, notify
from cliquewise.model.spelling import as_text
from cliquewise.model.variable import MISSING, Variable

_SIGNS = {"<=": "le", ">=": "ge", "≤": "le", "≥": "ge", "<": "lt", ">": "gt", "+": "plus", "%": "percent"}
_MOST_REPORTED = 12


@dataclass(frozen=True)
class NameSyntax:
    """What a format takes. It must take any word of ASCII letters, digits and `_` that has `_` at each end."""

    pattern: str
    marks: str = ""  # punctuation that a new name may keep
    caseless: bool = False  # whether names that differ only in case collide

    def allows(self, text: str) -> bool:
        return re.fullmatch(self.pattern, text, re.ASCII) is not None

    def key(self, text: str) -> str:
        return text.lower() if self.caseless else text


class Named(NamedTuple):
    name: str
    labels: list[str]


def _ascii(character: str) -> str:
    if character.isascii():
        return character
    return "" if unicodedata.combining(character) else f"u{ord(character):x}" if character.isalnum() else " "


def _stand_in(text: str, rule: NameSyntax) -> str:
    for sign, word in _SIGNS.items():
        text = text.replace(sign, f" {word} ")
    text = "".join(map(_ascii, unicodedata.normalize("NFKD", text)))
    word = "_".join(re.findall(rf"[\w{re.escape(rule.marks)}]+", text)) or "blank"
    apart = re.sub("(table|default)", r"\1_", word)  # words that some readers act on, even inside a name
    candidates = (word, f"{word}_", f"_{word}", f"_{word}_", apart, f"_{apart}_")
    return next(candidate for candidate in candidates if rule.allows(candidate))


def _distinct(texts: Sequence[str], rule: NameSyntax) -> list[str]:
    """Whatever needs no change is settled first, so that a new name never takes it."""
    kept: dict[str, int] = {}
    for position, text in enumerate(texts):
        if rule.allows(text):
            kept.setdefault(rule.key(text), position)
    taken, copies, chosen = set(kept), Counter[str](), list(texts)
    for position, text in enumerate(texts):
        if kept.get(rule.key(text)) != position:
            new = stem = text if rule.allows(text) else _stand_in(text, rule)
            while rule.key(new) in taken:
                copies[stem] += 1
                new = _stand_in(f"{stem}_{copies[stem] + 1}", rule)
            taken.add(rule.key(new))
            chosen[position] = new
    return chosen


def renamed(variables: Sequence[Variable], target: str, names: NameSyntax, labels: NameSyntax) -> list[Named]:
    """`target` reads like "BIF"."""
    result, name_changes, label_changes = [], [], []
    for variable, name in zip(variables, _distinct([variable.name for variable in variables], names)):
        texts = [MISSING if state is None else as_text(state) for state in variable.states]
        result.append(Named(name, _distinct(texts, labels)))
        name_changes += [f"{variable.name!r} is {name!r}"] if name != variable.name else []
        label_changes += [
            f"{old!r} of {variable.name!r} is {new!r}" for old, new in zip(texts, result[-1].labels) if old != new
        ]
    if changes := name_changes + label_changes:
        rest = f", and {len(changes) - _MOST_REPORTED:,} more" if len(changes) > _MOST_REPORTED else ""
        notify(
            f"Some names and labels were renamed for {target}: {', '.join(changes[:_MOST_REPORTED])}{rest}. "
            "Variables and states keep their order."
        )
    if binned := [variable.name for variable in variables if variable.bins is not None]:
        notify(f"{target} has no bins: the states of {listing(binned)} are only labels there. A .json file keeps bins.")
    return result
