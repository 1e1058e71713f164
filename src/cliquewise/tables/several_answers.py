"""Split the cells of a question with several answers, whose options may hold the separator themselves."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import pairwise


def split_answers(cells: Iterable[str], separator: str, known: Collection[str] = ()) -> dict[str, set[str]]:
    """The answers in each distinct cell. The options are the `known` ones, or else those that the cells show."""
    mark = separator.strip() or separator
    pieces = {cell: [piece for piece in cell.split(mark) if piece.strip()] for cell in set(cells)}
    if known:
        return {cell: _known_answers(each, mark, set(known)) for cell, each in pieces.items()}
    joints = _joints(list(pieces.values()))
    answers = {}
    for cell, each in pieces.items():
        joined = each[:1]
        for before, piece in pairwise(each):
            if (before.strip(), piece.strip()) in joints or _is_open(joined[-1], piece, cell):
                joined[-1] += mark + piece
            else:
                joined.append(piece)
        answers[cell] = set(map(_option, joined))
    return answers


def _option(text: str) -> str:
    """Without the spaces around it, or the quotes that some tools put around an option with a separator."""
    text = text.strip()
    return text[1:-1] if len(text) > 2 and text[0] == text[-1] == '"' else text


def _known_answers(pieces: list[str], mark: str, known: set[str]) -> set[str]:
    """From the left, the longest run of pieces that is a known option, or else one piece."""
    longest = max(option.count(mark) for option in known) + 1
    answers, start = set(), 0
    while start < len(pieces):
        stops = range(min(start + longest, len(pieces)), start, -1)
        stop = next((stop for stop in stops if _option(mark.join(pieces[start:stop])) in known), start + 1)
        answers.add(_option(mark.join(pieces[start:stop])))
        start = stop
    return answers


def _is_open(start: str, piece: str, cell: str) -> bool:
    """Whether an option's `start` ends inside brackets, quotes or a sum such as $1,000."""
    if start.count("(") > start.count(")") and cell.count("(") == cell.count(")"):
        return True
    if start.lstrip().startswith('"') and start.count('"') % 2:
        return True
    in_words = re.search(r"[^0-9,\s]", cell) and "," in cell
    return bool(in_words and start[-1].isdigit() and re.match(r"[0-9]{3}\b", piece) and f"{start},{piece}" in cell)


def _joints(cells: list[list[str]]) -> set[tuple[str, str]]:
    """The neighbouring pieces that are parts of one option: they do not occur apart, as two options would."""
    followers: dict[str | None, set[str | None]] = defaultdict(set)  # None is the edge of a cell
    leaders: dict[str | None, set[str | None]] = defaultdict(set)
    uses: dict[str | None, int] = defaultdict(int)
    for pieces in cells:
        for first, second in pairwise([None, *map(str.strip, pieces), None]):
            followers[first].add(second)
            leaders[second].add(first)
            uses[second] += 1
    capitalised = not any(piece[0].islower() for piece in followers[None] if piece)

    def is_joint(first: str, second: str) -> bool:
        if first.isdigit() and second.isdigit():  # codes
            return False
        never_last, never_first = None not in followers[first], None not in leaders[second]
        if capitalised and second[0].islower():
            return never_last or (leaders[second] == {first} and uses[second] > 1)
        only_leads = never_last and all(leaders[other] == {first} for other in followers[first])
        only_follows = never_first and all(followers[other] == {second} for other in leaders[second])
        return (only_leads and uses[first] > 1) or (only_follows and uses[second] > 1)

    pairs = [(first, second) for first, seconds in followers.items() for second in seconds if first and second]
    return {pair for pair in pairs if is_joint(*pair)}
