//! Spreads capacity units over time.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// The bucket counts whole tokens, and a segment's share can be a small fraction of a unit.
const TOKENS_PER_UNIT: f64 = 1e6;
const REFILLS_PER_SECOND: u32 = 100;
/// Timers fire late. Credit for this many refills keeps a high rate within reach.
const BURST_IN_REFILLS: usize = 5;

#[derive(Debug)]
pub struct RateLimiter {
    units_per_second: f64,
    bucket: leaky_bucket::RateLimiter,
    /// Tokens that were used before their number was known. The next caller waits for them.
    debt: AtomicUsize,
}

fn tokens(units: f64) -> usize {
    (units * TOKENS_PER_UNIT) as usize
}

impl RateLimiter {
    pub fn new(units_per_second: f64) -> Self {
        const MAX_UNITS_PER_SECOND: f64 = 1e9;
        let refill = tokens(units_per_second.min(MAX_UNITS_PER_SECOND) / f64::from(REFILLS_PER_SECOND)).max(1);
        // The first write goes at once, however low the rate.
        let burst = (refill * BURST_IN_REFILLS).max(tokens(1.0));
        let interval = Duration::from_secs(1) / REFILLS_PER_SECOND;
        let bucket =
            leaky_bucket::RateLimiter::builder().interval(interval).refill(refill).max(burst).initial(burst).build();
        Self { units_per_second, bucket, debt: AtomicUsize::new(0) }
    }

    pub fn units_per_second(&self) -> f64 {
        self.units_per_second
    }

    /// Waits until these units, and any that are owed, are available.
    pub async fn spend(&self, units: f64) {
        self.bucket.acquire(self.debt.swap(0, Relaxed) + tokens(units)).await;
    }

    /// For a cost that is only known afterwards.
    pub fn charge(&self, units: f64) {
        self.debt.fetch_add(tokens(units), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn callers_side_by_side_get_the_rate_whether_they_pay_before_or_after() {
        for (rate, before, after) in
            [(0.25, 0.03, 0.0), (1_000.0, 1.0, 1.0), (4_000.0, 0.0, 128.0), (4_000.0, 400.0, 0.0)]
        {
            let (limiter, started) = (RateLimiter::new(rate), Instant::now());
            let caller = async || {
                for _ in 0..500 {
                    limiter.spend(before).await;
                    tokio::task::yield_now().await;
                    limiter.charge(after);
                }
            };
            join_all((0..8).map(|_| caller())).await;
            let achieved = 4_000.0 * (before + after) / started.elapsed().as_secs_f64();
            assert!((0.98..1.02).contains(&(achieved / rate)), "{achieved} of {rate}");
        }
    }
}
