"""POST /orders stores an order. GET /orders?shop=…&from=…&to=…&cursor=… gives a shop's open ones, newest first."""

import json
import sys
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import boto3
from rules import rules
from typestamp import Item, QueryError

table = boto3.resource("dynamodb").Table("local")
rules.attach(table)


def store(order: Item) -> Item:
    attributes = {name: order[name] for name in ["order", "shop", "status", "placedAt"]}
    table.put_item(Item=rules.key("Order", {"order": order["order"]}) | attributes)
    return {}


def open_orders(asked: dict[str, str]) -> Item:
    page = rules.query(
        table,
        type="Order",
        index="GSI1",
        where={"shop": asked["shop"], "status": "open", "placedAt": {"ge": asked["from"], "lt": asked["to"]}},
        limit=50,
        cursor=asked["cursor"] or None,
    )
    orders = [{"order": item["order"], "placedAt": item["placedAt"]} for item in page.items]
    return {"orders": orders, "cursor": page.cursor}


class Handler(BaseHTTPRequestHandler):
    def answer(self, status: int, body: object) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_POST(self) -> None:
        self.answer(200, store(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))

    def do_GET(self) -> None:
        try:
            self.answer(200, open_orders(defaultdict(str, parse_qsl(urlsplit(self.path).query))))
        except QueryError as error:
            self.answer(400, str(error))


server = HTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 3000), Handler)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
