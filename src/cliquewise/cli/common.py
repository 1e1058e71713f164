"""Arguments and output that several commands share."""

import json
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from cliquewise.api.outputs import write_frames, write_rows

if TYPE_CHECKING:
    from cliquewise.api.model import Model

_ROWS_AS_JSON = 10_000  # that are Python objects at one time

ModelPath = Annotated[Path, Parameter(help="A saved model, or a network file.")]
TablePath = Annotated[
    str, Parameter(help="A table file, a folder or glob of them, or - for standard input.", allow_leading_hyphen=True)
]
AsJson = Annotated[bool, Parameter(name="--json", help="Print JSON, for scripts.")]
Raw = Annotated[bool, Parameter(help="In a CSV, leave text that a spreadsheet would run as a formula as it is.")]
Threads = Annotated[int | None, Parameter(help="How many cores to use; all by default.")]
Memory = Annotated[str | None, Parameter(help="Such as 500MB; half the machine's memory by default.")]
GivenTexts = Annotated[
    list[str] | None,
    Parameter(
        name=["--given", "-g"],
        consume_multiple=True,
        help="Evidence: NAME=VALUE, NAME=LOW..HIGH, NAME=A,B for any of several, or NAME=A:0.8,B:0.2 for likelihoods.",
    ),
]
TableOutput = Annotated[
    Path | None,
    Parameter(
        name=["--output", "-o"], help="A file in the format of its extension; CSV on standard output by default."
    ),
]
ResultOutput = Annotated[
    Path | None,
    Parameter(
        name=["--output", "-o"],
        allow_leading_hyphen=True,
        help="Write the result as a table: a file in the format of its extension, or - for CSV on standard output.",
    ),
]


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _json(value: Any) -> str:
    """Strict JSON: a number that is not finite becomes null."""
    return json.dumps(_finite(value), default=str)


def print_json(value: Any) -> None:
    print(_json(value))


def _printed_as_json(frames: Iterable[Any]) -> Iterator[Any]:
    """The same frames, whose rows are printed as one list on their way."""
    before = "["
    for frame in frames:
        for part in frame.iter_slices(_ROWS_AS_JSON):
            print(before, _json(part.to_dicts())[1:-1], sep="", end="")
            before = ", "
        yield frame
    print("[]" if before == "[" else "]")


def print_blocks(frames: Iterable[Any], output: Path | None, raw: bool, as_json: bool) -> None:
    """Print or write one table that comes as polars frames."""
    if as_json:
        frames = _printed_as_json(frames)
    if output or not as_json:
        write_frames(frames, output, raw)
    else:
        deque(frames, maxlen=0)


def print_table(frame: Any, output: Path | None, raw: bool, as_json: bool) -> None:
    print_blocks([frame], output, raw, as_json)


def print_result(result: Any, rows: Sequence[Any], output: Path | None, as_json: bool, values: Any = None) -> None:
    """A result as text or JSON, or its main `rows`, which are dataclasses, as a table."""
    if output:
        write_rows(rows, output)
    if as_json:
        print_json(asdict(result) if values is None else values)
    elif str(output) != "-":
        print(result)


def split_names(model: "Model", texts: list[str] | None) -> list[str]:
    """Names given one by one or joined by commas."""
    return [name for text in texts or [] for name in ([text] if text in model.variables else text.split(","))]
