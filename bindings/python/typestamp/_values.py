"""Between plain values, as boto3's resource has them, and DynamoDB's."""

import math
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any

from boto3.dynamodb.types import TypeDeserializer, TypeSerializer

from ._errors import QueryError

Item = dict[str, Any]

_serializer, _deserializer = TypeSerializer(), TypeDeserializer()


def to_typed(item: Mapping[str, Any]) -> Item:
    return {name: _serializer.serialize(value) for name, value in item.items()}


def to_plain(item: Item) -> Item:
    return {name: _deserializer.deserialize(value) for name, value in item.items()}


def _as_storable(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float):
        return Decimal(str(value))
    if isinstance(value, Mapping):
        return {name: _as_storable(member) for name, member in value.items()}
    return [_as_storable(each) for each in value] if isinstance(value, list | tuple | set | frozenset) else value


def inputs_to_typed(inputs: Mapping[str, Any]) -> Item:
    """`where` and a key's inputs may also have floats and dates."""
    return to_typed({name: _as_storable(value) for name, value in inputs.items()})


def as_limit(given: object) -> int | None:
    """A number that came from boto3 is a Decimal."""
    if given is None:
        return None
    if isinstance(given, int | float | Decimal) and math.isfinite(given) and given == int(given) >= 0:
        return int(given)
    raise QueryError("`limit` must be a whole number; leave it out to read everything")
