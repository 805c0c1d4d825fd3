"""`make bench`: measures the release function. Name parts, such as `costs` or `fifo`, to run only those."""

import asyncio
import gc
import sys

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
    for compare in [comparison.costs, comparison.writes, comparison.first_request]:
        if not wanted or compare.__name__ in wanted:
            await compare(contenders)
    for measure in [limits.memory, limits.types, limits.sizes, limits.fifo]:
        if not wanted or measure.__name__ in wanted:
            await measure(processor)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
