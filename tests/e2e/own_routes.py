"""The steps of docs/deploy.md for a route of one's own, for each kind of target, in a copy of the project."""

import io
import json
import zipfile
from pathlib import Path

from build import build, copy_project
from emulator import ACCOUNT, REGION, client
from harness import ROOT, eventually, expect
from roles import create_lambda_role
from stack import Stack, waiting
from table import Table, document

RULES = """
[table]
partition_key = "PK"
sort_key = "SK"
type_field = "EntityType"

[types.Page]
match = { PK = "WS#{workspace}", SK = "DOC#{doc}" }
"""


def create_targets() -> list[tuple[str, str, list[str], str]]:
    """Each one's kind, address, actions and ARN."""
    queue = client("sqs").create_queue(QueueName="own")["QueueUrl"]
    topic = client("sns").create_topic(Name="own")["TopicArn"]
    bus = client("events").create_event_bus(Name="own")["EventBusArn"]
    code = io.BytesIO()
    with zipfile.ZipFile(code, "w") as archive:
        archive.writestr("index.py", "def handler(event, context):\n    return None\n")
    function = client("lambda").create_function(
        FunctionName="own",
        Runtime="python3.12",
        Handler="index.handler",
        Role=create_lambda_role("own"),
        Code={"ZipFile": code.getvalue()},
        Timeout=30,
    )["FunctionArn"]
    return [
        ("sqs", queue, ["sqs:SendMessage"], f"arn:aws:sqs:{REGION}:{ACCOUNT}:own"),
        ("sns", topic, ["sns:Publish"], topic),
        ("eventbridge", "own", ["events:DescribeEventBus", "events:PutEvents"], bus),
        ("lambda", function, ["lambda:InvokeFunction"], function),
    ]


def insert(text: str, before: str, line: str) -> str:
    [marked] = [each for each in text.splitlines() if each.strip() == before]
    return text.replace(marked, marked.replace(before, line) + "\n" + marked)


def check(scratch: Path) -> None:
    template, rules, targets = (ROOT / "template.yaml").read_text(), RULES, create_targets()
    for kind, address, actions, arn in targets:
        variable = f"OWN_{kind.upper()}"
        rules += f'\n[[routes]]\nname = "{kind}"\ntypes = ["Page"]\nto = {{ {kind} = "${{{variable}}}" }}\n'
        template = insert(template, "# Your routes' variables go here.", f"{variable}: {address}")
        statement = json.dumps({"Effect": "Allow", "Action": actions, "Resource": arn})
        template = insert(template, "# Your routes' permissions go here.", f"- {statement}")

    project = copy_project(scratch / "project", template, rules)
    stack = Stack(build(project / "build", cargo="true", project=project), "own", Examples="false", Writes="on")
    examples = [name for name in stack.ids if "Queue" in name or "ExampleHandler" in name]
    expect("Examples=false leaves out the queues and the handler", examples, [])

    table = Table(stack.outputs["Table"])
    table.put(document("1"))
    eventually("the same bootstrap follows other rules", table.types, {"DOC#1": "Page"})
    eventually(
        "a queue, a topic, a bus and a function of one's own each accept the event",
        lambda: {line["Route"] for line in stack.logs("Processor") if "Route" in line and line.get("Deliveries")},
        {kind for kind, *_ in targets},
    )
    expect("and the queue holds it", waiting(targets[0][1]), 1)
    stack.delete()
