"""From a folder with nothing but the rules to a running stack, in each way of deploying."""

import json
from pathlib import Path
from typing import Any

from deployed import Deployed
from emulator import ACCOUNT, REGION, client
from harness import eventually, expect
from permissions import check_on_failure_grant
from release import Release
from roles import add_translations, granted
from stack import restate_numbers, waiting
from table import Table, document
from ways import Way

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
name = "billing"
to = { sqs = "${BILLING_QUEUE_URL}" }

[[routes]]
name = "audit"
to = { eventbridge = "${AUDIT_BUS}" }

[[routes]]
name = "changes"
to = { kinesis = "${CHANGES}" }
"""


def listen_to_bus(name: str) -> str:
    queue = client("sqs").create_queue(QueueName=f"{name}-from-bus")["QueueUrl"]
    client("events").put_rule(Name="all", EventBusName=f"{name}-bus", EventPattern='{"source":["typestamp"]}')
    target = {"Id": "1", "Arn": f"arn:aws:sqs:{REGION}:{ACCOUNT}:{name}-from-bus"}
    client("events").put_targets(Rule="all", EventBusName=f"{name}-bus", Targets=[target])
    return str(queue)


def records_in(stream: str) -> int:
    kinesis = client("kinesis")
    start = kinesis.get_shard_iterator(
        StreamName=stream, ShardId="shardId-000000000000", ShardIteratorType="TRIM_HORIZON"
    )
    return len(kinesis.get_records(ShardIterator=start["ShardIterator"])["Records"])


def deploy(way: Way, writes: str) -> Deployed:
    way.deploy(writes)
    deployed = Deployed(way.name)
    add_translations(deployed.role)
    add_translations(deployed.backfill["Role"].rsplit("/", 1)[1])
    restate_numbers(deployed.mapping["UUID"])
    return Deployed(way.name)


def check_way(kind: type[Way], release: Release, folder: Path) -> dict[str, Any]:
    name, table = kind.name, Table(f"{kind.name}-table")
    table.create()
    table.start_stream()
    folder.mkdir()
    (folder / "typestamp.toml").write_text(RULES)
    way = kind(release, folder, table)

    first = deploy(way, "off")
    variables = first.processor["Environment"]["Variables"]
    expect(
        f"{kind.__name__} deploys, with writes off as told, and routes on",
        [variables["TYPESTAMP_WRITES"], variables["TYPESTAMP_ROUTES"]],
        ["off", "on"],
    )
    check_on_failure_grant(first.role, first.bucket)
    sends = {
        (action, on.rsplit(":", 1)[1])
        for action, on in granted(first.role)
        if action.startswith(("sqs", "kinesis", "events:Put"))
    }
    least = {("sqs:SendMessage", f"{name}-queue"), ("events:PutEvents", f"event-bus/{name}-bus")}
    expect(
        "each route has its permission, and no more", sends, least | {("kinesis:PutRecords", f"stream/{name}-stream")}
    )

    (folder / "typestamp.toml").write_text(RULES + '[types.Task]\nmatch = { SK = "TASK#{task}" }\n')
    second = deploy(way, "on")
    expect(
        "new rules keep the bucket and the mapping",
        (second.bucket, second.mapping["UUID"]),
        (first.bucket, first.mapping["UUID"]),
    )
    queues = [client("sqs").get_queue_url(QueueName=f"{name}-queue")["QueueUrl"], listen_to_bus(name)]
    table.put(document("1"), {"PK": "WS#1", "SK": "TASK#1"})
    eventually("items are stamped by the new rules", table.types, {"DOC#1": "Document", "TASK#1": "Task"})
    expect("and indexed", table.indexed(), {"DOC#1"})
    eventually("and reach all three targets", lambda: [*map(waiting, queues), records_in(f"{name}-stream")], [2, 2, 2])
    checks = json.loads(release.run("typestamp", "doctor", "--table", table.name, "--json", cwd=folder))["checks"]
    expect("doctor finds nothing", [check for check in checks if check["status"] != "ok"], [])
    return second.parts()


def check(scratch: Path, release: Release, ways: list[type[Way]]) -> None:
    first, *others = [check_way(kind, release, scratch / kind.name) for kind in ways]
    expect("the stack has eleven alarms", len(first["alarms"]), 11)
    for kind, other in zip(ways[1:], others, strict=True):
        for part, wanted in first.items():
            expect(f"{kind.__name__} and {ways[0].__name__} deploy the same {part}", other[part], wanted)
