"""Columns of text."""

from collections.abc import Container, Sequence

from rich.cells import cell_len


def aligned_rows(rows: Sequence[Sequence[str]], right: Container[int] = (), indent: str = "  ") -> list[str]:
    """One line for each row, with the columns at these positions set flush right."""
    widths = [max(map(cell_len, column)) for column in zip(*rows)]
    lines = []
    for row in rows:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths)]
        cells = [pad + cell if at in right else cell + pad for at, (cell, pad) in enumerate(zip(row, pads))]
        lines.append((indent + "  ".join(cells)).rstrip())
    return lines


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"
