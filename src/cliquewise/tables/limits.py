"""The sizes past which a table is refused, and the thresholds that decide how a column is treated."""

from cliquewise.errors import TooLargeError

MAX_COLUMNS = 100_000
MAX_STATES = 65_000
MAX_CELL_LENGTH = 1_000_000

VERY_FEW_VALUES = 10
FEW_VALUES = 20  # a column with more values than this is binned or pooled
DEFAULT_BINS = 5


def are_few_numbers(values: int, rows: float) -> bool:
    """Whether numbers stay labels. Past ten, the table of two such columns must have two rows for each cell.

    With fewer, no score could afford a link between even near copies, such as marks out of 20 in two exams.
    """
    return values <= VERY_FEW_VALUES or (values <= FEW_VALUES and rows >= 2 * values**2)


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise TooLargeError(f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.")


def cell_too_long(where: str) -> TooLargeError:
    return TooLargeError(f"{where} has a cell of more than {MAX_CELL_LENGTH:,} characters, which is the limit.")
