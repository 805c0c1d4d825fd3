// The CPU that the package takes in Node.js, beside ElectroDB's, and what it adds to a bundle. Each figure is a median.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

import { Entity } from "electrodb";
import { Rules } from "typestamp";

const median = (values) => values.sort((one, other) => one - other)[values.length >> 1];
const cpu = (since) => Object.values(process.cpuUsage(since)).reduce((user, system) => user + system);

async function microseconds(work) {
  const [CALLS, rounds] = [20_000, []];
  for (let round = 0; round < 7; round++) {
    const start = process.cpuUsage();
    for (let call = 0; call < CALLS; call++) await work(String(call));
    rounds.push(cpu(start) / CALLS);
  }
  return median(rounds).toFixed(1);
}

/** Our middleware alone, with nothing below it. */
function preparing(commandName) {
  let middleware;
  const middlewareStack = { addRelativeTo: (added) => (middleware = added), add() {} };
  Rules.parse(readFileSync("typestamp.toml", "utf8")).attach({ middlewareStack, send() {} }, { table: "app" });
  return middleware(async () => ({ output: {} }), { commandName });
}

const text = { type: "string" };
const key = (field, template) => ({ field, template, composite: [...template.matchAll(/{(\w+)}/g)].map((found) => found[1]), casing: "none" });
const indexes = {
  primary: { pk: key("PK", "WS#${workspace}"), sk: key("SK", "DOC#${doc}") },
  open: { index: "GSI1", condition: ({ status }) => status === "open", pk: key("GSI1PK", "WS#${workspace}"), sk: key("GSI1SK", "${updatedAt}") },
};
const attributes = { workspace: text, doc: text, status: text, updatedAt: text, title: text };
const entity = new Entity({ model: { entity: "document", version: "1", service: "app" }, attributes, indexes }, { table: "app" });
const [put, update] = [preparing("PutItemCommand"), preparing("UpdateItemCommand")];
const Key = (doc) => ({ PK: { S: "WS#acme" }, SK: { S: `DOC#${doc}` } });
const [status, updatedAt] = [{ S: "open" }, { S: "2026-01-05" }];
const patch = { UpdateExpression: "SET #s = :s, updatedAt = :u", ExpressionAttributeNames: { "#s": "status" }, ExpressionAttributeValues: { ":s": status, ":u": updatedAt } };

const LOAD = `require("@aws-sdk/client-dynamodb"); require("@aws-sdk/util-dynamodb"); const text = fs.readFileSync("typestamp.toml", "utf8");
  const start = process.cpuUsage(); require("typestamp").Rules.parse(text); const { user, system } = process.cpuUsage(start); (user + system) / 1000`;
const loads = Array.from({ length: 11 }, () => Number(execFileSync(process.execPath, ["-p", LOAD], { encoding: "utf8" })));
const bundle = (input) => execFileSync(process.argv[2], ["--bundle", "--platform=node", "--external:@aws-sdk/*"], { input, maxBuffer: 1 << 26 }).length;

console.log(`| Node.js | |
| --- | ---: |
| Preparing a put (µs) | ${await microseconds((doc) => put({ input: { TableName: "app", Item: { ...Key(doc), status, updatedAt, title: { S: "Plan" } } } }))} |
| ElectroDB building the same put (µs) | ${await microseconds((doc) => entity.put({ workspace: "acme", doc, status: "open", updatedAt: "2026-01-05", title: "Plan" }).params())} |
| Preparing an update (µs) | ${await microseconds((doc) => update({ input: { TableName: "app", Key: Key(doc), ...patch } }))} |
| Loading the package and parsing the rules (ms) | ${median(loads).toFixed(1)} |
| Added to a bundle (MB) | ${(bundle('import { Rules } from "typestamp"; console.log(Rules)') / 1e6).toFixed(2)} |
`);
