//! typestamp reads a DynamoDB table's stream. Following one rules file, it gives each item its type, keeps
//! sparse index keys right, and sends each change to those who want that type.
//!
//! The ready-made function needs no Rust. This crate is for two other jobs.
//!
//! # Handling changes in the stream function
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
//! # Reading events downstream
//!
//! [`Event::parse`] reads a message from a queue, topic or bus, and [`Event::typed`] turns its images into
//! your struct.

mod aws;
mod batch;
mod budget;
mod change;
mod classify;
mod event;
mod fault;
mod finding;
mod function;
mod handler;
mod item;
mod lane;
mod message;
mod metrics;
mod op;
mod plan;
mod quarantine;
mod repair;
mod route;
mod rules;
mod services;
mod sweep;
mod text;
mod update;
mod versioned;

pub use event::{Event, EventError, Image};
pub use function::{Builder, Processor};
pub use op::Op;

/// Any error, as `lambda_runtime` takes it.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// Shared with this workspace's command line, functions and tests, which pin the exact version.
/// Not part of the public interface: it changes without notice.
#[doc(hidden)]
pub mod internal {
    pub use crate::aws::*;
    pub use crate::batch::*;
    pub use crate::budget::*;
    pub use crate::change::*;
    pub use crate::classify::*;
    pub use crate::fault::*;
    pub use crate::finding::*;
    pub use crate::function::{
        backfill::*,
        control::*,
        environment::{Variables, variable},
        stream::assemble,
    };
    pub use crate::handler::Handler;
    pub use crate::item::*;
    pub use crate::lane::{Pace, patiently};
    pub use crate::message::*;
    pub use crate::metrics::*;
    pub use crate::plan::*;
    pub use crate::quarantine::*;
    pub use crate::route::*;
    pub use crate::rules::*;
    pub use crate::services::*;
    pub use crate::sweep::*;
    pub use crate::text::*;
    pub use crate::update::*;
    pub use crate::versioned::*;
}
