//! How often to try, and how long to pause in between.

use std::sync::Mutex;
use std::time::Duration;

use backon::{BackoffBuilder as _, ExponentialBuilder, Retryable as _};
use tokio::time::Instant;

use super::{Cause, Fault};

/// The log target of the warnings that a long job is waiting. The command shows these.
pub const OUTAGE_LOG: &str = "typestamp::outage";

/// The most tries, by the cause of the last failure. No other cause is retried.
#[derive(Debug, Clone, Copy)]
pub struct RetryPolicy {
    transient: u32,
    throttled: u32,
}

impl RetryPolicy {
    /// For a probe.
    pub const ONCE: Self = Self { transient: 1, throttled: 1 };
    /// A second or two, since the stream will bring the record again.
    pub const STREAM_BATCH: Self = Self { transient: 6, throttled: 6 };
    /// As short, so that a wrong address fails at once. But a minute if the service only asks us to slow down.
    pub const SINGLE_CALL: Self = Self { transient: 6, throttled: 20 };
    /// A quarter of a minute, after which a target counts as down. Minutes if it only asks us to slow down.
    pub const SEED_TARGET: Self = Self { transient: 11, throttled: 80 };
    /// A quarter of an hour, for a job of hours that an outage must not end.
    pub const LONG_JOB: Self = Self { transient: 250, throttled: 250 };

    /// Whether to try again after this many failures, of which `fault` was the last.
    pub fn allows_retry(self, fault: &Fault, failures: u32) -> bool {
        let most = match fault.cause {
            Cause::Transient => self.transient,
            Cause::Throttled => self.throttled,
            Cause::Configuration | Cause::Record | Cause::Oversized => 0,
        };
        if (Self::SINGLE_CALL.transient..most).contains(&failures) && most == Self::LONG_JOB.transient {
            warn_of_outage(fault);
        }
        failures < most
    }

    pub async fn run<T>(self, call: impl AsyncFn() -> Result<T, Fault>) -> Result<T, Fault> {
        let mut failures = 0;
        let is_retried = |fault: &Fault| {
            failures += 1;
            self.allows_retry(fault, failures)
        };
        (|| call()).retry(pauses()).when(is_retried).await
    }
}

/// From 25 ms up to 2.5 s, and as much again at random.
fn pauses() -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(25))
        .with_max_delay(Duration::from_millis(2_500))
        .without_max_times()
        .with_jitter()
        // From the thread's generator, so that a simulation's seed decides it.
        .with_jitter_seed(fastrand::u64(..))
}

pub(super) fn pause_after(failures: u32) -> Duration {
    pauses().build().nth(failures.saturating_sub(1) as usize).unwrap_or_default()
}

/// Repeats one call under [`RetryPolicy::SINGLE_CALL`].
pub async fn with_retries<T>(call: impl AsyncFn() -> Result<T, Fault>) -> Result<T, Fault> {
    RetryPolicy::SINGLE_CALL.run(call).await
}

/// Repeats one call under [`RetryPolicy::LONG_JOB`]. Use it once the service has answered before.
pub async fn through_outages<T>(call: impl AsyncFn() -> Result<T, Fault>) -> Result<T, Fault> {
    RetryPolicy::LONG_JOB.run(call).await
}

/// Many calls wait side by side, and one warning a minute speaks for all of them.
fn warn_of_outage(fault: &Fault) {
    static WARNED_AT: Mutex<Option<Instant>> = Mutex::new(None);
    if let Ok(mut warned_at) = WARNED_AT.lock()
        && warned_at.is_none_or(|at| at.elapsed() >= Duration::from_secs(60))
    {
        *warned_at = Some(Instant::now());
        tracing::warn!(target: OUTAGE_LOG, "{fault}; still trying, for about 15 minutes in all");
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn each_policy_gives_up_after_its_tries_and_its_time() {
        let cases = [
            (RetryPolicy::ONCE, Cause::Transient, 1, 0..1),
            (RetryPolicy::STREAM_BATCH, Cause::Throttled, 6, 0..2),
            (RetryPolicy::SINGLE_CALL, Cause::Transient, 6, 0..2),
            (RetryPolicy::SINGLE_CALL, Cause::Throttled, 20, 33..67),
            (RetryPolicy::LONG_JOB, Cause::Transient, 250, 840..1_000),
            (RetryPolicy::LONG_JOB, Cause::Configuration, 1, 0..1),
            (RetryPolicy::LONG_JOB, Cause::Record, 1, 0..1),
        ];
        fastrand::seed(1);
        for (policy, cause, tries, seconds) in cases {
            let (calls, started) = (Cell::new(0), Instant::now());
            let fail = async || {
                calls.update(|calls| calls + 1);
                Err::<(), _>(Fault::new(cause, "no"))
            };
            assert_eq!((policy.run(fail).await.unwrap_err().cause, calls.get()), (cause, tries), "{policy:?}");
            assert!(seconds.contains(&started.elapsed().as_secs()), "{policy:?}: {:?}", started.elapsed());
        }
    }
}
