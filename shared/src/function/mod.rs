//! The Lambda functions: their settings, their logs and their runtime loops.

pub mod backfill;
pub mod control;
pub mod environment;
mod logging;
mod processor;
pub mod stream;

pub use processor::{Builder, Processor};
