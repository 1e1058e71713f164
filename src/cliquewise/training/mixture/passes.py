"""The last rounds of EM for a long table, whose runs were fitted to a sample of it.

Each row is dealt at random to one round, so the order of the table does not matter, and any round may be the last.
A round needs only sums, which the parts of the table add to wherever they are.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np

from cliquewise.data.encoded import EncodedTable
from cliquewise.errors import no_notices
from cliquewise.fitting.mixture.em import RunFit
from cliquewise.fitting.mixture.scales import training_rows
from cliquewise.fitting.mixture.totals import Totals, refitted
from cliquewise.model.mixture import Classes, Run
from cliquewise.model.variable import Variable
from cliquewise.runtime.clock import Deadline, now
from cliquewise.runtime.interrupts import current_interrupt, defer_interrupts
from cliquewise.runtime.threads import parallel_map, spans
from cliquewise.tables.case_reading import read_cases
from cliquewise.tables.encode import Whole
from cliquewise.tables.inputs import take_rows
from cliquewise.tables.options import TableOptions, reading_of
from cliquewise.tables.remote.chunks import chunk_weights
from cliquewise.tables.table import Table
from cliquewise.training.mixture.runs import Sample

_GROWTH = 2.0  # of the rows, from one round to the next. Each round reads a file or a partition again for its share
_KEPT = 0.5  # of the sums of earlier rounds, which were made under older classes
_SHARE_OF_TIME_LEFT = 0.8  # that a round is planned to take at most
_FEWEST_IN_A_BLOCK = 2000  # rows; fewer would cost as much


@dataclass(frozen=True, eq=False)
class Seen:
    """What some rows come to."""

    rows: int = 0
    weight: float = 0.0
    totals: tuple[Totals, ...] = ()  # for each run; none if there were no rows
    late: bool = False  # time ran out before all were read

    def __add__(self, other: Seen) -> Seen:
        both = self.totals and other.totals
        totals = tuple(map(add, self.totals, other.totals)) if both else self.totals or other.totals
        return Seen(self.rows + other.rows, self.weight + other.weight, totals, self.late or other.late)


@dataclass(frozen=True, eq=False)
class _Round:
    """The work of one round on a part of the table. It may be sent to another machine, and done twice."""

    classes: Classes
    variables: tuple[Variable, ...]
    options: TableOptions
    block: int  # the rows that fit in memory at once
    seed: int
    start: float = 0.0  # each row has a random number, and those from here to `stop` are this round's
    stop: float = 0.0
    end: float = math.inf  # by the wall clock

    def _encoded(self, part: Table | EncodedTable, positions: np.ndarray) -> EncodedTable:
        if isinstance(part, EncodedTable):
            return part.take(positions)
        table = take_rows(part, positions)
        cases = read_cases(table, self.variables, reading_of(self.options))
        return replace(cases.encoded, weights=chunk_weights(table, self.options))

    def _seen(self, table: EncodedTable, rng: np.random.Generator) -> Seen:
        if not table.row_weights.any():
            return Seen(table.rows)
        sample = Sample.of(training_rows(self.classes, table, rng), table.row_weights)
        seed = int(rng.integers(2**62))

        def totals_of(run: Run) -> Totals:
            fit = RunFit(self.classes, sample.rows, sample.weights, run.tree, self.classes.fit.setting, seed)
            return fit.totals_under(run)

        return Seen(table.rows, float(sample.weights.sum()), tuple(parallel_map(totals_of, self.classes.runs)))

    def __call__(self, part: Table | EncodedTable, number: int) -> Seen:
        rng = np.random.default_rng([self.seed, number])
        dealt = rng.random(part.rows)
        positions = np.flatnonzero((self.start <= dealt) & (dealt < self.stop))
        seen = Seen()
        with no_notices():
            for start, stop in spans(positions.size, self.block):
                if time.time() > self.end:
                    return Seen(late=True)
                seen += self._seen(self._encoded(part, positions[start:stop]), rng)
        return seen


def _unless_interrupted(whole: Whole, work: _Round) -> Seen:
    """Ctrl-C ends a round at once, since a cluster looks at no deadline of ours."""
    current_interrupt().deferred = False
    try:
        return whole.summed(work)
    except KeyboardInterrupt:
        if not current_interrupt().happened:
            raise
        return Seen(late=True)
    finally:
        defer_interrupts()


def over_all_rows(
    classes: Classes, sample: EncodedTable, whole: Whole, seed: int, deadline: Deadline, show: Callable[[str], None]
) -> tuple[Classes, Seen]:
    """The mixture of a `sample` once it has met the `whole` table, and the rows that there was time for."""
    work = _Round(classes, sample.variables, whole.options, max(sample.rows, _FEWEST_IN_A_BLOCK), seed)
    least = sample.rows / whole.rows  # a smaller round would make the parameters noisier than they are
    share = least
    seen = Seen()
    while work.stop < 1 and share >= min(least, 1 - work.stop) and not deadline.passed():
        show(f"{seen.rows:,} of {whole.rows:,} rows; Ctrl-C keeps those so far")
        stop = work.stop + share if work.stop + share + least < 1 else 1.0
        work = replace(work, classes=classes, start=work.stop, stop=stop, end=time.time() + deadline.left())
        began = now()
        found = _unless_interrupted(whole, work)
        if found.late:
            break
        share = (work.stop - work.start) * min(_GROWTH, _SHARE_OF_TIME_LEFT * deadline.left() / (now() - began + 1e-9))
        seen = replace(seen, totals=tuple(each.scaled(_KEPT) for each in seen.totals)) + found
        if seen.totals:
            runs, totals = zip(*map(partial(refitted, classes), classes.runs, seen.totals))
            classes = replace(classes, runs=runs)
            seen = replace(seen, totals=totals)
    return classes, seen
