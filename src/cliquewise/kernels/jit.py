"""How kernels are compiled.

Kernels release the GIL and allocate nothing: callers pass every buffer. That lets them run without numba's
reference counting, which would otherwise cost more than the work in the small helpers.
"""

import hashlib
import inspect
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cliquewise.runtime.compiler import compiled
from cliquewise.runtime.linking import UnrollingCompiler

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_KERNEL_IMPORT = re.compile(r"^from cliquewise\.kernels\.(\w+) import", re.MULTILINE)
CACHE_LINE = 64


@cache
def _fingerprint(file: Path) -> str:
    """A hash of a kernel file and of those it imports. Numba alone would run stale code after a callee changed."""
    source = file.read_text(encoding="utf-8")
    imported = [_fingerprint(Path(__file__).with_name(f"{name}.py")) for name in _KERNEL_IMPORT.findall(source)]
    return hashlib.sha256("".join([source, *imported]).encode()).hexdigest()[:16]


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep the machine code on disk."""
    return compiled(function, _OPTIONS, _fingerprint(Path(inspect.getfile(function))))


def unrolled_kernel(function: Callable[..., Any]) -> Any:
    """A kernel whose hottest loop does so little that unrolling it is worth the longer wait to compile."""
    options = _OPTIONS | {"pipeline_class": UnrollingCompiler}
    return compiled(function, options, _fingerprint(Path(inspect.getfile(function))))


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only other kernels call."""
    return compiled(function, _OPTIONS | {"no_cpython_wrapper": True})


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that is small and hot enough to be copied into each caller."""
    return compiled(function, _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True})


def aligned(size: int, dtype: type) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    item = np.dtype(dtype).itemsize
    raw: np.ndarray = np.zeros(size + CACHE_LINE // item, dtype)
    skip = -raw.ctypes.data % CACHE_LINE // item
    return raw[skip : skip + size]
