"""Pick a format by a file's extension. Each format's module is imported when it is first needed."""

import gzip
import importlib
import io
import os
import zlib
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from cliquewise.errors import CliquewiseError, TooLargeError
from cliquewise.export.formats.native import from_json, to_json
from cliquewise.export.formats.text import located
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.record import ModelRecord
from cliquewise.runtime.files import PathLike, check_folder, read_bytes, replacing
from cliquewise.runtime.memory import format_bytes

_MODULES = {
    ".json": "native",
    ".bif": "bif",
    ".xmlbif": "xmlbif",
    ".bifxml": "xmlbif",
    ".xml": "xmlbif",
    ".net": "hugin",
    ".uai": "uai",
    ".xdsl": "xdsl",
}
_WRITABLE = [known for known in _MODULES if known != ".xdsl"]
_PEERS = ("pgmpy", "pyagrum")
_CHUNK_BYTES = 2**20


def _extension(path: PathLike) -> str:
    """The one that names the format: in lower case, and before any .gz."""
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


def _compressed(path: PathLike) -> bool:
    return os.fspath(path).lower().endswith(".gz")


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"cliquewise.export.formats.{name}")


def _choices(extensions: list[str]) -> str:
    return f"end its name in {', '.join(extensions[:-1])} or {extensions[-1]}"


def is_model(source: Any) -> bool:
    """Whether `read_model` is the way to open this."""
    if isinstance(source, str | os.PathLike):
        return _extension(source) in _MODULES
    return any(kind.__module__.partition(".")[0] in _PEERS for kind in type(source).__mro__)


def _content(path: PathLike, budget: int) -> bytes:
    content = read_bytes(path)
    if not _compressed(path):
        return content
    unpacked = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(content)) as stream:
            while unpacked.write(stream.read(_CHUNK_BYTES)):
                if unpacked.tell() > budget:
                    raise TooLargeError(f"{path} unpacks to more than memory_limit, which is {format_bytes(budget)}.")
    except (OSError, EOFError, zlib.error) as error:
        raise CliquewiseError(f"{path} is not a whole gzip file: {error}.") from error
    return unpacked.getvalue()


def read_model(source: Any, budget: int) -> ModelRecord:
    if not isinstance(source, str | os.PathLike):
        if not is_model(source):
            raise CliquewiseError(f"Expected a path, or a pgmpy or pyAgrum model, not a {type(source).__name__}.")
        return _module("peer_models").read(source, budget)
    if not is_model(source):
        raise CliquewiseError(f"Cannot tell the format of {source}: {_choices(list(_MODULES))}.")
    content = _content(source, budget)
    if _extension(source) == ".json":
        return from_json(content, os.fspath(source), budget)
    with located(os.fspath(source)):
        return _module(_MODULES[_extension(source)]).read(content, budget)


def check_writable(path: PathLike) -> None:
    """Refuse an extension that names no format, or a folder that is not there, before any long work is done."""
    if not isinstance(path, str | os.PathLike):
        raise CliquewiseError(f"Expected a path, not a {type(path).__name__}.")
    if _extension(path) not in _WRITABLE:
        fault = "XDSL can be read but not written, so cannot write" if is_model(path) else "Cannot tell the format of"
        raise CliquewiseError(f"{fault} {path}: {_choices(_WRITABLE)}.")
    check_folder(path)


def write_model(model: CompiledModel, path: PathLike) -> None:
    check_writable(path)
    if _extension(path) == ".json":
        parts: Iterable[bytes] = [to_json(model.record)]
    else:
        parts = map(str.encode, _module(_MODULES[_extension(path)]).write(model))
    with replacing(path) as scratch, scratch.open("wb") as file:
        if _compressed(path):
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:  # no name or time: the same model, the same bytes
                packed.writelines(parts)
        else:
            file.writelines(parts)
