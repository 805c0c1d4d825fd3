"""Checks that an invocation did the work that its batch calls for, and no other."""

import json
import re

from function import Invocation
from workloads import Batch, Json, stamps, typed


def require(holds: bool, what: str) -> None:
    if not holds:
        raise RuntimeError(f"wrong work: {what}")


def check(batch: Batch, invocation: Invocation) -> None:
    updates = [json.loads(body) for body in invocation.updates]
    events = [json.loads(entry["MessageBody"]) for body in invocation.sends for entry in json.loads(body)["Entries"]]
    to_repair = {record["dynamodb"]["Keys"]["SK"]["S"]: record for record in batch.records if batch.need == "repair"}
    to_send = {record["eventID"]: record for record in batch.records if batch.need == "route"}
    require({update["Key"]["SK"]["S"] for update in updates} == to_repair.keys(), "the items written")
    require(sorted(event["id"] for event in events) == sorted(to_send), "the events sent")
    for update in updates:
        check_update(update, to_repair[update["Key"]["SK"]["S"]]["dynamodb"]["NewImage"])
    for event in events:
        check_event(event, to_send[event["id"]]["dynamodb"])


def check_update(update: Json, image: Json) -> None:
    names, values = update["ExpressionAttributeNames"], update["ExpressionAttributeValues"]
    assigned = re.findall(r"(#\w+) *= *(:\w+)", update["UpdateExpression"])
    wanted = typed(stamps({"PK": image["PK"]["S"]}, "status" in image))["M"]
    require({names[name]: values[value] for name, value in assigned} == wanted, "the attributes set")
    guarded = {names[name] for name in re.findall(r"#\w+", update["ConditionExpression"])}
    require(guarded >= {"PK", "status", *wanted}, "the write's condition")


def check_event(event: Json, change: Json) -> None:
    data = event["data"]
    require((event["specversion"], event["type"], data["changed"]) == ("1.0", "Document.modify", ["title"]), "an event")
    require([data["new"], data["old"]] == [change["NewImage"], change["OldImage"]], "an event's images")
