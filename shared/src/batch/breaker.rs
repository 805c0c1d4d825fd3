//! The circuit breaker of a route that parks.
//!
//! An invocation cannot answer before its slowest route has ended. So once a target is down, its events are parked
//! at once, and only a probe now and then waits for it.

use std::cell::RefCell;
use std::time::Duration;

use tokio::time::Instant;

use crate::fault::Fault;

const FIRST_PROBE_TIME: Duration = Duration::from_secs(1);
/// After a failed probe we pause this many times as long as it took, so probes take under a tenth of the time.
const PAUSE_FACTOR: u32 = 10;

#[derive(Debug, PartialEq)]
pub enum State {
    /// Send as usual.
    Closed,
    /// Park everything, for this reason.
    Open(Fault),
    /// Send one event, and wait this long for it at most.
    Probe(Duration),
}

#[derive(Default)]
pub struct Breaker(RefCell<Option<Outage>>);

struct Outage {
    fault: Fault,
    next_probe: Instant,
    probe_time: Duration,
}

impl Breaker {
    pub fn state(&self, now: Instant) -> State {
        match &*self.0.borrow() {
            None => State::Closed,
            Some(outage) if now < outage.next_probe => State::Open(outage.fault.clone()),
            Some(outage) => State::Probe(outage.probe_time),
        }
    }

    pub fn open(&self, fault: Fault, now: Instant) {
        self.0.replace(Some(Outage { fault, next_probe: now, probe_time: FIRST_PROBE_TIME }));
    }

    pub fn note_failed_probe(&self, fault: Fault, started: Instant, now: Instant) {
        let took = now - started;
        // A target that is back but slow gets longer each time, until a probe lasts long enough.
        let probe_time = FIRST_PROBE_TIME.max(took * 2);
        self.0.replace(Some(Outage { fault, next_probe: now + took * PAUSE_FACTOR, probe_time }));
    }

    pub fn close(&self) {
        self.0.take();
    }
}
