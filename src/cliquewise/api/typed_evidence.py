"""Evidence as it is typed after --given."""

import re
from contextlib import suppress
from typing import Any

from cliquewise.api.interventions import intervened
from cliquewise.api.model import Model
from cliquewise.api.ranges import Between
from cliquewise.errors import CliquewiseError, not_found
from cliquewise.model.spelling import GROUPED_DIGITS, parse_number
from cliquewise.model.variable import Variable

_THOUSANDS = re.compile(rf"[-+]?({GROUPED_DIGITS.replace('GROUP', ',')})(\.[0-9]+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+(\.[0-9]{3})*,[0-9]+")
_COMMA_BETWEEN_BINS = re.compile(r",(?![^,\[]*\))")  # not the one in [1.5, 2)


def _as_one_number(variable: Variable, text: str) -> str | None:
    """The plain spelling of 50,000 or 58,75, if the variable could have that value."""
    if _THOUSANDS.fullmatch(text) and variable.find(float(plain := text.replace(",", ""))) is not None:
        return plain
    if not _DECIMAL_COMMA.fullmatch(text):
        return None
    number = float(plain := text.replace(".", "").replace(",", "."))
    if (state := variable.find(number)) is None:
        return None
    if variable.bins is None:
        return plain if isinstance(variable.states[state], float) else None
    return plain if number.is_integer() or not variable.bins.step else None


def _parse_value(variable: Variable, text: str) -> Any:
    def label(part: str) -> Any:
        return variable.states[variable.parse(part)]

    def one() -> Any:
        """A number stays a number, so that draws can keep it."""
        state = label(text)
        number = parse_number(text.strip()) if variable.bins and text not in variable.states else None
        raw = text.strip() if number is None else number
        return raw if variable.point(raw) is not None else state

    def several() -> Any:
        with suppress(ValueError):
            return {label(state): float(weight) for state, weight in (part.rsplit(":", 1) for part in parts)}
        return [label(part) for part in parts]

    parts = _COMMA_BETWEEN_BINS.split(text) if variable.bins else text.split(",")
    low, dots, high = text.partition("..")
    if dots and variable.find(text) is None and (variable.numeric or variable.ordered):
        return Between(low.strip() or None, high.strip() or None)
    if len(parts) == 1:
        return one()
    # A label may hold a comma. So may a date, but two dates in a row would be read as one, with a time.
    if variable.bins is None:
        with suppress(CliquewiseError):
            return label(text)
    if plain := _as_one_number(variable, text.strip()):
        name, spaced = variable.name, text.replace(",", ", ")
        raise CliquewiseError(
            f"{name}={text} may be one number or several. Write {name}={plain}, or for several '{name}={spaced}'."
        )
    try:
        return several()
    except CliquewiseError:
        with suppress(CliquewiseError):
            return label(text)
        raise


def parse_given(model: Model, texts: list[str] | None) -> dict[str, Any]:
    """Both a name and a label may hold "=", as in income=<=50K, so the split is where a known name ends."""
    variables, given = {variable.name: variable for variable in model._model.variables}, {}
    for text in texts or []:
        name = max((name for name in variables if text.startswith(f"{name}=")), key=len, default=None)
        if name is None and "=" in text:
            raise not_found("There is no variable", text.partition("=")[0], variables)
        if name is None:
            raise CliquewiseError(f"Write evidence as NAME=VALUE, not {text!r}.")
        if name in given:
            raise CliquewiseError(f"{name!r} is given twice. For any of several states, write {name}=A,B.")
        given[name] = _parse_value(variables[name], text[len(name) + 1 :])
    return given


def with_interventions(model: Model, texts: list[str]) -> Any:
    return type(model)(intervened(model._model, parse_given(model, texts)))
