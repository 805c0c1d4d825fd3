//! Why an event could not be read.

/// A message that is not an event, or an image that does not fit a struct. Its text may quote the item.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct EventError {
    kind: EventErrorKind,
    message: String,
}

/// What an [`EventError`] is about. Trying again helps with neither.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EventErrorKind {
    /// The text is not a typestamp event.
    NotAnEvent,
    /// The new or the old image does not fit your struct.
    ImageDoesNotFit,
}

impl EventError {
    /// What went wrong, for a `match`.
    pub fn kind(&self) -> EventErrorKind {
        self.kind
    }

    pub(crate) fn not_an_event(cause: impl std::fmt::Display) -> Self {
        Self { kind: EventErrorKind::NotAnEvent, message: format!("not a typestamp event: {cause}") }
    }

    pub(crate) fn does_not_fit<T>(image: &str, cause: serde_dynamo::Error) -> Self {
        let message = format!("the {image} image does not fit {}: {cause}", std::any::type_name::<T>());
        Self { kind: EventErrorKind::ImageDoesNotFit, message }
    }
}
