"""What the journal costs a backfill, on a stub table that answers in 5 ms."""

import asyncio
import json
import os
import tempfile
from pathlib import Path
from statistics import median

import output
from check import require
from command import measure
from server import Connection, listen, response
from services import HEADERS, LATENCY, UPDATED
from workloads import RULES

SEGMENTS = 8
PAGES = 3
ITEMS_A_PAGE = 2_000
ROUNDS = 11


def answer(document: object) -> bytes:
    return response(json.dumps(document).encode(), HEADERS)


def scan_page(number: int) -> bytes:
    plain = [
        {
            "PK": f"WS#{n % 50}",
            "SK": f"DOC#{number}-{n}",
            "status": "open",
            "updatedAt": "2026-01-05",
            "text": "x" * 350,
        }
        for n in range(ITEMS_A_PAGE)
    ]
    page: dict[str, object] = {"Items": [{name: {"S": value} for name, value in item.items()} for item in plain]}
    if number + 1 < PAGES:
        page["LastEvaluatedKey"] = {"PK": {"S": "next"}, "SK": {"S": str(number + 1)}}
    return answer(page)


class Table:
    def __init__(self) -> None:
        self.pages = [scan_page(number) for number in range(PAGES)]

    def handle(self, connection: Connection, head: bytes, body: bytes) -> None:
        if b".UpdateItem\r\n" in head:
            reply = UPDATED
        elif b".Scan\r\n" in head:
            reply = self.pages[int(json.loads(body).get("ExclusiveStartKey", {"SK": {"S": 0}})["SK"]["S"])]
        else:
            keys = [{"AttributeName": "PK", "KeyType": "HASH"}, {"AttributeName": "SK", "KeyType": "RANGE"}]
            reply = answer({"Table": {"KeySchema": keys}})
        asyncio.get_running_loop().call_later(LATENCY, connection.send, reply)


async def compare(typestamp: str) -> None:
    server, address = await listen(Table().handle)
    os.environ["AWS_ENDPOINT_URL"] = f"http://{address}"
    items = SEGMENTS * PAGES * ITEMS_A_PAGE
    speeds: dict[str, list[float]] = {"--no-journal": [], "--journal": []}
    for _ in range(ROUNDS):
        for flag, measured in speeds.items():
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "rules.toml").write_text(RULES)
                command = [typestamp, "backfill", "--table", "docs", "--json", "--max-wcu", "1000000"]
                command += ["--rules", f"{folder}/rules.toml", "--state", f"{folder}/state.json"]
                command += [flag, f"{folder}/journal"] if flag == "--journal" else [flag]
                run = await asyncio.to_thread(measure, command)
            require(run.answer["repaired"] == items, "the count of repairs")
            measured.append(items / run.seconds)
    server.close()
    output.table(["`backfill`", "Repairs a second"], [[f"`{flag}`", median(each)] for flag, each in speeds.items()])
