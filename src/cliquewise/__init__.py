"""Learn Markov networks from tables, and answer probabilistic questions exactly."""

import importlib
from typing import TYPE_CHECKING, Any

from cliquewise.errors import CliquewiseError, ImpossibleEvidenceError, Notice, TooLargeError
from cliquewise.runtime import forking as _forking  # noqa: F401 - it must see every fork

if TYPE_CHECKING:
    from cliquewise.api.baskets import baskets
    from cliquewise.api.building import from_factors, load
    from cliquewise.api.diagnostics.audit import audit
    from cliquewise.api.diagnostics.comparison import compare
    from cliquewise.api.diagnostics.differences import differences
    from cliquewise.api.diagnostics.misfit import check
    from cliquewise.api.diagnostics.testing import independence_test
    from cliquewise.api.diagnostics.widths import sweep
    from cliquewise.api.distribution import Distribution
    from cliquewise.api.fit import fit
    from cliquewise.api.learn import learn
    from cliquewise.api.marginals import from_marginals
    from cliquewise.api.mixture import Mixture, learn_mixture
    from cliquewise.api.network import MarkovNetwork
    from cliquewise.api.ranges import between
    from cliquewise.api.sections import SectionedNetwork, join
    from cliquewise.api.synthesize import synthesize
    from cliquewise.api.tabulate import tabulate
    from cliquewise.tables.remote.table import SQLTable

__version__ = "0.1.0"
__all__ = [
    "CliquewiseError",
    "Distribution",
    "ImpossibleEvidenceError",
    "MarkovNetwork",
    "Mixture",
    "Notice",
    "SQLTable",
    "SectionedNetwork",
    "TooLargeError",
    "audit",
    "baskets",
    "between",
    "check",
    "compare",
    "differences",
    "fit",
    "from_factors",
    "from_marginals",
    "independence_test",
    "join",
    "learn",
    "learn_mixture",
    "load",
    "sweep",
    "synthesize",
    "tabulate",
]

# Imported on first use, so that the command starts without numba or polars.
_HOMES = {
    "Distribution": "api.distribution",
    "MarkovNetwork": "api.network",
    "between": "api.ranges",
    "check": "api.diagnostics.misfit",
    "compare": "api.diagnostics.comparison",
    "SQLTable": "tables.remote.table",
    "differences": "api.diagnostics.differences",
    "independence_test": "api.diagnostics.testing",
    "fit": "api.fit",
    "from_factors": "api.building",
    "from_marginals": "api.marginals",
    "learn": "api.learn",
    "Mixture": "api.mixture",
    "learn_mixture": "api.mixture",
    "audit": "api.diagnostics.audit",
    "synthesize": "api.synthesize",
    "SectionedNetwork": "api.sections",
    "join": "api.sections",
    "baskets": "api.baskets",
    "load": "api.building",
    "tabulate": "api.tabulate",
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
