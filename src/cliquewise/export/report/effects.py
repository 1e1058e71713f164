"""Effects, p-values and the reasons for doubt, in words."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from cliquewise.chordal.junction import Edge
from cliquewise.export.report.layout import counted
from cliquewise.export.report.markup import legible
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.effects import LinkEffect
from cliquewise.model.record import Caveats, ModelRecord
from cliquewise.model.variable import Variable
from cliquewise.training.assessment import misfit_sentence

AFTER_THE_SEARCH = "Intervals and p-values do not allow for the search that chose the links, so they flatter weak ones."
_EVEN_ODDS_TO_NINE_IN_TEN = 1.28  # standard errors
_FEW_BY_CHANCE = 2
_FEW_OFF = 0.1
_MOST_HIGHER_STATES = 12


def link_effects(model: CompiledModel) -> dict[Edge, LinkEffect]:
    """Of the links, and of any doubtful pairs. Empty for a model that never saw rows."""
    assessment = model.record.assessment
    effects = {}
    for each in assessment.effects if assessment else ():
        a, b = sorted(model.names.positions(each.link))
        effects[a, b] = each
    return effects


def is_no_trend(effect: LinkEffect) -> bool:
    """Whether the test found a dependence that the correlation does not describe."""
    return effect.low is None and effect.effect is not None and effect.p_value is not None


def link_sizes(model: CompiledModel) -> dict[Edge, float] | None:
    """The size of each link's effect, largest first, with 0 where it is unknown. None for a model without effects.

    A model of format version 2 is taken to have none, since its labels and the links beside gaps lack theirs.
    """
    effects = link_effects(model)
    if not _given_all(effects.values()):
        return None
    sizes = {edge: abs(effects[edge].effect or 0) if edge in effects else 0.0 for edge in model.edges}
    return dict(sorted(sizes.items(), key=lambda item: -round(item[1], 9)))


def _given_all(effects: Iterable[LinkEffect]) -> bool:
    return any(each.correlation is not None for each in effects)


def conditions_text(model: CompiledModel) -> str:
    """What the model's effects are given."""
    if model.arrows is not None:
        return "the child's other parents"
    return "the neighbours of either end" if _given_all(link_effects(model).values()) else "the common neighbours"


def higher_states(variables: Iterable[Variable]) -> tuple[str, ...]:
    """As name=label, the later state of each variable that has just two, unless they are numbers or truth values."""
    named = []
    for variable in variables:
        states = [state for state in variable.states if state is not None]
        if len(states) == 2 and variable.bins is None and any(isinstance(state, str) for state in states):
            named.append(f"{variable.name}={states[1]}")
    return tuple(named)


def higher_sentence(named: Sequence[str], most: int | None = None) -> str:
    shown = named[:most]
    rest = f"; and the later state of {len(named) - len(shown):,} more" * (len(shown) < len(named))
    return f"A sign counts as the higher of two states: {'; '.join(shown)}{rest}."


def sign_sentences(model: CompiledModel, edges: Iterable[Edge], most: int | None = _MOST_HIGHER_STATES) -> list[str]:
    """What the signs of these links mean, where that is not plain."""
    effects = link_effects(model)
    measured = [edge for edge in edges if edge in effects and effects[edge].effect is not None]
    ends = sorted({end for edge in measured if effects[edge].signed for end in edge})
    named = higher_states(model.variables[end] for end in ends)
    sentences = [higher_sentence(named, most)] if named else []
    if not all(effects[edge].signed for edge in measured):
        sentences.append("An effect has no sign where an end has no order.")
    return sentences


def effect_sentences(model: CompiledModel, edges: Sequence[Edge]) -> list[str]:
    """How to read a table of these links' effects."""
    effects = link_effects(model)
    listed = [effects[edge] for edge in edges if edge in effects]
    sentences = [f"Each effect and p-value is from the rows, given {conditions_text(model)}."]
    if any(map(is_no_trend, listed)):
        sentences.append("An effect has no interval where the dependence is no trend.")
    return sentences + sign_sentences(model, edges, most=None)


def privacy_claim(model: CompiledModel) -> list[str]:
    """A private model's guarantee, for a caption."""
    return [legible(model.record.privacy.claim)] if model.record.privacy else []


def link_effect_text(found: LinkEffect | None, interval: bool = True) -> str:
    if found is None:
        return ""
    return effect_text(found.effect, found.low if interval else None, found.high, found.signed)


def effect_text(effect: float | None, low: float | None = None, high: float | None = None, signed: bool = True) -> str:
    if effect is None or math.isnan(effect):
        return ""
    style = "+.2f" if signed else ".2f"
    if low is None or high is None or math.isnan(low):
        return format(effect, style)
    return f"{effect:{style}} ({low:{style}} to {high:{style}})"


def probability_text(probability: float | None) -> str:
    """Of a link. Rounded down, so that a link in doubt never shows the figure of a sure one."""
    return "" if probability is None else f"{int(100 * probability + 1e-9) / 100:.2f}"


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
