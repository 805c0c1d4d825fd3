//! What an error means, and how fast and how often to call again.
//!
//! The SDK's own retries are off. They know neither the invocation's deadline nor the entries that fail inside an
//! HTTP 200.

mod concurrency;
mod fault;
pub mod lane;
mod policy;
mod rate_limiter;

pub use concurrency::ConcurrencyLimit;
pub use fault::{Cause, Fault, KnownErrors};
pub use lane::{Limits, Work};
pub use policy::{OUTAGE_LOG, RetryPolicy, through_outages, with_retries};
pub use rate_limiter::RateLimiter;
