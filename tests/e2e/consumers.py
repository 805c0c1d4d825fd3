"""The typed subscribers of examples/consumers, on events from a deployed stack."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

from emulator import client
from harness import ROOT, eventually, expect, passed, run, typestamp
from jsonschema import Draft202012Validator
from roles import credentials_for
from stack import Stack, drain, objects, waiting
from table import Item, Table

EXAMPLE = ROOT / "examples/consumers"
RULES: list[str | Path] = ["--rules", EXAMPLE / "typestamp.toml"]
LONG = 70_000
# Each would end a string, a comment or a line, if it were pasted into code.
ODD_NAMES = [
    '"; throw 1; "',
    "*/ x /*",
    "a\\",
    "new\nline\u2028",
    "__proto__",
    "class",
    "${x}",
    "{{ x }}",
    "語😀",
    "it's",
]


def tsc(file: Path, status: int = 0) -> str:
    options = ["--strict", "--noEmit", "--skipLibCheck", "--module", "node16", "--target", "es2022"]
    return run(ROOT / "node_modules/.bin/tsc", *options, file, status=status)


def mypy(file: Path, status: int = 0) -> str:
    return run(ROOT / ".tools/lint/bin/mypy", "--strict", file, status=status)


def generate(folder: Path) -> None:
    for language, route, file in [("typescript", "crm", "events.ts"), ("python", "closed", "events.py")]:
        rules, items = folder / "typestamp.toml", folder / "items.jsonl"
        (folder / file).write_text(typestamp("types", "--lang", language, "--route", route, "--rules", rules, items))


def check_types(scratch: Path) -> None:
    folder = Path(shutil.copytree(EXAMPLE, scratch / "consumers"))
    (folder / "node_modules").symlink_to(ROOT / "node_modules")
    ticket = {"PK": "TENANT#a", "SK": "TICKET#1", "text": "", **dict.fromkeys(ODD_NAMES, 1)}
    with (folder / "items.jsonl").open("a") as items:
        print(json.dumps(ticket), file=items)
    generate(folder)
    tsc(folder / "consumer.ts")
    mypy(folder / "consumer.py")
    passed("both consumers pass tsc --strict and mypy --strict, whatever the attributes are called")
    listing = "import events, json; print(json.dumps(list(events.TicketImage.__annotations__)))"
    expect(
        "the names stay as they were", set(ODD_NAMES) <= set(json.loads(run(sys.executable, "-c", listing, cwd=folder)))
    )

    rules = (folder / "typestamp.toml").read_text().replace('"Ticket"]', '"Ticket", "2fa-code"]')
    (folder / "typestamp.toml").write_text(rules + "[types.2fa-code]\n")
    generate(folder)
    refusals = [tsc(folder / "consumer.ts", status=2), mypy(folder / "consumer.py", status=1)]
    expect(
        "with one more type, neither switch compiles", ["Type2faCodeChange" in each for each in refusals], [True] * 2
    )


def handle(route: str, events: list[dict[str, Any]], scratch: Path, user: dict[str, str], status: int = 0) -> list[str]:
    """What the route's consumer prints."""
    batch = scratch / "batch.json"
    batch.write_text(json.dumps({"Records": [{"body": json.dumps(event)} for event in events]}))
    if route == "crm":
        run(
            ROOT / "node_modules/.bin/esbuild",
            EXAMPLE / "consumer.ts",
            "--bundle",
            "--platform=node",
            f"--outdir={scratch}",
        )
        call = 'require("./consumer.js").handler(require("./batch.json"))'
        return sorted(run("node", "--no-warnings", "-e", call, cwd=scratch, env=user, status=status).splitlines())
    call = f"import consumer, json; consumer.handler(json.load(open({str(batch)!r})), None)"
    return sorted(run(sys.executable, "-B", "-c", call, cwd=EXAMPLE, env=user, status=status).splitlines())


def write(table: Table) -> None:
    short: Item = {"PK": "TENANT#acme", "SK": "TICKET#1", "status": "open", "text": "Hello"}
    long = short | {"SK": "TICKET#2", "text": "x" * LONG}
    table.put(
        {"PK": "TENANT#acme", "SK": "USER#ann", "email": "ann@example.com", "passwordHash": "secret"}, short, long
    )
    for ticket, status in [(short, "closed"), (short, "open"), (long, "closed")]:
        table.patch(ticket, "status", status)


def check(scratch: Path) -> None:
    check_types(scratch)
    table, folder = Table("helpdesk"), scratch / "helpdesk"
    table.create()
    queues = {route: client("sqs").create_queue(QueueName=route)["QueueUrl"] for route in ["crm", "closed"]}
    typestamp("synth", *RULES, "--stack", "sam", "--out", folder, "--bootstraps", ROOT / "target/lambda")
    parameters = {"TableName": table.name, "StreamArn": table.start_stream(), "Writes": "on", "Routes": "on"}
    stack = Stack(
        folder / "template.yaml", "helpdesk", CrmQueueUrl=queues["crm"], ClosedQueueUrl=queues["closed"], **parameters
    )
    write(table)
    eventually("each closing is sent, and no reopening", lambda: [waiting(url) for url in queues.values()], [6, 2])

    bucket, events, users = stack.outputs["Bucket"], {route: drain(url) for route, url in queues.items()}, {}
    for route, sent in events.items():
        schema = json.loads(
            typestamp("types", *RULES, "--lang", "jsonschema", "--route", route, EXAMPLE / "items.jsonl")
        )
        Draft202012Validator.check_schema(schema)
        keys = objects(bucket, f"events/helpdesk/route-{route}/")
        stored = [json.load(client("s3").get_object(Bucket=bucket, Key=key)["Body"]) for key in keys]
        validator = Draft202012Validator(schema)
        expect(
            f"the events of {route} fit their schema",
            [e.message for each in sent + stored for e in validator.iter_errors(each)],
            [],
        )
        stored[0]["data"]["new"]["text"] = 1
        expect("and one with a wrong attribute does not", validator.is_valid(stored[0]), False)
        policy = typestamp(
            "policy", *RULES, "--role", "subscriber", "--route", route, "--table", table.name, "--bucket", bucket
        )
        users[route] = credentials_for(f"subscriber-{route}", policy)

    wanted = [f"acme: ticket of {size} characters" for size in [5, 5, 5, LONG, LONG]] + ["acme: user ann@example.com"]
    expect(
        "the TypeScript consumer handles them, and fetches the large ones",
        handle("crm", events["crm"], folder, users["crm"]),
        wanted,
    )
    wanted = ["1 closed, with 5 characters", f"2 closed, with {LONG} characters"]
    expect("so does the Python one", handle("closed", events["closed"], folder, users["closed"]), wanted)
    expect("the hash is in none of the CRM's events", "secret" in json.dumps(events["crm"]), False)
    refusal = handle("closed", events["closed"], folder, users["crm"], status=1)
    expect("and the CRM may not fetch the other route's", "AccessDenied" in " ".join(refusal))
    stack.delete()
