"""Sections that live in other processes, as Dask actors."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

from cliquewise.errors import CliquewiseError
from cliquewise.export.formats.registry import read_model
from cliquewise.inference.sections.agent import Agent
from cliquewise.model.record import ModelRecord

_SECONDS_A_LOOK = 1.0  # between checks that the worker is still there


class _Loading(Agent):
    """It reads its own file, where it lives."""

    def __init__(self, source: ModelRecord | str, budget: int) -> None:
        super().__init__(source if isinstance(source, ModelRecord) else read_model(source, budget), budget)


class Remote:
    """Stands in for an agent. While it waits for an answer, it looks whether the worker is still there."""

    def __init__(self, name: str, source: Any, budget: int, client: Any, worker: str) -> None:
        self._name = name
        self._client = client
        self._worker = worker
        source = source if isinstance(source, ModelRecord) else os.fspath(source)
        self._future = client.submit(_Loading, source, budget, actor=True, workers=[worker], pure=False)

    def _wait(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=_SECONDS_A_LOOK)
            except TimeoutError:
                if self._worker not in self._client.nthreads():
                    raise OSError("its worker has gone") from None

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return self._wait(getattr(self._wait(self._future), method)(*arguments))
        except CliquewiseError:
            raise
        except Exception as error:
            raise CliquewiseError(
                f"The section {self._name!r}, at {self._worker}, does not answer: {error}. Join the sections again."
            ) from error

    def __getattr__(self, method: str) -> Any:
        if method.startswith("_"):
            raise AttributeError(method)
        return partial(self._call, method)
