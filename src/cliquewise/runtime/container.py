"""The limits of a container or a batch job. Linux keeps them in control groups, which the usual counts ignore."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath


def _settings(root: Path, controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in these files, for each group that this process is in, at any depth, and that sets a limit.

    Version 2 has one tree, whose controller is "". Inside a container the tree's root is the container's own group.
    """
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text("utf-8", "surrogateescape").splitlines():
            _, controllers, path = line.split(":", 2)
            if controller not in controllers.split(","):
                continue
            innermost = PurePosixPath(path.lstrip("/"))
            for group in (innermost, *innermost.parents):
                folder = root / "sys/fs/cgroup" / controller / group
                with suppress(OSError, ValueError):  # "max" and -1 both mean no limit
                    numbers = [int(word) for file in files for word in (folder / file).read_bytes().split()]
                    if min(numbers) > 0:
                        yield numbers


@cache
def container_bytes(root: Path = Path("/")) -> float:
    """Infinite where there is no limit."""
    limits = *_settings(root, "", "memory.max"), *_settings(root, "memory", "memory.limit_in_bytes")
    return min((size for (size,) in limits), default=math.inf)


@cache
def container_cores(root: Path = Path("/")) -> float:
    """Rounded up, and infinite where there is no limit."""
    quotas = *_settings(root, "", "cpu.max"), *_settings(root, "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min((math.ceil(quota / period) for quota, period in quotas), default=math.inf)
