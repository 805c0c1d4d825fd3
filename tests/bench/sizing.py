"""`make bench-sizing`: what each memory size and batch size costs, under a CPU quota like Lambda's. It needs root."""

import asyncio
import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

import output
import tools
from check import require
from function import Function, started
from workloads import RULES, Batch, documents, everyday

# Lambda gives one whole core at this size, and below it a share of each period.
MEGABYTES_A_CORE, PERIOD_MICROSECONDS = 1769, 20_000
DOLLARS_A_GB_SECOND, DOLLARS_AN_INVOCATION = 0.0000166667, 0.20e-6
RECORDS_A_MONTH = 11_000 * 2_592_000


@contextlib.contextmanager
def quota(function: Function, megabytes: int) -> Iterator[None]:
    allowed = PERIOD_MICROSECONDS * megabytes // MEGABYTES_A_CORE
    root, settings = Path("/sys/fs/cgroup"), {"cpu.max": f"{allowed} {PERIOD_MICROSECONDS}"}
    if not (root / "cgroup.controllers").exists():
        root, settings = root / "cpu", {"cpu.cfs_period_us": str(PERIOD_MICROSECONDS), "cpu.cfs_quota_us": str(allowed)}
    group = root / f"typestamp-bench-{os.getpid()}"
    group.mkdir()
    try:
        for name, value in (settings | {"cgroup.procs": str(function.process.pid)}).items():
            (group / name).write_text(value)
        yield
    finally:
        function.process.kill()
        function.process.wait()
        group.rmdir()


async def billed_ms(function: Function, batch: Batch, writes: int, rounds: int) -> float:
    """Back to back, so that no invocation starts on quota that a pause has saved."""
    invocations = [await function.invoke(batch.payload) for _ in range(rounds + 2)]
    require(all(len(each.updates) == writes for each in invocations), "the number of writes")
    return mean(math.ceil(each.wall_ms) for each in invocations[2:])


async def main() -> None:
    output.machine()
    processor, rows = [str(tools.ROOT / "target/lambda/processor/bootstrap")], []
    with tools.https() as (tls, trust):
        for megabytes in [128, 256, 512, 1024]:
            for count in [100, 1000]:
                async with started(processor, RULES, trust, tls=tls) as function:
                    with quota(function, megabytes):
                        usual = await billed_ms(function, everyday(count), math.ceil(count / 11), 10_000 // count)
                        worst = await billed_ms(function, documents("repair", count), count, 3_000 // count)
                each = usual / 1000 * megabytes / 1024 * DOLLARS_A_GB_SECOND + DOLLARS_AN_INVOCATION
                rates = [round(count / milliseconds * 1000) for milliseconds in [usual, worst]]
                row: list[str | float] = [
                    f"{megabytes:,} MB, {count:,}",
                    usual,
                    *rates,
                    round(each * RECORDS_A_MONTH / count),
                ]
                rows.append(row)
    headings = ["Billed (ms)", "Records a second", "If all need a repair", "Dollars a month"]
    output.table(["Memory and batch", *headings], rows)


if __name__ == "__main__":
    asyncio.run(main())
