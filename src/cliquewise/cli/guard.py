"""Every command runs through here, which keeps its outputs off its inputs and off one another."""

from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from functools import wraps
from inspect import BoundArguments, signature
from itertools import combinations
from pathlib import Path
from typing import Any

from cliquewise.errors import CliquewiseError
from cliquewise.runtime.files import check_replaceable, same_file

_OUTPUTS = ("output", "report", "plot")  # the parameters that name a file to write. Any other may name one to read
_EXTENDING = ("impute", "predict", "estimate", "score", "explain")  # they write their table back, with more in it


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """The same command, which refuses to destroy a file."""

    @wraps(command)
    def run(*arguments: Any, **options: Any) -> None:
        _run(command, signature(command).bind(*arguments, **options))

    return run


def _run(command: Callable[..., None], bound: BoundArguments) -> None:
    inputs = dict(bound.arguments)
    named = {name: inputs.pop(name, None) for name in _OUTPUTS}
    outputs = {name: path for name, path in named.items() if path is not None and str(path) != "-"}
    if not outputs:
        command(*bound.args, **bound.kwargs)
        return
    from cliquewise.api.overwriting import extending, refuse_overwriting

    for first, second in combinations(outputs, 2):
        if same_file(outputs[first], outputs[second]):
            raise CliquewiseError(f"--{first} and --{second} name the same file.")
    output = outputs.get("output")
    in_place = command.__name__ in _EXTENDING and output and same_file(output, inputs["data"])
    if in_place:
        del inputs["data"]
    if command.__name__ == "update" and str(output).lower().endswith((".json", ".json.gz")):
        del inputs["model"]  # our own format keeps all of the model that it is there to change
    for path in outputs.values():
        refuse_overwriting(path, _texts(list(inputs.values())))
        check_replaceable(path)
    if not in_place:
        command(*bound.args, **bound.kwargs)
        return
    with extending(outputs["output"]) as scratch:
        bound.arguments["output"] = scratch
        command(*bound.args, **bound.kwargs)


def _texts(value: Any) -> Iterator[str]:
    """All in an argument that could name a file, also as in NAME=FILE."""
    if isinstance(value, str | Path):
        yield str(value)
        if "=" in str(value):
            yield str(value).partition("=")[2]
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    elif is_dataclass(value):
        yield from _texts(list(vars(value).values()))
