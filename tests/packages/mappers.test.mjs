// Each mapper creates a document, patches one of a key's inputs, counts, and closes it. None knows of the index.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { DynamoDBDocumentClient } from "@aws-sdk/lib-dynamodb";
import * as onetable from "dynamodb-onetable";
import * as toolbox from "dynamodb-toolbox";
import dynamoose from "dynamoose";
import { Entity } from "electrodb";
import { Rules } from "typestamp";

const rules = Rules.parse(readFileSync("typestamp.toml", "utf8"));
const first = { status: "open", updatedAt: "1", size: 5, hash: Buffer.from([1]) };

async function check(workspace, client, { create, patch, subtract }) {
  const attachment = rules.attach(client, { table: "local" });
  const found = async (index, where) => (await rules.query(client, { table: "local", type: "Document", index, where: { workspace, ...where } })).items;
  const keys = async () => [(await found("GSI1"))[0]?.GSI1SK, (await found("GSI2", { hash: first.hash }))[0]?.GSI2SK];
  await create(first);
  assert.deepEqual(await keys(), ["1", 5]);
  await patch({ updatedAt: "2" });
  await subtract(2);
  assert.deepEqual(await keys(), ["2", 3]);
  await patch({ status: "closed" });
  assert.deepEqual([await keys(), attachment.stats().retried, attachment.stats().leftToStream], [[undefined, 3], 0, 0]);
}

test("ElectroDB", async () => {
  const [client, key, text] = [new DynamoDBClient(), { workspace: "electro", doc: "1" }, { type: "string" }];
  const pk = { field: "PK", composite: ["workspace"], template: "WS#${workspace}", casing: "none" };
  const sk = { field: "SK", composite: ["doc"], template: "DOC#${doc}", casing: "none" };
  const attributes = { workspace: text, doc: text, status: text, updatedAt: text, size: { type: "number" }, hash: { type: "any" } };
  const entity = new Entity({ model: { entity: "document", version: "1", service: "app" }, attributes, indexes: { primary: { pk, sk } } }, { client, table: "local" });
  await check(key.workspace, client, {
    create: (item) => entity.upsert({ ...key, ...item }).go(),
    patch: (item) => entity.patch(key).set(item).go(),
    subtract: (size) => entity.update(key).subtract({ size }).go(),
  });
});

test("DynamoDB-Toolbox", async () => {
  const { Entity, Table, PutItemCommand, UpdateItemCommand, $subtract, $get, item, string, number, binary } = toolbox;
  const [documentClient, key] = [DynamoDBDocumentClient.from(new DynamoDBClient()), { PK: "WS#toolbox", SK: "DOC#1" }];
  const table = new Table({ documentClient, name: "local", partitionKey: { name: "PK", type: "string" }, sortKey: { name: "SK", type: "string" } });
  const schema = item({ PK: string().key(), SK: string().key(), status: string(), updatedAt: string(), size: number(), hash: binary() });
  const entity = new Entity({ name: "Document", table, schema });
  const patch = (changes) => entity.build(UpdateItemCommand).item({ ...key, ...changes }).options({ condition: { or: [{ attr: "size", gt: 0 }, { attr: "size", lt: 0 }] } }).send();
  await check("toolbox", documentClient, {
    create: (changes) => entity.build(PutItemCommand).item({ ...key, ...changes }).send(),
    patch,
    subtract: (size) => patch({ size: $subtract($get("size"), size) }),
  });
});

test("OneTable", async () => {
  const [client, key, text] = [new DynamoDBClient(), { workspace: "onetable", doc: "1" }, { type: String }];
  const Document = { PK: { ...text, value: "WS#${workspace}" }, SK: { ...text, value: "DOC#${doc}" }, workspace: text, doc: text, status: text, updatedAt: text, size: { type: Number } };
  const schema = { version: "0.0.1", format: "onetable:1.1.0", indexes: { primary: { hash: "PK", sort: "SK" } }, models: { Document } };
  const model = new onetable.Table({ client, name: "local", schema, partial: true }).getModel("Document");
  await check(key.workspace, client, {
    // Its own binary fields are stored as text.
    create: ({ hash, ...item }) => model.create({ ...key, ...item }, { postFormat: (_, command) => ({ ...command, Item: { ...command.Item, hash: { B: hash } } }) }),
    patch: (item) => model.update({ ...key, ...item }),
    subtract: (size) => model.update(key, { add: { size: -size } }),
  });
});

test("Dynamoose", async () => {
  const key = { PK: "WS#dynamoose", SK: "DOC#1" };
  const model = dynamoose.model("Document", { PK: { type: String, hashKey: true }, SK: { type: String, rangeKey: true }, status: String, updatedAt: String, size: Number, hash: Buffer });
  new dynamoose.Table("local", [model], { create: false, waitForActive: false });
  await check("dynamoose", dynamoose.aws.ddb(), {
    create: (item) => model.create({ ...key, ...item }),
    patch: (item) => model.update(key, item),
    subtract: (size) => model.update(key, { $ADD: { size: -size } }),
  });
});
