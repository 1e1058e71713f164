"""Files that a command will write. A bad path is refused before any work, and nothing heavy is imported for it."""

from collections.abc import Callable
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

    write_table(frame, output, raw)
