"""The flags that say a file holds baskets."""

from dataclasses import dataclass
from typing import Any

from cyclopts import Group, Parameter

import cliquewise as cw

_READING = ("encoding", "separator", "header", "skip", "sheet")


@Parameter(name="*", group=Group("Baskets", sort_key=13), show_default=False, negative_none=())
@dataclass(frozen=True, kw_only=True)
class BasketFlags:
    baskets: bool = False
    """The file has a basket of items on each line."""
    basket: str | None = None
    """In a long table, the column that names the basket."""
    item: str | None = None
    """In a long table, the column that names the item."""

    def resolve(self, data: Any, options: Any, always: bool = False) -> tuple[Any, Any]:
        """The data, and the options that still apply to it."""
        if not (always or self.baskets or self.basket or self.item):
            return data, options
        reading = {name: options[name] for name in _READING if name in options}
        rest = {name: value for name, value in options.items() if name not in reading}
        return cw.baskets(data, basket=self.basket, item=self.item, **reading), rest
