"""The stack with every default."""

from pathlib import Path

import monitoring
import permissions
from harness import eventually, expect, typestamp
from stack import Stack, deploy, drain, objects, waiting
from table import Table, document

NOT_PROVOKED = {
    "WritesObserved",
    "DeliveriesObserved",
    *["WritesWithheld", "DeliveriesWithheld", "Reported"],
    *["ambiguous", "undeclared", "key_mismatch", "missing_input", "illegal_key"],
}


def check(template: Path) -> None:
    expect("no deployment goes through without `Writes`", "Writes" in deploy(template, "undecided", {}, status=1))
    stack = Stack(template, "fresh", Writes="on")
    table, search = Table(stack.outputs["Table"]), stack.outputs["SearchQueueUrl"]
    table.put(
        {"PK": "WS#acme", "SK": "META"},
        document("1"),
        document("2", "closed"),
        {"PK": "WS#acme", "SK": "DOC#1#CMT#1"},
        {"PK": "FLEET#port", "SK": "CAR#1", "seats": 7},
        {"PK": "FLEET#port", "SK": "BOAT#1", "length_m": 6},
        {"PK": "STRAY", "SK": "STRAY"},
    )
    types = {"META": "Workspace", "DOC#1": "Document", "DOC#2": "Document", "DOC#1#CMT#1": "Comment"}
    types |= {"CAR#1": "car", "BOAT#1": "boat"}
    eventually("untyped items get their stamps", table.types, types | {"STRAY": None})
    expect("the sparse index holds the open document only", table.indexed(), {"DOC#1"})
    table.patch(document("1"), "status", "closed")
    eventually("a closed document leaves it", table.indexed, set())
    eventually("the seven repairs come back, and are silent", lambda: stack.total("Silent"), 7)
    events = sorted((event["data"]["keys"]["SK"]["S"], event["data"]["op"]) for event in drain(search))
    wanted = [("DOC#1", "insert"), ("DOC#1", "modify"), ("DOC#2", "insert")]
    expect("the search queue has each change of a document once", events, wanted)
    eventually(
        "the example handler books a berth and a bay",
        lambda: sorted(line["booking"] for line in stack.logs("ExampleHandler") if line.get("message") == "booked"),
        ["Berth { metres: 6 }", "ParkingBay { is_large: true }"],
    )
    eventually("and its queue drains", lambda: waiting(stack.outputs["VehiclesQueueUrl"]), 0)
    typestamp("doctor", "--table", table.name)

    table.put({"PK": "WS#acme", "SK": "META"})
    stack.quarantine_a_record()
    quarantined = objects(stack.outputs["Bucket"], "quarantine/")
    expect("an undecodable record goes to the bucket", len(quarantined), 1)
    monitoring.check_alarms(stack, {"LeftOutOfIndex", "WritesPaused", "WritesWithheld", "DeliveriesWithheld"})
    monitoring.check_dashboard(stack, NOT_PROVOKED)
    permissions.check_words(stack)
    permissions.check_deeds(stack)

    eventually("a stamp that a writer removed comes back", lambda: table.types()["META"], "Workspace")
    items = table.items()
    stack.delete()
    expect("deleting the stack keeps the example table's items", table.items(), items)
    expect("and the quarantined record", objects(stack.outputs["Bucket"], "quarantine/"), quarantined)
