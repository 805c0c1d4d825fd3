//! From a stream record to the events that subscribers get.

mod diff;
mod message;
mod op;
mod outcome;
mod record;
mod routing;
mod shown;
mod telling_keys;

pub use diff::Diff;
pub use message::{Delivery, Form, Message, RoutedChange, TypedImage};
pub use op::Op;
pub use outcome::{BuiltEarlier, NOTHING_EARLIER, Outcome, outcome};
pub use record::{Body, Change, Envelope, ItemKey, RecordError, read_records};
pub use routing::{Outside, Skip};
pub use telling_keys::TableKeys;
