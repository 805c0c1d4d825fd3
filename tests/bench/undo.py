"""What an undo takes for one item with many repairs, and for many large values. An argument names another build."""

import asyncio
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import output
import tools
from check import require
from command import measure
from journal import answer
from server import Connection, listen
from workloads import RULES

Image = dict[str, dict[str, str]]
PAGE = 1_000
KEYS = [{"AttributeName": "PK", "KeyType": "HASH"}, {"AttributeName": "SK", "KeyType": "RANGE"}]
STREAM = {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}
ARN = "arn:aws:dynamodb:ddblocal:000000000000:table/docs/stream/1"
TABLE = {"TableName": "docs", "TableId": "1", "KeySchema": KEYS, "StreamSpecification": STREAM, "LatestStreamArn": ARN}


def image(number: int, day: int, sort_key: str) -> Image:
    plain = {"PK": "WS#a", "SK": f"DOC#{number}", "EntityType": "Document", "status": "open", "updatedAt": str(day)}
    return {name: {"S": value} for name, value in (plain | {"GSI1PK": "WS#a", "GSI1SK": sort_key}).items()}


class History:
    """A writer sets its own key and a repair replaces it, again and again. The journal and the stream both tell."""

    def __init__(self, items: int, repairs_each: int, own_key: Callable[[int], str]) -> None:
        self.items, self.repairs_each, self.own_key = items, repairs_each, own_key
        self.began = int(time.time()) - 600
        self.restored = 0

    def write_journal(self, path: Path) -> None:
        header = {"version": 1, "table": "docs", "table_id": "1", "rules": "", "single_writer_region": False}
        with path.open("w") as file:
            print(json.dumps(header), file=file)
            for step in range(self.items * self.repairs_each):
                number, day = divmod(step, self.repairs_each)
                write = {
                    "key": {"PK": {"S": "WS#a"}, "SK": {"S": f"DOC#{number}"}},
                    "id": step,
                    "time": self.time_of(day) * 1000,
                }
                values = {"GSI1SK": {"before": {"S": self.own_key(day)}, "after": {"S": str(day)}}}
                print(
                    json.dumps({"write": write | {"attributes": values, "digests": [f"{step}a", f"{step}b"]}}),
                    file=file,
                )
                print(json.dumps({"made": write}), file=file)

    def time_of(self, day: int) -> int:
        return self.began + day * 500 // self.repairs_each

    def page(self, start: int) -> dict[str, Any]:
        days, records = range(start, min(start + PAGE // 2, self.repairs_each)), []
        for day in days:
            own = image(0, day, self.own_key(day))
            for old, new in [(image(0, day - 1, str(day - 1)), own), (own, image(0, day, str(day)))]:
                records.append(
                    {"dynamodb": {"OldImage": old, "NewImage": new, "ApproximateCreationDateTime": self.time_of(day)}}
                )
        return {"Records": records, "NextShardIterator": str(days.stop) if days.stop < self.repairs_each else None}

    def handle(self, connection: Connection, head: bytes, body: bytes) -> None:
        call, last = json.loads(body), self.repairs_each - 1
        reply: dict[str, Any] = {
            "Table": TABLE,
            "StreamDescription": {"Shards": [{"ShardId": "s"}]},
            "ShardIterator": "0",
        }
        if b".GetRecords\r\n" in head:
            reply = self.page(int(call["ShardIterator"]))
        elif b".GetItem\r\n" in head:
            reply = {"Item": image(0, last, str(last)) | call["Key"]}
        elif b".UpdateItem\r\n" in head:
            self.restored += {"S": self.own_key(last)} in call["ExpressionAttributeValues"].values()
        connection.send(answer(reply))


async def row(typestamp: str, name: str, history: History) -> list[str | float]:
    server, address = await listen(history.handle)
    os.environ["AWS_ENDPOINT_URL"] = f"http://{address}"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rules.toml").write_text(RULES)
        history.write_journal(Path(folder, "journal-1.jsonl"))
        command = [typestamp, "undo", "--table", "docs", "--json", "--all", "--ignore-deployed", "--max-wcu", "1000000"]
        command += [
            "--journal",
            f"{folder}/journal-1.jsonl",
            "--state",
            f"{folder}/undo",
            "--rules",
            f"{folder}/rules.toml",
        ]
        run = await asyncio.to_thread(measure, command + ["--stream"] * (history.items == 1))
    server.close()
    require(history.restored == history.items, "the restored values")
    return [name, run.seconds * run.cores, run.peak_mb]


async def compare(typestamp: str) -> None:
    histories = {
        f"{steps:,} repairs of one item": History(1, steps, lambda day: f"own{day}") for steps in [10_000, 100_000]
    }
    histories["4,000 old values of 100 KB"] = History(4_000, 1, lambda _: "x" * 100_000)
    rows = [await row(typestamp, name, history) for name, history in histories.items()]
    output.table(["`undo` of", "CPU (s)", "Peak memory (MB)"], rows)


if __name__ == "__main__":
    asyncio.run(compare(sys.argv[1] if sys.argv[1:] else str(tools.ROOT / "target/release/typestamp")))
