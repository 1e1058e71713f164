"""Nothing: this goes with its last import."""

from contextlib import AbstractContextManager, nullcontext


def compiling_beside(*_: object) -> AbstractContextManager[None]:
    return nullcontext()
