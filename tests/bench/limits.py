"""typestamp alone, at the edges: full batches, many types, batch sizes and one hot item."""

import asyncio
import json
from contextlib import AsyncExitStack
from statistics import median

from check import check, require
from comparison import FLOOR, NEEDS
from function import started
from output import table
from workloads import RULES, Batch, documents, everyday, full, hot_item, huge, many_types, tiny

Row = list[str | float]


async def memory(command: list[str]) -> None:
    rows = []
    for label, shape in [("tiny records", tiny), ("records of 400 KB items", huge)]:
        peaks = []
        for need in NEEDS:
            batch = full(need, shape)
            async with started(command, RULES) as function:
                check(batch, await function.invoke(batch.payload))
                for _ in range(4):
                    await function.invoke(batch.payload)
                peaks.append(function.memory_mb())
        row: Row = [f"{len(batch.records):,} {label}", *peaks]
        rows.append(row)
    table(["Peak memory, a full batch (MB)", *NEEDS.values()], rows)


async def memory_parts(command: list[str], floor: list[str]) -> None:
    """Where the memory goes with nothing to do, and what it costs to give freed memory back at once."""
    batch, rows = documents("nothing"), []
    for label, program, variables in [
        ("typestamp", command, {}),
        ("with MIMALLOC_PURGE_DELAY=0", command, {"MIMALLOC_PURGE_DELAY": "0"}),
        (FLOOR, floor, {}),
    ]:
        async with started(program, RULES, variables) as function:
            idle = function.memory_mb("RssAnon")
            cpu_ms = median([(await function.invoke(batch.payload)).cpu_ms for _ in range(20)])
            row: Row = [label, function.memory_mb("RssFile"), idle, function.memory_mb(), cpu_ms]
        rows.append(row)
    table(["Nothing to do", "Mapped code (MB)", "Heap at start (MB)", "Peak (MB)", "CPU (ms)"], rows)


async def per_record(
    command: list[str],
    label: str,
    cases: list[tuple[str, Batch]],
    rounds: int,
    variables: dict[str, str] | None = None,
    records_a_turn: int = 0,
) -> Row:
    """Microseconds of CPU for each case, and the most over the least. A turn is at least one batch."""
    samples: list[list[float]] = [[] for _ in cases]
    async with AsyncExitStack() as stack:
        functions = [await stack.enter_async_context(started(command, rules, variables)) for rules, _ in cases]
        for function, (_, batch) in zip(functions, cases, strict=True):
            check(batch, await function.invoke(batch.payload))
        for _ in range(rounds):
            for function, (_, batch), costs in zip(functions, cases, samples, strict=True):
                batches = max(1, records_a_turn // len(batch.records))
                cpu_ms = sum([(await function.invoke(batch.payload)).cpu_ms for _ in range(batches)])
                costs.append(cpu_ms * 1000 / (batches * len(batch.records)))
    medians = [median(costs) for costs in samples]
    return [label, *medians, f"{max(medians) / min(medians):.2f}x"]


async def types(command: list[str]) -> None:
    counts = [5, 50, 200]
    stamped, untyped = ([many_types(count, is_stamped) for count in counts] for is_stamped in [True, False])
    rows = [
        await per_record(command, "stamped items", stamped, 31),
        await per_record(command, "untyped items, writes off", untyped, 31, {"TYPESTAMP_WRITES": "off"}),
    ]
    table(["CPU a record (µs)", *[f"{count} types" for count in counts], "Spread"], rows)


async def sizes(command: list[str], floor: list[str]) -> None:
    """With tiny records, since 10,000 of any other size do not fit in an invocation."""
    counts = [100, 1000, 10_000]
    cases = {need: [(RULES, documents(need, count, tiny)) for count in counts] for need in NEEDS}
    rows = [
        await per_record(command, label, cases[need], 31 if need == "nothing" else 5, records_a_turn=max(counts))
        for need, label in NEEDS.items()
    ]
    rows.append(await per_record(floor, FLOOR, cases["nothing"], 31, records_a_turn=max(counts)))
    for program, name in [(command, "nothing to do"), (floor, FLOOR)]:
        rows.append(await per_record(program, f"{name}, one batch a turn", cases["nothing"], 31))
    table(["CPU a record (µs)", *[f"{count:,} records" for count in counts], "Spread"], rows)


async def fifo(command: list[str]) -> None:
    rows = []
    for label, batch in [("one item", hot_item("route", 1000)), ("1,000 items", documents("route"))]:
        async with started(command, RULES, queue="search.fifo") as function:
            invocation = await function.invoke(batch.payload)
        check(batch, invocation)
        if label == "one item":
            sent = [entry["MessageBody"] for body in invocation.sends for entry in json.loads(body)["Entries"]]
            ids = [json.loads(body)["id"] for body in sent]
            require(ids == sorted(ids), "the order of an item's events")
        row: Row = [label, len(invocation.sends), invocation.wall_ms, round(1e6 / invocation.wall_ms)]
        rows.append(row)
    table(["1,000 changes on a FIFO route, to", "Requests", "Wall time (ms)", "Events a second"], rows)


async def logs(command: list[str]) -> None:
    """Lambda calls a function that keeps up with its shard once a second. Here that takes five minutes."""
    batch, invocations = everyday(100), 300
    async with started(command, RULES) as function:
        for _ in range(invocations):
            await asyncio.gather(function.invoke(batch.payload), asyncio.sleep(1))
        table(
            ["Logs", "Bytes an invocation"], [["One invocation a second", await function.logged_bytes() / invocations]]
        )
