"""Write and query a DynamoDB single table by the rules of typestamp."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from types import EllipsisType
from typing import Any, TypeVar

from . import _core
from ._attach import Attachment, Stats, attach
from ._errors import CursorError, QueryError, RulesError
from ._questions import answer, client_and_table, facts_of, keep_facts
from ._values import Item, as_limit, inputs_to_typed, to_plain, to_typed

__all__ = [
    "Attachment",
    "BaseRules",
    "CursorError",
    "Item",
    "Numeric",
    "Page",
    "QueryError",
    "Rules",
    "RulesError",
    "Scalar",
    "Stats",
    "Time",
]

Numeric = int | float | Decimal
Time = str | Numeric | date
Scalar = Time | bool | bytes

_Self = TypeVar("_Self", bound="BaseRules")


@dataclass(frozen=True)
class Page:
    items: list[Item]
    cursor: str | None
    """For the next page. None at the end."""


class BaseRules:
    """All of `Rules` but `key` and `query`, which a generated module types more strictly."""

    def __init__(self, compiled: _core.Rules) -> None:
        self._compiled = compiled

    @classmethod
    def parse(cls: type[_Self], text: str) -> _Self:
        """Takes the text of a rules file, and raises a `RulesError` where `typestamp check` would refuse it."""
        return cls(_core.Rules(text))

    def attach(
        self, client: Any, *, table: str | None = None, time_to_live: str | EllipsisType | None = ...
    ) -> Attachment:
        """From now on, each write through this client already has its stamp and index keys.

        `client` is a boto3 client, resource or Table, or a PynamoDB Model or Connection. Attaching twice is attaching once.
        `time_to_live` is the table's attribute for that, or None. Without it, the table is asked before a number is written.
        """
        return attach(self._compiled, *client_and_table(client, table), time_to_live)

    def classify(self, item: Mapping[str, Any]) -> str | None:
        """The item's type, stored or not. None if no type fits it, several do, or the rules ignore it."""
        name: str | None = self._compiled.call("classify", to_typed(item))
        return name

    def repair(self, item: Mapping[str, Any]) -> Item:
        """A new item, as the processor would leave this one. Give it the whole item."""
        to_set, to_remove = self._compiled.call("repair", to_typed(item))
        return {name: value for name, value in item.items() if name not in to_remove} | to_plain(to_set)


class Rules(BaseRules):
    """A rules file, checked and compiled. Threads can share it."""

    def key(self, type: str, inputs: Mapping[str, Any] | None = None, /, **more: Any) -> Item:
        """An item's table key, from the captures of its type's `match`."""
        return to_plain(self._compiled.call("key", [type, inputs_to_typed({**(inputs or {}), **more})]))

    def query(
        self,
        client: Any,
        *,
        table: str | None = None,
        type: str,
        index: str | None = None,
        where: Mapping[str, Scalar | Mapping[str, Scalar | Sequence[Scalar]]] | None = None,
        reverse: bool = False,
        limit: int | None = None,
        cursor: str | None = None,
    ) -> Page:
        """The items of one type that meet `where`, in the order of the index's sort key. It never scans."""
        client, table = client_and_table(client, table)
        limit = as_limit(limit)
        if cursor is not None and not (isinstance(cursor, str) and cursor.isascii()):
            raise CursorError("the cursor is damaged; pass it on just as the query gave it, or start without one")
        options = {"table": table, "type": type, "index": index, "reverse": reverse, "limit": limit, "cursor": cursor}
        query = _core.Query(options | {"where": inputs_to_typed(where or {}), "facts": facts_of(client, table)})
        step = query.step(self._compiled, [])
        while True:
            if "facts" in step:
                keep_facts(client, table, step["facts"])
            if not step["questions"]:
                return Page([to_plain(item) for item in step["items"]], step["cursor"])
            step = query.step(self._compiled, answer(client, step["questions"]))
