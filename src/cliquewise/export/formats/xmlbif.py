"""XMLBIF 0.3 (Cozman 1998). In a table, the child varies fastest."""

from collections.abc import Iterator
from html import escape
from xml.etree.ElementTree import Element

from cliquewise.errors import CliquewiseError
from cliquewise.export.formats.assembly import Assembly
from cliquewise.export.formats.export import conditional_tables, network_name, row_texts
from cliquewise.export.formats.renaming import NameSyntax, renamed
from cliquewise.export.formats.safe_xml import document, tag_of, texts, words
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.record import ModelRecord

# XML has no way to write most control characters, and readers trim and merge spaces.
_WORD = r"[^\x00-\x20\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ud800-\udfff\ufffe\uffff]+"
_TEXT = NameSyntax(rf"{_WORD}(?:[ \xa0\u202f\u3000]{_WORD})*", marks=".-")


def read(content: bytes, budget: int) -> ModelRecord:
    network, found = Assembly(budget), document(content, "BIF").findall("{*}NETWORK")
    if len(found) != 1:
        raise CliquewiseError(f"<BIF> must hold one <NETWORK>, not {len(found)}.")
    for element in found[0].findall("{*}VARIABLE"):
        name, kind = _one(element, "NAME"), element.get("TYPE", "").lower()
        if kind in ("decision", "utility"):
            raise CliquewiseError(f"{name!r} is a {kind} node. Only discrete chance nodes can be read.")
        network.declare(name, texts(element, "OUTCOME"))
    for element in found[0]:
        if tag_of(element) in ("DEFINITION", "PROBABILITY"):
            scope = network.family(_one(element, "FOR"), texts(element, "GIVEN"))
            network.add_conditional(scope, network.numbers(scope, words(element, "TABLE")))
    return network.bayesian_network(" ".join(texts(found[0], "NAME")))


def _one(element: Element, tag: str) -> str:
    if len(found := texts(element, tag)) != 1:
        contents = " ".join(" ".join(element.itertext()).split())[:60]
        raise CliquewiseError(f"The <{tag_of(element)}> that holds {contents!r} needs one <{tag}>, not {len(found)}.")
    return found[0]


def _element(tag: str, text: str) -> str:
    return f"  <{tag}>{escape(text, quote=False)}</{tag}>\n"


def write(model: CompiledModel) -> Iterator[str]:
    variables, tables = renamed(model.variables, "XMLBIF", _TEXT, _TEXT), conditional_tables(model)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>\n'
    yield f"<NAME>{network_name(model)}</NAME>\n"
    for name, labels in variables:
        yield '<VARIABLE TYPE="nature">\n' + _element("NAME", name)
        yield from (_element("OUTCOME", label) for label in labels)
        yield "</VARIABLE>\n"
    for table in tables:
        *parents, child = (variables[member].name for member in table.scope)
        yield "<DEFINITION>\n" + _element("FOR", child)
        yield from (_element("GIVEN", parent) for parent in parents)
        yield "  <TABLE>\n"
        yield from (f"    {row}\n" for row in row_texts(table))
        yield "  </TABLE>\n</DEFINITION>\n"
    yield "</NETWORK>\n</BIF>\n"
