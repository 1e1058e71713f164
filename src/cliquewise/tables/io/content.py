"""The bytes of a file or of standard input, unzipped and decoded as they are needed."""

import gzip
import io
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from cliquewise.errors import CliquewiseError
from cliquewise.runtime.files import PathLike, read_bytes

_HEAD_BYTES = 65_536


@dataclass(frozen=True)
class Content:
    source: str  # what messages call it
    stored: Path | bytes  # a plain file stays on disk, where polars can map it; a pipe can be read only once
    encoding: str

    @classmethod
    def of(cls, path: PathLike, encoding: str) -> "Content":
        if path == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise CliquewiseError("Nothing is piped to standard input. Name a file in place of '-'.")
            return cls("standard input", sys.stdin.buffer.read(), encoding)
        if len(str(path)) > 4096 or "\0" in str(path):
            raise CliquewiseError(f"Expected the path of a table, not {str(path)[:60]!r}.")
        file = Path(path).expanduser()
        return cls(str(path), file.resolve() if file.is_file() else read_bytes(path), encoding)

    @cached_property
    def zipped(self) -> bool:
        with stream_of(self.stored) as stream:
            return stream.read(2) == b"\x1f\x8b"

    def _open(self) -> Any:
        if not self.zipped:
            return stream_of(self.stored)
        return gzip.open(self.stored if isinstance(self.stored, Path) else io.BytesIO(self.stored))

    @cached_property
    def head(self) -> bytes:
        with self._open() as stream:
            return stream.read(_HEAD_BYTES)

    def unzipped(self) -> Path | bytes:
        if not self.zipped:
            return self.stored
        with self._open() as stream:
            return stream.read()

    def utf8(self) -> Path | bytes:
        if self.encoding == "utf-8":
            return self.unzipped()
        with self.text() as text:
            return text.read().encode()

    def text(self) -> IO[str]:
        """Without a byte-order mark, and with the file's own line ends."""
        text = io.TextIOWrapper(self._open(), self.encoding, newline="")
        if text.read(1) != "\ufeff":
            text.seek(0)
        return text


def stream_of(stored: Path | bytes) -> IO[bytes]:
    return stored.open("rb") if isinstance(stored, Path) else io.BytesIO(stored)
