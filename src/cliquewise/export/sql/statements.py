"""The SELECT statements that answer questions from a stored model."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from sqlglot import exp

from cliquewise.export.sql.encoding import ColumnCoder
from cliquewise.export.sql.messages import Collector
from cliquewise.export.sql.relations import LOG, ROW, TOP, Message, joined, relative, state_column, with_top
from cliquewise.export.sql.rings import Rings
from cliquewise.export.sql.skips import RowRules
from cliquewise.export.sql.storage import Storage
from cliquewise.model.skips import rules_of
from cliquewise.model.variable import Variable
from cliquewise.runtime.text import unused_name
from cliquewise.tables.databases.relation import Relation
from cliquewise.tables.databases.syntax import (
    Node,
    aliased,
    balanced_sum,
    call,
    case,
    cast,
    common,
    having_first,
    kept_name,
    literal,
    name,
    named,
    our_column,
    rising,
    select,
    union,
    whole,
)
from cliquewise.tables.frames.decode import state_labels

_ROWS = "cw_rows"
_NUMBERS = "cw_numbers"
_IMPLIED = "cw_implied"
_OPEN = "cw_open"
_RINGS = "cw_rings"
_ANSWERS = "cw_answers"
# SQLite copies an expression for each mention of it, so columns are encoded a few at a time. One join has all blocks.
_COLUMNS_A_BLOCK = 16
_MOST_BLOCKS = 50


class _Headings:
    """Names for the result's new columns, which the database can tell apart."""

    def __init__(self, taken: Sequence[str], dialect: str) -> None:
        self._dialect = dialect
        self._taken = {self._compared(heading, dialect) for heading in taken}

    @staticmethod
    def _compared(heading: str, dialect: str) -> str:
        return kept_name(heading, dialect).lower()

    def new(self, heading: str) -> Node:
        free = kept_name(heading, self._dialect)
        ending = ""
        while self._compared(free, self._dialect) in self._taken:
            ending += "_"
            free = kept_name(ending + heading, self._dialect)[len(ending) :] + ending
        self._taken.add(self._compared(free, self._dialect))
        return name(free)

    def over(self, value: Node, heading: str) -> Node:
        return exp.Alias(this=value, alias=self.new(heading))


def _label(state: Node, variable: Variable, dialect: str) -> Node:
    def constant(label: object) -> Node:
        return exp.Boolean(this=label) if isinstance(label, bool) else literal(label, dialect)

    labels = enumerate(state_labels(variable).to_list())
    return exp.Case(this=state, ifs=[exp.If(this=whole(at), true=constant(label)) for at, label in labels])


def _state_headings(variable: Variable, dialect: str) -> list[str]:
    """Where the database would cut off what tells the states apart, the name is left out, and then the labels too."""
    labels = [variable.describe(state) for state in range(len(variable.states))]
    for headings in ([f"P({variable.name}={label})" for label in labels], [f"P({label})" for label in labels]):
        if len({kept_name(heading, dialect) for heading in headings}) == len(set(labels)):
            return headings
    return [f"P(#{state + 1})" for state in range(len(labels))]


def _weight() -> Node:
    return relative(our_column(LOG), our_column(TOP))


def _ratio(part: Node, total: Node) -> Node:
    return exp.Div(this=cast(part, "DOUBLE"), expression=total, typed=True)


def posterior(
    storage: Storage, dialect: str, targets: Sequence[int], asked: Sequence[int], evidence: Mapping[int, np.ndarray]
) -> Node:
    """A target that is not `asked` does not apply, and is NULL."""
    collector = Collector(storage, dialect)
    headings = _Headings([], dialect)
    likelihoods = {variable: collector.likelihood(variable, logs) for variable, logs in evidence.items()}
    joint = collector.collect(asked, likelihoods)
    states = list(map(state_column, asked))
    columns = []
    for target in targets:
        variable = storage.variables[target]
        label = _label(our_column(state_column(target), "w"), variable, dialect) if target in asked else exp.Null()
        columns.append(headings.over(label, variable.name))
    share = _ratio(_weight(), exp.Window(this=exp.Sum(this=_weight())))
    query = select([*columns, headings.over(share, "probability")], with_top(states, [], joint.source), "w")
    query.where(storage.is_current(), copy=False)
    if states:
        query.order_by(*(rising(our_column(state, "w")) for state in states), copy=False)
    return having_first(collector.tables, query)


