"""`make bench-scale`: `audit` and `split` on generated exports, beside DuckDB. Arguments are item counts."""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

import export
import output
import tools
from check import require
from command import Run, measure
from workloads import RULES

ROUNDS = 3


def compare(folder: Path, items: int) -> list[list[str | float]]:
    source, types, unstamped = export.generate(folder, items)
    typestamp = str(tools.ROOT / "target/release/typestamp")
    options = [str(source), "--json", "--rules", str(folder / "typestamp.toml")]
    runs: dict[str, list[Run]] = defaultdict(list)
    for _ in range(ROUNDS):
        audit = measure([typestamp, "audit", *options])
        found = {name: count for name, count in audit.answer["types"].items() if count}
        require((found, audit.answer["repairs"]) == (types, unstamped), "the counts of audit")
        count = measure([tools.python(), "-B", str(tools.HERE / "peers/duckdb_count.py"), str(source)])
        require((sum(count.answer.values()), count.answer[""]) == (items, unstamped), "the counts of DuckDB")
        with tempfile.TemporaryDirectory(dir=folder) as out:
            split = measure([typestamp, "split", *options, "--out", out])
        require(split.answer["folders"] == types, "the counts of split")
        for name, run in [("`audit`", audit), ("DuckDB", count), ("`split`", split)]:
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


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [1_000_000, 10_000_000])
