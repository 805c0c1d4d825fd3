// Hooks into a client, and does what the core says with each write.

import { type Client, type Facts, type Question, answer, factsOf, keepFacts } from "./questions.js";
import { type Item, without } from "./values.js";
import { EACH_WRITE, type Edit, edited, forTheCore, ownUnprocessed } from "./writes.js";

export interface AttachOptions {
  /** The table's name or ARN. */
  table: string;
  /** The table's time-to-live attribute, or null if it has none. Without this, the table is asked before a number is written. */
  timeToLive?: string | null;
}

export interface Stats {
  /** Writes that carried a stamp or index keys. */
  repaired: number;
  /** Reads of an item, for an input that an update did not give. */
  read: number;
  /** Requests that were sent again. */
  retried: number;
  /** Writes that were sent as they came, though they may need a repair. */
  leftToStream: number;
}

export interface Attachment {
  stats(): Stats;
  detach(): void;
}

export interface Planner {
  attributes: Set<string>;
  keys: string[];
  step(call: object): Step;
}

interface Call {
  table: string;
  writes: Item[];
  hasToken: boolean;
  facts?: Facts;
}

export interface Step {
  questions?: Question[];
  failWithoutItems?: number[];
  edits: (Edit | null)[];
  repaired: number;
  leftToStream: number;
  state?: unknown;
  facts?: Facts;
}

interface Arguments {
  input: Item;
  [AS_GIVEN]?: Item;
}
type Handler = (args: Arguments) => Promise<{ output: Item }>;
type Middleware = (next: Handler, context: { commandName?: string }) => Handler;

interface Stack {
  add(middleware: Middleware, options: object): void;
  addRelativeTo(middleware: Middleware, options: object): void;
  remove(name: string): boolean;
}

/** A batch's input before a DocumentClient has marshalled it. Its output is in that form too. */
const AS_GIVEN = Symbol("input as given");
const AS_IT_IS: Step = { edits: [], repaired: 0, leftToStream: 1 };

const keepBatchAsGiven: Middleware = (next, { commandName }) =>
  commandName === "BatchWriteItemCommand" ? (args) => next({ ...args, [AS_GIVEN]: args.input }) : next;

class Hook implements Attachment {
  readonly #counts: Stats = { repaired: 0, read: 0, retried: 0, leftToStream: 0 };
  readonly #name: string;

  constructor(
    readonly client: Client,
    public options: AttachOptions,
    public planner: Planner,
  ) {
    this.#name = `typestamp ${options.table}`;
  }

  install(): void {
    const stack = this.client.middlewareStack as Stack;
    const middleware: Middleware = (next, { commandName = "" }) =>
      EACH_WRITE[commandName] ? (args) => this.#write(commandName, args, next) : next;
    // Here the input is typed and not yet serialised, for bare and document commands alike. The SDK's retries come below.
    stack.addRelativeTo(middleware, { name: this.#name, relation: "after", toMiddleware: "endpointV2Middleware", override: true });
    stack.add((next, context) => keepBatchAsGiven(next, context), { name: `${this.#name} batch`, step: "initialize", override: true });
    this.#forgetHandlers();
  }

  stats(): Stats {
    return { ...this.#counts };
  }

  detach(): void {
    const tables = hooks.get(this.client.middlewareStack);
    if (tables?.get(this.options.table) !== this) return;
    tables.delete(this.options.table);
    [this.#name, `${this.#name} batch`].forEach((name) => (this.client.middlewareStack as Stack).remove(name));
    this.#forgetHandlers();
  }

  /** With `cacheMiddleware`, a client would go on using the stack as it was. */
  #forgetHandlers(): void {
    Reflect.deleteProperty(this.client, "handlers");
  }

  /** Whatever goes wrong in planning, the caller's own request still goes. */
  #step(call: object, more?: object): Step {
    try {
      return this.planner.step(more ? { ...call, ...more } : call);
    } catch {
      return AS_IT_IS;
    }
  }

  #callFor(command: string, request: Item): Call {
    const { table, timeToLive } = this.options;
    const writes: Item[] = [];
    try {
      EACH_WRITE[command]?.(request, (write, to) => (writes.push(forTheCore(write, to, this.planner.attributes)), write));
    } catch {
      // The SDK names what is wrong with the request.
      writes.length = 0;
    }
    const known = factsOf(this.client, table);
    const facts = timeToLive === undefined ? known : { ...known, timeToLive: { Known: timeToLive } };
    return { table, writes, hasToken: request.ClientRequestToken !== undefined, facts };
  }

  async #write(command: string, args: Arguments, next: Handler): Promise<{ output: Item }> {
    const call = this.#callFor(command, args.input);
    let step = this.#step(call);
    for (;;) {
      const { questions, state, edits } = step;
      if (step.facts) keepFacts(this.client, this.options.table, (call.facts = step.facts));
      if (questions) {
        this.#counts.read += questions.filter(({ operation }) => operation === "GetItem").length;
        step = this.#step(call, { state, answers: await answer(this.client, questions) });
        continue;
      }
      let position = 0;
      const input = edits.length > 0 && EACH_WRITE[command]?.(args.input, (write) => edited(write, edits[position++]));
      try {
        const result = await next(input ? { ...args, input } : args);
        this.#counts.repaired += step.repaired;
        this.#counts.leftToStream += step.leftToStream;
        if (input) this.#hideOurPart(result.output, edits, args);
        return result;
      } catch (thrown) {
        const error = thrown as Item;
        if (!input || !error?.$metadata?.httpStatusCode) throw thrown;
        const failure = { Code: error.name, Item: error.Item, CancellationReasons: error.CancellationReasons };
        step = this.#step(call, { state, failure });
        step.failWithoutItems?.forEach((at) => Reflect.deleteProperty(error.CancellationReasons?.[at] ?? error, "Item"));
        if (step.failWithoutItems || step === AS_IT_IS) throw thrown;
        this.#counts.retried += 1;
      }
    }
  }

  #hideOurPart(output: Item, edits: (Edit | null)[], args: Arguments): void {
    if (output.Attributes && edits[0]?.hide) {
      output.Attributes = without(output.Attributes, edits[0].hide);
      if (Object.keys(output.Attributes).length === 0) delete output.Attributes;
    }
    if (output.UnprocessedItems) {
      output.UnprocessedItems = ownUnprocessed(output.UnprocessedItems, (args[AS_GIVEN] ?? args.input).RequestItems, this.planner.keys);
    }
  }
}

/** By a client's stack, which its DocumentClients share, and by table. */
const hooks = new WeakMap<object, Map<string, Hook>>();

export function attach(client: Client, options: AttachOptions, planner: Planner): Attachment {
  if (typeof client?.send !== "function" || !client.middlewareStack) {
    throw new TypeError("attach takes a DynamoDBClient of the AWS SDK v3, or a DynamoDBDocumentClient over one");
  } else if (typeof options?.table !== "string" || options.table === "") {
    throw new TypeError('attach needs the name of the table, as in { table: "app" }');
  } else if (typeof (options.timeToLive ?? "") !== "string") {
    throw new TypeError("timeToLive is the name of the table's attribute for that, or null if it has none");
  }
  const tables = hooks.get(client.middlewareStack) ?? new Map<string, Hook>();
  const hook = Object.assign(tables.get(options.table) ?? new Hook(client, options, planner), { options: { ...options }, planner });
  hooks.set(client.middlewareStack, tables.set(options.table, hook));
  hook.install();
  return hook;
}
