//! Sweeps one scan segment for the state machine in template.yaml.

use std::process::ExitCode;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    typestamp::internal::run_backfill_function().await.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
