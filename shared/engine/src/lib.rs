//! Everything in typestamp that waits: for DynamoDB, for a target, or for the time to retry.
//!
//! `batch` runs one stream batch. `backfill`, `undo` and `seed` are jobs, which `job` runs. All take their decisions from
//! `typestamp-core`, and reach the outside only through the traits in `services`. `aws` and `targets` implement those.
//!
//! This crate changes without notice. The stable interface is the `typestamp` crate.

pub mod aws;
pub mod backfill;
pub mod batch;
pub mod distributed;
pub mod examples;
pub mod function;
pub mod guarded;
pub mod job;
pub mod journal;
mod logging;
pub mod metrics;
pub mod quarantine;
pub mod repair;
pub mod retry;
pub mod rules_file;
pub mod seed;
pub mod send;
pub mod services;
pub mod table_checks;
pub mod table_facts;
pub mod targets;
pub mod undo;
pub mod versioned;
