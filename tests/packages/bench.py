"""The CPU that attaching adds to a boto3 call. The server is another process, so its CPU does not count."""

import multiprocessing
import ssl
import subprocess
import time
import zlib
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from typing import Any

import boto3
import typestamp

Request = dict[str, Any]

CALLS, ROUNDS = 100, 61
RULES = typestamp.Rules.parse(Path("typestamp.toml").read_text())
# What DynamoDB answers to a write.
ANSWER = (
    "HTTP/1.1 200 OK\r\nServer: Server\r\nDate: Mon, 05 Jan 2026 10:00:00 GMT\r\n"
    "Content-Type: application/x-amz-json-1.0\r\nContent-Length: 2\r\nConnection: keep-alive\r\n"
    f"x-amzn-RequestId: {'0' * 52}\r\nx-amz-crc32: {zlib.crc32(b'{}')}\r\n\r\n{{}}"
).encode()


class Accepting(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(ANSWER)


def serve() -> str:
    """Starts a stub on HTTPS, and leaves its certificate in `stub.crt`."""
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "stub.key", "-out", "stub.crt"]
    subprocess.run(
        [*request, "-subj", "/CN=stub", "-addext", "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True
    )
    server, tls = ThreadingHTTPServer(("127.0.0.1", 0), Accepting), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("stub.crt", "stub.key")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True).start()
    return f"https://127.0.0.1:{server.server_port}"


def microseconds(send: Callable[..., object], requests: list[Request]) -> float:
    start = time.process_time()
    for request in requests:
        send(**request)
    return (time.process_time() - start) / len(requests) * 1e6


def compare(
    name: str, plain: Callable[..., object], attached: Callable[..., object], make: Callable[[int], Request]
) -> None:
    """No two calls have the same key or values, so nothing can be remembered but a request's form."""
    rounds = []
    for first in range(0, ROUNDS * CALLS, CALLS):
        requests = [make(number) for number in range(first, first + CALLS)]
        rounds.append((microseconds(plain, requests), microseconds(attached, requests)))
    added = median(ours / each - 1 for each, ours in rounds)
    print(f"| {name} | {median(each for each, _ in rounds):.0f} | {added:.1%} |")


def key(number: int) -> Request:
    return {"PK": f"WS#{number}", "SK": f"DOC#{number}"}


def put(number: int) -> Request:
    return {"Item": key(number) | {"status": "open", "updatedAt": f"2026-01-05/{number}", "title": "Plan"}}


def update(number: int, status: str = ":s") -> Request:
    return {
        "Key": key(number),
        "UpdateExpression": f"SET #s = {status}, updatedAt = :u",
        "ExpressionAttributeNames": {"#s": "status"},
        "ExpressionAttributeValues": {status: "open", ":u": f"2026-01-05/{number}"},
    }


def main() -> None:
    url = serve()
    plain, attached = (boto3.resource("dynamodb", endpoint_url=url, verify="stub.crt").Table("app") for _ in range(2))
    RULES.attach(attached)
    print("| boto3's Table | Plain (µs) | Added by attaching |\n| --- | ---: | ---: |")
    compare("A put", plain.put_item, attached.put_item, put)
    compare("An update", plain.update_item, attached.update_item, update)
    compare(
        "An update whose expression is new each time",
        plain.update_item,
        attached.update_item,
        lambda number: update(number, f":s{number}"),
    )


if __name__ == "__main__":
    main()
