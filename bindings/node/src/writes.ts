// The puts and updates inside each kind of request. A caller's objects are never changed.

import { type Item, without } from "./values.js";

export interface Edit {
  members?: Item;
  within: string;
  set: Item;
  remove: string[];
  hide?: string[];
}

type Change = (write: Item, table: string) => Item;

function eachOfABatch(request: Item, change: Change): Item {
  const ofTable = ([table, actions]: [string, Item[]]) => [
    table,
    actions.map((action) => (action.PutRequest ? { ...action, PutRequest: change(action.PutRequest, table) } : action)),
  ];
  return { ...request, RequestItems: Object.fromEntries(Object.entries<Item[]>(request.RequestItems).map(ofTable)) };
}

function eachOfATransaction(request: Item, change: Change): Item {
  const changed = (action: Item) => {
    const kind = action.Put ? "Put" : "Update";
    // Every other action keeps its place too, since a cancellation gives its reasons by position.
    const write = change(action[kind] ?? {}, action[kind]?.TableName ?? "");
    return action[kind] ? { ...action, [kind]: write } : action;
  };
  return { ...request, TransactItems: request.TransactItems.map(changed) };
}

/** Each gives a copy of the request in which every write has been through `change`. */
export const EACH_WRITE: Record<string, ((request: Item, change: Change) => Item) | undefined> = {
  PutItemCommand: (request, change) => change(request, request.TableName),
  UpdateItemCommand: (request, change) => change(request, request.TableName),
  BatchWriteItemCommand: eachOfABatch,
  TransactWriteItemsCommand: eachOfATransaction,
};

/** A put's other attributes decide nothing, and can be large. */
export function forTheCore(write: Item, table: string, attributes: Set<string>): Item {
  if (!write.Item) return write;
  const item: Item = {};
  for (const name in write.Item) if (attributes.has(name)) item[name] = write.Item[name];
  return { TableName: table, Item: item, Expected: write.Expected };
}

export function edited(write: Item, edit: Edit | null): Item {
  if (!edit) return write;
  const map = { ...without(write[edit.within] ?? {}, edit.remove), ...edit.set };
  const isEmpty = edit.within !== "Item" && Object.keys(map).length === 0;
  return { ...write, ...edit.members, [edit.within]: isEmpty ? undefined : map };
}

/** The same for equal keys, whether they are typed or plain. */
function keyText(item: Item, keys: string[]): string {
  const number = (digits: unknown) => `${Number(digits)}/${String(digits).replace(/e.*|[-+.]/gi, "").replace(/^0+|0+$/g, "")}`;
  const text = (value: Item): string => {
    if (typeof value === "string") return value;
    if (value instanceof Uint8Array) return Buffer.from(value).toString("base64");
    return (value.S ?? value.B) ? text(value.S ?? value.B) : number(value.N ?? value);
  };
  return JSON.stringify(keys.map((name) => text(item[name])));
}

/** Puts the caller's own actions in the place of those that DynamoDB gave back with our attributes. */
export function ownUnprocessed(unprocessed: Record<string, Item[]>, sent: Record<string, Item[]>, keys: string[]): Item {
  const keyOf = (action: Item) => keys.every((name) => action.PutRequest?.Item?.[name] !== undefined) && keyText(action.PutRequest.Item, keys);
  const ofTable = ([table, actions]: [string, Item[]]) => {
    const own = new Map((sent[table] ?? []).map((action) => [keyOf(action), action]));
    return [table, actions.map((action) => (keyOf(action) && own.get(keyOf(action))) || action)];
  };
  return Object.fromEntries(Object.entries(unprocessed).map(ofTable));
}
