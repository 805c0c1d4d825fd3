import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { DynamoDB } from "@aws-sdk/client-dynamodb";
import { DynamoDBDocument, NumberValue } from "@aws-sdk/lib-dynamodb";
import { CursorError, QueryError, Rules, RulesError } from "typestamp";

const rules = Rules.parse(readFileSync("typestamp.toml", "utf8"));
const TableName = "local";

function attached(workspace, config = {}) {
  const bare = new DynamoDB(config);
  const client = DynamoDBDocument.from(bare);
  const key = (doc) => rules.key("Document", { workspace, doc });
  const open = async () => (await rules.query(client, { table: TableName, type: "Document", index: "GSI1", where: { workspace } })).items;
  return { bare, client, key, attachment: rules.attach(client, { table: TableName }), days: async () => (await open()).map((item) => item.GSI1SK) };
}

function frozen(value) {
  if (value?.constructor === Object || Array.isArray(value)) Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

const setDay = (Key, day) => ({ TableName, Key, UpdateExpression: "SET updatedAt = :day", ExpressionAttributeValues: { ":day": day } });

test("each kind of write is in the index at once, and the caller's request is not changed", async () => {
  const { bare, client, key, days, attachment } = attached("kinds");
  const item = (doc) => ({ ...key(doc), status: "open", updatedAt: String(doc) });
  await client.put(frozen({ TableName, Item: item(1) }));
  await bare.putItem(frozen({ TableName, Item: Object.fromEntries(Object.entries(item(2)).map(([name, S]) => [name, { S }])) }));
  await client.batchWrite(frozen({ RequestItems: { local: [{ DeleteRequest: { Key: key(9) } }, { PutRequest: { Item: item(3) } }] } }));
  await client.update(frozen(setDay(key(1), "5")));
  const actions = [{ Delete: { TableName, Key: key(9) } }, { Update: setDay(key(2), "6") }, { Put: { TableName, Item: item(4) } }];
  await client.transactWrite(frozen({ TransactItems: actions }));
  assert.deepEqual(await days(), ["3", "4", "5", "6"]);
  assert.deepEqual(attachment.stats(), { repaired: 6, read: 2, retried: 0, leftToStream: 0 });
});

test("results and errors stay the caller's", async () => {
  const { client, key } = attached("own");
  await client.put({ TableName, Item: { ...key(1), status: "open", updatedAt: "1" } });
  assert.deepEqual((await client.update({ ...setDay(key(1), "2"), ReturnValues: "UPDATED_OLD" })).Attributes, { updatedAt: "1" });
  const failing = { ...setDay(key(1), "3"), ConditionExpression: "attribute_exists(nothing)" };
  await assert.rejects(client.update(failing), (error) => error.name === "ConditionalCheckFailedException" && error.Item === undefined);
  await assert.rejects(client.update({ ...failing, ReturnValuesOnConditionCheckFailure: "ALL_OLD" }), (error) => error.Item.GSI1SK.S === "2");
  await assert.rejects(client.transactWrite({ TransactItems: [{ Update: failing }] }), (error) => error.CancellationReasons[0].Item === undefined);
  await assert.rejects(client.update({ ...failing, UpdateExpression: "SET" }), { name: "ValidationException" });
});

test("it plans again after a race, also with binary and long numbers", async () => {
  const { bare, client, key, days, attachment } = attached("race");
  const [rival, hash, size] = [attached("race").client, Buffer.from([0, 255]), NumberValue.from("12345678901234567890123")];
  await client.put({ TableName, Item: { ...key(1), status: "closed", updatedAt: "1", hash, size } });
  const races = [() => rival.put({ TableName, Item: { ...key(1), status: "open", updatedAt: "1", hash, size } })];
  const race = (next, { commandName }) => async (args) => (commandName === "UpdateItemCommand" && (await races.pop()?.()), next(args));
  bare.middlewareStack.add(race, { step: "build" });
  await client.update({ TableName, Key: key(1), UpdateExpression: "SET updatedAt = :day ADD #size :one", ExpressionAttributeNames: { "#size": "size" }, ExpressionAttributeValues: { ":day": "2", ":one": 1 } });
  assert.deepEqual([await days(), attachment.stats().retried], [["2"], 1]);
  const { items } = await rules.query(bare, { table: TableName, type: "Document", index: "GSI2", where: { hash, size: { gt: size } } });
  assert.deepEqual([items[0].GSI2SK, [...items[0].GSI2PK]], [NumberValue.from("12345678901234567890124"), [0, 255]]);
});

test("unprocessed items are the caller's own, in the caller's form", async () => {
  const echo = async ({ body }) => {
    const text = JSON.stringify({ UnprocessedItems: JSON.parse(Buffer.from(body).toString()).RequestItems });
    assert.match(text, /EntityType/);
    return { response: { statusCode: 200, headers: { "content-type": "application/x-amz-json-1.0" }, body: Buffer.from(text) } };
  };
  const { bare, client, key } = attached("batch", { requestHandler: { handle: echo } });
  const plain = { local: [1, 2].map((doc) => ({ PutRequest: { Item: { ...key(doc), n: doc } } })) };
  assert.deepEqual((await client.batchWrite({ RequestItems: plain })).UnprocessedItems, plain);
  const typed = { local: [{ PutRequest: { Item: { PK: { S: "WS#a" }, SK: { S: "DOC#1" } } } }] };
  assert.deepEqual((await bare.batchWriteItem({ RequestItems: typed })).UnprocessedItems, typed);
});

test("attaching twice is attaching once, and detaching ends it", async () => {
  const sent = [];
  const note = async ({ body }) => (sent.push(Buffer.from(body).toString().includes("EntityType")), { response: { statusCode: 200, headers: {}, body: Buffer.from("{}") } });
  const { bare, client, key, attachment } = attached("twice", { requestHandler: { handle: note } });
  assert.equal(rules.attach(bare, { table: TableName }), attachment);
  await client.put({ TableName, Item: key(1) });
  await client.put({ TableName: "other", Item: key(1) });
  await client.put({ TableName: "arn:aws:dynamodb:us-east-1:123456789012:table/local", Item: key(1) });
  attachment.detach();
  await client.put({ TableName, Item: key(1) });
  assert.deepEqual([sent, attachment.stats().repaired], [[true, false, true, false], 2]);
});

test("plain values go in and come out, and errors are classes", async () => {
  const item = { PK: "WS#a", SK: "DOC#1", GSI1PK: "WS#a", hash: new Uint8Array([1]), size: 2.5 };
  const { GSI1PK, ...rest } = item;
  assert.deepEqual(rules.repair(frozen(item)), { ...rest, EntityType: "Document", GSI2PK: item.hash, GSI2SK: 2.5 });
  assert.deepEqual([rules.classify(item), rules.classify({ PK: GSI1PK })], ["Document", null]);
  assert.throws(() => Rules.parse("[table]\npartition_key = 1"), (error) => error instanceof RulesError && error.line === 2 && error.column === 17);
  assert.throws(() => rules.attach(new DynamoDB({}), { table: TableName, timeToLive: false }), /timeToLive/);
  const [client, query] = [new DynamoDB({}), { table: TableName, type: "Document" }];
  await assert.rejects(rules.query(client, { ...query, where: { workspace: "a", owner: undefined } }), QueryError);
  for (const cursor of ["x", ["x"], "\ud800"]) {
    await assert.rejects(rules.query(client, { ...query, where: { workspace: "a" }, cursor }), CursorError);
  }
  for (const odd of [{ limit: NaN }, { limit: 2.5 }, { where: null }, { where: { workspace: new Date("x") } }]) {
    await assert.rejects(rules.query(client, { ...query, where: { workspace: "a" }, ...odd }), QueryError);
  }
  await assert.rejects(rules.query(client, { ...query, wher: {} }), /unknown field `wher`/);
});
