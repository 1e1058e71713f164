"""Evidence as it is typed after --given."""

import re
from contextlib import suppress
from typing import Any

from cliquewise.api.interventions import intervened
from cliquewise.api.model import Model
from cliquewise.api.ranges import Between
from cliquewise.errors import CliquewiseError, not_found
from cliquewise.inference.unseen import pool_state
from cliquewise.model.spelling import GROUPED_DIGITS, parse_number
from cliquewise.model.variable import Variable

_THOUSANDS = re.compile(rf"[-+]?({GROUPED_DIGITS.replace('GROUP', ',')})(\.[0-9]+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+(\.[0-9]{3})*,[0-9]+")
_COMMA_BETWEEN_BINS = re.compile(r",(?![^,\[]*\))")  # not the one in [1.5, 2)


def _as_one_number(variable: Variable, text: str) -> str | None:
    """The plain spelling of 50,000 or 58,75, if the variable could have that value."""
    if _THOUSANDS.fullmatch(text):
        plain = text.replace(",", "")
        if variable.find(float(plain)) is not None:
            return plain
    if not _DECIMAL_COMMA.fullmatch(text):
        return None
    plain = text.replace(".", "").replace(",", ".")
    state = variable.find(float(plain))
    if state is None:
        return None
    if variable.bins is None:
        return plain if isinstance(variable.states[state], float) else None
    return plain if float(plain).is_integer() or not variable.bins.step else None


def _label(variable: Variable, text: str) -> Any:
    """The label that a text names. A pooled label stays itself, and so does a count that is no state."""
    if variable.is_non_answer(text):
        return text
    number = parse_number(text.strip()) if variable.counted else None
    if number is not None:
        return number
    state = variable.parse(text)
    if state == pool_state(variable) and variable.find(text) == state:
        return text
    return variable.states[state]


def _one_value(variable: Variable, text: str) -> Any:
    """A number stays a number, so that draws can keep it."""
    label = _label(variable, text)
    number = parse_number(text.strip()) if variable.bins and text not in variable.states else None
    raw = text.strip() if number is None else number
    return raw if variable.point(raw) is not None else label


def _several_values(variable: Variable, parts: list[str]) -> Any:
    """A likelihood for each label if every part has one after a colon, and otherwise a list of labels."""
    with suppress(ValueError):
        pairs = [part.rsplit(":", 1) for part in parts]
        return {_label(variable, state): float(weight) for state, weight in pairs}
    return [_label(variable, part) for part in parts]


def parse_value(variable: Variable, text: str) -> Any:
    """The evidence that Python would be given for this text."""
    parts = _COMMA_BETWEEN_BINS.split(text) if variable.bins else text.split(",")
    low, dots, high = text.partition("..")
    if dots and variable.find(text) is None and (variable.numeric or variable.ordered):
        return Between(low.strip() or None, high.strip() or None)
    if len(parts) == 1:
        return _one_value(variable, text)
    # A label may hold a comma. So may a date, but two dates in a row would be read as one, with a time.
    if variable.bins is None:
        with suppress(CliquewiseError):
            return _label(variable, text)
    if plain := _as_one_number(variable, text.strip()):
        name = variable.name
        spaced = text.replace(",", ", ")
        raise CliquewiseError(
            f"{name}={text} may be one number or several. Write {name}={plain}, or for several '{name}={spaced}'."
        )
    try:
        return _several_values(variable, parts)
    except CliquewiseError:
        with suppress(CliquewiseError):
            return _label(variable, text)
        raise


def parse_given(model: Model, texts: list[str] | None) -> dict[str, Any]:
    """Evidence by name, from texts of the form NAME=VALUE.

    Both a name and a label may hold "=", as in income=<=50K, so the split is where a known name ends.
    """
    variables = {variable.name: variable for variable in model._model.variables}
    given = {}
    for text in texts or []:
        name = max((name for name in variables if text.startswith(f"{name}=")), key=len, default=None)
        if name is None and "=" in text:
            raise not_found("There is no variable", text.partition("=")[0], variables)
        if name is None:
            raise CliquewiseError(f"Write evidence as NAME=VALUE, not {text!r}.")
        if name in given:
            raise CliquewiseError(f"{name!r} is given twice. For any of several states, write {name}=A,B.")
        given[name] = parse_value(variables[name], text[len(name) + 1 :])
    return given


def with_interventions(model: Model, texts: list[str]) -> Any:
    """The model in which the variables that the texts name are set from outside."""
    return type(model)(intervened(model._model, parse_given(model, texts)))
