"""The extended BIC: trends between ordered variables, and a price for picking each link among all pairs."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cliquewise.data.dataset import Dataset
from cliquewise.kernels.rules import Rule
from cliquewise.kernels.trends import Trends
from cliquewise.scoring.objective import Objective, rule_scorer
from cliquewise.scoring.rehearsal import RehearsingScorer
from cliquewise.scoring.scorer import Scorer
from cliquewise.scoring.trend_scorer import TrendScorer


@dataclass(frozen=True, eq=False, kw_only=True)
class Priced(Objective):
    """An objective in which a link is cheaper, the more links there are thought to be."""

    with_links: Callable[[int], Priced]  # the same objective, if so many links are thought to exist
    trends: Trends | None = None

    @property
    def step_cost(self) -> float:
        """Unlike a threshold, the price is asked of each link of a step."""
        return 0.0

    @property
    def free_parameters(self) -> np.ndarray:
        if self.trends is None:
            return super().free_parameters
        return np.diff(self.trends.first)

    @property
    def has_trends(self) -> bool:
        return self.trends is not None


def ebic_objective(dataset: Dataset, rule_for: Callable[[int], Rule], trends: Trends | None) -> Priced:
    """The objective at the price of a first link. `rule_for` gives the costs for any number of links."""

    def with_links(links: int) -> Priced:
        rule = rule_for(links)
        objective = Priced.of_rule(dataset.source, rule, with_links=with_links, trends=trends)
        if trends is None:
            return objective
        scorer: Scorer = TrendScorer(rule_scorer(dataset.source, rule), trends._replace(link_cost=rule.link_cost))
        if dataset.source.remote:
            strata = np.where(trends.ordered, 1, scorer.cards)
            scorer = RehearsingScorer(scorer, rule, objective.free_parameters, strata)
        return replace(objective, scorer=scorer, ceiling=lambda: math.inf)

    return with_links(0)
