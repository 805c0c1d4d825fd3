// Between plain values, as the DocumentClient has them, and DynamoDB's.

import type { AttributeValue } from "@aws-sdk/client-dynamodb";
import { NumberValueImpl as NumberValue, marshall, unmarshall } from "@aws-sdk/util-dynamodb";

import { QueryError } from "./errors.js";

// As the DocumentClient's items are, so that `item.total` needs no cast.
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Item = Record<string, any>;
export type TypedItem = Record<string, AttributeValue>;

function mapValues(object: object, change: (value: unknown) => unknown): Item {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));
}

function isRecord(value: unknown): value is object {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

export function toTyped(item: object): TypedItem {
  return marshall({ ...item }, { removeUndefinedValues: true, convertClassInstanceToMap: true });
}

/** For `where` and a key's inputs. An undefined value becomes null, which is refused: to drop it would widen the query. */
export function inputsToTyped(inputs: object): TypedItem {
  const prepared = (value: unknown): unknown => {
    if (value instanceof Date && Number.isNaN(value.getTime())) throw new QueryError("an input is an invalid Date");
    if (value instanceof Date) return value.toISOString();
    if (Array.isArray(value) || value instanceof Set) return [...value].map(prepared);
    return isRecord(value) ? mapValues(value, prepared) : (value ?? null);
  };
  return toTyped(mapValues(inputs, prepared));
}

function asNumberIfExact(wrapped: NumberValue): number | NumberValue {
  const DIGITS_THAT_ALWAYS_FIT = 15;
  const digits = (text: string) => text.replace(/e.*|[-+.]/gi, "").replace(/^0+|0+$/g, "");
  const number = Number(wrapped.value);
  const fits = wrapped.value.length <= DIGITS_THAT_ALWAYS_FIT || digits(String(number)) === digits(wrapped.value);
  return fits && Math.abs(number) <= Number.MAX_SAFE_INTEGER ? number : wrapped;
}

export function toPlain(item: TypedItem): Item {
  const unwrapped = (value: unknown): unknown => {
    if (value instanceof NumberValue) return asNumberIfExact(value);
    if (Array.isArray(value)) return value.map(unwrapped);
    if (value instanceof Set) return new Set([...value].map(unwrapped));
    return isRecord(value) ? mapValues(value, unwrapped) : value;
  };
  return mapValues(unmarshall(item, { wrapNumbers: true }), unwrapped);
}

export function without<T>(object: Record<string, T>, names: string[]): Record<string, T> {
  return names.length === 0 ? object : Object.fromEntries(Object.entries(object).filter(([name]) => !names.includes(name)));
}
