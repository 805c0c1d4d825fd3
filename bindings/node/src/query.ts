// Sends the Queries that the core plans.

import { encode, output, run, wasm } from "./core.js";
import { CursorError, QueryError } from "./errors.js";
import { type Client, type Facts, type Question, answer, factsOf, keepFacts } from "./questions.js";
import { type Item, type TypedItem, inputsToTyped, toPlain } from "./values.js";

export interface Page {
  items: Item[];
  /** For the next page. Null at the end. */
  cursor: string | null;
}

interface Step {
  questions: Question[];
  items: TypedItem[];
  cursor: string | null;
  facts?: Facts;
}

interface Options {
  table: string;
  where?: object | null;
  limit?: unknown;
  cursor?: unknown;
}

/** JSON would turn NaN into null, which is no limit at all. And a cursor is whatever a web request held. */
function refuseOddOptions({ limit, cursor }: Options): void {
  if (limit != null && !(Number.isSafeInteger(limit) && Number(limit) >= 0)) {
    throw new QueryError("`limit` must be a whole number; leave it out to read everything");
  } else if (cursor != null && (typeof cursor !== "string" || /\P{ASCII}/u.test(cursor))) {
    throw new CursorError("the cursor is damaged; pass it on just as the query gave it, or start without one");
  }
}

export async function query(rules: number, client: Client, options: Options): Promise<Page> {
  refuseOddOptions(options);
  const { table, where } = options;
  const json = encode({ ...options, where: inputsToTyped(where ?? {}), facts: factsOf(client, table) });
  const reading = run(json, (length) => wasm().start_query(length));
  try {
    for (let answers: unknown[] = []; ; ) {
      run(encode(answers), (length) => wasm().step_query(length, rules, reading));
      const { questions, items, cursor, facts } = output<Step>();
      if (facts) keepFacts(client, table, facts);
      if (questions.length === 0) return { items: items.map(toPlain), cursor };
      answers = await answer(client, questions);
    }
  } finally {
    wasm().release(reading);
  }
}
