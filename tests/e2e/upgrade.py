"""A stack from the template of 0.1.0 moves to today's, and from there to a generated one, in place.

The first stack runs today's functions. What their old versions stored is held by tests/frozen.
"""

from pathlib import Path

from build import build, copy_project
from emulator import client
from harness import ROOT, eventually, expect, run
from permissions import check_on_failure_grant
from release import Release
from stack import Stack, objects, waiting
from table import Table, document

RELEASED = "d9f3e76"
RULES = """
[table]
partition_key = "PK"
sort_key = "SK"
type_field = "EntityType"
[types.Document]
match = { SK = "DOC#{doc}" }
"""


def check(scratch: Path, release: Release) -> None:
    table = Table("upgraded")
    table.create()
    parameters = {"TableName": table.name, "StreamArn": table.start_stream(), "Writes": "on", "Routes": "on"}

    def from_a_checkout(folder: str, template: str) -> Stack:
        project = copy_project(scratch / folder, template, RULES)
        return Stack(
            build(project / "build", cargo="true", project=project), "upgraded", Examples="false", **parameters
        )

    old = from_a_checkout("released", run("git", "show", f"{RELEASED}:template.yaml"))
    client("s3").put_object(Bucket=old.ids["Bucket"], Key="quarantine/kept.json", Body=b"{}")
    new = from_a_checkout("current", (ROOT / "template.yaml").read_text())
    expect("today's template keeps every resource of 0.1.0", {name: new.ids.get(name) for name in old.ids}, old.ids)
    expect("and every output", {name: new.outputs.get(name) for name in old.outputs}, old.outputs)
    check_on_failure_grant(new.ids["ProcessorRole"], new.ids["Bucket"])

    folder, queue = scratch / "current", client("sqs").create_queue(QueueName="upgraded")["QueueUrl"]
    (folder / "typestamp.toml").write_text(RULES + '[[routes]]\nname = "all"\nto = { sqs = "${QUEUE}" }\n')
    release.run("typestamp", "synth", "--stack", "sam", "--out", "stack", cwd=folder)
    generated = Stack(folder / "stack/template.yaml", "upgraded", Queue=queue, **parameters)
    expect("a generated template takes the same stack over", generated.ids, new.ids)
    expect("with what its bucket held", objects(generated.ids["Bucket"], "quarantine/"), ["quarantine/kept.json"])
    table.put(document("1"))
    eventually("and stamps and routes", lambda: (table.types(), waiting(queue)), ({"DOC#1": "Document"}, 1))