class RowQuestion:
    """A statement with one result for each row of a table."""

    def __init__(self, storage: Storage, relation: Relation, coders: Sequence[ColumnCoder], target: int | None) -> None:
        self._storage = storage
        self._relation = relation
        coders = sorted(coders, key=lambda coder: storage.forest.tree.homes[coder.position])
        size = max(_COLUMNS_A_BLOCK, -(-len(coders) // _MOST_BLOCKS))
        self._blocks = {f"cw_codes{start}": coders[start : start + size] for start in range(0, len(coders), size)}
        coded = {coder.position: block for block, members in self._blocks.items() for coder in members}
        self._coded = coded
        codes = {variable: our_column(state_column(variable), block) for variable, block in coded.items()}
        self._rules = RowRules(storage.variables, codes, target)
        implied = self._rules.implied()
        self._collector = Collector(storage, relation.dialect, _NUMBERS, coded | dict.fromkeys(implied, _IMPLIED))
        if implied:
            self._part(_IMPLIED, self._by_row([named(code, state_column(at)) for at, code in implied.items()]))
        self._open = self._rules.open_filters()
        if self._open:
            self._part(_OPEN, self._by_row([column for each in self._open for column in each.columns()]))
        self._headings = _Headings(list(relation.kinds), relation.dialect)
        self._row = self._headings.new("row")

    def _row_number(self, table: str) -> Node:
        return exp.Column(this=self._row.copy(), table=exp.Identifier(this=table))

    def _encoding(self, with_shares: bool) -> Iterator[Node]:
        """The rows are numbered once, because a table need have no key."""
        number = exp.Alias(this=exp.Window(this=exp.RowNumber()), alias=self._row.copy())
        yield common(_ROWS, self._relation.select([number, exp.Star()]), materialized=True)
        yield common(_NUMBERS, select([named(self._row_number("t"), ROW)], _ROWS, "t"))
        for block, coders in self._blocks.items():
            readings = [named(self._row_number("t"), ROW), *(each for coder in coders for each in coder.readings())]
            yield common(f"{block}_read", select(readings, _ROWS, "t"), materialized=True)
            codes = [each for coder in coders for each in coder.columns(with_shares)]
            yield common(block, select([our_column(ROW), *codes], f"{block}_read"), materialized=True)

    def _over_cells(self, term: Callable[[ColumnCoder, str], Node]) -> Node:
        """The sum of a term for each cell of a row, given its coder and its block."""
        return balanced_sum([term(coder, block) for block, coders in self._blocks.items() for coder in coders])

    def _statement(self, answers: Node, columns: Mapping[str, Node], with_shares: bool = False) -> Node:
        unseen = self._over_cells(ColumnCoder.unseen)
        added = [self._headings.over(value, heading) for heading, value in {**columns, "unseen": unseen}.items()]
        query = select([exp.Column(this=exp.Star(), table=exp.Identifier(this="t")), *added], _ROWS, "t")
        for table, alias in (*zip(self._blocks, self._blocks), (_ANSWERS, "a")):
            same_row = our_column(ROW, alias).eq(self._row_number("t"))
            query.append("joins", joined(aliased(table, alias), same_row, self._relation.dialect, "LEFT"))
        query.where(self._storage.is_current(), copy=False).order_by(rising(self._row_number("t")), copy=False)
        tables = [*self._encoding(with_shares), *self._collector.tables, common(_ANSWERS, answers, materialized=True)]
        return self._relation.statement(query, tables)

    def log_likelihood(self, unseen_logs: Callable[[int], np.ndarray]) -> Node:
        """`unseen_logs` gives the `unseen_log_shares` of a variable."""
        totals = select(
            [our_column(ROW), our_column(LOG)], self._collector.collect([], self._likelihoods(_OPEN)).source
        )
        total = exp.Coalesce(this=our_column(LOG, "a"), expressions=[literal(-np.inf, self._relation.dialect)])
        shares = self._over_cells(lambda coder, block: coder.log_share(block, unseen_logs(coder.position)))
        return self._statement(totals, {"log_likelihood": total + shares}, with_shares=True)

    def _part(self, table: str, query: Node) -> str:
        self._collector.tables.append(common(table, query, materialized=True))
        return table

    def _by_row(self, columns: Sequence[Node], tables: Sequence[str] = ()) -> Node:
        """These columns for each row, from the tables that they name, and from any others."""
        named_tables = {column.table for each in columns for column in each.find_all(exp.Column)}
        first, *others = [*tables, *sorted(named_tables.difference(tables))] or [_NUMBERS]
        query = select([named(our_column(ROW, first), ROW), *columns], first)
        for table in others:
            same_row = our_column(ROW, table).eq(our_column(ROW, first))
            query.append("joins", joined(aliased(table, None), same_row, self._relation.dialect))
        return query

    def _likelihoods(self, rows: str) -> dict[int, Message]:
        """What the answers say of each open filter, in the rows of a table that has the filters' columns."""
        messages = {}
        for each in self._open:
            query = each.likelihood(self._storage, rows, self._relation.dialect)
            messages[each.position] = Message(self._part(f"{rows}{each.position}", query), (each.position,), each.floor)
        return messages

    def _obeying_rules(self, target: int, joint: Node | str) -> Node | str:
        """The joint without the rows that skip the target, and with its states weighed by the rows' answers."""
        state = state_column(target)
        share = self._rules.target_share(our_column(state, "cw_joint"))
        if share is None and target not in rules_of(self._storage.variables):
            return joint
        self._part("cw_joint", select(map(our_column, (ROW, state, LOG)), joint, "j"))
        numbers = {at: our_column(f"x{at}", f"{block}_read") for at, block in self._coded.items()}
        columns = [
            named(our_column(state, "cw_joint"), state),
            named(our_column(LOG, "cw_joint"), LOG),
            named(whole(1) if share is None else share, "share"),
            named(self._rules.target_skipped(numbers, self._relation.dialect), "skipped"),
        ]
        weighed = self._part("cw_weighed", self._by_row(columns, ["cw_joint"]))
        log = named(our_column(LOG) + call("LN", our_column("share")), LOG)
        is_allowed = exp.and_(our_column("share") > whole(0), our_column("skipped").eq(whole(0)))
        return select([our_column(ROW), our_column(state), log], weighed).where(is_allowed, copy=False)

    def _joint(self, target: int) -> Node | str:
        """For each row and state of the target, its log weight. Each row takes the smallest ring that will do."""
        collector = self._collector
        forest = self._storage.forest
        codes = {variable: our_column(state_column(variable), block) for variable, block in collector.coded.items()}
        if not codes or not (rings := Rings(forest, target, codes)).cliques:
            return collector.collect([target], self._likelihoods(_OPEN)).source

        def in_ring(number: int) -> Node:  # a plainer test would undo PostgreSQL's full join
            return call("COALESCE", our_column("ring", _RINGS).eq(whole(number)), exp.false())

        near = sorted({member for clique in rings.cliques[-1] for member in forest.tree.cliques[clique]} & codes.keys())
        # An open filter may make a row impossible, which only all the cliques can tell.
        outside = [(each.is_open(_OPEN), whole(len(rings.cliques))) for each in self._open]
        columns = [named(case(outside, rings.of_row()), "ring"), *(codes[member].copy() for member in near)]
        self._part(_RINGS, self._by_row(columns))
        messages = []
        for number, ring in enumerate(rings.cliques):
            rows = self._part(f"cw_ring{number}", select([exp.Star()], _RINGS).where(in_ring(number), copy=False))
            messages.append(collector.on_rows(rows, dict.fromkeys(near, rows)).collect([target], {}, ring))
        far: dict[int, str] = {}
        for block in dict.fromkeys(collector.coded.values()):
            members = [member for member, holder in collector.coded.items() if holder == block]
            query = self._by_row([codes[member].copy() for member in members], [block, _RINGS])
            rows = self._part(f"{block}_far", query.where(in_ring(len(rings.cliques)), copy=False))
            far |= dict.fromkeys(members, rows)
        if self._open:
            columns = [our_column(column.alias, _OPEN) for each in self._open for column in each.columns()]
            query = self._by_row(columns, [_OPEN, _RINGS])
            self._part(f"{_OPEN}_far", query.where(in_ring(len(rings.cliques)), copy=False))
        messages.append(collector.on_rows(rows, far).collect([target], self._likelihoods(f"{_OPEN}_far")))
        return union([select(map(our_column, (ROW, state_column(target), LOG)), each.source) for each in messages])

    def prediction(self, target: int, probabilities: bool) -> Node:
        variable = self._storage.variables[target]
        state = state_column(target)
        joint = with_top([ROW, state], [ROW], self._obeying_rules(target, self._joint(target)))
        best = exp.Min(this=case([(our_column(LOG).eq(our_column(TOP)), our_column(state))]))
        sums = [our_column(ROW), named(best, "best"), named(exp.Sum(this=_weight()), "total")]
        columns = {
            f"predicted {variable.name}": _label(our_column("best", "a"), variable, self._relation.dialect),
            "probability": _ratio(whole(1), our_column("total", "a")),
        }
        for at, heading in enumerate(_state_headings(variable, self._relation.dialect) if probabilities else ()):
            sums.append(named(exp.Sum(this=case([(our_column(state).eq(whole(at)), _weight())], whole(0))), f"p{at}"))
            columns[unused_name(heading, columns)] = _ratio(our_column(f"p{at}", "a"), our_column("total", "a"))
        return self._statement(select(sums, joint, "w").group_by(whole(1), copy=False), columns)
