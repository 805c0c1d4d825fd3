"""With every default, a wrong rule replaces a writer's only copy of a value, and `undo` brings it back from the bucket."""

from pathlib import Path

from emulator import client
from harness import ROOT, eventually, expect, report_of, typestamp
from stack import Stack, objects, waiting
from table import Item, Table, document

# Nobody told the author of these rules that invitations keep their token in `GSI1PK`.
RULES = """
[table]
partition_key = "PK"
sort_key = "SK"
type_field = "EntityType"

[types.Document]
match = { PK = "WS#{workspace}", SK = "DOC#{doc}" }

[[indexes]]
name = "GSI1"
types = ["Document"]
when = { status = "open" }
keys = { GSI1PK = "WS#{workspace}", GSI1SK = "{updatedAt}" }

[[routes]]
name = "search"
to = { sqs = "${QUEUE}" }
"""
INVITATION: Item = document("invited") | {"GSI1PK": "TOKEN#only-copy", "GSI1SK": "INVITATION"}


def check(scratch: Path) -> None:
    table, queue = Table("defaults"), client("sqs").create_queue(QueueName="defaults")["QueueUrl"]
    table.create()
    rules, template = scratch / "defaults.toml", scratch / "defaults/template.yaml"
    rules.write_text(RULES)
    typestamp(
        "synth", "--rules", rules, "--stack", "sam", "--out", template.parent, "--bootstraps", ROOT / "target/lambda"
    )
    parameters = {"TableName": table.name, "StreamArn": table.start_stream(), "Queue": queue}
    stack = Stack(template, "defaults", **parameters, Writes="on")
    bucket = stack.outputs["Bucket"]

    table.put(document("1"))
    eventually("with every default, an item is stamped and indexed", table.indexed, {"DOC#1"})
    table.patch(document("1"), "updatedAt", "2026-02-01")
    eventually("and its key follows a patch", lambda: table.items()["DOC#1"]["GSI1SK"], "2026-02-01")
    expect("which costs no copy", objects(bucket, "journal/"), [])

    table.put(INVITATION)
    eventually("the rule replaces a writer's value", lambda: table.items()["DOC#invited"]["GSI1PK"], "WS#invited")
    expect("after it has stored a copy", len(objects(bucket, "journal/processor/defaults/")), 1)
    eventually("each change is routed", lambda: waiting(queue), 3)

    Stack(template, "defaults", **parameters, Writes="off")
    copies = ["--journal", f"s3://{bucket}/journal/processor/defaults/", "--state", str(scratch / "defaults-undo")]
    report = report_of("undo", "--table", table.name, "--all", *copies)
    expect(
        "undo brings the value back from the bucket",
        (report["restored"], table.items()["DOC#invited"]),
        (1, INVITATION),
    )
    stack.delete()
