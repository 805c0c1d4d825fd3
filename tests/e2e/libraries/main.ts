// Usage: main LIBRARY write|read TABLE FIRST END. It writes, or reads back, the items of the numbers FIRST to END - 1.
import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { DynamoDBDocumentClient } from "@aws-sdk/lib-dynamodb";

import type { Application } from "./application";
import { electro } from "./electro";
import { oneTable } from "./onetable";
import { toolbox } from "./toolbox";

const applications: Record<string, (client: DynamoDBDocumentClient, table: string) => Application> = {
  ElectroDB: electro,
  OneTable: oneTable,
  "DynamoDB-Toolbox": toolbox,
};

async function main([library, job, table, first, end]: string[]): Promise<void> {
  const client = DynamoDBDocumentClient.from(new DynamoDBClient({ endpoint: process.env.AWS_ENDPOINT_URL }), {
    marshallOptions: { removeUndefinedValues: true },
  });
  const application = applications[library](client, table);
  const results: Record<string, unknown> = {};
  for (let n = Number(first); n < Number(end); n++) {
    if (job === "write") {
      await application.write(n);
      continue;
    }
    for (const [name, read] of Object.entries(application.reads(n))) {
      results[`${name} ${n}`] = await read();
    }
  }
  console.log(JSON.stringify(results));
}

void main(process.argv.slice(2));
