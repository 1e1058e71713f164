"""Fill the templates in `page/`, which escape whatever they are given."""

import re
import unicodedata
from functools import cache
from typing import Any

from cliquewise.model.record import Link
from cliquewise.model.variable import Variable
from cliquewise.runtime.text import printable

LINK_MARK = " – "

_NOT_XML = re.compile("[\ufffe\uffff]")


def legible(text: object) -> str:
    """One line that XML can hold."""
    return _NOT_XML.sub("\ufffd", printable(text))


def isolated(name: str) -> str:
    """A name for use in a sentence, where right-to-left letters must not reorder the words around them."""
    line = legible(name)
    return f"\u2068{line}\u2069" if any(unicodedata.bidirectional(each) in ("R", "AL") for each in line) else line


def labelled(variable: Variable) -> str:
    """Its name, and what a survey file says that it is."""
    return isolated(variable.name) + f" ({isolated(variable.title)})" * bool(variable.title)


def link_text(link: Link) -> str:
    return LINK_MARK.join(map(isolated, link))


@cache
def _templates() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined  # not needed for text

    loader = PackageLoader("cliquewise.export.report", "page")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)
