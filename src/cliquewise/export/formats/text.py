"""Read the text formats, with errors that give the line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from cliquewise.errors import CliquewiseError


def decoded(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise CliquewiseError(f"Line {line}: This is not UTF-8 text. Save the file as UTF-8.") from None


@contextmanager
def located(place: object) -> Iterator[None]:
    """Start the message of any error in the block with a file's name, or with a line if `place` is a number."""
    try:
        yield
    except CliquewiseError as error:
        raise type(error)(f"Line {place}: {error}" if isinstance(place, int) else f"{place}: {error}") from None


def without_comments(text: str, comment_or_quote: re.Pattern[str]) -> str:
    """Line breaks stay, so that errors can give the line."""
    return comment_or_quote.sub(
        lambda match: match[0] if match[0][0] == '"' else " " + "\n" * match[0].count("\n"), text
    )


@cache
def _parser(grammar: str) -> Any:
    from lark import Lark

    return Lark(grammar, parser="lalr")


def parse(grammar: str, text: str) -> Any:
    """The parse tree."""
    from lark import UnexpectedInput

    try:
        return _parser(grammar).parse(text)
    except UnexpectedInput as error:
        rest = text[error.pos_in_stream or 0 :]
        if getattr(getattr(error, "token", None), "type", None) == "$END":
            line = text.rstrip().count("\n") + 1
            raise CliquewiseError(f"Line {line}: The file ends too soon. It may have been cut off.") from None
        found = rest[:40].partition("\n")[0].strip()
        hint = "" if "}" in rest else " The file may have been cut off."
        raise CliquewiseError(f"Line {error.line}: Did not expect {found!r}.{hint}") from None
