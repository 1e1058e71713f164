"""Effects, p-values and the reasons for doubt, in words."""

from __future__ import annotations

import math

from cliquewise.chordal.junction import Edge
from cliquewise.export.report.layout import counted
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.effects import LinkEffect
from cliquewise.model.record import Caveats, ModelRecord
from cliquewise.training.assessment import misfit_sentence

AFTER_THE_SEARCH = "Intervals and p-values do not allow for the search that chose the links, so they flatter weak ones."
_EVEN_ODDS_TO_NINE_IN_TEN = 1.28  # standard errors
_FEW_BY_CHANCE, _FEW_OFF = 2, 0.1


def link_effects(model: CompiledModel) -> dict[Edge, LinkEffect]:
    effects = assessment.effects if (assessment := model.record.assessment) else ()
    return {(a, b): each for each in effects for a, b in [sorted(model.names.positions(each.link))]}


def effect_text(effect: float | None, low: float | None = None, high: float | None = None, signed: bool = True) -> str:
    if effect is None or math.isnan(effect):
        return ""
    style = "+.2f" if signed else ".2f"
    if low is None or high is None or math.isnan(low):
        return format(effect, style)
    return f"{effect:{style}} ({low:{style}} to {high:{style}})"


def p_text(p_value: float | None) -> str:
    if p_value is None or math.isnan(p_value):
        return ""
    return "<1e-99" if p_value < 1e-99 else f"{p_value:.0e}" if p_value < 0.001 else f"{p_value:.2g}"


def hidden_dependence(record: ModelRecord) -> str:
    """What a missing link is worth. Empty for a model that was given, or learned from an exact distribution."""
    if record.search is None or not record.rows:
        return ""
    words = "An independence here is the model's, not a finding about the world"
    caveats = record.caveats
    rows = record.rows
    if record.graph is not None:
        # The search learns its own price for a link. The extended BIC's is as high or higher.
        pairs = math.comb(len(record.variables), 2)
        parameter_cost = math.log(max(rows, 1)) / 2
        caveats = Caveats(
            parameter_cost + math.log(max(pairs / (len(record.graph.links) + 1), 1)), parameter_cost, True
        )
    if caveats is None:
        return f"{words}: a dependence that is weak for {counted(rows, 'row')} earns no link."
    gaps = sorted(column.gaps for column in record.columns if column.states)
    seen = max(1 - gaps[len(gaps) // 2] / rows, 0.1) ** 2 if gaps else 1
    states = sorted(len(variable.states) for variable in record.variables)[len(record.variables) // 2]
    further = 0 if caveats.trends else max(states - 1, 1) ** 2 - 1  # parameters of a typical link, beyond its first
    cost = caveats.link_cost + caveats.parameter_cost * further
    # The correlation that earns a link nine times in ten.
    least = math.tanh((math.sqrt(max(2 * cost - further, 0)) + _EVEN_ODDS_TO_NINE_IN_TEN) / math.sqrt(rows * seen))
    return (
        f"{words}: these rows could have hidden a correlation of up to about {least:.2f}, and a larger one between "
        "labels of many states, in columns with many gaps, or where a link would need others beside it."
    )


def doubts(model: CompiledModel) -> list[str]:
    """Sentences on links by chance, links that had no room, pairs that the model misfits, and the effects."""
    caveats, assessment, sentences = model.record.caveats, model.record.assessment, []
    if caveats and model.edges and caveats.chance_links >= max(_FEW_BY_CHANCE, len(model.edges) / 10):
        sentences.append(
            f"Under this score about {counted(caveats.chance_links, 'pair')} of unrelated columns would earn a link "
            "by chance."
        )
    if caveats and caveats.crowded_out:
        sentences.append(
            f"max_cells kept out {counted(len(caveats.crowded_out), 'link')} that the score wanted, such as "
            f"{' -- '.join(caveats.crowded_out[0])}. Raise it, or use fewer bins."
        )
    if assessment and assessment.pairs_off >= max(_FEW_OFF * assessment.pairs_checked, 3):
        sentences.append(misfit_sentence(assessment.pairs_checked, assessment.pairs_off))
    return sentences + list(assessment.effect_omissions if assessment else ())
