// Sends the Queries that the core plans.

import { encode, output, run, wasm } from "./core.js";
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

export async function query(rules: number, client: Client, options: { table: string; where?: object }): Promise<Page> {
  const { table, where = {} } = options;
  const json = encode({ ...options, where: inputsToTyped(where), facts: factsOf(client, table) });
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
