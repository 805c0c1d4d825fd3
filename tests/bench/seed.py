"""A seed's events a second beside the processor's, and its memory, on stubs that answer in 5 ms."""

import asyncio
import json
import os
import sys
import tempfile
from functools import cache
from pathlib import Path
from statistics import median

import output
import tools
from check import require
from command import Run, measure
from function import started
from journal import answer
from server import Connection, listen, response
from services import HEADERS, LATENCY, accepted
from workloads import RULES, Json, documents

SEGMENTS = 8
ROUNDS = 5
KEYS = [{"AttributeName": "PK", "KeyType": "HASH"}, {"AttributeName": "SK", "KeyType": "RANGE"}]
BATCH = documents("route")


class Table:
    """Every page has the same items, which are those of the processor's batch. The stub thus costs little of the CPU."""

    def __init__(self, pages: int) -> None:
        self.pages = pages
        images = [record["dynamodb"]["NewImage"] for record in json.loads(BATCH.payload)["Records"]]
        self.items: dict[str, Json] = {image["SK"]["S"]: image for image in images}
        self.listed = json.dumps(list(self.items.values()))
        self.read_again = cache(self.batch_get)

    def scan(self, body: bytes) -> bytes:
        page = int(json.loads(body).get("ExclusiveStartKey", {"SK": {"S": 0}})["SK"]["S"]) + 1
        rest = {"LastEvaluatedKey": {"PK": {"S": "next"}, "SK": {"S": str(page)}}} if page < self.pages else {}
        return response(json.dumps({"Items": "ITEMS", **rest}).replace('"ITEMS"', self.listed).encode(), HEADERS)

    def batch_get(self, keys: tuple[str, ...]) -> bytes:
        return answer({"Responses": {"docs": [self.items[key] for key in keys]}})

    def handle(self, connection: Connection, head: bytes, body: bytes) -> None:
        if b".SendMessageBatch\r\n" in head:
            reply = accepted(body.count(b'"MessageBody"'))
        elif b".BatchGetItem\r\n" in head:
            reply = self.read_again(tuple(key["SK"]["S"] for key in json.loads(body)["RequestItems"]["docs"]["Keys"]))
        elif b".Scan\r\n" in head:
            reply = self.scan(body)
        else:
            reply = answer({"Table": {"TableName": "docs", "KeySchema": KEYS}})
        asyncio.get_running_loop().call_later(LATENCY, connection.send, reply)


async def seed(typestamp: str, items: int) -> Run:
    table = Table(items // SEGMENTS // 1_000)
    server, address = await listen(table.handle)
    os.environ |= {"AWS_ENDPOINT_URL": f"http://{address}", "SEARCH_QUEUE_URL": f"http://{address}/123456789012/search"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rules.toml").write_text(RULES)
        command = [typestamp, "seed", "--table", "docs", "--route", "search", "--json", "--ignore-deployed"]
        command += ["--max-rcu", "1000000", "--rules", f"{folder}/rules.toml", "--state", f"{folder}/state.json"]
        run = await asyncio.to_thread(measure, command)
    server.close()
    require(run.answer["events"] == items, "the count of events")
    return run


async def compare(typestamp: str) -> None:
    async with started([str(tools.ROOT / "target/lambda/processor/bootstrap")], RULES) as processor:
        speeds = [1_000_000 / (await processor.invoke(BATCH.payload)).wall_ms for _ in range(40)]
        rows: list[list[str | float]] = [["The processor", median(speeds), processor.memory_mb()]]
    for items, rounds in [(48_000, ROUNDS), (480_000, 1)]:
        runs = [await seed(typestamp, items) for _ in range(rounds)]
        speed, memory = median(items / run.seconds for run in runs), median(run.peak_mb for run in runs)
        rows.append([f"`seed` of {items:,} items", speed, memory])
    output.table(["To SQS", "Events a second", "Peak memory (MB)"], rows)


if __name__ == "__main__":
    asyncio.run(compare(sys.argv[1] if sys.argv[1:] else str(tools.ROOT / "target/release/typestamp")))
