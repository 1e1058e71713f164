"""A network's variables as a table: how central each is, and its community."""

from __future__ import annotations

from typing import Any

import numpy as np

from cliquewise.errors import CliquewiseError
from cliquewise.export.report.centrality import model_centralities, model_communities
from cliquewise.inference.compiled import CompiledModel
from cliquewise.statistics.centrality import MEASURES
from cliquewise.tables.frames.results import result_frame

_Z = 1.959964  # for 95%
_RANGES = {"strength": (0, np.inf), "expected_influence": (-np.inf, np.inf), "predictability": (0, 1)}


def centrality_frame(model: CompiledModel, library: str) -> Any:
    """A row for each variable, in column order; after a bootstrap, with the ends of each measure's interval."""
    measures = model_centralities(model)
    if measures is None:
        raise CliquewiseError(
            "Centrality is made of the links' effects in the training rows, and this model has none. "
            "Learn it from a table, or fit it to one."
        )
    columns: dict[str, Any] = dict(zip(MEASURES, measures))
    columns["community"] = np.array(model_communities(model))
    stability = model.record.stability
    if stability and stability.centrality:
        for name, values, errors in zip(MEASURES, measures, np.array(stability.centrality.standard_errors)):
            columns[f"{name}_low"] = np.clip(values - _Z * errors, *_RANGES[name])
            columns[f"{name}_high"] = np.clip(values + _Z * errors, *_RANGES[name])
    return result_frame({"variable": list(model.names)}, columns, library)
