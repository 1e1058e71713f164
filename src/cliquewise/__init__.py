"""Learn chordal Markov networks from tables, and answer probabilistic questions exactly."""

import importlib
from typing import TYPE_CHECKING, Any

from cliquewise.errors import CliquewiseError, ImpossibleEvidenceError, Notice, TooLargeError
from cliquewise.runtime import forking as _forking  # noqa: F401 - it must see every fork

if TYPE_CHECKING:
    from cliquewise.api.building import from_factors, load
    from cliquewise.api.diagnostics.comparison import compare
    from cliquewise.api.diagnostics.misfit import check
    from cliquewise.api.diagnostics.widths import sweep
    from cliquewise.api.distribution import Distribution
    from cliquewise.api.fit import fit
    from cliquewise.api.learn import learn
    from cliquewise.api.marginals import from_marginals
    from cliquewise.api.network import MarkovNetwork
    from cliquewise.tables.remote.table import SQLTable

__version__ = "0.1.0"
__all__ = [
    "CliquewiseError",
    "Distribution",
    "ImpossibleEvidenceError",
    "MarkovNetwork",
    "Notice",
    "SQLTable",
    "TooLargeError",
    "check",
    "compare",
    "fit",
    "from_factors",
    "from_marginals",
    "learn",
    "load",
    "sweep",
]

# Imported on first use, so that the command starts without numba or polars.
_HOMES = {
    "Distribution": "api.distribution",
    "MarkovNetwork": "api.network",
    "check": "api.diagnostics.misfit",
    "compare": "api.diagnostics.comparison",
    "SQLTable": "tables.remote.table",
    "fit": "api.fit",
    "from_factors": "api.building",
    "from_marginals": "api.marginals",
    "learn": "api.learn",
    "load": "api.building",
    "sweep": "api.diagnostics.widths",
}


def __getattr__(name: str) -> Any:
    if name in ("graph", "estimators"):
        return importlib.import_module(f"cliquewise.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'cliquewise' has no attribute {name!r}")
    return getattr(importlib.import_module(f"cliquewise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
