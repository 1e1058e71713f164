"""Hugin's NET language, for networks of discrete chance nodes."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from operator import mul
from typing import Any

from cliquewise.errors import CliquewiseError
from cliquewise.export.formats.assembly import Assembly
from cliquewise.export.formats.export import network_name, row_texts, with_two_states
from cliquewise.export.formats.renaming import NameSyntax, renamed
from cliquewise.export.formats.text import decoded, located, parse, without_comments
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.factors import Factor
from cliquewise.model.record import ModelRecord

# A whole attribute is one token, for speed.
_GRAMMAR = r"""
start: (net | node | potential)* | "class" NAME "{" (ATTRIBUTE | node | potential)* "}"
net: "net" "{" ATTRIBUTE* "}"
node: KIND NAME "{" ATTRIBUTE* "}"
potential: "potential" FAMILY "{" ATTRIBUTE* "}"

KIND: /(?:(?:discrete|continuous)\s+)?(?:node|decision|utility|function)\b/
NAME: /[\w.-]+/
FAMILY: /\([^(){}]*\)/
ATTRIBUTE.2: /\w+\s*=[^{};"=]*(?:"[^"\\]*(?:\\.[^"\\]*)*"[^{};"=]*)*;/
%ignore /\s+/
"""
_COMMENT_OR_QUOTE = re.compile(r'"[^"\\]*(?:\\.?[^"\\]*)*"?|%[^\n]*')
_ITEM = re.compile(r'"([^"\\]*(?:\\.[^"\\]*)*)"|([^\s,()"]+)')
_ESCAPE = re.compile(r'\\(["\\])')

# What both pyAgrum and pgmpy read. pgmpy finds keywords and C comments anywhere, even inside quotes.
_KEYWORD = r"(?:net|class|potential|data|discrete|continuous|decision|utility|function|instance|temporal|.*node)$"
_NAMES = NameSyntax(rf"(?!{_KEYWORD})[A-Za-z_]\w*")
_LABELS = NameSyntax(r'(?!.*(?://|/\*|data=))(?:(?![(),"\\])[!-~])+', marks=".-")


def read(content: bytes, budget: int) -> ModelRecord:
    network, tree = Assembly(budget), parse(_GRAMMAR, without_comments(decoded(content), _COMMENT_OR_QUOTE))
    for kind, name, *attributes in (block.children for block in tree.find_data("node")):
        with located(kind.line):
            if kind.split() not in (["node"], ["discrete", "node"]):
                what = " ".join(word for word in kind.split() if word != "node")
                raise CliquewiseError(f"{str(name)!r} is a {what} node. Only discrete chance nodes can be read.")
            network.declare(str(name), _states(_values(attributes)))
    for family, *attributes in (block.children for block in tree.find_data("potential")):
        with located(family.line):
            _add_potential(network, family[1:-1], _values(attributes))
    settings = _values([attribute for block in tree.find_data("net") for attribute in block.children])
    return network.bayesian_network(settings.get("name", ""))


def _values(attributes: Sequence[Any]) -> dict[str, str]:
    return {name.strip(): value.strip() for name, _, value in (each[:-1].partition("=") for each in attributes)}


def _items(value: str) -> list[str]:
    return [_ESCAPE.sub(r"\1", quoted) or bare for quoted, bare in _ITEM.findall(value)]


def _states(values: dict[str, str]) -> list[str]:
    """Hugin leaves the labels blank where the states are numbers, intervals or truth values."""
    labels, points = _items(values.get("states", "")), _items(values.get("state_values", ""))
    implied = {
        "boolean": ["false", "true"],
        "number": points,
        "interval": [f"{low} - {high}" for low, high in pairwise(points)],
    }.get(values.get("subtype", ""), [])
    if len(implied) != len(labels):
        implied = [str(state) for state in range(len(labels))]
    return [label or fallback for label, fallback in zip(labels, implied)]


def _add_potential(network: Assembly, family: str, values: dict[str, str]) -> None:
    child, _, parents = family.partition("|")
    scope = network.family(child.strip(), parents.replace(",", " ").split())
    if "data" in values:
        if values["data"].count("(") != values["data"].count(")"):
            raise CliquewiseError(f"{network.subject(scope)} has a parenthesis without its partner.")
        words = values["data"].replace("(", " ").replace(")", " ").replace(",", " ").split()
        network.add_conditional(scope, network.numbers(scope, words), weights=True)
    elif _items(values.get("model_data", "")):
        raise CliquewiseError(f"{network.subject(scope)} is an expression. Save the network with its tables generated.")
    else:
        network.add_uniform(scope)


def write(model: CompiledModel) -> Iterator[str]:
    widened, tables = with_two_states(model, "Hugin NET")
    variables = renamed(widened, "Hugin NET", _NAMES, _LABELS)
    yield f'net\n{{\n  name = "{network_name(model)}";\n}}\n'
    across = math.isqrt(len(variables)) + 1  # on a grid, or an editor would pile the nodes on one spot
    for position, (name, labels) in enumerate(variables):
        states = " ".join(f'"{label}"' for label in labels)
        x, y = position % across * 150, position // across * 100
        yield f"node {name}\n{{\n  states = ({states});\n  position = ({x} {y});\n}}\n"
    for table in tables:
        *parents, child = (variables[member].name for member in table.scope)
        yield f"potential ({' '.join([child, '|', *parents]) if parents else child})\n{{\n  data ="
        yield from _nested_rows(table)
        yield ";\n}\n"


def _nested_rows(table: Factor) -> Iterator[str]:
    """With a level of parentheses for each variable."""
    rows_within = list(accumulate(reversed(table.values.shape[:-1]), mul, initial=1))
    for place, row in enumerate(row_texts(table)):
        opened, closed = (sum(edge % rows == 0 for rows in rows_within) for edge in (place, place + 1))
        yield f"\n    {'(' * opened}{row}{')' * closed}"
