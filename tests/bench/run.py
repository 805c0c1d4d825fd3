"""`make bench`: measures the release function. Name parts, such as `costs` or `fifo`, to run only those."""

import asyncio
import gc
import sys
from collections.abc import Awaitable, Callable

import comparison
import limits
import output
import tools


async def main(wanted: list[str]) -> None:
    processor = [str(tools.ROOT / "target/lambda/processor/bootstrap")]
    contenders = {
        comparison.OURS: processor,
        comparison.NODE: tools.node_peer(),
        comparison.PYTHON: [tools.python(), "-B", str(tools.HERE / "peers/python_runtime.py")],
        comparison.FLOOR: tools.floor(),
    }
    output.machine()
    # A collection would stall the stubs in the middle of a measurement.
    gc.disable()
    parts: dict[str, Callable[[], Awaitable[None]]] = {
        "costs": lambda: comparison.costs(contenders, 1000),
        "small": lambda: comparison.costs(contenders, 100),
        "writes": lambda: comparison.writes(contenders),
        "https": lambda: comparison.first_request(contenders),
        "memory": lambda: limits.memory(processor),
        "parts": lambda: limits.memory_parts(processor, contenders[comparison.FLOOR]),
        "types": lambda: limits.types(processor),
        "sizes": lambda: limits.sizes(processor, contenders[comparison.FLOOR]),
        "logs": lambda: limits.logs(processor),
        "fifo": lambda: limits.fifo(processor),
    }
    for name in wanted or parts:
        await parts[name]()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
