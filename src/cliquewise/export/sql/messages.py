"""The collecting pass of the message plan, as common table expressions."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from sqlglot import exp

from cliquewise.export.sql.relations import (
    LEAST_EXPONENT,
    LOG,
    ROW,
    TOP,
    Join,
    Message,
    relative,
    state_column,
    with_top,
)
from cliquewise.export.sql.storage import Storage
from cliquewise.model.factors import cells_of
from cliquewise.tables.databases.syntax import (
    Node,
    call,
    cell_number,
    common,
    named,
    our_column,
    real,
    select,
    whole,
)

_MESSAGES_A_JOIN = 4  # SQLite joins at most 64 tables, and planners slow down long before that
_DEEPEST = 16  # expressions that may rest on one another before a new run is begun
_MOST_CELLS_TO_DEFER = 256


class Collector:
    """Gathers the expressions of one statement. Given a table, `rows` names its rows and `coded` its codes."""

    def __init__(
        self, storage: Storage, dialect: str, rows: str | None = None, coded: Mapping[int, str] | None = None
    ) -> None:
        self.storage = storage
        self.rows = rows
        self.coded = coded or {}
        self.by_row = rows is not None
        self.dialect = dialect
        self.forest = storage.forest
        self.tree = storage.forest.tree
        self.tables: list[Node] = []

    def on_rows(self, rows: str, coded: Mapping[int, str]) -> Collector:
        """One for other rows, whose expressions go in the same statement."""
        other = Collector(self.storage, self.dialect, rows, coded)
        other.tables = self.tables
        return other

    def keys(self, scope: Sequence[int]) -> list[str]:
        return [*([ROW] if self.by_row else []), *map(state_column, scope)]

    def _message(self, query: Node, scope: Sequence[int], floor: float, parts: Sequence[Message]) -> Message:
        depth = 1 + max((part.depth for part in parts), default=0)
        name = f"cw_m{len(self.tables)}"
        self.tables.append(common(name, query, materialized=True))
        return Message(name, tuple(scope), floor, depth)

    def likelihood(self, variable: int, logs: np.ndarray) -> Message:
        """The message of evidence on a variable."""
        states = np.flatnonzero(logs > -np.inf).tolist()
        logs = logs - logs.max()  # so that no sum overflows
        column = state_column(variable)
        weight = exp.Case(
            this=our_column("state"), ifs=[exp.If(this=whole(at), true=real(float(logs[at]))) for at in states]
        )
        query = select(
            [named(our_column("state"), column), named(weight, LOG)],
            self.storage.states_of(variable, unobserved=True),
            "s",
        )
        query.where(our_column("state").isin(*map(whole, states)), copy=False)
        return Message(query, (variable,), float(logs[states].min()))

    def _product(self, messages: Sequence[Message]) -> Message:
        if len(messages) == 1:
            return messages[0]
        join = Join(self.dialect, self.by_row, messages)
        scope = sorted({member for message in messages for member in message.scope})
        query = join.selecting(self.keys(scope), join.log)
        return self._message(query, scope, sum(message.floor for message in messages), messages)

    def _at_most(self, most: int, messages: Sequence[Message]) -> Sequence[Message]:
        """Multiply messages of like scope, a few at a time."""
        while len(messages) > most:
            alike = sorted(messages, key=lambda message: message.scope)
            starts = range(0, len(alike), _MESSAGES_A_JOIN)
            messages = [self._product(alike[start : start + _MESSAGES_A_JOIN]) for start in starts]
        return messages

    def _joined(self, clique: int, incoming: Sequence[Message]) -> Join:
        join = Join(self.dialect, self.by_row, incoming)
        members = self.tree.cliques[clique]
        loose = [member for member in members if state_column(member) not in join.columns]
        blocks = sorted({self.coded[member] for member in loose if member in self.coded})
        codes = {block: join.add_shared(block, []) for block in blocks}
        if self.rows and ROW not in join.columns:
            join.add_shared(self.rows, [])
        for member in loose:
            column = state_column(member)
            equal = {"code": our_column(column, codes[self.coded[member]])} if member in self.coded else {}
            allowed = join.add(self.storage.states_of(member, unobserved=not equal), equal)
            join.columns[column] = our_column("state", allowed)
        axes = [(join.columns[state_column(member)].copy(), self.forest.cards[member]) for member in members]
        number = {"cell": cell_number(axes, int(self.forest.ends[clique]))}
        cells = join.add(self.storage.cells_of(clique), number if cells_of(self.forest.cards, members) > 1 else {})
        join.logs.append(our_column("log_probability", cells))
        return join

    def _summed(self, join: Join, parts: Sequence[Message], floor: float, kept: Collection[int]) -> Message:
        """Sum a join over every variable that is not kept. `floor` is that of what it has beside the messages."""
        scope = sorted(member for member in kept if state_column(member) in join.columns)
        keys = self.keys(scope)
        log = join.log
        floor += sum(part.floor for part in parts)
        if floor > LEAST_EXPONENT:
            query = join.selecting(keys, call("LN", exp.Sum(this=call("EXP", log))))
        else:  # a sum could underflow, so it is taken relative to its greatest term, which costs a sort
            total = call("LN", exp.Sum(this=relative(our_column(LOG), our_column(TOP))))
            shifted = named(exp.Add(this=exp.Max(this=our_column(TOP)), expression=total), LOG)
            query = select([*map(our_column, keys), shifted], with_top(keys, keys, join.selecting(keys, log)), "w")
        if keys:
            query.group_by(*map(whole, range(1, len(keys) + 1)), copy=False)
        else:
            query.having(exp.Count(this=exp.Star()) > whole(0), copy=False)
        return self._message(query, scope, floor, parts)

    def _settled(self, message: Message, kept: Collection[int]) -> Message:
        if message.deferred is None:
            return message
        parts = (message.deferred, message)
        return self._summed(Join(self.dialect, self.by_row, parts), parts, 0, kept)

    def _defer(self, inbox: Sequence[Message], kept: Collection[int]) -> tuple[list[Message], Message | None]:
        """The messages to use now, and one to put off.

        Databases limit how deep expressions rest on one another. So a long chain is cut into runs, each of which
        keeps the variables at its start until the message from there is multiplied in.
        """
        deep = [message for message in inbox if message.deferred or message.depth >= _DEEPEST]
        if len(deep) != 1:
            return [self._settled(message, kept) for message in inbox], None
        if deep[0].depth < _DEEPEST:
            return list(inbox), deep[0].deferred
        rest = [each for each in inbox if each is not deep[0]]
        message = self._settled(deep[0], kept)
        if cells_of(self.forest.cards, message.scope) > _MOST_CELLS_TO_DEFER:
            return [*rest, message], None
        return rest, message

    def _send(self, clique: int, inbox: Sequence[Message], kept: set[int]) -> Message:
        """The clique's table times its messages, summed over every variable that is not kept."""
        incoming, deferred = self._defer(inbox, kept.union(self.tree.cliques[clique]))
        incoming = list(self._at_most(_MESSAGES_A_JOIN, incoming))
        logs = self.forest.part(self.forest.log_table, clique)
        join = self._joined(clique, incoming)
        sent = self._summed(join, incoming, logs[logs > -np.inf].min(), kept.union(deferred.scope if deferred else ()))
        return replace(sent, deferred=deferred)

    def _route(self, needed: Collection[int], targets: Sequence[int]) -> Iterator[tuple[int, int | None]]:
        """Each clique with the neighbour that it sends to, senders first. One component ends at the first target."""
        parents = self.tree.parents
        upward = [self.tree.homes[targets[0]]] if targets else []
        while upward and parents[upward[-1]] in needed:
            upward.append(parents[upward[-1]])
        for clique in sorted(set(needed).difference(upward), reverse=True):
            yield clique, parents[clique] if parents[clique] >= 0 else None
        yield from zip(upward[::-1], [*upward[-2::-1], None])

    def _needed(self, variables: Collection[int]) -> set[int]:
        """The tables are conditionals, so a branch in which none of these variables is new sums to one."""
        needed: set[int] = set()
        for variable in variables:
            clique = self.tree.homes[variable]
            while clique >= 0 and clique not in needed:
                needed.add(clique)
                clique = self.tree.parents[clique]
        return needed

    def collect(
        self, targets: Sequence[int], likelihoods: Mapping[int, Message], ring: Collection[int] = ()
    ) -> Message:
        """The log of the joint weight of the targets' states and the evidence; with a `ring`, in its cliques alone."""
        tree = self.tree
        inboxes: dict[int | None, list[Message]] = {}
        for variable, message in likelihoods.items():
            inboxes.setdefault(tree.homes[variable], []).append(message)
        for clique, receiver in self._route(ring or self._needed({*targets, *likelihoods, *self.coded}), targets):
            shared = () if receiver is None else set(tree.cliques[clique]).intersection(tree.cliques[receiver])
            sent = self._send(clique, inboxes.pop(clique, []), {*shared, *targets})
            inboxes.setdefault(receiver, []).append(sent)
        return self._at_most(1, [self._settled(message, targets) for message in inboxes[None]])[0]
