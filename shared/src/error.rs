//! The error of the public functions.

/// Any error, as `lambda_runtime` takes it.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
