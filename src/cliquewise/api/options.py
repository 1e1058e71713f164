"""Sort a call's keywords into those of the search and those for reading a table."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from cliquewise.errors import not_found
from cliquewise.tables.options import TableOptions
from cliquewise.training.settings import Settings, search_options

__all__ = ["NOT_FOR_A_SWEEP", "NOT_FOR_DIFFERENCES", "search_options", "split_options"]

_ONLY_FOR_LEARN = ("validation", "certify", "samples", "sample_size", "start", "arrows", "tiers")
NOT_FOR_A_SWEEP = ("treewidth", *_ONLY_FOR_LEARN)
NOT_FOR_DIFFERENCES = ("bootstrap", "smoothing", *_ONLY_FOR_LEARN)


def split_options(options: Mapping[str, Any], others: Sequence[str] = ()) -> tuple[Settings, TableOptions]:
    """`others` are the function's own keywords, which a mistyped one may have meant."""
    searching = search_options()
    for name in options:
        if name not in searching and name not in TableOptions.__annotations__:
            raise not_found("There is no option", name, [*others, *searching, *TableOptions.__annotations__])
    settings = Settings.of(**{name: value for name, value in options.items() if name in searching})
    return settings, cast(TableOptions, {name: value for name, value in options.items() if name not in searching})
