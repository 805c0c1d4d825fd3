/** A small application on one library. */
export interface Application {
  /** Writes one item of each entity. */
  write(n: number): Promise<unknown>;
  /** The gets and Queries that find those items. */
  reads(n: number): Record<string, () => Promise<unknown[]>>;
}

/** From this number on, items have values of kinds that `infer` has not seen. */
const UNSEEN = 100;

export function choose<T>(n: number, seen: T[], unseen: T[] = []): T {
  const options = n < UNSEEN ? seen : [...unseen, ...seen];
  return options[n % options.length];
}

export const id = (kind: string, n: number): string => `${kind}${((n + 1) * 2654435761).toString(36)}`;
export const person = (n: number): string => choose(n, ["ann", "bob", "cyd", "dee", "eve", "fay", "gus"], ["McKay"]);
export const time = (n: number): string => new Date(Date.UTC(2026, n % 12, 1 + (n % 27), n % 24, n % 60)).toISOString();
export const found = (item: unknown): unknown[] => (item ? [item] : []);
