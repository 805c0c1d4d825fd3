//! From a stream record to the events that subscribers get.

mod diff;
mod message;
mod op;
mod record;
mod routing;
mod shown;

pub use diff::{Classified, Diff, diff};
pub use message::{Delivery, Form, Message, RoutedChange, TypedImage};
pub use op::Op;
pub use record::{Body, Change, Envelope, ItemKey, RecordError, read_records};
pub use routing::{Skip, TypedChange, skips};
