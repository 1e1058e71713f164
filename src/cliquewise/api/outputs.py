"""Files that a command will write. A bad path is refused before any work, and nothing heavy is imported for it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cliquewise.errors import CliquewiseError
from cliquewise.runtime.files import check_folder
from cliquewise.runtime.progress import announce


def check_outputs(*, model: Path | None = None, picture: Path | None = None, plot: Path | None = None) -> None:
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
    from cliquewise.tables.frames.write import write_table

    write_table(frame, None if str(output) == "-" else output, raw)


def write_rows(rows: Sequence[Any], output: Path) -> None:
    """Dataclasses or dicts. A pair becomes two columns, and a label text."""
    import polars as pl

    def cells(row: Any) -> Iterator[tuple[str, Any]]:
        for name, value in (row if isinstance(row, dict) else asdict(row)).items():
            labels = name in ("states", "state", "likeliest", "value", "expected_value")
            if isinstance(value, tuple) and name != "given":
                yield from ((f"{name}_{end}", each if each is None else str(each)) for end, each in zip("ab", value))
            else:
                yield (
                    name,
                    ", ".join(value)
                    if isinstance(value, tuple)
                    else str(value)
                    if labels and value is not None
                    else value,
                )

    write_frame(pl.DataFrame([dict(cells(row)) for row in rows], infer_schema_length=None), output, raw=False)


def as_polars(frame: Any) -> Any:
    from cliquewise.tables.inputs import open_table

    return open_table(frame, {}, None).to_polars()
