"""A network's variables as a table: how central each is, and its community."""

from __future__ import annotations

from typing import Any

import numpy as np

from cliquewise.export.report.centrality import centrality_intervals, measured_centralities, model_communities
from cliquewise.inference.compiled import CompiledModel
from cliquewise.statistics.centrality import MEASURES
from cliquewise.tables.frames.results import result_frame


def centrality_frame(model: CompiledModel, library: str) -> Any:
    """A row for each variable, in column order; after a bootstrap, with the ends of each measure's interval."""
    measures = measured_centralities(model)
    columns: dict[str, Any] = dict(zip(MEASURES, measures))
    columns["community"] = np.array(model_communities(model))
    intervals = centrality_intervals(model, measures)
    if intervals is not None:
        for name, low, high in zip(MEASURES, *intervals):
            columns[f"{name}_low"] = low
            columns[f"{name}_high"] = high
    return result_frame({"variable": list(model.names)}, columns, library)
