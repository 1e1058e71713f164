"""Users' text, made safe for a terminal, or distinct as a name."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from itertools import groupby, zip_longest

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


def _abridged(line: str, width: int, differences: Sequence[int]) -> str:
    """Both ends, where related names usually differ, and what lies around each of the `differences`."""
    if len(line) <= width:
        return line
    tail = width // (3 + len(differences))
    head = tail if differences else width - tail - 1
    reach = max(((width - 2 * tail - 1) // max(len(differences), 1) - 2) // 2, 2)
    spans = [(0, head), (len(line) - tail, len(line)), *((at - reach, at + reach + 1) for at in differences)]
    runs = groupby(enumerate(line), lambda item: any(start <= item[0] < stop for start, stop in spans))
    return "".join("".join(letter for _, letter in run) if kept else "…" for kept, run in runs)


def shortened(names: Iterable[str], width: int) -> dict[str, str]:
    """Each name as one line of about `width`. Names that differ stay distinct, even where that takes more room."""
    lines = {name: printable(name) for name in names}
    differences: dict[str, list[int]] = {line: [] for line in lines.values()}
    short = {line: _abridged(line, width, ()) for line in differences}
    while len(set(short.values())) < len(short):
        alike = defaultdict(list)
        for line, abridged in short.items():
            alike[abridged].append(line)
        for group in (group for group in alike.values() if len(group) > 1):
            at = next(at for at, letters in enumerate(zip_longest(*group)) if len(set(letters)) > 1)
            for line in group:
                is_spent = at in differences[line]  # as when one name has more of the same letter
                differences[line].append(at)
                short[line] = line if is_spent else _abridged(line, width, differences[line])
    return {name: short[line] for name, line in lines.items()}
