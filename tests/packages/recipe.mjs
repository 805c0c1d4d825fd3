// Writes a recipe's items, runs one query of the cookbook, and prints what it finds.

import { readFileSync } from "node:fs";

import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { DynamoDBDocument } from "@aws-sdk/lib-dynamodb";
import { Rules } from "typestamp";

const [file, query] = process.argv.slice(2);
const [rules, client] = [Rules.parse(readFileSync(file, "utf8")), DynamoDBDocument.from(new DynamoDBClient())];
for (const line of readFileSync("items.jsonl", "utf8").split("\n")) {
  await client.put({ TableName: "local", Item: rules.repair(JSON.parse(line)) });
}
const { items } = await new Function("rules", "client", `return ${query.replace("await ", "")}`)(rules, client);
console.log(items.map((item) => `\`${item.SK === "META" ? item.PK : item.SK}\``).join(", "));
