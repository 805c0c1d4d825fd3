"""Finds the botocore client behind what a user has, and makes the reads that the core asks for."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from botocore.client import BaseClient
from botocore.exceptions import BotoCoreError, ClientError

from ._values import Item

# botocore's default pool has as many connections.
READS_AT_ONCE = 10


def client_and_table(target: Any, table: str | None) -> tuple[Any, str]:
    """A boto3 Table and a PynamoDB Model know their table."""
    if hasattr(target, "_get_connection"):
        table, target = table or target.Meta.table_name, target._get_connection()
    target = getattr(target, "connection", target)
    if hasattr(getattr(target, "meta", None), "client"):
        table, target = table or getattr(target, "name", None), target.meta.client
    client = target if isinstance(target, BaseClient) else getattr(target, "client", None)
    if not isinstance(client, BaseClient) or client.meta.service_model.service_name != "dynamodb":
        raise TypeError("give a boto3 client, resource or Table for DynamoDB, or a PynamoDB Model or Connection")
    if not isinstance(table, str) or not table:
        raise TypeError('give the name of the table, as in table="app"')
    return client, table


@dataclass
class _OwnCall:
    request: Item
    answer: Item = field(default_factory=dict)


# A resource's client takes and gives plain values. So our typed ones go in behind its marshalling, and come out before it.
_own_call: ContextVar[_OwnCall | None] = ContextVar("typestamp_own_call", default=None)


def _put_request_in(params: Item, **_: object) -> None:
    if call := _own_call.get():
        params.update(call.request)


def _take_answer_out(parsed: Item, **_: object) -> None:
    if call := _own_call.get():
        call.answer = dict(parsed)
        for name in ["Item", "Items", "LastEvaluatedKey"]:
            parsed.pop(name, None)


def _ask(client: Any, question: Item) -> Item | None:
    call = _OwnCall(question["request"])
    token = _own_call.set(call)
    try:
        client._make_api_call(question["operation"], {"TableName": call.request["TableName"]})
    except (BotoCoreError, ClientError):
        if question["mayFail"]:
            return None
        raise
    finally:
        _own_call.reset(token)
    return call.answer


def answer(client: Any, questions: list[Item]) -> list[Item | None]:
    events = client.meta.events
    events.register_last("before-parameter-build.dynamodb", _put_request_in, unique_id="typestamp-request")
    events.register_first("after-call.dynamodb", _take_answer_out, unique_id="typestamp-answer")
    if len(questions) == 1:
        return [_ask(client, questions[0])]
    with ThreadPoolExecutor(READS_AT_ONCE) as pool:
        return list(pool.map(lambda question: _ask(client, question), questions))


# By client and table: what the table has said of itself, and until when that is trusted.
_kept: WeakKeyDictionary[Any, dict[str, tuple[Item, float]]] = WeakKeyDictionary()


def facts_by_table(client: Any) -> dict[str, tuple[Item, float]]:
    return _kept.setdefault(client, {})


def facts_of(client: Any, table: str) -> Item | None:
    kept = facts_by_table(client).get(table)
    return kept[0] if kept and kept[1] > time.monotonic() else None


def keep_facts(client: Any, table: str, facts: Item) -> None:
    facts_by_table(client)[table] = (facts, time.monotonic() + facts["seconds"])
