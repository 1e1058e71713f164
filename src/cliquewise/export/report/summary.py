"""A model on one screen, and the trace of its search."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Sequence

from cliquewise.export.report.arrows import arrow_sentences
from cliquewise.export.report.effects import doubts, hidden_dependence
from cliquewise.export.report.layout import aligned_rows, counted
from cliquewise.export.report.link_facts import SURE
from cliquewise.export.report.link_lists import strongest_link_lines
from cliquewise.export.report.stability import doubtful_links
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.record import ORDERS, SAMPLER, ModelRecord, Search
from cliquewise.model.skips import clauses
from cliquewise.runtime.text import printable, shortened
from cliquewise.scoring.scores import SCORES

_CLIQUES = 5
_DOUBTS = 4
_TRIPLES = 3
_TREATMENTS = 6
_NAME_WIDTH = 28
_LINE_WIDTH = 100
_DOUBTFUL = 0.2, SURE
_METHOD_WORDS = {"exact": "exhaustive"}  # "exact" is read as a claim that the model is right


def _names(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(shortened(names[:most], _NAME_WIDTH).values())
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def _number(value: float, beside: float = 0) -> str:
    return f"{value:,.1f}" if max(abs(value), abs(beside)) >= 100 else f"{value:.4f}"


def search_sentences(search: Search) -> list[str]:
    """How the structure was found and what is known of its quality, a sentence for each fact."""
    methods = dict.fromkeys(stage.name for stage in search.stages) or [search.method]
    ran = ", then ".join(_METHOD_WORDS.get(method, method) for method in methods)
    title = SCORES[search.score_name].title if search.score_name in SCORES else printable(search.score_name)
    score = _number(search.score)
    gain = _number(search.gain, beside=search.score)
    if search.method == SAMPLER:
        lines = [f"Search: any graph, with a probability for each link. Log-likelihood {gain} better than no links."]
    elif search.method == ORDERS:
        lines = [f"Search: arrows, over orders of the variables. Penalised log-likelihood {gain} better than none."]
    else:
        lines = [f"Search: {printable(ran)}. {title} {score} ({gain} better than no links)."]
    if search.optimal:
        lines.append("No chordal graph within the limits has a better score. That does not show that it is the truth.")
    elif search.upper_bound is not None and search.upper_bound > 0:
        shortfall = max(1 - search.gain / search.upper_bound, 0.0005) + 0.0005
        lines.append(f"Its gain is within {shortfall:.1%} of the best possible for a chordal graph of this width.")
    if search.choices:
        chosen = (
            f"{name} {f'{value:.3g}' if isinstance(value, float) else value}" for name, value in search.choices.items()
        )
        lines.append(printable(f"Chosen on held-out rows: {', '.join(chosen)}."))
    if search.interactions:
        triples = "; ".join(map(_names, search.interactions[:_TRIPLES]))
        rest = f"; and {len(search.interactions) - _TRIPLES:,} more" * (len(search.interactions) > _TRIPLES)
        lines.append(f"Three-way interactions that pairs do not show: {triples}{rest}.")
    if search.windmill:
        lines.append(f"Farm gain {_number(search.windmill.farm_gain)}, LP value {_number(search.windmill.lp_value)}.")
        lines.append(printable(search.windmill.conditions))
    if divergence := search.divergence:
        error = "" if divergence.standard_error is None else f" ± {divergence.standard_error:.2g} (from samples)"
        verdict = "a certified I-map" if divergence.i_map else "not a certified I-map"
        lines.append(f"KL divergence from the source: {divergence.kl:.6f}{error} nats; {verdict}.")
    return lines + list(map(printable, search.omissions))


def graph_sentences(model: CompiledModel) -> list[str]:
    """How far the links are to be believed, and how they differ from those that the answers rest on."""
    if model.arrows is not None:
        return arrow_sentences(model)
    graph = model.record.graph
    search = model.record.search
    if graph is None:
        closing = search and model.record.rows and not search.divergence and model.tree.width > 1
        return ["The graph had to be chordal, so some of its links may only close cycles."] if closing else []
    sentences = []
    doubtful = sum(_DOUBTFUL[0] <= probability < _DOUBTFUL[1] for probability in model.probabilities.values())
    if doubtful:
        sentences.append(
            f"In doubt, with a probability from {_DOUBTFUL[0]} to {_DOUBTFUL[1]}: {counted(doubtful, 'pair')}. "
            f"links(least={_DOUBTFUL[0]}) lists them."
        )
    if graph.unheld:
        sentences.append(
            f"The forest that answers questions could not hold {len(graph.unheld):,} of the links within max_cells; "
            f"the strongest is {' -- '.join(model.names.of(graph.unheld[0]))}."
        )
    if graph.never_together:
        sentences.append(
            f"No row has both columns of {counted(len(graph.never_together), 'pair')}, such as "
            f"{' and '.join(model.names.of(graph.never_together[0]))}, so nothing is known of a link between them."
        )
    return list(map(printable, sentences))


def _clique_lines(model: CompiledModel) -> list[str]:
    if model.record.graph or model.arrows is not None:  # its forest's cliques are not for reading
        return []
    cliques = sorted((sorted(clique) for clique in model.tree.cliques if len(clique) > 2), key=lambda c: (-len(c), c))
    if not cliques:
        return []
    title = "Cliques of three or more" if len(cliques) <= _CLIQUES else f"Largest {_CLIQUES} cliques"
    return ["", title, *(f"  {_names(model.names.of(clique))}" for clique in cliques[:_CLIQUES])]


def data_lines(model: CompiledModel, keeps_numbers: bool = False) -> list[str]:
    treated, numbers = defaultdict(list), {each.name for each in model.variables if each.bins and keeps_numbers}
    for column in sorted(model.record.columns, key=lambda column: column.states > 0):
        if column.treatment:
            treated["kept as they are; a query shows " * (column.name in numbers) + column.treatment].append(
                column.name
            )
    lines = [f"  {_names(names, 6)}: {printable(treatment, 80)}" for treatment, names in treated.items()]
    if len(lines) > _TREATMENTS:
        rest = sum(map(len, list(treated.values())[_TREATMENTS - 1 :]))
        lines[_TREATMENTS - 1 :] = [
            f"  {counted(rest, 'more column')}: see `cliquewise show --columns` or model.columns"
        ]
    for clause, names in clauses(model.variables).items():
        lines.append(f"  not asked where {printable(clause)}: {_names(names, 4)}")
    gaps = {column.name: column.gaps for column in model.record.columns if column.gaps and column.states}
    if gaps:
        stated = {variable.name for variable in model.variables if None in variable.states}
        as_state = stated.issuperset(gaps)
        meaning = "a state of their own" if as_state else "unknown values" + " or a state, by column" * bool(stated)
        meaning += " where asked" * bool(model.rules)
        lines.append(f"  {counted(sum(gaps.values()), 'gap')} in {_names(list(gaps), 4)}: taken as {meaning}")
        emptiest = max(gaps, key=gaps.__getitem__)
        seen = assessment.seen if (assessment := model.record.assessment) else ()
        share = 1 - seen[model.names.position(emptiest)] if seen else gaps[emptiest] / (model.record.rows or math.inf)
        if emptiest not in stated and share > 0.5 and model.names.position(emptiest) not in model.rules:
            lines.append(f"  {_names([emptiest])} is mostly gaps: if a gap means something, pass --missing state")
    return ["", "What was done to the data", *lines] if lines else []


def rows_seen(record: ModelRecord, rows: float) -> str:
    """What a network was learned from, in words."""
    if record.privacy:
        return f"about {counted(round(rows), 'row')}"
    if record.assessment and record.assessment.degrees:
        return f"a survey worth {counted(rows, 'independent row')}"
    return counted(rows, "row")


def _headline(model: CompiledModel) -> str:
    record = model.record
    kind = "Markov" if model.arrows is None else "Bayesian"
    size = f"{kind} network of {counted(len(model.cards), 'variable')} and {counted(len(model.edges), 'link')}"
    if record.rows is None:
        return size
    return f"{size}, from {rows_seen(record, record.rows)}"


def _method_lines(model: CompiledModel) -> list[str]:
    search = model.record.search
    forest = f"Width {model.tree.width}, {counted(len(model.tree.cliques), 'clique')}, {_cells(model.cells)}"
    sentences = [*(search_sentences(search) if search else []), f"{forest} in the forest that answers questions."]
    return ["", "How it was made", *(f"  {sentence}" for sentence in sentences)]


def summary(model: CompiledModel) -> str:
    """What was found; how far to believe it; and last, how it was made."""
    record = model.record
    lines = [
        _headline(model),
        *map(printable, record.privacy.sentences if record.privacy else []),
        *strongest_link_lines(model),
        *(["", *doubtful_links(record.stability, _DOUBTS).text().splitlines()] if record.stability else []),
        *_clique_lines(model),
    ]
    if unlinked := [name for name, around in zip(model.names, model.neighbours) if not around]:
        lines += ["", f"Unlinked: {_names(unlinked)}"]
    hidden = hidden_dependence(record) if unlinked else ""
    if warnings := [*graph_sentences(model), *filter(None, [hidden]), *doubts(model)]:
        lines += ["", *map(printable, warnings)]
    lines += _method_lines(model)
    lines += data_lines(model)
    return "\n".join(
        textwrap.fill(line, _LINE_WIDTH, subsequent_indent="    ", break_on_hyphens=False) for line in lines
    )


def _cells(cells: int) -> str:
    return counted(cells, "cell") if cells < 10**15 else f"over 10^{int((cells.bit_length() - 1) * 0.30103)} cells"


def steps_table(search: Search) -> str:
    rows = [["step", "link", "not independent given", "entropy"], ["0", "", "", f"{search.empty_entropy:.6f}"]]
    short = shortened((name for step in search.steps for link in step.links for name in link), _NAME_WIDTH)
    for number, step in enumerate(search.steps, 1):
        links = ", ".join(" -- ".join(short[name] for name in link) for link in step.links)
        given = _names(step.separator, 12) or ("(nothing)" if len(step.links) == 1 else "")
        rows.append([str(number), f"remove {links}" if step.removed else links, given, f"{step.entropy:.6f}"])
    return "\n".join(aligned_rows(rows, right={0, 3}, indent=""))
