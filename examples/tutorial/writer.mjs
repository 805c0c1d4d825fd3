// Puts an order with no type and no index keys, and at once finds it in the index.

import { readFileSync } from "node:fs";

import { DynamoDBClient, PutItemCommand } from "@aws-sdk/client-dynamodb";
import { Rules } from "typestamp";

const client = new DynamoDBClient();
const rules = Rules.parse(readFileSync("typestamp.toml", "utf8"));
rules.attach(client, { table: "shop" });

const order = { status: { S: "open" }, placedAt: { S: "2026-12-02" }, total: { N: "12" } };
const key = { PK: { S: "CUSTOMER#zoe" }, SK: { S: "ORDER#2001" } };
await client.send(new PutItemCommand({ TableName: "shop", Item: { ...key, ...order } }));

const { items } = await rules.query(client, { table: "shop", type: "Order", index: "GSI1", where: { customer: "zoe" } });
console.log(`Orders to ship: ${items.length}`);
