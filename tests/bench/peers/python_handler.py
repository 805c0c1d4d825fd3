"""The benchmark's rules as a Python handler: Powertools batch and boto3, with the calls on a thread pool."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any

import boto3
from aws_lambda_powertools.utilities.batch import BatchProcessor, EventType, process_partial_response
from botocore.config import Config

Json = dict[str, Any]

PARTITION = re.compile("WS#[^#]+")
TYPES = {
    "Workspace": re.compile("META"),
    "Document": re.compile("DOC#[^#]+"),
    "Comment": re.compile("DOC#[^#]+#CMT#[^#]+"),
    "Member": re.compile("USER#[^#]+"),
    "Task": re.compile("TASK#[^#]+"),
}
MANAGED = ["EntityType", "GSI1PK", "GSI1SK"]
GUARDED = [*MANAGED, "status", "updatedAt"]
# More threads only contend for the interpreter's lock.
THREADS = 16

config = Config(max_pool_connections=THREADS, parameter_validation=False)
dynamodb, sqs = boto3.client("dynamodb", config=config), boto3.client("sqs", config=config)
processor, pool = BatchProcessor(EventType.DynamoDBStreams), ThreadPoolExecutor(THREADS)


def classify(item: Json) -> str | None:
    if "EntityType" in item:
        return str(item["EntityType"]["S"])
    matching = (name for name, key in TYPES.items() if key.fullmatch(item["SK"]["S"]))
    return next(matching, None) if PARTITION.fullmatch(item["PK"]["S"]) else None


def plan(item: Json, entity: str) -> Json:
    """Each wrong attribute with its right value, or with none if it must go."""
    wanted: Json = {"EntityType": {"S": entity}}
    if entity == "Document":
        is_indexed = item.get("status") == {"S": "open"} and "updatedAt" in item
        wanted["GSI1PK"], wanted["GSI1SK"] = (item["PK"], item["updatedAt"]) if is_indexed else (None, None)
    return {name: value for name, value in wanted.items() if item.get(name) != value}


def repair(table: str, change: Json, wrong: Json) -> list[str]:
    """Returns the sequence number if the write failed."""
    item = change["NewImage"]
    conditions = [f"#{name}=:seen{name}" if name in item else f"attribute_not_exists(#{name})" for name in GUARDED]
    seen = {f":seen{name}": item[name] for name in GUARDED if name in item}
    clauses = {
        "SET": [f"#{name}=:{name}" for name, value in wrong.items() if value],
        "REMOVE": [f"#{name}" for name, value in wrong.items() if not value],
    }
    try:
        dynamodb.update_item(
            TableName=table,
            Key=change["Keys"],
            UpdateExpression=" ".join(f"{verb} {','.join(parts)}" for verb, parts in clauses.items() if parts),
            ConditionExpression=" AND ".join(["attribute_exists(#PK)", *conditions]),
            ExpressionAttributeNames={f"#{name}": name for name in ["PK", *GUARDED]},
            ExpressionAttributeValues=seen | {f":{name}": value for name, value in wrong.items() if value},
        )
    except dynamodb.exceptions.ConditionalCheckFailedException:
        pass  # The write that won has a record of its own.
    except dynamodb.exceptions.ClientError:
        return [change["SequenceNumber"]]
    return []


def message(record: Json, table: str, entity: str) -> Json:
    change, op = record["dynamodb"], record["eventName"].lower()
    new, old = change.get("NewImage"), change.get("OldImage")
    data = {"table": table, "entity": entity, "op": op, "sequence": change["SequenceNumber"], "keys": change["Keys"]}
    if new and old:
        data["changed"] = sorted(name for name in new | old if name not in MANAGED and new.get(name) != old.get(name))
    event = {
        "specversion": "1.0",
        "id": record["eventID"],
        "source": record["eventSourceARN"],
        "type": f"{entity}.{op}",
        "time": datetime.fromtimestamp(change["ApproximateCreationDateTime"], UTC).isoformat(),
        "data": data | {"new": new, "old": old},
    }
    attributes = {name: {"DataType": "String", "StringValue": data[name]} for name in ["entity", "op"]}
    return {"MessageBody": json.dumps(event, separators=(",", ":")), "MessageAttributes": attributes}


def send(batch: list[tuple[str, Json]]) -> list[str]:
    """Returns the sequence numbers of the entries that failed."""
    entries = [{"Id": str(position), **entry} for position, (_, entry) in enumerate(batch)]
    try:
        sent = sqs.send_message_batch(QueueUrl=os.environ["SEARCH_QUEUE_URL"], Entries=entries)
    except sqs.exceptions.ClientError:
        return [sequence for sequence, _ in batch]
    return [batch[int(entry["Id"])][0] for entry in sent.get("Failed", [])]


def handler(event: Json) -> Json:
    calls, messages = [], []

    def handle_record(record: Any) -> None:
        # The raw images: the data class would convert every value.
        raw = record.raw_event
        change, table = raw["dynamodb"], raw["eventSourceARN"].split("/")[1]
        new, old = change.get("NewImage"), change.get("OldImage")
        entity = classify(new or old)
        if entity and new and (wrong := plan(new, entity)):
            calls.append(pool.submit(repair, table, change, wrong))
        if entity == "Document" and not (new and old and new.get("title") == old.get("title")):
            messages.append((change["SequenceNumber"], message(raw, table, entity)))

    answer = process_partial_response(event, handle_record, processor)
    calls += [pool.submit(send, messages[start : start + 10]) for start in range(0, len(messages), 10)]
    failed = [{"itemIdentifier": sequence} for call in calls for sequence in call.result()]
    return {"batchItemFailures": answer["batchItemFailures"] + failed}
