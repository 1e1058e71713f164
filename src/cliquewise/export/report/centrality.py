"""A model's centralities and communities, from the effects that it keeps."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from cliquewise.errors import CliquewiseError
from cliquewise.export.report.effects import link_effects
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.record import Stability
from cliquewise.statistics.centrality import centralities, communities

_SURVIVES = 0.7  # the correlation that Epskamp, Borsboom and Fried ask of centralities after dropping rows
_COMMUNITIES: WeakKeyDictionary[CompiledModel, list[int]] = WeakKeyDictionary()  # a page asks several times
_Z = 1.959964  # for 95%
_RANGES = np.array([(0, np.inf), (-np.inf, np.inf), (0, 1)])  # of strength, expected influence and predictability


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


def measured_centralities(model: CompiledModel) -> np.ndarray:
    """The same, or an error that says why there are none."""
    measures = model_centralities(model)
    if measures is None:
        raise CliquewiseError(
            "Centrality is made of the links' effects in the training rows, and this model has none. "
            "Learn it from a table, or fit it to one."
        )
    return measures


def model_communities(model: CompiledModel) -> list[int]:
    """A link weighs the square of its plain correlation: the partial one lets a chance link move a variable.

    In a model without effects it weighs its information.
    """
    if model not in _COMMUNITIES:
        _COMMUNITIES[model] = _find_communities(model)
    return _COMMUNITIES[model]


def _find_communities(model: CompiledModel) -> list[int]:
    partial = _figures(model, "effect")
    plain = _figures(model, "correlation")
    weights = np.where(np.isnan(plain), partial, plain) ** 2
    if np.isnan(weights).all():
        weights = np.array([1.0 if model.network.refusal else model.strengths[edge] for edge in model.edges])
    return communities(len(model.cards), model.edges, np.nan_to_num(weights))


def centrality_intervals(model: CompiledModel, measures: np.ndarray) -> np.ndarray | None:
    """The lower and the upper ends of the measures' 95% intervals. None without a bootstrap."""
    stability = model.record.stability
    if stability is None or stability.centrality is None:
        return None
    reach = _Z * np.array(stability.centrality.standard_errors)
    return np.clip([measures - reach, measures + reach], _RANGES[:, :1], _RANGES[:, 1:])


def strength_order(stability: Stability) -> list[str]:
    """A sentence on whether the variables' order by strength survives dropping rows, if that was measured."""
    if stability.centrality is None:
        return []
    agreement = stability.centrality.strength_agreement
    verdict = "survives" if agreement >= _SURVIVES else "does not survive"
    return [
        f"The variables' order by strength {verdict} dropping half of the rows: in 95% of the halves, the strengths "
        f"correlate with these by {agreement:.2f} or more, where {_SURVIVES} is asked."
    ]
