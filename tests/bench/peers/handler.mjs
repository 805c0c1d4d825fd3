// The benchmark's rules as a Node.js handler: Powertools batch and SDK v3, all records in parallel.
import { isDeepStrictEqual } from "node:util";
import { BatchProcessor, EventType, processPartialResponse } from "@aws-lambda-powertools/batch";
import { DynamoDBClient, UpdateItemCommand } from "@aws-sdk/client-dynamodb";
import { SendMessageBatchCommand, SQSClient } from "@aws-sdk/client-sqs";

// As many calls at once as typestamp makes. The Rust SDK checks no MD5 either.
const sockets = (maxSockets) => ({ httpAgent: { maxSockets }, httpsAgent: { maxSockets } });
const dynamodb = new DynamoDBClient({ requestHandler: sockets(64), cacheMiddleware: true });
const sqs = new SQSClient({ requestHandler: sockets(16), cacheMiddleware: true, md5: false });
const processor = new BatchProcessor(EventType.DynamoDBStreams);

const PARTITION = /^WS#[^#]+$/;
const TYPES = [
  ["Workspace", /^META$/],
  ["Document", /^DOC#[^#]+$/],
  ["Comment", /^DOC#[^#]+#CMT#[^#]+$/],
  ["Member", /^USER#[^#]+$/],
  ["Task", /^TASK#[^#]+$/],
];
const MANAGED = ["EntityType", "GSI1PK", "GSI1SK"];
const GUARDED = [...MANAGED, "status", "updatedAt"];

const classify = (item) =>
  item.EntityType?.S ?? (PARTITION.test(item.PK.S) ? TYPES.find(([, key]) => key.test(item.SK.S))?.[0] : undefined);

// Each wrong attribute with its right value, or with none if it must go.
function plan(item, type) {
  const wanted = { EntityType: type };
  if (type === "Document") {
    const isIndexed = item.status?.S === "open" && item.updatedAt?.S;
    wanted.GSI1PK = isIndexed ? item.PK.S : undefined;
    wanted.GSI1SK = isIndexed ? item.updatedAt.S : undefined;
  }
  return Object.entries(wanted).filter(([name, value]) => item[name]?.S !== value);
}

async function repair(table, keys, item, changes) {
  const [names, values, conditions] = [{ "#PK": "PK" }, {}, ["attribute_exists(#PK)"]];
  for (const name of GUARDED) {
    names[`#${name}`] = name;
    if (item[name]) values[`:seen${name}`] = item[name];
    conditions.push(item[name] ? `#${name}=:seen${name}` : `attribute_not_exists(#${name})`);
  }
  const [sets, removes] = [[], []];
  for (const [name, value] of changes) {
    if (value === undefined) {
      removes.push(`#${name}`);
    } else {
      values[`:${name}`] = { S: value };
      sets.push(`#${name}=:${name}`);
    }
  }
  const command = new UpdateItemCommand({
    TableName: table,
    Key: keys,
    UpdateExpression: [sets.length && `SET ${sets}`, removes.length && `REMOVE ${removes}`].filter(Boolean).join(" "),
    ConditionExpression: conditions.join(" AND "),
    ExpressionAttributeNames: names,
    ExpressionAttributeValues: values,
  });
  try {
    await dynamodb.send(command);
  } catch (error) {
    // The write that won has a record of its own.
    if (error.name !== "ConditionalCheckFailedException") throw error;
  }
}

let waiting = [];
let waitingBytes = 0;

async function flush() {
  const batch = waiting;
  [waiting, waitingBytes] = [[], 0];
  if (batch.length === 0) return;
  try {
    const Entries = batch.map(({ entry }, position) => ({ Id: String(position), ...entry }));
    const sent = await sqs.send(new SendMessageBatchCommand({ QueueUrl: process.env.SEARCH_QUEUE_URL, Entries }));
    for (const { Id, Code } of sent.Failed ?? []) batch[Id].reject(new Error(Code));
    for (const { resolve } of batch) resolve();
  } catch (error) {
    for (const { reject } of batch) reject(error);
  }
}

// Settles when SQS has answered for this entry, which travels with up to nine others.
const send = (entry) =>
  new Promise((resolve, reject) => {
    if (waiting.length === 10 || waitingBytes + entry.MessageBody.length > 250_000) flush();
    if (waiting.length === 0) setImmediate(flush);
    waiting.push({ entry, resolve, reject });
    waitingBytes += entry.MessageBody.length;
  });

function message(record, table, entity) {
  const { Keys: keys, NewImage, OldImage, SequenceNumber: sequence } = record.dynamodb;
  const op = record.eventName.toLowerCase();
  const isChanged = (name) => !MANAGED.includes(name) && !isDeepStrictEqual(NewImage[name], OldImage[name]);
  const changed = op === "modify" ? Object.keys({ ...NewImage, ...OldImage }).filter(isChanged).sort() : undefined;
  const event = {
    specversion: "1.0",
    id: record.eventID,
    source: record.eventSourceARN,
    type: `${entity}.${op}`,
    time: new Date(record.dynamodb.ApproximateCreationDateTime * 1000).toISOString(),
    data: { table, entity, op, sequence, keys, new: NewImage, old: OldImage, changed },
  };
  const attribute = (StringValue) => ({ DataType: "String", StringValue });
  return { MessageBody: JSON.stringify(event), MessageAttributes: { entity: attribute(entity), op: attribute(op) } };
}

async function handleRecord(record) {
  const { Keys, NewImage, OldImage } = record.dynamodb;
  const type = classify(NewImage ?? OldImage);
  if (!type) return;
  const table = record.eventSourceARN.split("/")[1];
  const changes = NewImage ? plan(NewImage, type) : [];
  const isRouted = type === "Document" && !(NewImage && OldImage && NewImage.title?.S === OldImage.title?.S);
  if (changes.length > 0) await repair(table, Keys, NewImage, changes);
  if (isRouted) await send(message(record, table, type));
}

export const handler = (event, context) => processPartialResponse(event, handleRecord, processor, { context });
