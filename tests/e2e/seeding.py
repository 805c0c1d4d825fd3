"""Routes are added to a running stack under a running writer, and seeded. The example subscribers must end right."""

import json
import os
import random
import sqlite3
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

from emulator import ACCOUNT, REGION, client
from harness import ROOT, TYPESTAMP, eventually, expect, run, typestamp
from roles import credentials_for
from stack import Stack, drain, waiting
from table import Item, Table

EXAMPLE = ROOT / "examples/subscribers"
ORDERS = 150


def order(number: int, chance: random.Random) -> Item:
    keys: Item = {"PK": f"SHOP#{number % 20}", "SK": f"ORDER#{number}"}
    title = f"{chance.choice(['anvil', 'rocket'])} {chance.randrange(1000)}"
    return keys | {"title": title, "status": chance.choice(["open", "open", "paid"]), "total": chance.randrange(100)}


class Writer(threading.Thread):
    """Leaves a third of the orders alone, so only a seed can tell of those."""

    def __init__(self, table: Table) -> None:
        super().__init__(daemon=True)
        self.table, self.writes, self.is_over = table, 0, threading.Event()

    def run(self) -> None:
        chance = random.Random(2)
        while not self.is_over.wait(0.2):
            item = order(chance.randrange(ORDERS // 3, ORDERS + 10), chance)
            (self.table.delete if chance.random() < 0.3 else self.table.put)(item)
            self.writes += 1


def deploy(folder: Path, rules: str, **parameters: str) -> Stack:
    (folder / "typestamp.toml").write_text(rules)
    options = ["--stack", "sam", "--out", "stack", "--bootstraps", str(ROOT / "target/lambda")]
    run(TYPESTAMP, "synth", *options, cwd=folder)
    return Stack(folder / "stack/template.yaml", "shops", Writes="on", **parameters)


def seed_with_a_kill(folder: Path, stack: Stack, queue: str) -> None:
    """Under the role that `policy` prints."""
    names = ["--function", stack.ids["Processor"], "--bucket", stack.outputs["Bucket"], "--account", ACCOUNT]
    common = ["--table", "shops", "--route", "search"]
    policy = run(
        TYPESTAMP,
        "policy",
        "--role",
        "seed",
        *common,
        *names,
        "--region",
        REGION,
        cwd=folder,
        env={"SEARCH_QUEUE_URL": queue},
    )
    user, command = credentials_for("seeder", policy), [str(TYPESTAMP), "seed", *common, "--json"]
    before = waiting(queue)
    with subprocess.Popen([*command, "--max-events", "15"], cwd=folder, env=os.environ | user) as first:
        try:
            eventually("the seed is under way", lambda: waiting(queue) > before + 50)
        finally:
            first.kill()
    state = json.loads((folder / "typestamp-seed-shops-search.json").read_text())
    expect("and is killed before its end", all(segment["done"] for segment in state["segments"]), False)
    expect("the same command finishes it", json.loads(run(*command, cwd=folder, env=user))["finished"])


def repeat_and_shuffle(queue: str) -> None:
    """As a standard queue may."""
    events = drain(queue)
    expect("the queue has seeded and live events", {event.get("seeded") for event in events}, {True, None})
    events += events[::3]
    random.Random(3).shuffle(events)
    for event in events:
        client("sqs").send_message(QueueUrl=queue, MessageBody=json.dumps(event))


def check_search(folder: Path, queue: str, items: list[Item]) -> None:
    found = run(sys.executable, "-B", EXAMPLE / "search.py", queue, folder / "orders.db", "anvil").splitlines()
    rows = sqlite3.connect(folder / "orders.db").execute("SELECT key, title FROM titles").fetchall()
    copy = sorted((json.loads(key)["SK"], title) for key, title in rows)
    expect("the searchable copy equals the table", copy, sorted((item["SK"], item["title"]) for item in items))
    expect("and finds by a word", len(found), sum("anvil" in str(item["title"]) for item in items))


def check_totals(queue: str, items: list[Item]) -> None:
    client("dynamodb").create_table(
        TableName="totals",
        BillingMode="PAY_PER_REQUEST",
        AttributeDefinitions=[{"AttributeName": "PK", "AttributeType": "S"}],
        KeySchema=[{"AttributeName": "PK", "KeyType": "HASH"}],
    )
    run(sys.executable, "-B", EXAMPLE / "totals.py", queue, "totals")
    wanted: Counter[tuple[object, str]] = Counter()
    for item in items:
        if item["status"] == "open":
            wanted.update({(item["PK"], "orders"): 1, (item["PK"], "total"): int(item["total"])})
    shops = [row for row in client("dynamodb").scan(TableName="totals")["Items"] if row["PK"]["S"].startswith("SHOP#")]
    found = Counter({(row["PK"]["S"], name): int(row[name]["N"]) for row in shops for name in ["orders", "total"]})
    expect("each shop's count and sum equal the table's", found, wanted)


def check(scratch: Path) -> None:
    table, folder, rules = Table("shops"), scratch / "shops", (EXAMPLE / "typestamp.toml").read_text()
    folder.mkdir()
    table.create()
    parameters = {"TableName": table.name, "StreamArn": table.start_stream()}
    deploy(folder, rules.split("# For search.py")[0], **parameters)
    table.put(*(order(number, random.Random(number)) for number in range(ORDERS)))
    eventually("the stack runs without routes", lambda: set(table.types().values()), {"Order"})
    writer = Writer(table)
    writer.start()
    refusal = typestamp("seed", "--table", table.name, "--route", "search", status=2)
    expect("a route that is not deployed cannot be seeded", "has a route `search`" in refusal)

    search, totals = (
        client("sqs").create_queue(QueueName=f"shops-{name}")["QueueUrl"] for name in ["search", "totals"]
    )
    parameters |= {"SearchQueueUrl": search, "TotalsQueueUrl": totals}
    stack, writes_before = deploy(folder, rules, **parameters), writer.writes
    seed_with_a_kill(folder, stack, search)
    options = ["--table", table.name, "--route", "totals", "--distributed", "--segments", "3", "--json"]
    options += ["--state-machine", stack.outputs["BackfillStateMachine"]]
    expect("the state machine seeds the other route", json.loads(typestamp("seed", *options))["items"] > ORDERS / 3)
    writer.is_over.set()
    writer.join()
    expect("the writer wrote meanwhile", writer.writes > writes_before + 5)

    # A stamp can be written before its batch's events are sent, and the next batch comes only after those.
    for _ in range(2):
        table.put({"PK": "SHOP#last", "SK": "ORDER#last", "title": "last", "status": "paid", "total": 1})
        eventually("the stream is through", lambda: set(table.types().values()), {"Order"})
    items = list(table.items().values())
    for queue in [search, totals]:
        repeat_and_shuffle(queue)
    check_search(folder, search, items)
    check_totals(totals, items)

    client("lambda").update_event_source_mapping(UUID=stack.ids["StreamMapping"], Enabled=False)
    refusal = typestamp("seed", "--table", table.name, "--route", "search", status=2)
    expect("a processor that reads nothing is not live", "mapping is disabled" in refusal)
    client("lambda").update_event_source_mapping(UUID=stack.ids["StreamMapping"], Enabled=True)
    deploy(folder, rules, **parameters, Routes="off")
    refusal = typestamp("seed", "--table", table.name, "--route", "search", status=2)
    expect("nor can a route that is switched off be seeded", "routes off" in refusal)
    stack.delete()
