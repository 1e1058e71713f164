"""Tell what kind of data was passed, and open it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from cliquewise.data.dataset import Dataset, table_dataset
from cliquewise.tables.encode import encode_table
from cliquewise.tables.options import TableOptions
from cliquewise.training.from_models import open_marginals, open_model
from cliquewise.training.remote import open_remote_dataset
from cliquewise.training.settings import Settings
from cliquewise.training.sparse import open_sparse

Opener = Callable[[Any, TableOptions, Settings], AbstractContextManager[Dataset] | None]

# Each returns None for data that is not its kind. What none of them takes is a table to read and encode in memory.
OPENERS: list[Opener] = [open_model, open_marginals, open_sparse, open_remote_dataset]


def open_dataset(data: Any, options: TableOptions, settings: Settings) -> AbstractContextManager[Dataset]:
    """Any data, ready to learn from inside the block. Its rows are brought into memory only where that is best."""
    for opener in OPENERS:
        if opened := opener(data, options, settings):
            return opened
    return nullcontext(table_dataset(encode_table(data, options, settings.memory_limit), settings.sample_size))
