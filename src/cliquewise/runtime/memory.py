"""The memory that a job may take, and the refusal of one that would take more."""

import re
from functools import cache

from cliquewise.errors import CliquewiseError, TooLargeError
from cliquewise.runtime.container import container_bytes

MemoryLimit = int | float | str | None

_PREFIXES = ("", "k", "m", "g", "t")
_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


@cache
def _machine_bytes() -> int:
    import psutil

    return int(psutil.virtual_memory().total)


def memory_budget(limit: MemoryLimit) -> int:
    """Bytes, from a number or from text such as "100MB" or "2GiB". None is half of what there is."""
    if limit is None:
        return int(min(_machine_bytes(), container_bytes()) // 2)
    size = 0.0
    if isinstance(limit, str) and (match := _SIZE.fullmatch(limit)):
        number, prefix, binary = match.groups("")
        size = float(number) * (1024 if binary else 1000) ** _PREFIXES.index(prefix.lower())
    elif isinstance(limit, int | float):
        size = limit
    if not 1 <= size < float("inf"):
        raise CliquewiseError(f"memory_limit must be a size such as '500MB' or '2GB', not {limit!r}.")
    return int(size)


def format_bytes(size: float) -> str:
    if size >= 10**15:
        return f"about 10^{int(int(size).bit_length() * 0.30103)} bytes"
    power = (len(str(int(size))) - 1) // 3
    return f"{size / 1000**power:.3g} {_PREFIXES[power].upper()}B" if power else f"{int(size)} bytes"


def memory_refusal(size: float, budget: int, subject: str, advice: str = "") -> str | None:
    """Why `subject`, which reads like "This question", is refused, if it needs more than the budget."""
    if size <= budget:
        return None
    return f"{subject} needs {format_bytes(size)}, and memory_limit is {format_bytes(budget)}. {advice}".strip()


def require_memory(size: float, budget: int, subject: str, advice: str = "") -> None:
    if refusal := memory_refusal(size, budget, subject, advice):
        raise TooLargeError(refusal)
