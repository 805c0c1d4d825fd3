"""What an event says of its item, and a loop that reads a queue. Both subscribers use these."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from urllib.parse import urlparse

import boto3


@dataclass(frozen=True)
class Version:
    key: str
    sequence: int
    """Of two versions of one item, the higher is the later. A seeded one has 0."""
    item: dict[str, Any] | None
    """None if the item is deleted, or has left the route."""
    captures: dict[str, str]


def version_of(body: str | bytes) -> Version:
    event = json.loads(body, parse_float=Decimal)
    if "dataref" in event:
        address = urlparse(event["dataref"])
        return version_of(boto3.client("s3").get_object(Bucket=address.netloc, Key=address.path[1:])["Body"].read())
    data = event["data"]
    item = None if "new" in data.get("outside", []) else data.get("new")
    return Version(json.dumps(data["keys"], sort_keys=True, default=str), int(data["sequence"]), item, data["captures"])


def drain(queue: str, apply: Callable[[Version], None]) -> None:
    """A message is deleted only once it is applied, so a crash repeats it."""
    sqs = boto3.client("sqs")
    while messages := sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10, WaitTimeSeconds=1).get("Messages"):
        for message in messages:
            apply(version_of(message["Body"]))
            sqs.delete_message(QueueUrl=queue, ReceiptHandle=message["ReceiptHandle"])
