"""The state machine, on a table whose items all need a repair."""

import json
import time
from pathlib import Path

from emulator import client
from harness import ROOT, eventually, expect, passed, typestamp
from stack import Stack
from table import Table

SEGMENTS = 4
BUDGET = 24


def execute(stack: Stack, order: dict[str, object], claim: str, status: str) -> None:
    machines = client("stepfunctions")
    started = machines.start_execution(stateMachineArn=stack.outputs["BackfillStateMachine"], input=json.dumps(order))
    eventually(claim, lambda: machines.describe_execution(executionArn=started["executionArn"])["status"], status)


def check_other_rules(table: Table, scratch: Path) -> None:
    other = scratch / "other.toml"
    other.write_text((ROOT / "typestamp.toml").read_text().replace("{updatedAt}", "U#{updatedAt}"))
    before = table.items()
    refusal = typestamp("backfill", "--table", table.name, "--rules", other, status=2)
    expect("backfill refuses other rules than the deployed ones", "would write these changes back" in refusal)
    expect("and writes nothing", table.items(), before)


def check(stack: Stack, table: Table, untyped: int) -> None:
    typestamp("audit", "--table", table.name, status=1)
    passed("audit exits 1 before the backfill")
    execute(stack, {"table": "another"}, "the state machine refuses an order for another table", "FAILED")

    # So little time and budget that no segment ends in one invocation.
    client("lambda").update_function_configuration(FunctionName=stack.ids["Backfill"], Timeout=4)
    options = ["--distributed", "--segments", str(SEGMENTS), "--max-wcu", str(BUDGET), "--json"]
    started = time.monotonic()
    report = json.loads(typestamp("backfill", "--table", table.name, *options))
    seconds = time.monotonic() - started
    legs = [line for line in stack.logs("Backfill") if line.get("message") == "ending this invocation"]
    continued = {leg["segment"] for leg in legs if not leg["done"]}
    expect("the state machine continues each segment from its cursor", continued, set(range(SEGMENTS)))
    expect("backfill --distributed counts each item once", report["scanned"], len(table.items()))
    # Half the repairs also write to the index. With the whole budget each, the segments would take a quarter of the time.
    expect("the segments share one write budget", seconds > untyped * 1.5 / BUDGET / 2)
    expect("every item has its type", set(table.types().values()), {"Document"})
    typestamp("audit", "--table", table.name)
    passed("audit exits 0 after it")

    client("lambda").update_function_configuration(FunctionName=stack.ids["Backfill"], Timeout=900)
    execute(stack, {}, "the state machine takes an empty order", "SUCCEEDED")
