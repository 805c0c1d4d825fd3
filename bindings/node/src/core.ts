// Calls the WebAssembly module, which makes every decision.

import { inflateSync } from "node:zlib";

import base64 from "typestamp-wasm";

import { CursorError, QueryError, RulesError } from "./errors.js";

interface Exports {
  memory: { buffer: ArrayBuffer };
  reserve(bytes: number): number;
  output_start(): number;
  output_length(): number;
  parse(length: number): number;
  call(length: number, rules: number, method: number): number;
  start_query(length: number): number;
  step_query(length: number, rules: number, query: number): number;
  release(object: number): void;
}

/** In the order of `Method` in the core's `api.rs`. */
export const METHODS = { attributes: 0, classify: 1, repair: 2, key: 3, write: 4 } as const;

let loaded: Exports | undefined;
let memory = Buffer.alloc(0);

function load(): Exports {
  const bytes = inflateSync(Buffer.from(base64, "base64"), { chunkSize: 1 << 21 }) as Uint8Array<ArrayBuffer>;
  return new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports as unknown as Exports;
}

export function wasm(): Exports {
  loaded ??= load();
  return loaded;
}

/** A view of the module's memory is emptied when that memory grows. */
function view(): Buffer {
  if (memory.length === 0) memory = Buffer.from(wasm().memory.buffer);
  return memory;
}

function outputText(): string {
  const start = wasm().output_start() >>> 0;
  return view().toString("utf8", start, start + wasm().output_length());
}

/** Gives `text` to one of the module's functions, and returns the number that it gives. */
export function run(text: string, work: (length: number) => number): number {
  const MOST_BYTES_A_LETTER = 3;
  const start = wasm().reserve(text.length * MOST_BYTES_A_LETTER) >>> 0;
  const status = work(view().write(text, start));
  if (status >= 0) return status;
  const { kind, message, line, column } = JSON.parse(outputText());
  if (kind === "rules") throw new RulesError(message, line ?? undefined, column ?? undefined);
  throw new ({ query: QueryError, cursor: CursorError }[kind as string] ?? TypeError)(message);
}

const HAS_BINARY = /"BS?":/;

function toBase64(this: Record<string, unknown>, name: string, value: unknown): unknown {
  // `value` has been through a Buffer's own toJSON.
  const bytes = this[name];
  if (ArrayBuffer.isView(bytes)) return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString("base64");
  return bytes instanceof ArrayBuffer ? Buffer.from(bytes).toString("base64") : value;
}

/** An attribute that is named `B` holds an object, so only binary values are text under that name. */
function fromBase64(name: string, value: unknown): unknown {
  const bytes = (text: string) => new Uint8Array(Buffer.from(text, "base64"));
  if (name === "B" && typeof value === "string") return bytes(value);
  return name === "BS" && Array.isArray(value) ? value.map(bytes) : value;
}

/** A replacer or a reviver makes JSON several times slower, so each is used only where there is binary. */
export function encode(input: unknown): string {
  const text = JSON.stringify(input);
  return HAS_BINARY.test(text) ? JSON.stringify(input, toBase64) : text;
}

export function output<T>(): T {
  const text = outputText();
  return JSON.parse(text, HAS_BINARY.test(text) ? fromBase64 : undefined);
}

export function call<T>(rules: number, method: number, input: unknown): T {
  run(encode(input), (length) => wasm().call(length, rules, method));
  return output();
}
