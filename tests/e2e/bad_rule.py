"""A bad rule reaches the table by the function and by a distributed backfill, under a running writer, and is undone."""

import random
import threading
from pathlib import Path
from typing import Any

from build import build, copy_project
from emulator import ACCOUNT, REGION
from harness import ROOT, eventually, expect, report_of, typestamp
from roles import credentials_for
from stack import Stack, objects
from table import Item, Table

USERS = 60
# `User` takes the login tokens too. They get its stamp, and lose their own index keys for lack of an e-mail address.
RULES = """
[table]
partition_key = "PK"
sort_key = "SK"
type_field = "EntityType"

[types.User]
match = { PK = "USER#{id}" }

[[indexes]]
name = "GSI1"
types = ["User"]
keys = { GSI1PK = "EMAIL#{email}", GSI1SK = "USER#{id}" }
"""


def profile(user: int) -> Item:
    return {"PK": f"USER#{user}", "SK": f"PROFILE#{user}", "email": f"{user}@example.com"}


def token(user: int, number: int) -> Item:
    return {"PK": f"USER#{user}", "SK": f"TOKEN#{number}", "GSI1PK": f"TOKEN#{number}", "GSI1SK": "LOGIN"}


class Writer(threading.Thread):
    """Keeps the table as it alone would have left it."""

    def __init__(self, table: Table, items: list[Item]) -> None:
        super().__init__(daemon=True)
        self.table = table
        self.alone = {str(item["SK"]): dict(item) for item in items}
        self.is_over = threading.Event()
        self.writes = 0

    def run(self) -> None:
        chance = random.Random(1)
        while not self.is_over.wait(0.25):
            self.writes += 1
            item, kind = chance.choice(list(self.alone.values())), chance.random()
            if kind < 0.3:
                new = token(chance.randrange(USERS), USERS + self.writes)
                self.alone[str(new["SK"])] = new
                self.table.put(new)
            elif kind < 0.4:
                self.table.delete(self.alone.pop(str(item["SK"])))
            elif kind < 0.6:
                self.table.put(item)
            else:
                name = "email" if "email" in item else "usedAt"
                item[name] = f"changed-{self.writes}"
                self.table.patch(item, name, str(item[name]))

    def stop(self) -> None:
        self.is_over.set()
        self.join()


def listed_keys(report: dict[str, Any]) -> set[str]:
    return {item["key"]["SK"]["S"] for item in report["skipped_items"]}


def check_plan(table: Table, stack: Stack, rules: Path) -> None:
    corrected = rules.with_name("corrected.toml")
    corrected.write_text(RULES.replace('PK = "USER#{id}" }\n\n', 'PK = "USER#{id}", SK = "PROFILE#{id}" }\n\n'))
    options = ["--table", table.name, "--rules", str(corrected), "--function", stack.ids["Processor"]]
    plan = report_of("plan", *options)
    expect("plan gets the old rules from the deployed function", plan["orphaned"], {"GSI1PK": USERS, "GSI1SK": USERS})


def undo_role(table: Table, stack: Stack, rules: Path) -> dict[str, str]:
    options = ["--table", table.name, "--bucket", stack.outputs["Bucket"], "--function", stack.ids["Processor"]]
    policy = typestamp("policy", "--role", "undo", "--rules", rules, *options, "--account", ACCOUNT, "--region", REGION)
    return credentials_for("undo", policy)


def check(scratch: Path) -> None:
    table, project = Table("users"), copy_project(scratch / "bad", (ROOT / "template.yaml").read_text(), RULES)
    rules, template = project / "typestamp.toml", build(project / "build", cargo="true", project=project)
    items = [item for user in range(USERS) for item in [profile(user), token(user, user)]]
    table.create()
    table.put(*items)
    parameters = {"TableName": table.name, "StreamArn": table.start_stream(), "Examples": "false"}
    stack = Stack(template, "bad", **parameters, Writes="on")
    check_plan(table, stack, rules)

    writer = Writer(table, items)
    writer.start()
    eventually("the function applies the bad rule", lambda: stack.total("IndexExits") >= 5)
    options = ["--table", table.name, "--rules", str(rules)]
    backfill = ["backfill", *options, "--distributed", "--segments", "2", "--allow-removals"]
    journal = report_of(*backfill)["journal"]
    expect("a distributed backfill keeps its journal in the bucket", objects(stack.outputs["Bucket"], "journal/") != [])
    undo = ["undo", *options, "--all", "--journal", journal, "--state", str(project / "undo")]
    expect("undo refuses while writes are on", "Writes=off" in typestamp(*undo, status=2))

    stack = Stack(template, "bad", **parameters, Writes="off")
    eventually("with writes off, the function only counts", lambda: stack.total("WritesWithheld") > 0)
    role = undo_role(table, stack, rules)
    dry = report_of(*undo, "--stream", "--dry-run", env=role)
    expect("the role that `policy` prints can read both sources", dry["restored"] > USERS)
    report = report_of(*undo, "--stream", "--distributed")
    writer.stop()
    expect("one run on the state machine undoes both", report["finished"] and report["restored"] > USERS)

    found, listed = table.items(), listed_keys(report)
    differing = {key for key in found.keys() | writer.alone.keys() if found.get(key) != writer.alone.get(key)}
    expect(f"after {writer.writes} writes, the table is the writer's but for listed items", differing - listed, set())
    expect(f"which are few: {len(listed)} of {report['items']}", len(listed) < report["items"] / 3)
    expect("no deleted item is back", found.keys() - writer.alone.keys(), set())
    again = report_of(*undo, env=role)
    expect("a second run writes nothing", (again["restored"], table.items()), (0, found))
    stack.delete()
