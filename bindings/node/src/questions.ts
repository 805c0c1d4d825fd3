// Makes the reads that the core asks for, and keeps what a table has said of itself.

import { DescribeTableCommand, DescribeTimeToLiveCommand, GetItemCommand, QueryCommand } from "@aws-sdk/client-dynamodb";

/** A `DynamoDBClient`, or a `DynamoDBDocumentClient` over one. It is loose, so that any version of the SDK fits. */
export interface Client {
  middlewareStack: object;
  send: unknown;
}

// Bare commands keep every digit, also through a DocumentClient.
const COMMANDS: Record<string, new (request: never) => object> = {
  GetItem: GetItemCommand,
  Query: QueryCommand,
  DescribeTable: DescribeTableCommand,
  DescribeTimeToLive: DescribeTimeToLiveCommand,
};

export interface Question {
  operation: string;
  request: never;
  mayFail: boolean;
}

export interface Facts {
  seconds?: number;
  timeToLive?: unknown;
}

export function answer(client: Client, questions: Question[]): Promise<unknown[]> {
  const sender = client as { send(command: unknown): Promise<unknown> };
  const ask = ({ operation, request, mayFail }: Question) => {
    const sent = sender.send(new COMMANDS[operation](request));
    return mayFail ? sent.catch(() => null) : sent;
  };
  return Promise.all(questions.map(ask));
}

/** By a client's stack, which its DocumentClients share, and by table. */
const kept = new WeakMap<object, Map<string, { facts: Facts; until: number }>>();

export function factsOf(client: Client, table: string): Facts | undefined {
  const found = kept.get(client.middlewareStack)?.get(table);
  return found && found.until > Date.now() ? found.facts : undefined;
}

export function keepFacts(client: Client, table: string, facts: Facts): void {
  const tables = kept.get(client.middlewareStack) ?? new Map();
  kept.set(client.middlewareStack, tables.set(table, { facts, until: Date.now() + 1000 * (facts.seconds ?? 0) }));
}
