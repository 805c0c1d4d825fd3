"""typestamp beside its peers. The contenders take turns, so that other load on the machine hits all alike."""

from collections import defaultdict
from contextlib import AsyncExitStack
from statistics import median

import tools
from check import check
from function import started
from output import table
from workloads import RULES, Need, documents, hot_item

Contenders = dict[str, list[str]]

OURS, NODE, PYTHON, FLOOR = "typestamp", "Node.js", "Python", "Rust floor"
NEEDS: dict[Need, str] = {
    "nothing": "nothing to repair or route",
    "repair": "every item repaired",
    "route": "every record sent to SQS",
}
# Node.js needs some work to compile its hot code.
WARM_UP_RECORDS, ROUNDS, STARTS = 5_000, 15, 15


def working(contenders: Contenders) -> Contenders:
    return {name: command for name, command in contenders.items() if name != FLOOR}


def compare(title: str, samples: dict[str, dict[str, list[float]]]) -> None:
    """`samples` are by figure, then by contender."""
    rows = []
    for label, by_name in samples.items():
        medians = {name: median(values) for name, values in by_name.items()}
        row: list[str | float] = [label, *medians.values(), f"{medians[NODE] / medians[OURS]:.1f}x"]
        rows.append(row)
    table([title, *next(iter(samples.values())), f"{NODE} / {OURS}"], rows)


async def costs(contenders: Contenders, count: int) -> None:
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    warm_ups = WARM_UP_RECORDS // count
    for need, label in NEEDS.items():
        batch = documents(need, count)
        async with AsyncExitStack() as stack:
            functions = {name: await stack.enter_async_context(started(run, RULES)) for name, run in contenders.items()}
            for turn in range(warm_ups + ROUNDS):
                for name, function in functions.items():
                    invocation = await function.invoke(batch.payload)
                    if name != FLOOR:
                        check(batch, invocation)
                    if turn >= warm_ups:
                        samples[f"CPU, {label} (ms)"][name].append(invocation.cpu_ms)
                        samples[f"Wall time, {label} (ms)"][name].append(invocation.wall_ms)
            for name, function in functions.items():
                samples[f"Peak memory, {label} (MB)"][name].append(function.memory_mb())
    compare(f"{count:,} modifies", dict(sorted(samples.items())))


async def writes(contenders: Contenders) -> None:
    """The items are under 1 KB as DynamoDB counts, so each request is one write unit, even if its condition fails."""
    rows = []
    for label, batch in [
        ("1,000 items that are right", documents("nothing")),
        ("One untyped item, changed 100 times", hot_item("repair", 100)),
    ]:
        row: list[str | float] = [label]
        for command in working(contenders).values():
            async with started(command, RULES) as function:
                invocation = await function.invoke(batch.payload)
            check(batch, invocation)
            row.append(len(invocation.updates))
        rows.append(row)
    table(["Write units", *working(contenders)], rows)


async def first_request(contenders: Contenders) -> None:
    batch = documents("repair", 1)
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with tools.https() as (tls, trust):
        for _ in range(STARTS):
            for name, command in working(contenders).items():
                async with started(command, RULES, trust, tls=tls) as function:
                    first, cpu_ms = await function.invoke(batch.payload), function.cpu_ms()
                    second = await function.invoke(batch.payload)
                check(batch, first)
                samples["Start to first poll"][name].append(function.start_ms)
                samples["First invocation"][name].append(first.wall_ms)
                samples["Both together"][name].append(function.start_ms + first.wall_ms)
                samples["CPU time of both"][name].append(cpu_ms)
                samples["Second invocation"][name].append(second.wall_ms)
    compare("One repair over HTTPS (ms)", samples)
