/** The rules have mistakes. The message lists them all, and `line` and `column` are those of the first. */
export class RulesError extends Error {
  override name = "RulesError";

  constructor(
    message: string,
    readonly line: number | undefined,
    readonly column: number | undefined,
  ) {
    super(message);
  }
}

/** A query or a key cannot be made from what was given. The message names the input. */
export class QueryError extends Error {
  override name = "QueryError";
}

/** The cursor is damaged, too long, or of another query. In a web service, that is the client's mistake. */
export class CursorError extends QueryError {
  override name = "CursorError";
}
