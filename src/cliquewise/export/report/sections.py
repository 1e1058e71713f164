"""Sentences and a table under a heading: said once, and shown as text or as HTML."""

import textwrap
from collections.abc import Container, Sequence
from dataclasses import dataclass

from cliquewise.export.report.layout import aligned_rows
from cliquewise.export.report.markup import LINK_MARK, render
from cliquewise.runtime.text import shortened

_LINE_WIDTH = 100
_CELL_WIDTH = 48
_LINK_END_WIDTH = 28
_MOST_TEXT_ROWS = 40
_NO_ISOLATES = str.maketrans("", "", "\u2068\u2069")  # many terminals draw them as boxes


def _narrowed(column: Sequence[str]) -> list[str]:
    """Each end of a link is shortened by itself, so that neither is lost."""
    cells = [cell.translate(_NO_ISOLATES).split(LINK_MARK, 1) for cell in column]
    width = _LINK_END_WIDTH if all(len(parts) == 2 for parts in cells) else _CELL_WIDTH
    short = shortened((part for parts in cells for part in parts), width)
    return [LINK_MARK.join(map(short.__getitem__, parts)) for parts in cells]


@dataclass(frozen=True)
class Gauges:
    """A small bar beside each figure of one column."""

    column: int
    shares: Sequence[float]  # one a row, from 0 to 1
    marks: Sequence[float]  # one a row: the share to compare it with
    key: str  # what the mark is


@dataclass(frozen=True)
class Section:
    title: str
    sentences: Sequence[str] = ()
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    numeric: Container[int] = ()  # the columns that are set flush right
    plot: str = ""  # SVG
    entry: str = ""  # in the report's list of its parts
    gauges: Gauges | None = None
    headline: str = ""  # said at the very top of the report
    alarming: bool = False  # whether that is bad news
    itemised: bool = False  # whether a page sets each sentence apart
    labels: Sequence[str] = ()  # for each row, the variables' labels, which a page sets on a line below it

    def text(self, most_rows: int | None = _MOST_TEXT_ROWS) -> str:
        prose = " ".join(self.sentences).translate(_NO_ISOLATES)
        lines = [self.title.translate(_NO_ISOLATES), *textwrap.wrap(prose, _LINE_WIDTH, break_on_hyphens=False)]
        cells = list(zip(*map(_narrowed, zip(*self.rows[:most_rows]))))
        if cells:
            lines += aligned_rows([self.header, *cells], self.numeric)
        if len(self.rows) > len(cells):
            lines.append(f"  and {len(self.rows) - len(cells):,} more")
        return "\n".join(lines)


class Finding:
    """A result that prints as text, shows itself in a notebook, and can go in the report."""

    def _sections(self) -> list[Section]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(section.text() for section in self._sections())

    def _repr_html_(self) -> str:
        return render("sections.html.jinja", sections=self._sections())
