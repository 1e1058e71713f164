"""What `independence_test` returns."""

from __future__ import annotations

import math
from dataclasses import dataclass

from cliquewise.export.report.effects import effect_text, higher_sentence, p_text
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
    effect: float  # the partial correlation of normal scores
    low: float  # of its 95% interval. NaN where the dependence that the test found is no trend
    high: float
    rows: int
    against: str  # the part of the test that the statistic is of: "trend", "any shape" or "within strata"
    signed: bool = True  # False where a or b has no order: the effect is then a size, from 0 to 1
    higher: tuple[str, ...] = ()  # for a or b with two labels, the one that the sign counts as higher: "name=label"

    def _sections(self) -> list[Section]:
        condition = f", given {', '.join(map(isolated, self.given))}" if self.given else ""
        verdict = "show a dependence" if self.p_value < 0.05 else "show no dependence, though there may be a weak one"
        p_value = f"= {p_text(self.p_value)}".replace("= <", "< ")
        sentences = [
            f"The {counted(self.rows, 'row')} {verdict}: p {p_value}",
            f"(F = {self.statistic:,.3g}, {self.against}).",
        ]
        effect = effect_text(self.effect, self.low, self.high, self.signed)
        kind = "Partial correlation" if self.signed else "Size of the partial correlation"
        if math.isnan(self.low):
            sentences.append(f"{kind}: {effect}. It has no interval, since it does not describe this dependence.")
        else:
            sentences.append(f"{kind}, with 95% interval: {effect}.")
        if self.higher:
            sentences.append(higher_sentence([isolated(each) for each in self.higher]))
        return [Section(f"{isolated(self.a)} against {isolated(self.b)}{condition}", sentences, entry="Test")]
