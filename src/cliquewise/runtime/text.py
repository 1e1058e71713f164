"""Users' text, made safe for a terminal, or distinct as a name."""

import re
from collections.abc import Container

# Control characters, line separators, and the marks that reorder the text around them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object, width: int | None = None) -> str:
    """One line with control characters spelt out, cut to `width` if given."""
    line = _UNSAFE.sub(lambda match: match.group().encode("unicode_escape").decode(), str(text))
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name
