//! The processor. The rules file beside it says what it does.

use std::process::ExitCode;

// With the system's allocator, a fifth of a repair's CPU time goes to the SDK's many small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // The reason for an error is already in the log.
    typestamp::Processor::builder().run().await.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
