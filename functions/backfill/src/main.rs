//! Backfills or seeds one scan segment, or undoes one share of a worklist, for the state machine in template.yaml.

#![recursion_limit = "256"]

mod function;
mod plan;
mod seed;
mod segment;

use std::process::ExitCode;

use typestamp_engine::function::{init_logging, log_exit};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    init_logging();
    Box::pin(function::serve()).await.map_err(log_exit).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
