//! typestamp reads a DynamoDB table's stream. Following one rules file, it gives each item its type, keeps
//! sparse index keys right, and sends each change to those who want that type.
//!
//! The ready-made function needs no Rust. This crate is for three other jobs.
//!
//! # Handling changes in the processor
//!
//! A route with `to = { handler = "cars" }` calls the handler of that name with your own struct, in order
//! per item. Repairs, retries and the checkpoint work as they do for any other target.
//!
//! ```no_run
//! use serde::Deserialize;
//! use typestamp::{Error, Event, Processor};
//!
//! #[derive(Deserialize)]
//! struct Car {
//!     seats: u8,
//! }
//!
//! async fn on_car(event: Event<Car>) -> Result<(), Error> {
//!     if let Some(car) = event.new {
//!         println!("{} a car with {} seats", event.op.as_str(), car.seats);
//!     }
//!     Ok(())
//! }
//!
//! #[tokio::main(flavor = "current_thread")]
//! async fn main() -> Result<(), Error> {
//!     Processor::builder().handler("cars", on_car).run().await
//! }
//! ```
//!
//! [`testing`] runs such a function on a table in memory.
//!
//! # Writing and querying by the rules
//!
//! [`Rules::attach`] gives each write its stamp and index keys, so the processor has nothing to write.
//! [`Rules::query`] finds items by their attributes, and [`Rules::key`] builds a table key.
//!
//! # Reading events downstream
//!
//! [`Event::parse`] reads a message from a queue, topic or bus, and [`Event::typed`] turns its images into your
//! struct. A program that does only this can depend on `typestamp-event`, which needs no AWS SDK.

#![warn(missing_docs)]

mod attach;
mod batch_log;
mod errors;
mod facts;
mod handler;
mod processor;
mod query;
mod rules;
pub mod testing;

pub use attach::{Attached, Stats, Write};
pub use errors::{
    Error, ItemError, ItemErrorKind, PermanentError, QueryError, QueryErrorKind, SetupError, SetupErrorKind,
};
pub use processor::{Builder, Processor};
pub use query::{Page, Query};
pub use rules::{Repaired, Rules};
pub use typestamp_event::{Event, EventError, EventErrorKind, Image, Op, Outside};
