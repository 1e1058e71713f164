"""Find the files of a folder or a glob."""

import glob
import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from cliquewise.errors import CliquewiseError, listing, notify
from cliquewise.model.spelling import as_text, parse_number

_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
_TABLE_NAME = re.compile(
    r"(?i)\.(?:csv|tsv|tab|dat|data|parquet|pq|arff|xls[xmb]?|ods|dta|z?sav|por|xpt|sas7bdat)(?:\.gz)?$|^part-"
)


@dataclass(frozen=True)
class File:
    path: Path
    keys: tuple[tuple[str, object], ...] = ()  # the columns that folders such as year=2024 stand for


def _key(folder: str) -> tuple[str, object]:
    name, text = map(unquote, folder.split("=", 1))
    number = parse_number(text)
    return name, None if text == _NO_KEY else number if as_text(number) == text else text


def find_files(path: str) -> list[File] | None:
    """The files of a folder or a glob, in order of name; None if the path is neither."""
    named = Path(os.path.expanduser(path))
    if os.path.isdir(named) and path:
        root, found = named, list(named.rglob("*"))
    elif not os.path.exists(named) and "\0" not in path and re.search(r"[*?[]", path):
        root = next(parent for parent in named.parents if not re.search(r"[*?[]", str(parent)))
        found = [Path(each) for each in glob.glob(str(named), recursive=True)]
    else:
        return None
    files = []
    for each in sorted(found):
        parts = each.relative_to(root).parts
        # Spark and its kin leave marks and logs, such as _SUCCESS, beside the data.
        if each.is_file() and each.stat().st_size and not any(part[0] in "._" and "=" not in part for part in parts):
            files.append(File(each, tuple(_key(part) for part in parts[:-1] if "=" in part)))
    if not files:
        raise CliquewiseError(f"There is no table file in {path}.")
    return _without_strays(files, path) if root == named else files


def _without_strays(files: list[File], folder: str) -> list[File]:
    """Beside files that are named as tables, a README or a script is none."""
    tables = [file for file in files if _TABLE_NAME.search(file.path.name)] or files
    if strays := [file.path.name for file in files if file not in tables]:
        notify(f"Skipped what is not named as a table in {folder}: {listing(strays, 4)}. A glob picks other files.")
    return tables
