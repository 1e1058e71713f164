"""Drive numba, and keep its machine code on disk.

This uses parts of numba that are not public, so pyproject.toml allows only the versions that it was tested with.
"""

import gc
import hashlib
import os
import pickle
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import event

from cliquewise.runtime.clock import pause, resume
from cliquewise.runtime.files import replacing
from cliquewise.runtime.linking import OnceCompiler
from cliquewise.runtime.progress import announce
from cliquewise.runtime.structs import by_reference

_announce_once = cache(announce)
_waiting: ContextVar[list[Callable[[], None]] | None] = ContextVar("waiting for a compilation", default=None)


def compiled(function: Callable[..., Any], options: dict[str, Any], fingerprint: str | None = None) -> Any:
    """`function`, compiled at its first call. With a fingerprint of all its source, the machine code is kept."""
    dispatcher = numba.njit(**{"pipeline_class": OnceCompiler, **options})(function)
    by_types = dispatcher.get_call_template
    # Or it would be compiled again for each constant that a caller passes.
    dispatcher.get_call_template = lambda types, named: by_types(tuple(map(numba.types.unliteral, types)), named)
    type_of = dispatcher.typeof_pyval
    dispatcher.typeof_pyval = lambda value: by_reference(type_of(value))
    if fingerprint:
        home = Path(os.environ.get("CLIQUEWISE_CACHE") or platformdirs.user_cache_dir("cliquewise"))
        dispatcher._cache = _Cache(home / fingerprint, function.__name__)
    return dispatcher


@cache
def _own_version() -> str:
    """A hash of our parts of the compiler."""
    sources = [Path(__file__).with_name(name).read_bytes() for name in ("linking.py", "lowering.py", "structs.py")]
    return hashlib.sha256(b"".join(sources)).hexdigest()


class _Cache:
    """One file for each signature and processor, whatever folder the package is in.

    Numba's own cache sets up the whole compiler before it loads anything, which takes half a second, and has an
    index that two processes can overwrite for each other.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self.name = name

    def _file(self, signature: Any, codegen: Any) -> Path:
        versions = sys.implementation.cache_tag, numba.__version__, _own_version()
        key = signature, codegen.magic_tuple(), versions, numba.config.OPT, numba.config.BOUNDSCHECK
        return self.folder / f"{self.name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        """None has the kernel compiled again, whatever is wrong with its file. zlib's checksum finds damage."""
        with suppress(Exception):
            parts = pickle.loads(zlib.decompress(self._file(signature, context.codegen()).read_bytes()))
            return numba.core.compiler.CompileResult._rebuild(context, *parts)

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            if result.library.has_dynamic_globals:  # addresses that hold in this process alone
                return
            self.folder.mkdir(parents=True, exist_ok=True)
            with replacing(self._file(signature, result.codegen)) as scratch:
                scratch.write_bytes(zlib.compress(numba.core.serialize.dumps(result._reduce()), 1))
        except Exception as error:
            cause = error.__cause__ or error
            _announce_once(
                f"Compiled code cannot be kept in {self.folder.parent} ({getattr(cause, 'strerror', cause)}), so each "
                "run will compile again. CLIQUEWISE_CACHE can name another folder."
            )


@contextmanager
def at_first_compilation(act: Callable[[], None]) -> Iterator[None]:
    """Act once, if a kernel has to be compiled inside the block."""
    token = _waiting.set([act])
    try:
        yield
    finally:
        _waiting.reset(token)


class _CompileWatch(event.Listener):
    """Say once that our kernels are compiling, and keep that off the clock. Numba compiles on one thread at a time."""

    def __init__(self) -> None:
        self.depth = 0
        self.collecting = False

    def on_start(self, started: event.Event) -> None:
        if _is_ours(started):
            _announce_once("Compiling for this processor; later runs start at once.")
            if waiting := _waiting.get():
                waiting.pop()()
            if self.depth == 0:
                pause()
                self.collecting = gc.isenabled()
                gc.disable()  # it would take a tenth of the time
            self.depth += 1

    def on_end(self, ended: event.Event) -> None:
        if _is_ours(ended):
            self.depth -= 1
            if self.depth == 0:
                resume()
                if self.collecting:
                    gc.enable()


def _is_ours(compiling: event.Event) -> bool:
    """Every compilation in the process comes this way, a user's too."""
    function = getattr(compiling.data.get("dispatcher"), "py_func", None)
    return str(getattr(function, "__module__", None)).startswith("cliquewise.kernels.")


event.register("numba:compile", _CompileWatch())
