"""`make bench-scale`: `audit`, `plan` and `split` on generated exports, and a backfill. Arguments are item counts."""

import asyncio
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

import export
import journal
import output
import tools
import undo
from check import require
from command import Run, measure
from workloads import RULES

ROUNDS = 3
TYPESTAMP = str(tools.ROOT / "target/release/typestamp")


def compare(folder: Path, items: int) -> list[list[str | float]]:
    source, types, unstamped = export.generate(folder, items)
    options = [str(source), "--json", "--rules", str(folder / "typestamp.toml")]
    runs: dict[str, list[Run]] = defaultdict(list)
    for _ in range(ROUNDS):
        audit = measure([TYPESTAMP, "audit", *options])
        found = {name: count for name, count in audit.answer["types"].items() if count}
        require((found, audit.answer["repairs"]) == (types, unstamped), "the counts of audit")
        plan = measure([TYPESTAMP, "plan", *options, "--from", options[-1]])
        require((plan.answer["items"], plan.answer["repairs"]) == (items, unstamped), "the counts of plan")
        count = measure([tools.python(), "-B", str(tools.HERE / "peers/duckdb_count.py"), str(source)])
        require((sum(count.answer.values()), count.answer[""]) == (items, unstamped), "the counts of DuckDB")
        with tempfile.TemporaryDirectory(dir=folder) as out:
            split = measure([TYPESTAMP, "split", *options, "--out", out])
        require(split.answer["folders"] == types, "the counts of split")
        for name, run in [("`audit`", audit), ("DuckDB", count), ("`plan --from`", plan), ("`split`", split)]:
            runs[name].append(run)
    return [
        [
            name,
            items,
            median(run.seconds for run in each),
            median(run.cores for run in each),
            max(run.peak_mb for run in each),
        ]
        for name, each in runs.items()
    ]


def main(sizes: list[int]) -> None:
    output.machine()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "typestamp.toml").write_text(RULES)
        rows = [row for items in sizes for row in compare(Path(folder), items)]
    output.table(["Command", "Items", "Time (s)", "Cores used", "Peak memory (MB)"], rows)
    asyncio.run(journal.compare(TYPESTAMP))
    asyncio.run(undo.compare(TYPESTAMP))


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [1_000_000, 10_000_000])
