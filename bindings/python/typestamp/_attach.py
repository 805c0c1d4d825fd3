"""Hooks into a botocore client, and does what the core says with each write."""

from contextvars import ContextVar
from threading import Lock
from types import EllipsisType
from typing import Any, TypedDict

from botocore.exceptions import ClientError

from . import _core
from ._questions import answer, facts_by_table, facts_of, keep_facts
from ._unprocessed import own_unprocessed
from ._values import Item

OPERATIONS = ["PutItem", "UpdateItem", "BatchWriteItem", "TransactWriteItems"]
AS_IT_IS: tuple[bytes | None, int, int, Item] = (None, 0, 1, {})


class Stats(TypedDict):
    repaired: int
    """Writes that carried a stamp or index keys."""
    read: int
    """Reads of an item, for an input that an update did not give."""
    retried: int
    """Requests that were sent again."""
    left_to_stream: int
    """Writes that were sent as they came, though they may need a repair."""


class _Write:
    """One call of the application's, through all its tries. It is made for each call, so it starts with little."""

    # The request before any edit, once botocore has made it.
    body = b""
    # Of the last step: the edited request, the counts, and the rest.
    edited: bytes | None = None
    repaired, left_to_stream = 0, 1
    step: Item = {}  # noqa: RUF012
    is_planned = False

    def __init__(self, operation: str, call: Item) -> None:
        self.operation, self.call = operation, call


class Attachment:
    """What `Rules.attach` returns."""

    def __init__(self, client: Any, table: str) -> None:
        self._client, self._table = client, table
        self._counts, self._lock = {"repaired": 0, "read": 0, "retried": 0, "left": 0}, Lock()
        self._kept_facts = facts_by_table(client)
        self._is_attached = False
        self._current: ContextVar[_Write | None] = ContextVar("typestamp_write", default=None)
        # The wrapper can try again, and the event has the serialised request.
        self._send = client._make_api_call
        client._make_api_call = self._make_api_call
        for operation in OPERATIONS:
            client.meta.events.register_last(f"before-call.dynamodb.{operation}", self._edit)
        client.meta.events.register_first("after-call.dynamodb.BatchWriteItem", self._give_back_own_items)

    def stats(self) -> Stats:
        counts = self._counts
        return Stats(
            repaired=counts["repaired"], read=counts["read"], retried=counts["retried"], left_to_stream=counts["left"]
        )

    def detach(self) -> None:
        """The hooks stay and do nothing, since others may have wrapped the client after them."""
        self._is_attached = False

    def _follow(self, rules: _core.Rules, time_to_live: str | EllipsisType | None) -> None:
        self._rules, self._keys = rules, rules.call("attributes", None)[1]
        self._declared = {} if time_to_live is ... else {"timeToLive": {"Known": time_to_live}}
        self._is_attached = True

    def _count(self, name: str, number: int) -> None:
        with self._lock:
            self._counts[name] += number

    def _make_api_call(self, operation_name: str, api_params: Item) -> Any:
        if operation_name not in OPERATIONS or not self._is_attached:
            return self._send(operation_name, api_params)
        write = _Write(operation_name, {"table": self._table})
        if "ClientRequestToken" in api_params:
            write.call["hasToken"] = True
        if self._kept_facts or self._declared:
            write.call["facts"] = (facts_of(self._client, self._table) or {}) | self._declared
        token = self._current.set(write)
        try:
            while True:
                try:
                    # botocore leaves a transaction's token in the dict, and each try needs a new one.
                    response = self._send(operation_name, api_params.copy())
                    break
                except ClientError as error:
                    if not write.edited or self._is_the_callers(write, error.response):
                        raise
                self._count("retried", 1)
        finally:
            self._current.reset(token)
        with self._lock:
            self._counts["repaired"] += write.repaired
            self._counts["left"] += write.left_to_stream
        if write.step and "Attributes" in response:
            _hide(response, write.step["hide"])
        return response

    def _is_the_callers(self, write: _Write, response: Any) -> bool:
        reasons = response.get("CancellationReasons")
        failure = {
            "Code": response.get("Error", {}).get("Code"),
            "Item": response.get("Item"),
            "CancellationReasons": reasons,
        }
        self._plan(write, {"state": write.step.get("state"), "failure": failure})
        for position in write.step.get("failWithoutItems", []):
            (reasons[position] if reasons else response).pop("Item", None)
        return "failWithoutItems" in write.step or not write.is_planned

    def _plan(self, write: _Write, news: Item | None) -> None:
        """Whatever goes wrong in planning, the caller's own request still goes."""
        while True:
            try:
                planned = self._rules.write(write.operation, write.body, write.call | news if news else write.call)
            except (TypeError, ValueError):
                planned = AS_IT_IS
            write.is_planned = planned is not AS_IT_IS
            write.edited, write.repaired, write.left_to_stream, step = planned
            write.step = step
            if "facts" in step:
                write.call["facts"] = step["facts"]
                keep_facts(self._client, self._table, step["facts"])
            if "questions" not in step:
                return
            self._count("read", sum(question["operation"] == "GetItem" for question in step["questions"]))
            news = {"state": step["state"], "answers": answer(self._client, step["questions"])}

    def _edit(self, params: Item, **_: object) -> None:
        write = self._current.get()
        if write is None or (write.is_planned and not write.edited):
            return
        # Another table's attachment may have edited the body otherwise by the next try, so each is planned from its own.
        write.body = params["body"]
        # The state has all that the last step knew.
        self._plan(write, {"state": write.step["state"]} if "state" in write.step else None)
        params["body"] = write.edited or write.body

    def _give_back_own_items(self, parsed: Item, **_: object) -> None:
        write = self._current.get()
        if write and write.edited and parsed.get("UnprocessedItems"):
            sent = _core.parameters_of(write.body)["RequestItems"]
            parsed["UnprocessedItems"] = own_unprocessed(parsed["UnprocessedItems"], sent, self._keys)


def _hide(response: Item, names: list[str]) -> None:
    for name in names:
        response["Attributes"].pop(name, None)
    if names and not response["Attributes"]:
        del response["Attributes"]


def attach(rules: _core.Rules, client: Any, table: str, time_to_live: str | EllipsisType | None) -> Attachment:
    by_table: dict[str, Attachment] = vars(client).setdefault("_typestamp_attachments", {})
    if table not in by_table:
        by_table[table] = Attachment(client, table)
    by_table[table]._follow(rules, time_to_live)
    return by_table[table]
