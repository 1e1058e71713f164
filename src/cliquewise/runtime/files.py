"""Write a file whole or not at all, and turn the system's refusals into our errors."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cliquewise.errors import CliquewiseError
from cliquewise.runtime.interrupts import cleaning_up_if_killed

PathLike = str | os.PathLike[str]

_DATABASE = re.compile(rb"SQLite format 3\0|.{8}DUCK", re.DOTALL)
_LONGEST_EXTENSION = 16  # characters, so that a scratch name is never too long


def read_bytes(path: PathLike) -> bytes:
    try:
        return Path(path).expanduser().read_bytes()
    except OSError as error:
        if "://" in str(path) or "@" in str(path).partition(":/")[2]:  # it may hold a password, so it is not shown
            raise CliquewiseError("Expected the path of a file, not a URL.") from None
        raise CliquewiseError(f"Cannot read {path}: {error.strerror}.") from error


def check_folder(path: PathLike) -> None:
    """For use before long work, whose result would be lost."""
    if not (folder := Path(path).expanduser().parent).is_dir():
        raise CliquewiseError(f"Cannot write {path}: there is no folder {folder}.")


def same_file(first: PathLike, second: PathLike) -> bool:
    """Whether two paths lead to one file, by any spelling or link. The file need not exist yet."""
    first = os.path.expanduser(first)
    second = os.path.expanduser(second)
    try:
        return os.path.samefile(first, second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)


def check_replaceable(path: PathLike) -> None:
    """Refuse to write over a file that holds more than any one output stands for."""
    target = Path(path).expanduser()
    if not target.exists():
        return
    if not target.is_file():
        raise CliquewiseError(f"Cannot write {path}: it is not a plain file.")
    with suppress(OSError), target.open("rb") as file:
        if _DATABASE.match(file.read(16)):
            raise CliquewiseError(f"Cannot write {path}: it is a database, and all its tables would be lost.")
    if target.suffix.lower() in (".xlsx", ".ods") and (count := _sheet_count(target)) > 1:
        raise CliquewiseError(f"Cannot write {path}: it has {count} sheets, which would be lost. Name another file.")


def _sheet_count(workbook: Path) -> int:
    """0 for a file that is no workbook."""
    import python_calamine as calamine

    with suppress(OSError, calamine.CalamineError), calamine.CalamineWorkbook.from_path(workbook) as book:
        return len(book.sheet_names)
    return 0


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, with the same extension, that replaces `path` when the block ends without an error."""
    target = Path(path).expanduser().resolve()
    scratch = target.parent / f".{secrets.token_hex(6)}{''.join(Path(path).suffixes[-2:])[-_LONGEST_EXTENSION:]}"
    try:
        check_replaceable(path)
        with cleaning_up_if_killed():
            try:
                scratch.touch()
                yield scratch
                if target.exists():
                    shutil.copymode(target, scratch)
                scratch.replace(target)
            finally:
                scratch.unlink(missing_ok=True)
    except OSError as error:
        raise CliquewiseError(f"Cannot write {path}: {error.strerror or error}.") from error
