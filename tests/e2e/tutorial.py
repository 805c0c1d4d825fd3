"""The tutorial's commands on the emulator, from the packages, once with only Node.js and once with only Python."""

import json
import os
import re
import shutil
from pathlib import Path

from emulator import client
from harness import ROOT, eventually, execute, expect
from release import Release
from stack import ARTIFACTS, Stack, drain
from table import Table

PAGE = (ROOT / "docs/tutorial.md").read_text()
# By language: its programs, and a word that only the other language's blocks have.
LANGUAGES = {"Node.js": (["node", "npm"], "python"), "Python": (["python3"], "node")}
# The emulator takes the place of `typestamp local`, and this test writes for the AWS CLI.
LEFT_OUT = ("typestamp local", "export AWS_", "aws ")


def commands(other_language: str) -> list[str]:
    found = []
    for kind, block in re.findall(r"```(sh|console)\n(.*?)```", PAGE, re.DOTALL):
        if kind == "console":
            found += [re.sub(r"\n> ", "\n", typed) for typed in re.findall(r"^\$ (.*(?:\n> .*)*)", block, re.MULTILINE)]
        elif other_language not in block:
            found += block.replace("\\\n", "").splitlines()
    return [command for command in found if not command.startswith(LEFT_OUT)]


def create_shop() -> Table:
    table = Table("shop")
    table.create()
    for item in json.loads((ROOT / "examples/tutorial/shop.json").read_text())["DataModel"][0]["TableData"]:
        client("dynamodb").put_item(TableName=table.name, Item=item)
    return table


def check_language(language: str, folder: Path, release: Release) -> None:
    names, other_language = LANGUAGES[language]
    shutil.copytree(ROOT / "examples/tutorial", folder)
    (folder / "dist").symlink_to(release.dist)
    programs = folder / "programs"
    programs.mkdir()
    (programs / "sam").symlink_to(ROOT / ".tools/sam/bin/sam")
    for name in [*names, "sh", "cat", "cp", "sed"]:
        (programs / name).symlink_to(os.path.realpath(shutil.which(name) or name))

    table, queue = create_shop(), client("sqs").create_queue(QueueName=folder.name)["QueueUrl"]
    client("s3").create_bucket(Bucket=ARTIFACTS)
    variables = {"PATH": str(programs), "BUCKET": ARTIFACTS, "QUEUE_URL": queue, "SAM_CLI_POLL_DELAY": "0.5"}
    exports, printed = "", ""
    typed = commands(other_language)
    for command in typed:
        if command.startswith("export "):
            exports += command + "\n"
            continue
        if command.startswith("sam deploy"):
            # Only now, so that no record reaches the processor before its role is translated for ministack.
            table.start_stream()
            variables["STREAM_ARN"] = table.stream()
        statuses = {0, 1} if command.startswith(("typestamp audit", "typestamp plan")) else {0}
        printed += execute(("/bin/sh", "-c", exports + command), statuses, folder, variables).stdout
    for line in ["and repaired 12", "and restored 24", "would write to 0 items", "Orders to ship: 1"]:
        expect(f"with only {language}, the tutorial prints `{line}`", line in printed)

    stack = Stack.deployed("shop")
    [writer] = [command for command in typed if " writer." in command]
    client("dynamodb").delete_item(TableName=table.name, Key={"PK": {"S": "CUSTOMER#zoe"}, "SK": {"S": "ORDER#2001"}})
    execute(("/bin/sh", "-c", exports + writer), {0}, folder, variables)
    table.put({"PK": "CUSTOMER#ada", "SK": "ORDER#2000", "status": "open", "placedAt": "2026-12-01", "total": 9})
    eventually("its stack repairs a forgetful writer's order", lambda: "ORDER#2000" in table.indexed())
    routed: set[str] = set()

    def orders_routed() -> bool:
        routed.update(event["data"]["keys"]["SK"]["S"] for event in drain(queue) if event["data"].get("new"))
        return {"ORDER#2000", "ORDER#2001"} <= routed

    eventually("and routes it, and that of the attached writer", orders_routed)
    eventually("which it does not have to repair", lambda: stack.total("Writes"), 1)
    stack.delete()
    client("dynamodb").delete_table(TableName=table.name)


def check(scratch: Path, release: Release) -> None:
    for number, language in enumerate(LANGUAGES):
        check_language(language, scratch / f"tutorial{number}", release)
