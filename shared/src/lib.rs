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
mod error;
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
mod time;
mod update;
mod versioned;

pub use error::Error;
pub use event::{Event, EventError, Image};
pub use function::{Builder, Processor};
pub use op::Op;

/// Shared with this workspace's command line, functions and tests, which pin the exact version.
/// Not part of the public interface: it changes without notice.
#[doc(hidden)]
pub mod internal {
    pub use crate::aws::{
        DynamoDb, Location, S3Bucket, answer, config_for, fault_of, patient_answer, s3_client, sdk_loader,
        unreserved_concurrency,
    };
    pub use crate::batch::{Engine, Report, Services, Settings, Task};
    pub use crate::budget::Budget;
    pub use crate::change::{Change, Envelope, read_records};
    pub use crate::classify::{By, Entity, classify, stored_name};
    pub use crate::fault::{Callee, Cause, Fault};
    pub use crate::finding::Finding;
    pub use crate::function::backfill::{Order, PROGRESS_VERSION, Published, progress_prefix, run_backfill_function};
    pub use crate::function::control::{DESCRIBE, Description, replay_request};
    pub use crate::function::environment::{Variables, variable};
    pub use crate::function::wiring::connect;
    pub use crate::handler::Handler;
    pub use crate::item::{
        Decimal, Item, Kind, Malformed, Scanner, SdkItem, Value, from_plain, from_sdk, write_joined, write_string,
        write_units,
    };
    pub use crate::lane::{OUTAGE_LOG, Pace, patiently, through_outages};
    pub use crate::message::{Dispatch, Message, Notice, Side};
    pub use crate::metrics::Metric;
    pub use crate::plan::{Decision, Repair, decide};
    pub use crate::quarantine::{
        ON_FAILURE_PREFIX, OVERSIZED_PREFIX, QUARANTINE_PREFIX, Quarantined, RECEIPTS_PREFIX, Stage,
    };
    pub use crate::route::meaning;
    pub use crate::rules::{
        Example, IndexRule, Input, KeySource, Name, Problem, Route, Rules, RulesError, Service, TypeRule, UNKNOWN,
        Unbuilt, is_legal_name,
    };
    pub use crate::services::{Bucket, Call, Page, Replication, ScanRequest, Segment, Table, Target, Updated};
    pub use crate::sweep::{
        Assignment, Counts, Progress, Rate, Reason, Sweep, Undone, Unfit, key_names, read_page, segments_within,
        unfit_indexes, unfit_keys, unfit_replicas, unfit_to_write, unfit_types,
    };
    pub use crate::text::{fingerprint, printable};
    pub use crate::update::Update;
    pub use crate::versioned::read_versioned;
}
