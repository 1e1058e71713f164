"""Sentences and a table under a heading: said once, and shown as text or as HTML."""

import textwrap
from collections.abc import Container, Sequence
from dataclasses import dataclass

from cliquewise.export.report.layout import aligned_rows
from cliquewise.export.report.markup import legible, render

_LINE_WIDTH = 100
_CELL_WIDTH = 48
_MOST_TEXT_ROWS = 40
_NO_ISOLATES = str.maketrans("", "", "\u2068\u2069")  # many terminals draw them as boxes


@dataclass(frozen=True)
class Section:
    title: str
    sentences: Sequence[str] = ()
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    numeric: Container[int] = ()  # the columns that are set flush right
    plot: str = ""  # SVG
    entry: str = ""  # in the report's list of its parts

    def text(self, most_rows: int | None = _MOST_TEXT_ROWS) -> str:
        prose = " ".join(self.sentences).translate(_NO_ISOLATES)
        lines = [self.title, *textwrap.wrap(prose, _LINE_WIDTH, break_on_hyphens=False)]
        cells = [[legible(cell.translate(_NO_ISOLATES), _CELL_WIDTH) for cell in row] for row in self.rows[:most_rows]]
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
