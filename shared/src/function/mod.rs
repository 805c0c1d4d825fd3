//! The Lambda functions: their settings, their logs and their runtime loops.

mod announce;
pub mod backfill;
pub mod control;
pub mod environment;
mod logging;
mod processor;
pub mod wiring;

pub use processor::{Builder, Processor};
