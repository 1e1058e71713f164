"""The extended BIC: trends between ordered variables, and a price for picking each link among all pairs."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from cliquewise.data.dataset import Dataset
from cliquewise.data.design import unevenness
from cliquewise.kernels.rules import Rule
from cliquewise.scoring.features import find_trends
from cliquewise.scoring.objective import Objective, rule_scorer, sample_rule
from cliquewise.scoring.rehearsal import RehearsingScorer
from cliquewise.scoring.scorer import Scorer
from cliquewise.scoring.trend_scorer import TrendScorer


def ebic_objective(dataset: Dataset, with_trends: bool) -> Objective:
    pairs, table = max(math.comb(len(dataset.variables), 2), 1), dataset.table
    parameter = max(math.log(dataset.size * (1 + dataset.half)), 0.0) / 2
    # A heavy row in a rare cell counts as several rows that agree.
    heavy = unevenness(table.row_weights) if table is not None and table.design is not None else 1.0

    def rule(links: int) -> Rule:
        price = max(math.log(pairs / (links + 1)), 0.0)
        return sample_rule(dataset, parameter, heavy * price + (heavy - 1) * parameter)

    dearest = rule(0)
    trends = find_trends(dataset, dearest.parameter_cost, dearest.link_cost) if with_trends else None

    def priced(links: int) -> Objective:
        own = rule(links)
        # Unlike a threshold, the price is asked of each link of a step.
        objective = replace(Objective.of_rule(dataset.source, own), link_cost=0.0, priced=priced)
        if trends is None:
            return objective
        scorer: Scorer = TrendScorer(rule_scorer(dataset.source, own), trends._replace(link_cost=own.link_cost))
        parameters = np.diff(trends.first)
        if dataset.source.remote:
            scorer = RehearsingScorer(scorer, own, parameters, np.where(trends.ordered, 1, scorer.cards))
        return replace(objective, scorer=scorer, ceiling=lambda: math.inf, parameters=parameters)

    return priced(0)
