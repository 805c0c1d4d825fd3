//! The events that typestamp sends, for their consumers. This crate needs no AWS SDK, so it builds in seconds.
//!
//! [`Event::parse`] reads a message from a queue, topic or bus, and [`Event::typed`] turns its images into your
//! struct. [`EventBuilder`] makes events for your tests. The `typestamp` crate has the same items.

#![warn(missing_docs)]

mod builder;
mod error;
mod event;
mod wire;

pub use builder::EventBuilder;
pub use error::{EventError, EventErrorKind};
pub use event::{Event, Image, Outside};
pub use typestamp_core::stream::Op;
