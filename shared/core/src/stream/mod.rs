//! Reads the records of a DynamoDB stream.

mod record;

pub use crate::op::Op;
pub(crate) use record::item_key;
pub use record::{Body, Change, Envelope, ItemKey, RecordError, read_records};
