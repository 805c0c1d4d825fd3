"""Hooks into a botocore client, and does what the core says with each write."""

from contextvars import ContextVar
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, TypedDict

from botocore.exceptions import ClientError

from . import _core
from ._planners import Planners
from ._questions import answer, facts_by_table, facts_of, keep_facts
from ._unprocessed import own_unprocessed
from ._values import Item

OPERATIONS = ["PutItem", "UpdateItem", "BatchWriteItem", "TransactWriteItems"]
# Any edited body, the counts of writes that are repaired and left, and the core's step if that has more to say.
Planned = tuple[bytes | None, int, int, Item | None]
AS_IT_IS: Planned = (None, 0, 1, None)


class Stats(TypedDict):
    repaired: int
    """Writes that carried a stamp or index keys."""
    read: int
    """Reads of an item, for an input that an update did not give."""
    retried: int
    """Requests that were sent again."""
    left_to_stream: int
    """Writes that were sent as they came, though they may need a repair."""


@dataclass(slots=True)
class _Write:
    """One call of the application's, through all its tries."""

    operation: str
    planners: Planners
    planner: _core.Planner
    # What the core must be told beside the request: that it has the caller's token, and the last step's state.
    context: Item | None
    # The request before any edit, once botocore has made it.
    body: bytes = b""
    planned: Planned | None = None


class Attachment:
    """What `Rules.attach` returns."""

    def __init__(self, client: Any, table: str) -> None:
        self._client, self._table = client, table
        # CPython switches threads only at calls and loops, so adding to one of these needs no lock.
        self._repaired = self._read = self._retried = self._left_to_stream = 0
        self._kept_facts = facts_by_table(client)
        self._planners: Planners | None = None
        self._current: ContextVar[_Write | None] = ContextVar("typestamp_write", default=None)
        # The wrapper can try again, and the event has the serialised request.
        self._send = client._make_api_call
        client._make_api_call = self._make_api_call
        for operation in OPERATIONS:
            client.meta.events.register_last(f"before-call.dynamodb.{operation}", self._edit)
        client.meta.events.register_first("after-call.dynamodb.BatchWriteItem", self._give_back_own_items)

    def stats(self) -> Stats:
        return Stats(
            repaired=self._repaired, read=self._read, retried=self._retried, left_to_stream=self._left_to_stream
        )

    def detach(self) -> None:
        """The hooks stay and do nothing, since others may have wrapped the client after them."""
        self._planners = None

    def _make_api_call(self, operation_name: str, api_params: Item) -> Any:
        planners = self._planners
        if operation_name not in OPERATIONS or not planners:
            return self._send(operation_name, api_params)
        planner = planners.knowing(facts_of(self._client, self._table) if self._kept_facts else None)
        write = _Write(
            operation_name, planners, planner, {"hasToken": True} if "ClientRequestToken" in api_params else None
        )
        token = self._current.set(write)
        try:
            while True:
                try:
                    # botocore leaves a transaction's token in the dict, and each try needs a new one.
                    response = self._send(operation_name, api_params.copy())
                    break
                except ClientError as error:
                    if not _is_edited(write) or self._is_the_callers(write, error.response):
                        raise
                self._retried += 1
        finally:
            self._current.reset(token)
        _, repaired, left_to_stream, step = write.planned or AS_IT_IS
        self._repaired += repaired
        self._left_to_stream += left_to_stream
        if step and "Attributes" in response:
            _hide(response, step["hide"])
        return response

    def _is_the_callers(self, write: _Write, response: Any) -> bool:
        reasons = response.get("CancellationReasons")
        failure = {
            "Code": response.get("Error", {}).get("Code"),
            "Item": response.get("Item"),
            "CancellationReasons": reasons,
        }
        planned = self._plan(write, (write.context or {}) | {"failure": failure})
        *_, step = planned
        without_items = (step or {}).get("failWithoutItems")
        for position in without_items or []:
            (reasons[position] if reasons else response).pop("Item", None)
        return without_items is not None or planned is AS_IT_IS

    def _plan(self, write: _Write, context: Item | None) -> Planned:
        """Whatever goes wrong in planning, the caller's own request still goes."""
        try:
            write.planned = write.planner.plan(write.operation, write.body, context)
        except (TypeError, ValueError):
            write.planned = AS_IT_IS
        _, _, _, step = write.planned
        if not step:
            return write.planned
        # The state has all that this step knew.
        write.context = (write.context or {}) | {"state": step.get("state")}
        if "facts" in step:
            keep_facts(self._client, self._table, step["facts"])
            write.planner = write.planners.knowing(step["facts"])
        if "questions" not in step:
            return write.planned
        reads = sum(question["operation"] == "GetItem" for question in step["questions"])
        self._read += reads
        return self._plan(write, write.context | {"answers": answer(self._client, step["questions"])})

    def _edit(self, params: Item, **_: object) -> None:
        write = self._current.get()
        if write is None or (write.planned and not _is_edited(write)):
            return
        # Another table's attachment may have edited the body otherwise by the next try, so each is planned from its own.
        write.body = params["body"]
        params["body"] = self._plan(write, write.context)[0] or write.body

    def _give_back_own_items(self, parsed: Item, **_: object) -> None:
        write = self._current.get()
        if write and _is_edited(write) and parsed.get("UnprocessedItems"):
            sent = _core.parameters_of(write.body)["RequestItems"]
            parsed["UnprocessedItems"] = own_unprocessed(parsed["UnprocessedItems"], sent, write.planners.keys)


def _is_edited(write: _Write) -> bool:
    return bool(write.planned and write.planned[0])


def _hide(response: Item, names: list[str]) -> None:
    for name in names:
        response["Attributes"].pop(name, None)
    if names and not response["Attributes"]:
        del response["Attributes"]


def attach(rules: _core.Rules, client: Any, table: str, time_to_live: str | EllipsisType | None) -> Attachment:
    planners = Planners(rules, table, time_to_live)
    by_table: dict[str, Attachment] = vars(client).setdefault("_typestamp_attachments", {})
    if table not in by_table:
        by_table[table] = Attachment(client, table)
    by_table[table]._planners = planners
    return by_table[table]
