"""A model's centralities and communities, from the effects that it keeps."""

from __future__ import annotations

import numpy as np

from cliquewise.export.report.effects import link_effects
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.record import Stability
from cliquewise.statistics.centrality import centralities, communities

_SURVIVES = 0.7  # the correlation that Epskamp, Borsboom and Fried ask of centralities after dropping rows


def _figures(model: CompiledModel, field: str) -> np.ndarray:
    """One field of each link's effect; NaN where it has none."""
    effects = link_effects(model)
    return np.array([getattr(effects.get(edge), field, None) for edge in model.edges], float)


def model_centralities(model: CompiledModel) -> np.ndarray | None:
    """As `centralities` gives them. None for a model that has seen no rows."""
    edges = model.edges
    assessment = model.record.assessment
    if assessment is None:
        return None
    predictability = np.array(assessment.predictability or [None] * len(model.cards), float)
    return centralities(edges, _figures(model, "effect"), _figures(model, "signed") == 1, predictability)


def model_communities(model: CompiledModel) -> list[int]:
    """A link weighs its partial times its plain correlation: alone, the first lets a chance link move a variable."""
    partial = _figures(model, "effect")
    plain = _figures(model, "correlation")
    weights = np.abs(partial * np.where(np.isnan(plain), partial, plain))
    if np.isnan(weights).all():
        weights = np.ones(weights.size)
    return communities(len(model.cards), model.edges, np.nan_to_num(weights))


def strength_order_sentence(stability: Stability) -> str:
    """Whether the variables' order by strength survives dropping rows. Empty if that was not measured."""
    if stability.centrality is None:
        return ""
    agreement = stability.centrality.strength_agreement
    verdict = "survives" if agreement >= _SURVIVES else "does not survive"
    return (
        f"The variables' order by strength {verdict} dropping half of the rows: in 95% of the halves, the strengths "
        f"correlate with these by {agreement:.2f} or more, where {_SURVIVES} is asked."
    )
