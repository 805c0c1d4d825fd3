"""The CPU that attaching adds to a boto3 call. The server is another process, so its CPU does not count."""

import multiprocessing
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from typing import Any

import boto3
import typestamp

CALLS, ROUNDS = 100, 41
KEY = {"PK": "WS#acme", "SK": "DOC#1"}
RULES = typestamp.Rules.parse(Path("typestamp.toml").read_text())


class Accepting(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")


def microseconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    for _ in range(CALLS):
        call()
    return (time.process_time() - start) / CALLS * 1e6


def compare(name: str, plain: Callable[[], object], attached: Callable[[], object]) -> None:
    rounds = [(microseconds(plain), microseconds(attached)) for _ in range(ROUNDS)]
    print(
        f"| {name} | {median(each for each, _ in rounds):.0f} | {median(ours / each - 1 for each, ours in rounds):.1%} |"
    )


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Accepting)
    multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True).start()
    plain, attached = (
        boto3.resource("dynamodb", endpoint_url=f"http://127.0.0.1:{server.server_port}").Table("app") for _ in range(2)
    )
    RULES.attach(attached)
    item = KEY | {"status": "open", "updatedAt": "2026-01-05", "title": "Plan"}
    repaired = RULES.repair(item)
    update: dict[str, Any] = {
        "Key": KEY,
        "UpdateExpression": "SET #s = :s, updatedAt = :u",
        "ExpressionAttributeNames": {"#s": "status"},
    }
    update["ExpressionAttributeValues"] = {":s": "open", ":u": "2026-01-05"}
    print("| boto3's Table | Plain (µs) | Added by attaching |\n| --- | ---: | ---: |")
    compare("A put", lambda: plain.put_item(Item=item), lambda: attached.put_item(Item=item))
    compare(
        "A put, against one whose keys the caller has built",
        lambda: plain.put_item(Item=repaired),
        lambda: attached.put_item(Item=item),
    )
    compare("An update", lambda: plain.update_item(**update), lambda: attached.update_item(**update))


if __name__ == "__main__":
    main()
