//! The stream function. The rules file beside it says what it does.

use std::process::ExitCode;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // The reason for an error is already in the log.
    typestamp::Processor::builder().run().await.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
