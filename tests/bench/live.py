"""The memory of `audit --index` as a table grows, and the cost of a write to `local` as its stream does."""

import asyncio
import http.client
import json
import os
import subprocess
import sys
import time
from urllib.parse import urlsplit

import output
import tools
from check import require
from command import measure
from journal import answer
from server import Connection, listen, response
from services import HEADERS

RULES = tools.ROOT / "examples/fixtures/typestamp.toml"
SEGMENTS, PAGE_ITEMS = 8, 1_000


def order(shop: str, number: int) -> dict[str, dict[str, str]]:
    item = {"PK": f"SHOP#{shop}", "SK": f"ORDER#{number}", "EntityType": "Order", "status": "open"}
    item |= {"placedAt": f"2026-01-05T{number:06}", "GSI1PK": f"OPEN#{shop}", "GSI1SK": f"2026-01-05T{number:06}"}
    return {name: {"S": value} for name, value in item.items()}


class Table:
    """Each page is a shop of its own. Every item is in the index."""

    def __init__(self, items: int) -> None:
        self.pages = items // SEGMENTS // PAGE_ITEMS
        self.listed = json.dumps([order("@", number) for number in range(PAGE_ITEMS)])

    def handle(self, connection: Connection, head: bytes, body: bytes) -> None:
        if b".Scan\r\n" not in head:
            roles = [("PK", "HASH"), ("SK", "RANGE")]
            own, of_index = (
                [{"AttributeName": of + key, "KeyType": role} for key, role in roles] for of in ["", "GSI1"]
            )
            index = {"IndexName": "GSI1", "KeySchema": of_index}
            connection.send(answer({"Table": {"KeySchema": own, "GlobalSecondaryIndexes": [index]}}))
            return
        request = json.loads(body)
        page = int(request.get("ExclusiveStartKey", {"SK": {"S": 0}})["SK"]["S"]) + 1
        rest = {"LastEvaluatedKey": {"PK": {"S": "next"}, "SK": {"S": str(page)}}} if page < self.pages else {}
        items = self.listed.replace("@", f"{request['Segment']}-{page}")
        connection.send(response(json.dumps({"Items": "ITEMS", **rest}).replace('"ITEMS"', items).encode(), HEADERS))


async def audit_index(typestamp: str) -> None:
    rows: list[list[str | float]] = []
    for items in [1_000_000, 10_000_000]:
        server, address = await listen(Table(items).handle)
        os.environ["AWS_ENDPOINT_URL"] = f"http://{address}"
        command = [typestamp, "audit", "--table", "app", "--index", "GSI1", "--ignore-deployed", "--json"]
        run = await asyncio.to_thread(measure, [*command, "--rules", str(RULES)])
        server.close()
        require(run.answer["ready"] and run.answer["held"] == items, "the index's entries")
        rows.append([f"{items:,} items", run.seconds, run.peak_mb])
    output.table(["`audit --index`", "Seconds", "Peak memory (MB)"], rows)


def write_to_local(typestamp: str) -> None:
    signature = (
        "AWS4-HMAC-SHA256 Credential=a/20260101/us-east-1/dynamodb/aws4_request, SignedHeaders=host, Signature=0"
    )
    headers = {"x-amz-target": "DynamoDB_20120810.PutItem", "content-type": "application/x-amz-json-1.0"}
    headers |= {"authorization": signature, "x-amz-date": "20260101T000000Z"}
    command = [typestamp, "local", "--port", "0", "--json", "--rules", str(RULES)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        connection = http.client.HTTPConnection(urlsplit(json.loads(process.stdout.readline())["url"]).netloc)
        process.stdout.close()

        def milliseconds_each(numbers: range) -> float:
            began = time.perf_counter()
            for number in numbers:
                connection.request(
                    "POST", "/", json.dumps({"TableName": "local", "Item": order("a", number)}).encode(), headers
                )
                require(connection.getresponse().read() == b"{}", "a write")
            connection.request("POST", "/_typestamp/settle")
            require(len(json.load(connection.getresponse())["events"]) == len(numbers), "the count of events")
            return (time.perf_counter() - began) * 1_000 / len(numbers)

        times = [
            milliseconds_each(range(*ends)) for ends in [(0, 100), (100, 2_100), (2_100, 100_000), (100_000, 102_000)]
        ]
        process.kill()
    output.table(["A write to `local`", "Milliseconds"], [["After 100", times[1]], ["After 100,000", times[3]]])


if __name__ == "__main__":
    program = sys.argv[1] if sys.argv[1:] else str(tools.ROOT / "target/release/typestamp")
    write_to_local(program)
    asyncio.run(audit_index(program))
