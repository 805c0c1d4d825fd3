"""One wrong rule is deployed beside right ones, and undone while a writer writes and a reader queries the right index."""

import random
import threading
from pathlib import Path

from emulator import client
from harness import ROOT, eventually, expect, report_of, typestamp
from stack import Stack
from table import Item, Table

DOCUMENTS = 40
CORRECTED = """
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
keys = { GSI1PK = "OPEN", GSI1SK = "{updatedAt}" }
"""
WRONG = f"""{CORRECTED}
[[indexes]]
name = "GSI2"
types = ["Document"]
keys = {{ GSI2PK = "WRONG", GSI2SK = "{{updatedAt}}" }}
"""


def document(number: int) -> Item:
    """The application keeps GSI2 itself."""
    own = {"GSI2PK": f"OWNER#{number}", "GSI2SK": "own"}
    return {"PK": f"WS#{number}", "SK": f"DOC#{number}", "status": "open", "updatedAt": "0", **own}


class Application(threading.Thread):
    """Patches the input of both indexes, and counts the open documents after each patch."""

    def __init__(self, table: Table) -> None:
        super().__init__(daemon=True)
        self.table = table
        self.counts: list[int] = []
        self.is_over = threading.Event()

    def open_documents(self) -> int:
        found = client("dynamodb").query(
            TableName=self.table.name,
            IndexName="GSI1",
            KeyConditionExpression="GSI1PK = :open",
            ExpressionAttributeValues={":open": {"S": "OPEN"}},
        )
        return int(found["Count"])

    def run(self) -> None:
        chance = random.Random(1)
        while not self.is_over.wait(0.05):
            self.table.patch(document(chance.randrange(DOCUMENTS)), "updatedAt", str(len(self.counts) + 1))
            self.counts.append(self.open_documents())


def check(scratch: Path) -> None:
    table, rules, template = Table("partly"), scratch / "partly.toml", scratch / "partly/template.yaml"
    table.create(indexes=("GSI1", "GSI2"))
    rules.write_text(WRONG)
    typestamp(
        "synth", "--rules", rules, "--stack", "sam", "--out", template.parent, "--bootstraps", ROOT / "target/lambda"
    )
    parameters = {"TableName": table.name, "StreamArn": table.start_stream()}
    Stack(template, "partly", **parameters, Writes="on")
    table.put(*map(document, range(DOCUMENTS)))
    application = Application(table)
    eventually("the right rule fills its index", application.open_documents, DOCUMENTS)
    expect(
        "and the wrong one replaces the writer's keys", {item["GSI2PK"] for item in table.items().values()}, {"WRONG"}
    )

    application.start()
    stack = Stack(template, "partly", **parameters, Writes="off")
    eventually("with writes off, right keys go stale", lambda: stack.total("WritesWithheld") > 0)
    rules.write_text(CORRECTED)
    before = len(application.counts)
    report = report_of(
        "undo", "--table", table.name, "--stream", "--corrected", rules, "--state", scratch / "partly-undo"
    )
    during = len(application.counts) - before
    application.is_over.set()
    application.join()

    expect(
        "undo asks the processor for the wrong rules, and skips nothing",
        (report["skipped"], report["not_seen"]),
        ({}, []),
    )
    found = {key: (item["GSI2PK"], item["GSI2SK"], item["EntityType"]) for key, item in table.items().items()}
    wanted = {f"DOC#{number}": (f"OWNER#{number}", "own", "Document") for number in range(DOCUMENTS)}
    expect("the writer's keys are back, and the right stamps stay", found, wanted)
    expect(
        f"no Query on the right index lost an item, {during} of them during the undo",
        (during > 0, set(application.counts)),
        (True, {DOCUMENTS}),
    )
    stack.delete()
