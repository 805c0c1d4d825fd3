"""The cookbook's way to change a live index's key format, under a running writer, while a reader checks each Query."""

import random
import threading
from pathlib import Path

from emulator import client
from harness import ROOT, Failure, eventually, expect, passed, report_of, typestamp
from stack import Stack
from table import Item, Table, key_schema

DOCUMENTS = 40
BOTH = (ROOT / "examples/new-key-format.toml").read_text().split("[[examples]]")[0]
BEFORE = BOTH[: BOTH.rindex("[[indexes]]")]
RETIRED = BOTH.replace('name = "GSI1"', 'name = "GSI1"\nretire = true')
AFTER = BOTH[: BOTH.index("[[indexes]]")] + BOTH[BOTH.rindex("[[indexes]]") :]
PARTITIONS = {"GSI1": "WS#acme", "GSI2": "OPEN#acme"}


def document(number: int) -> Item:
    status = "closed" if number % 4 == 3 else "open"
    return {"PK": "WS#acme", "SK": f"DOC#{number}", "status": status, "updatedAt": "0"}


OPEN = sorted(str(item["SK"]) for item in map(document, range(DOCUMENTS)) if item["status"] == "open")


class Application(threading.Thread):
    """Patches the keys' input on half of the documents, so that only a backfill reaches the others."""

    def __init__(self, table: Table) -> None:
        super().__init__(daemon=True)
        self.table = table
        self.index = "GSI1"
        self.answers: list[tuple[str, bool]] = []
        self.is_over = threading.Event()

    def open_documents(self, index: str) -> list[str]:
        found = client("dynamodb").query(
            TableName=self.table.name,
            IndexName=index,
            KeyConditionExpression=f"{index}PK = :open",
            ExpressionAttributeValues={":open": {"S": PARTITIONS[index]}},
        )
        return sorted(item["SK"]["S"] for item in found["Items"])

    def run(self) -> None:
        chance = random.Random(1)
        while not self.is_over.wait(0.05):
            self.table.patch(document(chance.randrange(DOCUMENTS // 2)), "updatedAt", str(len(self.answers) + 1))
            index = self.index
            self.answers.append((index, self.open_documents(index) == OPEN))


class Deployment:
    def __init__(self, scratch: Path, table: Table) -> None:
        self.rules, self.template = scratch / "reformat.toml", scratch / "reformat/template.yaml"
        self.state = scratch / "reformat.json"
        self.parameters = {"TableName": table.name, "StreamArn": table.start_stream(), "RetentionDays": "30"}
        self.options: list[str | Path] = ["--table", table.name, "--rules", self.rules]

    def deploy(self, rules: str) -> Stack:
        self.rules.write_text(rules)
        built = ["--bootstraps", ROOT / "target/lambda"]
        typestamp("synth", "--rules", self.rules, "--stack", "sam", "--out", self.template.parent, *map(str, built))
        return Stack(self.template, "reformat", **self.parameters, Writes="on")

    def passes_ten_times(self, when: str, *commands: str) -> None:
        for command in commands:
            for _ in range(10):
                typestamp(*command.split(), *self.options)
            passed(f"{when}, `{command}` passes 10 times of 10 under the writer")

    def backfill(self, *more: str) -> None:
        report = report_of("backfill", *self.options, "--state", self.state, *more)
        # The stream brings the repair of an item that keeps changing.
        if not report["finished"] or set(report["undone"]) - {"kept_changing"}:
            raise Failure(f"the backfill left items: {report}")


def add_the_index(table: Table) -> None:
    index = {"IndexName": "GSI2", "KeySchema": key_schema("GSI2PK", "GSI2SK"), "Projection": {"ProjectionType": "ALL"}}
    keys = [index + key for index in ["", *PARTITIONS] for key in ["PK", "SK"]]
    client("dynamodb").update_table(
        TableName=table.name,
        AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in keys],
        GlobalSecondaryIndexUpdates=[{"Create": index}],
    )


def check(scratch: Path) -> None:
    table = Table("reformat")
    table.create()
    deployment, application = Deployment(scratch, table), Application(table)
    deployment.deploy(BEFORE)
    table.put(*map(document, range(DOCUMENTS)))
    eventually("the old format fills its index", lambda: application.open_documents("GSI1"), OPEN)
    application.start()
    deployment.passes_ten_times("before the change", "plan", "audit")

    deployment.rules.write_text(BOTH)
    deployment.passes_ten_times("with the new rule at hand", "plan")
    add_the_index(table)
    early = report_of("audit", "--index", "GSI2", *deployment.options)
    expect("the new index may not be queried before its rule is deployed", "does not run this" in early["problems"][0])
    deployment.deploy(BOTH)
    early = report_of("audit", "--index", "GSI2", "--recheck", "3s", *deployment.options)
    expect("nor before the backfill", (early["problems"], early["missing"] >= len(OPEN) / 2), ([], True))
    deployment.backfill()
    typestamp("audit", "--index", "GSI2", "--wait", "2m", *deployment.options)
    application.index = "GSI2"
    deployment.passes_ten_times("with both indexes", "plan", "audit", "audit --index GSI2")

    deployment.rules.write_text(RETIRED)
    plan = report_of("plan", *deployment.options)
    expect(
        "retiring the old rule fails the plan for just its keys", plan["fails"], ["removed:GSI1PK", "removed:GSI1SK"]
    )
    typestamp("plan", *deployment.options, "--accept", "removed:GSI1PK", "--accept", "removed:GSI1SK")
    deployment.deploy(RETIRED)
    deployment.backfill("--allow-removals")
    eventually("the old index empties", lambda: application.open_documents("GSI1"), [])
    deployment.rules.write_text(AFTER)
    deployment.passes_ten_times("without the old rule", "plan", "audit")
    application.is_over.set()
    application.join()
    answers = application.answers
    expect(f"all {len(answers)} Queries were right, on both indexes", set(answers), {("GSI1", True), ("GSI2", True)})
    deployment.deploy(AFTER).delete()
