"""Fill the templates in `page/`, which escape whatever they are given."""

import re
import unicodedata
from functools import cache
from typing import Any

from cliquewise.model.record import Link
from cliquewise.runtime.text import printable

_NOT_XML = re.compile("[\ufffe\uffff]")


def legible(text: object, width: int | None = None) -> str:
    """One line that XML can hold. A long one loses its middle, because related names differ at their ends."""
    line = _NOT_XML.sub("\ufffd", printable(text))
    if width is None or len(line) <= width:
        return line
    return f"{line[: width - width // 3 - 1]}…{line[-(width // 3) :]}"


def isolated(name: str, width: int | None = None) -> str:
    """A name for use in a sentence, where right-to-left letters must not reorder the words around them."""
    line = legible(name, width)
    return f"\u2068{line}\u2069" if any(unicodedata.bidirectional(each) in ("R", "AL") for each in line) else line


def link_text(link: Link) -> str:
    return " – ".join(map(isolated, link))


@cache
def _templates() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined  # not needed for text

    loader = PackageLoader("cliquewise.export.report", "page")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)
