//! Reads the records of a DynamoDB stream.

mod op;
mod record;

pub use op::Op;
pub use record::{Body, Change, Envelope, ItemKey, RecordError, read_records};
