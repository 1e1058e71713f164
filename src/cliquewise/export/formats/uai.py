"""The model format of the UAI inference competitions. In a table, the scope's last variable varies fastest."""

from collections.abc import Iterator, Sequence

import numpy as np

from cliquewise.errors import CliquewiseError, TooLargeError, notify
from cliquewise.export.formats.assembly import ROUNDING, Assembly, Scope
from cliquewise.export.formats.export import conditional_tables, has_causes, row_texts
from cliquewise.export.formats.uai_words import Words
from cliquewise.inference.compiled import CompiledModel
from cliquewise.model.factors import Factor, cells_of
from cliquewise.model.record import ModelRecord

# A variable in a table costs the file a word for each state. One in no table costs it nothing, but still takes memory.
_MOST_UNLISTED_STATES = 1_000_000
_EXACT = 1e-12


def read(content: bytes, budget: int) -> ModelRecord:
    network, words = Assembly(budget), Words(content)
    with words.reading():
        (kind,) = words.take(1, "MARKOV or BAYES")
        if kind.upper() not in ("MARKOV", "BAYES"):
            raise CliquewiseError(f"Expected MARKOV or BAYES, but found {kind[:40]!r}.")
        _declare(network, words)
        scopes = [_scope(network, words) for _ in range(words.whole("the number of tables"))]
        tables = [_table(network, words, scope) for scope in scopes]
        directed = kind.upper() == "BAYES"
        if tables and words.unfinished:
            _check_last_number(words.latest, tables, directed)
    if directed and (odd := [table for table in tables if not _is_conditional(table)]):
        # Competition files have such tables, with evidence multiplied in. Their published answers take them as given.
        notify(f"{network.subject(odd[0].scope)} has rows that do not sum to 1, so the file was read as MARKOV.")
        directed = False
    for table in tables:
        (network.add_conditional if directed else network.add)(table.scope, table.values)
    return network.bayesian_network() if directed else network.markov_network()


def _declare(network: Assembly, words: Words) -> None:
    cards = [words.whole(f"the number of states of x{each}") for each in range(words.whole("the number of variables"))]
    if sum(cards) > len(words) + _MOST_UNLISTED_STATES:
        raise TooLargeError(
            f"The variables have {sum(cards):,} states, far more than the file has numbers for. "
            f"The limit for variables in no table is {_MOST_UNLISTED_STATES:,}."
        )
    for position, card in enumerate(cards):
        network.declare(f"x{position}", range(card))


def _scope(network: Assembly, words: Words) -> Scope:
    size = words.whole("the number of variables in a table")
    return network.scope([f"x{words.whole('a variable', len(network.cards))}" for _ in range(size)])


def _table(network: Assembly, words: Words, scope: Scope) -> Factor:
    count, cells = words.whole("the length of a table"), cells_of(network.cards, scope)
    if count != cells:
        raise CliquewiseError(f"{network.subject(scope)} declares {count:,} numbers where it needs {cells:,}.")
    values = network.numbers(scope, words.take(count, f"a table of {count:,} numbers"))
    return Factor(scope, network.checked(scope, values, count).reshape(network.shape(scope)))


def _misses(table: Factor) -> np.ndarray:
    """How far from 1 each row sums."""
    return np.ravel(abs(np.minimum(table.values, 2).sum(axis=-1) - 1)) if table.scope else np.ones(1)


def _is_conditional(table: Factor) -> bool:
    return bool(_misses(table).max() <= ROUNDING)


def _check_last_number(numbers: Sequence[str], tables: Sequence[Factor], directed: bool) -> None:
    """The format has no mark for its end, so only the last row's sum, or the digits of its neighbours, show a cut."""
    *others, last = np.concatenate([_misses(table) for table in tables])
    doubt = f"The file may have been cut off inside its last number, {numbers[-1][:40]}"
    summing = directed and others and max(others) <= ROUNDING
    if summing and last > ROUNDING:
        raise CliquewiseError(f"{doubt}: only its row does not sum to 1. If it is whole, end it with a line break.")
    if len(numbers[-1]) < max(map(len, numbers)) and not (directed and last < _EXACT):
        notify(f"{doubt}, which is shorter than others and has no line break after it.")


def write(model: CompiledModel) -> Iterator[str]:
    """A product of factors stays as it is, with its mass; anything else is given by conditional tables.

    UAI has nowhere to say that arrows are not causes, so the tables of those are written as MARKOV.
    """
    distribution = model.network.factor_set
    tables = distribution.factors if distribution and not distribution.directed else conditional_tables(model)
    kind = "BAYES" if has_causes(model) else "MARKOV"
    for position, variable in enumerate(model.variables):
        if variable.name != f"x{position}" or list(map(repr, variable.states)) != list(
            map(str, range(len(variable.states)))
        ):
            notify("UAI has no names or labels: variables were renamed x0, x1, ... and states 0, 1, ..., in order.")
            break
    yield f"{kind}\n{len(model.cards)}\n{' '.join(map(str, model.cards))}\n{len(tables)}\n"
    for table in tables:
        yield " ".join(map(str, (len(table.scope), *table.scope))) + "\n"
    for table in tables:
        yield f"\n{table.values.size}\n"
        yield from (f" {row}\n" for row in row_texts(table))
