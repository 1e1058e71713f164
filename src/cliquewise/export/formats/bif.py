"""The Bayesian Interchange Format (Cozman 1998), with the dialects of bnlearn, aGrUM and JavaBayes."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from cliquewise.errors import CliquewiseError, not_found
from cliquewise.export.formats.assembly import ROUNDING, Assembly, Scope
from cliquewise.export.formats.export import network_name, row_texts, with_two_states
from cliquewise.export.formats.noisy_max import noisy_max
from cliquewise.export.formats.renaming import NameSyntax, renamed
from cliquewise.export.formats.text import decoded, located, parse, without_comments
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.factors import cells_of
from cliquewise.model.record import ModelRecord

# A whole statement is one token: the parser's cost is by the token, and nearly all of a file is lists.
# A property may lack its semicolon, so it also ends where a line starts another statement.
_GRAMMAR = r"""
start: (network | variable | probability)*
network: "network" NAME? "{" PROPERTY* "}"
variable: "variable" NAME "{" (TYPE | PROPERTY)* "}"
probability: "probability" FAMILY "{" (ROW | TABLE | DEFAULT | PROPERTY)* "}"

NAME: /"[^"\n]*"|[^\s{};"][^\n{};"]*/
TYPE: /type\s+discrete\s*\[\s*\d{1,18}\s*\]\s*\{[^{};"]*(?:"[^"\n]*"[^{};"]*)*\}/
FAMILY: /\([^{};"]*(?:"[^"\n]*"[^{};"]*)*\)(?=\s*\{)/
ROW: /\([^{};"]*(?:"[^"\n]*"[^{};"]*)*;/
TABLE: /table\b[^{};]*;/
DEFAULT: /default\b[^{};]*;/
PROPERTY: /property\b(?:"[^"\n]*"|\{[^{}\n]*\}|[^;}\n]|\n\s*(?![\s(}]|(?:property|type|table|default)\b))*/
%ignore /[\s;]+/
"""
_COMMENT_OR_QUOTE = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_WORD = re.compile(r'"([^"]*)"|([^\s,"]+)')
_NAME = re.compile(r'"([^"]*)"|([^\s,"|]+)')
_NOISY_MAX = re.compile(r'property\s+function[\s=:"]+max[\s"]*')

# What both pyAgrum and pgmpy read. pgmpy takes "defaulted" for a `default` row, and ignores the case of names.
_KEYWORD = r"(?:network|variable|probability|property|type|discrete|default|table)$"
_NAMES = NameSyntax(rf"(?!{_KEYWORD}|.*(?:table|default)[-.\deE])[A-Za-z_][\w.-]*", marks=".-", caseless=True)
_LABELS = NameSyntax(rf"(?!{_KEYWORD})[A-Za-z_][\w.-]*|-?\d{{1,9}}|\d+(?![\deE])\w[\w.-]*", marks=".-")


def read(content: bytes, budget: int) -> ModelRecord:
    text, network = decoded(content), Assembly(budget)
    blocks = parse(_GRAMMAR, without_comments(text, _COMMENT_OR_QUOTE) if "/" in text else text).children
    for head, *statements in (block.children for block in blocks if block.data == "variable"):
        with located(head.line):
            _declare(network, head.strip().strip('"'), statements)
    declared = {variable.name for variable in network.variables}
    for head, *statements in (block.children for block in blocks if block.data == "probability"):
        with located(head.line):
            child, *parents = _family(head[1:-1], declared)
            scope = network.family(child, parents)
        table = _table(network, scope, head.line, statements)
        with located(head.line):
            network.add_conditional(scope, table)
    # Files with noisy-MAX tables come from an editor that lets a lone variable go without one. In any other file,
    # a missing table is the sign of a file cut off between two blocks.
    if (unused := network.unused()) and any(_is_noisy_max(block.children) for block in blocks):
        for position in unused:
            network.add_uniform((position,))
    heads = [part for block in blocks if block.data == "network" for part in block.children]
    return network.bayesian_network(" ".join(heads))


def _is_noisy_max(statements: Sequence[Any]) -> bool:
    return any(_NOISY_MAX.fullmatch(statement) for statement in statements)


def _family(text: str, declared: set[str]) -> list[str]:
    """The child, then the parents. The bar and the commas are optional, unless a name has spaces and no quotes."""
    names = [part.strip() for part in text.replace("|", ",").split(",")]
    return names if declared.issuperset(names) else [quoted or bare for quoted, bare in _NAME.findall(text)] or [""]


def _labels(text: str, count: int) -> list[str]:
    """Commas are optional between labels; where they are all there, a label may have spaces."""
    parts = text.split(",")
    if len(parts) == count and '"' not in text and all(parts := [part.strip() for part in parts]):
        return parts
    return [quoted or bare for quoted, bare in _WORD.findall(text)]


def _declare(network: Assembly, name: str, statements: Sequence[Any]) -> None:
    types = [statement for statement in statements if statement.type == "TYPE"]
    if len(types) != 1:
        raise CliquewiseError(f"The variable {name!r} needs one line such as: type discrete [2] {{yes, no}};")
    size, _, listed = types[0].partition("{")
    count = int(size[size.index("[") + 1 : size.index("]")].strip())
    states = _labels(listed[:-1], count)
    if len(states) != count:
        raise CliquewiseError(f"The variable {name!r} declares {count:,} states, but lists {len(states):,}.")
    network.declare(name, states)


def _values(network: Assembly, scope: Scope, line: int, text: str, count: int) -> np.ndarray:
    with located(line):
        return network.checked(scope, network.numbers(scope, text[:-1].replace(",", " ").split()), count)


def _rows(network: Assembly, scope: Scope, statements: Sequence[Any]) -> tuple[list[int], np.ndarray]:
    """The rows that are given by label: the place of each in the table, and its numbers."""
    parents = [network.variables[parent] for parent in scope[:-1]]
    positions = [{label: state for state, label in enumerate(parent.states)} for parent in parents]
    texts: dict[int, str] = {}
    for statement in statements:
        listed, _, text = statement[1:].rpartition(")")
        labels, place = _labels(listed, len(parents)), 0
        try:
            for label, known in zip(labels, positions, strict=True):
                place = place * len(known) + known[label]
        except (KeyError, ValueError):
            with located(statement.line):
                raise _unmatched(network, scope, labels) from None
        if place in texts:
            with located(statement.line):
                raise CliquewiseError(f"{network.subject(scope)} has two rows{network.row_name(scope, place)}.")
        texts[place] = text
    card = network.cards[scope[-1]]
    try:
        values = np.array([text[:-1].replace(",", " ").split() for text in texts.values()], np.float64)
        return list(texts), network.checked(scope, values, card * len(texts)).reshape(-1, card)
    except ValueError:
        for statement, text in zip(statements, texts.values()):  # one at a time, to find the line
            _values(network, scope, statement.line, text, card)
        raise


def _unmatched(network: Assembly, scope: Scope, labels: Sequence[str]) -> CliquewiseError:
    parents = [network.variables[parent] for parent in scope[:-1]]
    if len(labels) != len(parents):
        return CliquewiseError(f"{network.subject(scope)} has a row with {len(labels)} labels, not {len(parents)}.")
    label, parent = next(pair for pair in zip(labels, parents) if pair[0] not in pair[1].states)
    return not_found(f"{parent.name!r} has no state", label, parent.states)


def _table(network: Assembly, scope: Scope, line: int, statements: Sequence[Any]) -> np.ndarray:
    """A row for each state of the parents. Rows given by label take the place of a `table` or a `default`."""
    card, row_count = network.cards[scope[-1]], cells_of(network.cards, scope[:-1])
    places, rows = _rows(network, scope, [each for each in statements if each.type == "ROW"])
    others = [each for each in statements if each.type in ("TABLE", "DEFAULT")]
    with located(line):
        if len(others) > 1:
            raise CliquewiseError(f"{network.subject(scope)} has more than one `table` or `default`.")
        if not others and len(places) < row_count:
            if _is_noisy_max(statements):
                return _noisy_max_table(network, scope, dict(zip(places, rows)))
            missing = min(set(range(len(places) + 1)).difference(places))
            raise CliquewiseError(f"{network.subject(scope)} has no row{network.row_name(scope, missing)}.")
    table = np.empty((row_count, card))
    for other in others:
        if other.type == "TABLE":  # the child varies slowest
            table.T.flat[:] = _values(network, scope, other.line, other.removeprefix("table"), table.size)
        else:
            table[:] = _values(network, scope, other.line, other.removeprefix("default"), card)
    table[places] = rows
    return table


def _noisy_max_table(network: Assembly, scope: Scope, rows: dict[int, np.ndarray]) -> np.ndarray:
    """Fill in a table that has only the rows in which at most one parent has left its first state.

    Those are rows of the table like any other, so each has the leak in it (Henrion's parameters).
    """
    strides = [cells_of(network.cards, scope[axis + 1 : -1]) for axis in range(len(scope) - 1)]
    places = [range(0, card * stride, stride) for card, stride in zip(network.shape(scope), strides)]
    if wrong := {0}.union(*places).symmetric_difference(rows):
        fault = "cannot have a" if min(wrong) in rows else "has no"
        raise CliquewiseError(
            f"{network.subject(scope)} is noisy-MAX, and {fault} row{network.row_name(scope, min(wrong))}."
        )
    with np.errstate(all="ignore"):
        leak = np.cumsum(rows[0])
        # Where the leak never goes as low as a state, the child does not either, whatever a parent's own share is.
        effects = [np.cumsum([rows[place] for place in each], axis=1) / np.where(leak > 0, leak, 1) for each in places]
        table = noisy_max(leak, effects).reshape(-1, leak.size)
    if not (table.min() > -ROUNDING and abs(table[list(rows)] - list(rows.values())).max() < ROUNDING):
        raise CliquewiseError(f"{network.subject(scope)} has rows that no noisy-MAX table has together.")
    return np.maximum(table, 0)


def write(model: CompiledModel) -> Iterator[str]:
    widened, tables = with_two_states(model, "BIF")
    variables = renamed(widened, "BIF", _NAMES, _LABELS)
    yield f"network {network_name(model)} {{\n}}\n"
    for name, labels in variables:
        yield f"variable {name} {{\n  type discrete [ {len(labels)} ] {{ {', '.join(labels)} }};\n}}\n"
    for table in tables:
        *parents, child = (variables[member] for member in table.scope)
        given = " | " + ", ".join(parent.name for parent in parents) if parents else ""
        yield f"probability ( {child.name}{given} ) {{\n"
        for case, row in zip(product(*(parent.labels for parent in parents)), row_texts(table, ", ")):
            yield f"  ({', '.join(case)}) {row};\n" if parents else f"  table {row};\n"
        yield "}\n"
