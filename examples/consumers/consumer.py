"""A Lambda handler for the queue of the route `closed`."""

import json
from typing import Any, assert_never
from urllib.parse import urlparse

import boto3

from events import Change, TypestampEvent, to_event

s3 = boto3.client("s3")


def whole(event: TypestampEvent) -> TypestampEvent:
    if "dataref" not in event:
        return event
    address = urlparse(event["dataref"])
    return to_event(json.load(s3.get_object(Bucket=address.netloc, Key=address.path[1:])["Body"]))


def describe(change: Change) -> str:
    match change["entity"]:
        case "Ticket":
            return f"{change['captures']['ticket']} closed, with {len(change['new']['text']['S'])} characters"
        case None:
            return "an item that has left these types"
        case _:
            assert_never(change)


def handler(batch: dict[str, Any], _context: object) -> None:
    for message in batch["Records"]:
        event = whole(to_event(json.loads(message["body"])))
        print(describe(event["data"]))
