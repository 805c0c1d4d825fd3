//! The processor. The rules file beside it says what it does.

use std::process::ExitCode;

// With the system's allocator, a fifth of a repair's CPU time goes to the SDK's many small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const KEEP_FREED_PAGES_MS: std::ffi::c_long = 60_000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // By default, pages that were free for a second go back, and the next batch faults them in again.
    if std::env::var_os("MIMALLOC_PURGE_DELAY").is_none() {
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, KEEP_FREED_PAGES_MS);
    }
    // The reason for an error is already in the log.
    typestamp::Processor::builder().run().await.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
