"""Arguments and output that several commands share."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from cliquewise.runtime.files import check_folder

if TYPE_CHECKING:
    from cliquewise.api.network import MarkovNetwork

ModelPath = Annotated[Path, Parameter(help="A saved model, or a network file.")]
TablePath = Annotated[str, Parameter(help="A table file, or - for standard input.", allow_leading_hyphen=True)]
AsJson = Annotated[bool, Parameter(name="--json", help="Print JSON, for scripts.")]
Raw = Annotated[bool, Parameter(help="In a CSV, leave text that a spreadsheet would run as a formula as it is.")]
Threads = Annotated[int | None, Parameter(help="How many cores to use; all by default.")]
Memory = Annotated[str | None, Parameter(help="Such as 500MB; half the machine's memory by default.")]
TableOutput = Annotated[
    Path | None,
    Parameter(
        name=["--output", "-o"], help="A file in the format of its extension; CSV on standard output by default."
    ),
]


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(value: Any) -> None:
    """Strict JSON: a number that is not finite becomes null."""
    print(json.dumps(_finite(value), default=str))


def writes_text(output: Path | None, as_json: bool) -> bool:
    """Whether cells should keep their exact spelling. A bad path is refused here, before any work."""
    from cliquewise.tables.frames.write import is_text_format

    if output:
        check_folder(output)
    return is_text_format(output) and (output is not None or not as_json)


def print_table(frame: Any, output: Path | None, raw: bool, as_json: bool) -> None:
    from cliquewise.tables.frames.write import write_table

    if as_json:
        print_json(frame.to_dicts())
    if output or not as_json:
        write_table(frame, output, raw)


def split_names(network: "MarkovNetwork", texts: list[str] | None) -> list[str]:
    """Names given one by one or joined by commas."""
    return [name for text in texts or [] for name in ([text] if text in network.variables else text.split(","))]
