"""The stack beside a table that already holds items: watch, switch on, backfill, remove."""

import json
from pathlib import Path
from typing import Any

import backfill
import monitoring
import permissions
from emulator import client
from harness import eventually, expect, typestamp
from stack import Stack, deploy, drain, waiting
from table import Table, document

OLD_ITEMS = 240


def doubts(table: Table) -> list[dict[str, Any]]:
    checks = json.loads(typestamp("doctor", "--table", table.name, "--json"))["checks"]
    return [check for check in checks if check["status"] != "ok"]


def warnings(table: Table) -> list[str]:
    return [check["detail"] for check in doubts(table) if not check.get("keys")]


def items_shown(table: Table) -> dict[str, bool]:
    """By trouble, whether `doctor` shows the one item that was written."""
    found = [check for check in doubts(table) if check.get("keys")]
    return {check["detail"].split(",")[0]: "DOC#watched" in json.dumps(check["keys"]) for check in found}


def check_mapping(stack: Stack) -> None:
    mapping = client("lambda").get_event_source_mapping(UUID=stack.ids["StreamMapping"])
    wanted = {
        "StartingPosition": "TRIM_HORIZON",
        "FunctionResponseTypes": ["ReportBatchItemFailures"],
        "MaximumRecordAgeInSeconds": 72000,
        "DestinationConfig": {"OnFailure": {"Destination": f"arn:aws:s3:::{stack.outputs['Bucket']}"}},
        "BatchSize": 50,
        "MaximumBatchingWindowInSeconds": 2,
        "ParallelizationFactor": 3,
    }
    expect("the mapping has its safeguards and the parameters", {name: mapping.get(name) for name in wanted}, wanted)


def check(template: Path) -> None:
    table = Table("existing")
    table.create()
    table.put(*[document(f"old{n}", "closed" if n % 2 else "open") for n in range(OLD_ITEMS)])
    refusal = deploy(template, "half", {"TableName": table.name, "Writes": "off"}, status=1)
    expect("a table without its stream is refused", "Give StreamArn" in " ".join(refusal.split()))

    topic = client("sns").create_topic(Name="alarms")["TopicArn"]
    parameters = {"TableName": table.name, "StreamArn": table.start_stream(), "AlarmTopicArn": topic}
    parameters |= {"BatchSize": "50", "BatchWindowSeconds": "2", "ParallelizationFactor": "3"}
    stack = Stack(template, "attached", **parameters, Writes="off", Routes="off")
    search = stack.outputs["SearchQueueUrl"]
    expect("attached, the stack creates no table", "ExampleTable" not in stack.ids)
    check_mapping(stack)
    actions = [alarm["AlarmActions"] for alarm in monitoring.alarms(stack)]
    expect("every alarm goes to the topic", actions, [[topic]] * 11)
    monitoring.check_stopped_mapping_alarm(stack)
    permissions.check_words(stack)

    before = table.items()
    table.put(document("watched"))
    eventually(
        "it counts the repair and the event that it withholds",
        lambda: [stack.total("WritesWithheld"), stack.total("DeliveriesWithheld")],
        [1, 1],
    )
    monitoring.check_alarms(stack, {"LeftOutOfIndex", "WritesPaused", "Quarantined", "unknown", "contested"})
    expect("and changes nothing", (table.items(), waiting(search)), (before | {"DOC#watched": document("watched")}, 0))
    off = [f"{switch} are off: it only counts them" for switch in ["writes", "routes"]]
    expect("doctor says that both are off", warnings(table), off)
    expect("and shows the item", items_shown(table), {"repair_withheld": True, "event_withheld": True})

    stack = Stack(template, "attached", **parameters, Writes="on", Routes="on")
    expect("switched on, doctor finds nothing new", warnings(table), [])
    table.put(document("live"))
    eventually("a new item is repaired, and no old one", table.indexed, {"DOC#live"})

    backfill.check_other_rules(table, template.parent)
    backfill.check(stack, table, OLD_ITEMS + 1)
    open_ones = {key for key, item in table.items().items() if item["status"] == "open"}
    expect("the index holds the open documents", table.indexed(), open_ones)
    eventually("every repair comes back, and is silent", lambda: stack.total("Silent"), OLD_ITEMS + 2)
    expect("subscribers hear of the new item only", [e["data"]["keys"]["SK"]["S"] for e in drain(search)], ["DOC#live"])

    items = table.items()
    stack.delete()
    expect("deleting the stack keeps the table's items", table.items(), items)
    expect("and the bucket", stack.outputs["Bucket"] in [b["Name"] for b in client("s3").list_buckets()["Buckets"]])
    expect("but no function", client("lambda").list_functions()["Functions"], [])
