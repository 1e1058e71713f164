"""Declare an option once, and check its value with an error that names it."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from cliquewise.errors import CliquewiseError, not_found


@dataclass(frozen=True)
class Option:
    """The keyword, its docstring and the command's flag all come from this."""

    help: str
    default: Any = None
    typed: Any = None  # how it is typed as a flag: a type, or a kind that the command knows. None is one of `choices`
    check: Callable[[str, Any], object] | None = None
    choices: Collection[str] = ()


def option(help: str, default: Any = None, **details: Any) -> Any:
    return field(default=default, metadata={"option": Option(help, default, **details)})


@dataclass(frozen=True, eq=False)
class Options:
    """A base for objects whose fields are made by `option`."""

    @classmethod
    def declared(cls) -> dict[str, Option]:
        return {each.name: each.metadata["option"] for each in fields(cls) if each.metadata}

    def __post_init__(self) -> None:
        for name, declared in self.declared().items():
            if (value := getattr(self, name)) is not declared.default:
                if declared.choices:
                    choice(name, value, declared.choices)
                if declared.check:
                    declared.check(name, value)


def at_least(least: int) -> Callable[[str, Any], int]:
    return lambda name, value: whole_number(name, value, least)


def whole_number(option: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise CliquewiseError(f"{option} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def positive_number(option: str, value: Any, below: float = math.inf, or_zero: bool = False) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not (0 < float(value) < below or (or_zero and value == 0))
    ):
        bounds = ("at least 0" if or_zero else "above 0") + (f" and below {below:g}" if below < math.inf else "")
        raise CliquewiseError(f"{option} must be a number {bounds}, not {value!r}.")
    return float(value)


def choice(option: str, value: Any, known: Collection[str]) -> str:
    if not isinstance(value, str) or value not in known:
        raise not_found(f"There is no {option}", value, known)
    return value


def generator(seed: Any) -> np.random.Generator:
    """From a whole number, a generator, or None for a fresh one."""
    return np.random.default_rng(
        seed if seed is None or isinstance(seed, np.random.Generator) else whole_number("seed", seed, 0)
    )
