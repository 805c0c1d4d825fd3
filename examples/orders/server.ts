// POST /orders stores an order. GET /orders?shop=…&from=…&to=…&cursor=… gives a shop's open ones, newest first.

import { type IncomingMessage, createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { DynamoDBDocument } from "@aws-sdk/lib-dynamodb";
import { type Item, QueryError } from "typestamp";

import { rules } from "./rules.js";

const table = "local";
const client = DynamoDBDocument.from(new DynamoDBClient());
rules.attach(client, { table });

async function store({ order, shop, status, placedAt }: Item): Promise<object> {
  await client.put({ TableName: table, Item: { ...rules.key("Order", { order }), order, shop, status, placedAt } });
  return {};
}

async function openOrders({ shop, from, to, cursor }: Record<string, string>): Promise<object> {
  const where = { shop, status: "open", placedAt: { ge: from, lt: to } };
  const page = await rules.query(client, { table, type: "Order", index: "GSI1", where, limit: 50, cursor: cursor || null });
  return { orders: page.items.map(({ order, placedAt }) => ({ order, placedAt })), cursor: page.cursor };
}

async function answer(request: IncomingMessage): Promise<object> {
  if (request.method === "POST") return store((await json(request)) as Item);
  return openOrders(Object.fromEntries(new URL(request.url ?? "", "http://127.0.0.1").searchParams));
}

const server = createServer((request, response) => {
  answer(request).then(
    (body) => response.end(JSON.stringify(body)),
    (error) => response.writeHead(error instanceof QueryError ? 400 : 500).end(String(error)),
  );
});
server.listen(Number(process.argv[2] ?? 3000), "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
