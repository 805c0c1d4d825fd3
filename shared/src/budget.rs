//! Spreads capacity units over time.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

#[derive(Debug)]
pub struct Budget {
    units_per_second: Option<f64>,
    /// When all that has been charged so far is paid for.
    paid_until: Mutex<Instant>,
}

impl Budget {
    /// `None` sets no limit.
    pub fn new(units_per_second: Option<f64>) -> Self {
        Self { units_per_second, paid_until: Mutex::new(Instant::now()) }
    }

    pub fn units_per_second(&self) -> Option<f64> {
        self.units_per_second
    }

    /// Waits until earlier charges are paid for, then charges these units.
    pub async fn spend(&self, units: f64) {
        while let Some(until) = self.charge_if_clear(units) {
            tokio::time::sleep_until(until).await;
        }
    }

    /// For a cost that is only known afterwards.
    pub fn charge(&self, units: f64) {
        let mut paid_until = self.paid_until.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        *paid_until += self.time_for(units);
    }

    fn charge_if_clear(&self, units: f64) -> Option<Instant> {
        // Timers fire late. Credit for that much idle time keeps a high rate within reach.
        const SLACK: Duration = Duration::from_millis(50);
        let mut paid_until = self.paid_until.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let now = Instant::now();
        if *paid_until > now {
            return Some(*paid_until);
        }
        *paid_until = now - (now - *paid_until).min(SLACK) + self.time_for(units);
        None
    }

    fn time_for(&self, units: f64) -> Duration {
        self.units_per_second.and_then(|rate| Duration::try_from_secs_f64(units / rate).ok()).unwrap_or_default()
    }
}
