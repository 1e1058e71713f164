"""A network's arrows in words."""

from cliquewise.chordal.junction import Edge
from cliquewise.export.report.layout import counted
from cliquewise.inference.compiled import CompiledModel

_ASSUMPTIONS = (
    "To read arrows as causes, assume that no column left out is a common cause of two, that the rows were not chosen "
    "by their values, that nothing feeds back on itself, and that no effects cancel."
)


def link_mark(model: CompiledModel, edge: Edge) -> str:
    """What stands between a link's ends: "->" or "<-" where its direction is known, and otherwise "--"."""
    return model.directions.get(edge) or "--"


def arrow_sentences(model: CompiledModel) -> list[str]:
    """How far the arrows are to be believed. There are none for a model without arrows."""
    if not model.arrows:
        return []
    learned = model.record.learned_arrows
    if learned is None:
        return ["The arrows were given, not learned, and do takes them as causes."]
    if not learned.undecided:
        return [_ASSUMPTIONS]
    undecided = f"{len(learned.undecided):,} of the {counted(len(model.arrows), 'link')}"
    return [f"The rows cannot tell the direction of {undecided}; those have no head.", _ASSUMPTIONS]
