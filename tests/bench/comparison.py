"""typestamp beside its peers. The contenders take turns, so that other load on the machine hits all alike."""

import ssl
import tempfile
from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path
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
# Node.js needs a few batches to compile its hot code.
WARM_UPS, ROUNDS, STARTS = 5, 15, 15


def working(contenders: Contenders) -> Contenders:
    return {name: command for name, command in contenders.items() if name != FLOOR}


async def costs(contenders: Contenders) -> None:
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for need, label in NEEDS.items():
        batch = documents(need)
        async with AsyncExitStack() as stack:
            functions = {name: await stack.enter_async_context(started(run, RULES)) for name, run in contenders.items()}
            for turn in range(WARM_UPS + ROUNDS):
                for name, function in functions.items():
                    invocation = await function.invoke(batch.payload)
                    if name != FLOOR:
                        check(batch, invocation)
                    if turn >= WARM_UPS:
                        samples[f"CPU, {label} (ms)"][name].append(invocation.cpu_ms)
                        samples[f"Wall time, {label} (ms)"][name].append(invocation.wall_ms)
            for name, function in functions.items():
                samples[f"Peak memory, {label} (MB)"][name].append(function.memory_mb())
    for _ in range(STARTS):
        for name, command in contenders.items():
            async with started(command, RULES) as function:
                samples["Start to first poll (ms)"][name].append(function.start_ms)

    rows = []
    for label, by_name in sorted(samples.items()):
        medians = {name: median(values) for name, values in by_name.items()}
        row: list[str | float] = [label, *medians.values(), f"{medians[NODE] / medians[OURS]:.1f}x"]
        rows.append(row)
    table(["1,000 modifies", *contenders, f"{NODE} / {OURS}"], rows)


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
    with tempfile.TemporaryDirectory() as folder:
        authority, identity = tools.certificates(Path(folder))
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(identity)
        # The system's roots stay in the bundle: reading them is part of the cost.
        bundle, system = Path(folder, "bundle.pem"), ssl.get_default_verify_paths().cafile
        bundle.write_text(authority.read_text() + (Path(system).read_text() if system else ""))
        trust = {"SSL_CERT_FILE": str(bundle), "AWS_CA_BUNDLE": str(bundle), "NODE_EXTRA_CA_CERTS": str(authority)}
        for _ in range(STARTS):
            for name, command in working(contenders).items():
                async with started(command, RULES, trust, tls=tls) as function:
                    first, second = await function.invoke(batch.payload), await function.invoke(batch.payload)
                check(batch, first)
                samples["Start to first poll"][name].append(function.start_ms)
                samples["First invocation"][name].append(first.wall_ms)
                samples["Both together"][name].append(function.start_ms + first.wall_ms)
                samples["Second invocation"][name].append(second.wall_ms)
    rows: list[list[str | float]] = [[label, *map(median, by_name.values())] for label, by_name in samples.items()]
    table(["One repair over HTTPS (ms)", *working(contenders)], rows)
