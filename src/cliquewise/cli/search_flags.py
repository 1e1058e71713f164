"""The options of the search, as flags."""

from collections.abc import Callable, Collection
from dataclasses import field, make_dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import cliquewise as cw
from cliquewise.api.options import NOT_FOR_A_SWEEP, NOT_FOR_DIFFERENCES, search_options
from cliquewise.errors import CliquewiseError
from cliquewise.runtime.options import Option


def number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _names(text: str) -> tuple[str, ...]:
    import csv

    return tuple(next(csv.reader([text], skipinitialspace=True), ()))


def _pair(text: str) -> tuple[str, ...]:
    names = _names(text)
    if len(names) != 2:
        raise CliquewiseError(f"Write a link as two names with a comma between them, such as age,income; not {text!r}.")
    return names


# For each kind of option that is not typed as it is used: its flag's type, what reads that, and more help.
_KINDS: dict[str, tuple[Any, Callable[[Any], Any], str]] = {
    "number or text": (str, number_or_text, ""),
    "links": (list[str], lambda texts: [_pair(text) for text in texts], " Write one as A,B; the flag may be repeated."),
    "groups": (list[str], lambda texts: list(map(_names, texts)), " Write one as A,B,C, and repeat the flag for each."),
    "names": (list[str], list, ""),
    "model": (str, lambda path: cw.load(path), ""),
}


def _flag(name: str, option: Option) -> tuple[str, Any, Any]:
    kind, _, more = _KINDS.get(option.typed, (option.typed or Literal[*option.choices], None, ""))
    details = Parameter(help=option.help + more, consume_multiple=option.typed == "names")
    return name, Annotated[kind if kind is bool else kind | None, details], field(default=option.default)


def _flags(without: Collection[str]) -> Any:
    flags = [_flag(name, option) for name, option in search_options(without).items()]
    return Parameter(name="*", group="Search")(make_dataclass("Flags", flags, namespace={"__module__": __name__}))


LearnFlags = _flags(())
SweepFlags = _flags(NOT_FOR_A_SWEEP)
DifferencesFlags = _flags(NOT_FOR_DIFFERENCES)


def given_options(flags: Any) -> dict[str, Any]:
    """Those that were set, as `learn` takes them."""
    return {
        name: _KINDS[option.typed][1](value) if option.typed in _KINDS else value
        for name, option in search_options().items()
        if (value := getattr(flags, name, option.default)) != option.default
    }
