"""Files that a command will write. A bad path is refused before any work, and nothing heavy is imported for it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path
from typing import Any

from cliquewise.errors import CliquewiseError
from cliquewise.runtime.files import check_folder
from cliquewise.runtime.progress import announce

_LABEL_COLUMNS = ("state", "likeliest", "value", "expected_value")  # whose cells may differ in type from row to row


def check_outputs(*, model: Path | None = None, picture: Path | None = None, plot: Path | None = None) -> None:
    """Refuse any of these paths that could not be written."""
    if model:
        from cliquewise.export.formats.registry import check_writable

        check_writable(model)
    if picture:
        from cliquewise.export.report.draw import check_drawable

        check_drawable(picture)
    if plot:
        from cliquewise.export.report.findings import check_plottable

        check_plottable(plot)


def report_writer(path: Path | None) -> Callable[[Any, Any], None] | None:
    """For --report: what writes the page of a model and a result, once the work is done."""
    if path is None:
        return None
    from cliquewise.export.report.draw import check_drawable
    from cliquewise.export.report.markup import legible

    if check_drawable(path) != "html":
        raise CliquewiseError(f"Cannot write {path}: a report's name must end in .html.")

    def write(model: Any, result: Any) -> None:
        model.draw(path, results=result)
        announce(f"Wrote {legible(path)}: open it in a browser.")

    return write


def writes_text(output: Path | None, as_json: bool) -> bool:
    """Whether the cells of a table should keep their exact spelling."""
    from cliquewise.tables.frames.write import is_text_format

    if output:
        check_folder(output)
    return is_text_format(output) and (output is not None or not as_json)


def write_frame(frame: Any, output: Path | None, raw: bool) -> None:
    """Write a table in the format of its extension. No output, or "-", is CSV on standard output."""
    from cliquewise.tables.frames.write import write_table

    write_table(frame, None if str(output) == "-" else output, raw)


def write_frames(frames: Iterable[Any], output: Path | None, raw: bool) -> None:
    """Write one table that comes in blocks. Nothing is written before the first is made."""
    from cliquewise.tables.frames.write import write_blocks

    frames = iter(frames)
    ahead = deque(islice(frames, 2))
    if len(ahead) == 1:
        write_frame(ahead.pop(), output, raw)
    else:
        taken = (ahead.popleft() for _ in range(len(ahead)))  # so that they are freed
        write_blocks(chain(taken, frames), None if str(output) == "-" else output, raw)


def _flat_cells(row: Any) -> Iterator[tuple[str, Any]]:
    """The name and the cell of each column. A pair becomes two columns, and a label text."""
    for name, value in (row if isinstance(row, dict) else asdict(row)).items():
        if name == "given" and isinstance(value, tuple):
            yield name, ", ".join(value)
        elif isinstance(value, tuple):
            for end, each in zip("ab", value):
                yield f"{name}_{end}", None if each is None else str(each)
        elif name in _LABEL_COLUMNS and value is not None:
            yield name, str(value)
        else:
            yield name, value


def write_rows(rows: Sequence[Any], output: Path) -> None:
    """Write dataclasses or dicts as a table."""
    import polars as pl

    write_frame(pl.DataFrame([dict(_flat_cells(row)) for row in rows], infer_schema_length=None), output, raw=False)


def as_polars(frame: Any) -> Any:
    """The same table as a polars frame."""
    from cliquewise.tables.inputs import open_table

    return open_table(frame, {}, None).to_polars()
