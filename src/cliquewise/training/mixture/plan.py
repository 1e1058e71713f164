"""What will run for a mixture. Each number that chooses it is here, with its reason."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cliquewise.data.encoded import EncodedTable
from cliquewise.errors import CliquewiseError, TooLargeError
from cliquewise.runtime.memory import memory_budget
from cliquewise.runtime.threads import thread_count
from cliquewise.training.settings import MixtureSettings

MOST_NUMBERS = 500  # every class has a covariance, which grows with the square of this

# Memory. Half of the budget is for the rows, and a table is sampled unless two threads can work on it there.
_BYTES_A_CELL = 24  # its code, level and score, in the whole table and in the part that tunes
_BYTES_A_CELL_A_THREAD = 12  # each run lists the rows' cells in its own forest
BYTES_A_CELL_TO_LOAD = 2 * (_BYTES_A_CELL + 2 * _BYTES_A_CELL_A_THREAD)
_BYTES_A_PARAMETER = 60  # while it is fitted, and then in an engine

# Effort without a time limit: some ten seconds of one core for a usual table. It grows with the square root of the
# cells, so that a table a hundred times as large takes ten times as long.
_USUAL_CYCLES = 2.2e10
_USUAL_CELLS = 4e5
_EFFORT_GROWTH = 0.5

# Size. Every answer visits every parameter, and a saved model holds four bytes for each.
_PARAMETERS_A_CELL = 8
_PARAMETERS_FOR_ANY_TABLE = 3_000_000
_MOST_PARAMETERS = 30_000_000

# In a wider table, labels may act on the numbers as covariates. Up to here shifters do, and every answer is exact.
_MOST_COLUMNS_FOR_SHIFTERS = 20

# A long table. Its settings and runs come from a sample, on which more classes can be tried; then EM takes every row.
LONG_TABLE = 300_000  # rows
ROWS_TO_START = 100_000
_MOST_CARE_FOR_A_SAMPLE = 6.0  # the effort follows the whole table's size only so far, since the last rounds do so too
_LEAST_SHARE_TO_START = 0.4  # of a time limit
_TIME_A_PASS = 0.06  # over as many rows as the sample has, as a share of the time to start from that sample

# Tuning.
_FEWEST_ROWS_TO_TUNE = 20  # a fifth of fewer says nothing
_HELD_OUT_SHARE = 0.2
MOST_HELD_OUT = 6000  # rows; more would hardly change which setting wins
ROWS_FOR_A_FOREST = 50_000  # enough to find the links of a thin forest; its tables come from all the rows

# One network joins the classes where labels are most of the columns, since it sees nothing of a number but its kind.
_COLUMNS_A_NUMBER = 3
_NETWORK_EFFORT = 0.1  # of that of `learn`
_CELLS_TO_ANNEAL = 1e6  # in a larger table the network's search is greedy


@dataclass(frozen=True)
class MixturePlan:
    threads: int
    shifters: bool  # whether labels may shift the numbers' means
    covariates: bool
    straightens: bool  # whether a number's scale may leave its ranks
    cycles: float  # to spend, if there is no time limit
    passes: float  # the rows of the last rounds, as a multiple of the sample's; 0 if there are none
    share_to_start: float  # of a time limit, for all but those rounds
    most_parameters: int
    held_out_share: float  # 0 if the rows are too few to tune on
    network_effort: float | None  # None for no network; 0 for a greedy one


def make_mixture_plan(
    table: EncodedTable, settings: MixtureSettings, care: float, for_draws: bool, all_rows: int = 0
) -> MixturePlan:
    """The plan for a table, with `care` times the usual effort. What cannot be done is refused.

    A mixture `for_draws` is never asked for a likelihood or a prediction. The table may be a sample of `all_rows`,
    over which the last rounds will run.
    """
    numbers = sum(variable.bins is not None for variable in table.variables)
    if numbers > MOST_NUMBERS:
        raise TooLargeError(f"A mixture takes up to {MOST_NUMBERS} numbers, not {numbers:,}. A network takes more.")
    rows = table.row_weights.sum()
    if settings.classes and settings.classes > rows:
        raise CliquewiseError(f"classes must be at most the {rows:,.0f} rows, not {settings.classes:,}.")

    budget = memory_budget(settings.memory_limit)
    cells = table.codes.size
    threads_that_fit = (budget // 2 // cells - _BYTES_A_CELL) // _BYTES_A_CELL_A_THREAD
    parameters = int(np.clip(_PARAMETERS_A_CELL * cells, _PARAMETERS_FOR_ANY_TABLE, _MOST_PARAMETERS))
    independent_columns = settings.treewidth == 0 or (settings.classes is not None and settings.treewidth is None)
    predicts = settings.classes is None and not for_draws
    passes = all_rows / table.rows
    care *= np.clip(passes**_EFFORT_GROWTH, 1, _MOST_CARE_FOR_A_SAMPLE)
    held_out_share = 0.0
    if np.count_nonzero(table.row_weights) >= _FEWEST_ROWS_TO_TUNE:
        held_out_share = min(_HELD_OUT_SHARE, MOST_HELD_OUT / rows)
    network_effort = None
    if not independent_columns and _COLUMNS_A_NUMBER * numbers < len(table.variables):
        network_effort = _NETWORK_EFFORT if cells < _CELLS_TO_ANNEAL else 0.0
    return MixturePlan(
        threads=max(min(thread_count(), threads_that_fit), 1),
        shifters=not independent_columns,
        covariates=predicts and not independent_columns and len(table.variables) > _MOST_COLUMNS_FOR_SHIFTERS,
        straightens=predicts and not independent_columns,
        cycles=care * _USUAL_CYCLES * (cells / _USUAL_CELLS) ** _EFFORT_GROWTH,
        passes=passes,
        share_to_start=max(1 / (1 + _TIME_A_PASS * passes), _LEAST_SHARE_TO_START),
        most_parameters=min(parameters, budget // _BYTES_A_PARAMETER),
        held_out_share=held_out_share,
        network_effort=network_effort,
    )
