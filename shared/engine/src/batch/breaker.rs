//! The circuit breaker of a route that parks.
//!
//! An invocation cannot answer before its slowest route has ended. So once a target is down, its events are quarantined
//! at once, and only a probe now and then waits for it.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use tokio::time::Instant;

use super::brake::ItemId;
use crate::retry::Fault;

const SHORTEST_WAIT: Duration = Duration::from_secs(1);
/// After a failed probe we pause this many times as long as it took, so probes take under a tenth of the time.
const PAUSE_FACTOR: u32 = 10;
const MAX_SUSPECTS: usize = 100;

#[derive(Debug, PartialEq)]
pub enum BreakerState {
    /// Send as usual.
    Closed,
    /// Quarantine everything, for this reason.
    Open(Fault),
    /// Send one event, and wait this long for it at most.
    Probe(Duration),
}

#[derive(Default)]
pub struct Breaker {
    outage: RefCell<Option<Outage>>,
    /// Set while the target takes most events and hangs on some.
    time_limit: Cell<Option<Duration>>,
}

struct Outage {
    fault: Fault,
    next_probe: Instant,
    probe_time: Duration,
    /// The items whose events failed. They may be to blame, and not the target.
    suspects: Vec<ItemId>,
}

impl Breaker {
    pub fn state(&self, now: Instant) -> BreakerState {
        match &*self.outage.borrow() {
            None => BreakerState::Closed,
            Some(outage) if now < outage.next_probe => BreakerState::Open(outage.fault.clone()),
            Some(outage) => BreakerState::Probe(outage.probe_time),
        }
    }

    pub fn open(&self, fault: Fault, failed: impl Iterator<Item = ItemId>, now: Instant) {
        let suspects = failed.take(MAX_SUSPECTS).collect();
        self.outage.replace(Some(Outage { fault, next_probe: now, probe_time: SHORTEST_WAIT, suspects }));
        self.time_limit.take();
    }

    /// Such an item makes a poor probe.
    pub fn suspects(&self, item: ItemId) -> bool {
        self.outage.borrow().as_ref().is_some_and(|outage| outage.suspects.contains(&item))
    }

    pub fn note_failed_probe(&self, fault: Fault, started: Instant, now: Instant) {
        let (took, suspects) = (now - started, self.outage.take().map(|outage| outage.suspects).unwrap_or_default());
        // A target that is back but slow gets longer each time, until a probe lasts long enough.
        let probe_time = SHORTEST_WAIT.max(took * 2);
        self.outage.replace(Some(Outage { fault, next_probe: now + took * PAUSE_FACTOR, probe_time, suspects }));
    }

    pub fn close(&self) {
        self.outage.take();
    }

    /// How long to wait for a batch's events, if less than usual.
    pub fn time_limit(&self) -> Option<Duration> {
        self.time_limit.get()
    }

    /// Some events were never answered, and the last of the others was delivered after `useful_time`.
    pub fn note_hanging_events(&self, useful_time: Duration) {
        self.time_limit.set(Some(SHORTEST_WAIT.max(useful_time * 2)));
    }

    pub fn note_answered_in_time(&self) {
        self.time_limit.take();
    }
}
