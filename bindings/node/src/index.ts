import type { NumberValueImpl } from "@aws-sdk/util-dynamodb";

import { type AttachOptions, type Attachment, type Step, attach } from "./attach.js";
import { METHODS, call, run, wasm } from "./core.js";
import { type Page, query } from "./query.js";
import type { Client } from "./questions.js";
import { type Item, type TypedItem, inputsToTyped, toPlain, toTyped, without } from "./values.js";

export type { AttachOptions, Attachment, Stats } from "./attach.js";
export { CursorError, QueryError, RulesError } from "./errors.js";
export type { Client, Item, Page };

export type Numeric = number | bigint | NumberValueImpl;
/** ISO 8601 text, an epoch in the unit of the key's filter, or a Date. */
export type Time = string | Numeric | Date;
export type Scalar = string | Numeric | boolean | Uint8Array | Date;

/** What `where` asks of one attribute or capture: this value, or all of these tests. */
export type Test<T = Scalar> = T | { one_of?: readonly T[]; lt?: T; le?: T; gt?: T; ge?: T; begins_with?: string | Uint8Array };

/** What each type's `key` and `where` take. `typestamp types --client` prints the one for your rules. */
export type Schema = Record<string, { key: object; table: object; indexes: object }>;
type AnySchema = Record<string, { key: Item; table: Record<string, Test>; indexes: Record<string, Record<string, Test>> }>;

type Where<W> = Record<never, never> extends W ? { where?: W } : { where: W };

export type QueryOptions<S extends Schema, T extends keyof S, I> = {
  table: string;
  type: T;
  /** Without it, the table's own keys are used. */
  index?: I;
  reverse?: boolean;
  /** Without it, all pages are read. */
  limit?: number;
  cursor?: string | null;
} & NoInfer<Where<I extends keyof S[T]["indexes"] ? S[T]["indexes"][I] : S[T]["table"]>>;

const unused = new FinalizationRegistry((number: number) => wasm().release(number));

/** A rules file, checked and compiled. */
export class Rules<S extends Schema = AnySchema> {
  readonly #number: number;

  private constructor(number: number) {
    this.#number = number;
    unused.register(this, number);
  }

  /** Takes the text of a rules file, and throws a `RulesError` where `typestamp check` would refuse it. */
  static parse<S extends Schema = AnySchema>(text: string): Rules<S> {
    if (typeof text !== "string") throw new TypeError('Rules.parse takes the file\'s text, as from readFileSync(path, "utf8")');
    return new Rules(run(text, (length) => wasm().parse(length)));
  }

  /** From now on, each write through this client already has its stamp and index keys. Attaching twice is attaching once. */
  attach(client: Client, options: AttachOptions): Attachment {
    const [attributes, keys] = call<[string[], string[]]>(this.#number, METHODS.attributes, null);
    return attach(client, options, { attributes: new Set(attributes), keys, step: (input) => call<Step>(this.#number, METHODS.write, input) });
  }

  /** The item's type, stored or not. Null if no type fits it, several do, or the rules ignore it. */
  classify(item: object): string | null {
    return call(this.#number, METHODS.classify, toTyped(item));
  }

  /** A new item, as the processor would leave this one. Give it the whole item. */
  repair(item: object): Item {
    const [set, remove] = call<[TypedItem, string[]]>(this.#number, METHODS.repair, toTyped(item));
    return without({ ...item, ...toPlain(set) }, remove);
  }

  /** An item's table key, from the captures of its type's `match`. */
  key<T extends keyof S & string>(type: T, inputs: NoInfer<S[T]["key"]>): Item {
    return toPlain(call(this.#number, METHODS.key, [type, inputsToTyped(inputs)]));
  }

  /** The items of one type that meet `where`, in the order of the index's sort key. It never scans. */
  async query<T extends keyof S & string, I extends (keyof S[T]["indexes"] & string) | undefined = undefined>(
    client: Client,
    options: QueryOptions<S, T, I>,
  ): Promise<Page> {
    const page = await query(this.#number, client, options as { table: string });
    // This keeps the rules from being collected while the query runs.
    void this.#number;
    return page;
  }
}
