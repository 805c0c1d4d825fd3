class RulesError(ValueError):
    """The rules have mistakes. The message lists them all, and `line` and `column` are those of the first."""

    def __init__(self, message: str, line: int | None = None, column: int | None = None) -> None:
        super().__init__(message)
        self.line = line
        self.column = column


class QueryError(ValueError):
    """A query or a key cannot be made from what was given. The message names the input."""


class CursorError(QueryError):
    """The cursor is damaged, too long, or of another query. In a web service, that is the client's mistake."""
