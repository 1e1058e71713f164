"""What `independence_test` returns."""

from __future__ import annotations

import math
from dataclasses import dataclass

from cliquewise.export.report.effects import effect_text, p_text
from cliquewise.export.report.layout import counted
from cliquewise.export.report.markup import isolated
from cliquewise.export.report.sections import Finding, Section


@dataclass(frozen=True, repr=False)
class IndependenceTest(Finding):
    a: str
    b: str
    given: tuple[str, ...]
    statistic: float  # over what chance would give on average: an F ratio
    p_value: float
    effect: float  # the partial correlation of normal scores, with its 95% interval. NaN for labels with no order
    low: float
    high: float
    rows: int
    against: str  # the part of the test that the statistic is of: "trend", "any shape" or "within strata"

    def _sections(self) -> list[Section]:
        condition = f", given {', '.join(map(isolated, self.given))}" if self.given else ""
        verdict = "show a dependence" if self.p_value < 0.05 else "show no dependence, though there may be a weak one"
        p_value = f"= {p_text(self.p_value)}".replace("= <", "< ")
        sentences = [
            f"The {counted(self.rows, 'row')} {verdict}: p {p_value}",
            f"(F = {self.statistic:,.3g}, {self.against}).",
        ]
        if not math.isnan(self.effect):
            sentences.append(
                f"Partial correlation, with 95% interval: {effect_text(self.effect, self.low, self.high)}."
            )
        return [Section(f"{isolated(self.a)} against {isolated(self.b)}{condition}", sentences, entry="Test")]
