"""The numbers that choose what runs, and a record of what they gave up.

Every number that can change the kind of answer is here. Those that only pace or size a step are beside that step.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Which chordal search "auto" runs

EXACT_SECONDS = 2.5  # of one core: the proof is made wherever it is this quick
EXACT_SHARE_OF_TIME = 0.3  # of a time limit, which leaves annealing enough should the proof not finish
MOST_COLUMNS_TO_ANNEAL = 3000  # past this, a few seconds of annealing gain next to nothing over the greedy search
MOST_COLUMNS_TO_ANNEAL_FROM_PYTHON = 300  # the same, where each set is scored outside the compiled loop
# The default score is the one that people wait for. A sixth of the full effort brings nine tenths of the gain.
DEFAULT_SCORE_CYCLES = 2.2e9

# What a search looks for

MOST_FEATURES = 16_000  # for trends: their correlations take a gigabyte
MOST_BYTES_FOR_TRENDS = 2_000_000_000  # of a chordal model's tables, which under trends the rows do not keep small
MOST_FEATURES_TO_SCAN_CURVES = 4_000  # curves treble the features, and so cost nine times the products
MOST_PRODUCTS_TO_SCAN_CURVES = 1e11  # a second or two
MOST_LABELS_TO_CORRELATE = 2_000  # with no ordered column, a wider table's pairs are screened by their counts
TRIPLE_SCAN_SECONDS = 1.5  # of one core, without a time limit
TRIPLE_SCAN_SHARE_OF_TIME = 0.3
MOST_TRIPLES_TO_FETCH = 300  # from rows that stay out of memory, where each is a pass over them
LONGEST_LIMIT_TO_SUGGEST = 3600  # seconds: nobody waits longer for a step that may find nothing

# How far the search for arrows goes

MOST_COLUMNS_FOR_ARROWS = 5_000  # every pair is held in memory
MOST_PARTNERS = 300  # of a variable, by what they tell of it alone: only those are tried beside its parents
MOST_REMOTE_PARTNERS = 20  # the same, where each try is a query
CYCLES_TO_SHAKE_ORDERS = 6e10  # without a time limit: after so much counting, orders only descend

# What is proven

CERTIFICATE_SECONDS = 150  # a close bound scans every set; past this only the saturated bound is given

# How a time limit is shared

SHARE_TO_CHOOSE_BINS = 0.4
SHARE_TO_VALIDATE = 0.4
SHARE_BEFORE_A_CERTIFICATE = 0.5
SHARE_BEFORE_A_BOOTSTRAP = 0.5
SHARE_BEFORE_A_SLOW_FIT = 0.92  # a shrunk fit is an optimisation of its own
SHARE_TO_FIND_THE_GRAPH = 0.6  # the rest is for its forest

# What is reported

MOST_VISITS_FOR_THOROUGH_TESTS = 4e7  # rows times the conditions' features, over all links: a few seconds
FEWEST_ROWS_TO_COUNT_RANKS = 20_000  # with fewer, a pair's table of ranks is no smaller than its rows
MOST_PAIRS_FOR_EFFECTS = 3e6  # among the members of all links; past this an end's closest neighbours are taken
MOST_CELLS_FOR_UNHELD_LINKS = 3e8  # their number times the forest's: past this, a report leaves out their tables
LEAST_PROBABILITY_TO_KEEP = 0.01  # of a pair that is no link
MOST_CELLS_FOR_EXACT_INFORMATION = 1_000_000  # of a link and its common neighbours; past this their states are drawn

# How a row is explained

MOST_CELLS_TO_EXPLAIN_EXACTLY = 11  # their 2,048 subsets cost about what sampling does
MOST_CELLS_TO_EXPLAIN = 300  # past this the samples below are too few
MOST_SAMPLES_TO_EXPLAIN = 16_384  # unless the user asks for more
EXPLAINING_ROUNDS = (14, 21, 32, 48, 72, 108, 162, 243, 365)  # subsets of each size, by the end of each round
EXPLAINING_TOLERANCE = 0.015  # of the largest part: at this standard error, the worst part is nearly always within 5%
ROUGH_EXPLANATION = 0.025  # past this standard error, a notice says so

_given_up: ContextVar[list[str] | None] = ContextVar("given up", default=None)


def give_up(sentence: str) -> None:
    """Record what a limit made the work leave out, for the model's summary."""
    sentences = _given_up.get()
    if sentences is not None and sentence not in sentences:
        sentences.append(sentence)


@contextmanager
def omissions() -> Iterator[list[str]]:
    """The list of what is given up inside the block. An enclosing block does not hear of it."""
    sentences: list[str] = []
    token = _given_up.set(sentences)
    try:
        yield sentences
    finally:
        _given_up.reset(token)
