//! The errors of the public functions.

use std::fmt::Display;

use typestamp_engine::rules_file::LoadError;

/// Any error, as `lambda_runtime` takes it. Use `downcast_ref` to look for a [`SetupError`].
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// Why the rules could not be loaded, or a [`Processor`](crate::Processor) not built. Its text has the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct SetupError {
    kind: SetupErrorKind,
    message: String,
}

/// What a [`SetupError`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SetupErrorKind {
    /// The rules file is missing, or is not UTF-8 text.
    UnreadableRules,
    /// The rules have mistakes. The error's text lists them with their lines.
    InvalidRules,
    /// An environment variable is missing or has a wrong value.
    Environment,
    /// A route's handler is not registered exactly once.
    Handler,
}

impl SetupError {
    /// What went wrong, for a `match`. With several mistakes, this is the first.
    pub fn kind(&self) -> SetupErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: SetupErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn of_loading(error: LoadError) -> Self {
        match error {
            LoadError::Unreadable { .. } => Self::new(SetupErrorKind::UnreadableRules, error),
            LoadError::Invalid(_) => Self::new(SetupErrorKind::InvalidRules, error),
        }
    }

    pub(crate) fn and(self, next: Self) -> Self {
        Self { message: format!("{self}\n{next}"), ..self }
    }
}

/// A handler's word that an event is bad for good. The event goes to the quarantine without a retry, and the item's
/// later events go on. Any other error is retried, and then holds up the shard.
///
/// The reason is stored with the record and stays out of the log, so it may quote the item.
///
/// ```
/// use typestamp::{Error, Event, PermanentError};
///
/// async fn on_order(event: Event) -> Result<(), Error> {
///     if event.new.is_some_and(|order| !order.contains_key("total")) {
///         return Err(PermanentError::new("the order has no total").into());
///     }
///     Ok(())
/// }
/// ```
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PermanentError(#[source] PermanentReason);

/// Wrappers such as `anyhow::Error` hide the error that they hold, but pass on its source. So this is what we look for.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct PermanentReason(String);

impl PermanentError {
    /// With the reason that whoever reads the quarantine will see.
    pub fn new(reason: impl Display) -> Self {
        Self(PermanentReason(reason.to_string()))
    }
}

/// Why an item could not be read.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ItemError {
    kind: ItemErrorKind,
    message: String,
}

/// What an [`ItemError`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ItemErrorKind {
    /// It is malformed, as with a number that is no number. For a test table, also when it lacks the table's keys.
    NotAnItem,
    /// It does not fit the struct that you asked for.
    DoesNotFit,
}

impl ItemError {
    /// What went wrong, for a `match`.
    pub fn kind(&self) -> ItemErrorKind {
        self.kind
    }

    pub(crate) fn new(cause: impl Display) -> Self {
        Self { kind: ItemErrorKind::NotAnItem, message: format!("this is not a DynamoDB item: {cause}") }
    }

    pub(crate) fn does_not_fit(cause: impl Display) -> Self {
        Self { kind: ItemErrorKind::DoesNotFit, message: format!("the item does not fit the struct: {cause}") }
    }
}

/// Why a query or a key failed. Its text names the input.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct QueryError {
    kind: QueryErrorKind,
    #[source]
    cause: Error,
}

/// What a [`QueryError`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum QueryErrorKind {
    /// The type, the index or an input is wrong, or one is missing.
    Invalid,
    /// The cursor is damaged, too long, or of another query. In a web service, that is the client's mistake.
    Cursor,
    /// A Query failed. The error's source is an `aws_sdk_dynamodb::Error`.
    DynamoDb,
}

impl QueryError {
    /// What went wrong, for a `match`.
    pub fn kind(&self) -> QueryErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: QueryErrorKind, cause: impl Into<Error>) -> Self {
        Self { kind, cause: cause.into() }
    }

    pub(crate) fn of_planning(error: typestamp_core::query::QueryError) -> Self {
        let is_of_the_cursor = error.kind == typestamp_core::query::QueryErrorKind::Cursor;
        Self::new(if is_of_the_cursor { QueryErrorKind::Cursor } else { QueryErrorKind::Invalid }, error)
    }
}
