//! The state of one batch while its lanes run: what is done, what is given up, and what was counted.

use std::cell::{Cell, RefCell};

use super::Engine;
use super::triage::{Batch, Mode, Record};
use crate::examples::Trouble;
use crate::metrics::{Counters, Metric, Scope};
use crate::quarantine::Stage;
use crate::retry::{Cause, Fault};

/// After this many jobs in a row have used up their tries, the service is taken to be down.
const OUTAGE: u32 = 2;
/// A replay meets the events that failed before, and has no deadline.
const OUTAGE_IN_REPLAY: u32 = 50;

/// One lane's jobs. A job is a position in `records`.
pub struct Queue {
    pub stage: Stage,
    /// Positions in the batch, ascending.
    pub records: Vec<usize>,
    done: Vec<Cell<bool>>,
    /// Whether a job that is given up stops the batch. If not, it is quarantined or, in a replay, left.
    pub holds_the_batch: Cell<bool>,
    failures_in_a_row: Cell<u32>,
    /// The service seems down, or is misconfigured, so jobs that do not hold the batch are not even tried.
    is_circuit_open: Cell<bool>,
    pub last_fault: RefCell<Option<Fault>>,
}

impl Queue {
    pub fn open(&self) -> impl Iterator<Item = usize> {
        (0..self.records.len()).filter(|&job| !self.done[job].get())
    }

    pub fn reason_to_quarantine(&self) -> Fault {
        let timed_out = || Fault::new(Cause::Transient, "the target did not answer in time");
        self.last_fault.borrow().clone().unwrap_or_else(timed_out)
    }
}

pub struct Run<'b> {
    pub engine: &'b Engine,
    pub records: &'b [Record<'b, 'b>],
    pub mode: Mode,
    pub counters: RefCell<Counters>,
    /// What the lanes found, with each record's position.
    pub troubles: RefCell<Vec<(Trouble, usize)>>,
    /// The earliest record that was given up. The stream brings it again with all that follows, so
    /// nothing after it starts.
    first_given_up: Cell<usize>,
    pub undecodable: Queue,
    pub repairs: Queue,
    pub routes: Vec<Queue>,
}

impl<'b> Run<'b> {
    pub fn new(
        engine: &'b Engine,
        batch: &'b Batch<'b, 'b>,
        mode: Mode,
        wanted: impl Fn(usize, &Stage) -> bool,
    ) -> Self {
        let queue = |stage: Stage, positions: &[usize], parks: bool| {
            let records: Vec<_> = positions.iter().copied().filter(|&record| wanted(record, &stage)).collect();
            Queue {
                done: vec![Cell::new(false); records.len()],
                holds_the_batch: Cell::new(mode == Mode::Stream && !parks),
                failures_in_a_row: Cell::new(0),
                is_circuit_open: Cell::new(false),
                last_fault: RefCell::new(None),
                stage,
                records,
            }
        };
        let records = &batch.records;
        let undecodable: Vec<_> = (0..records.len()).filter(|&position| records[position].fault().is_some()).collect();
        let routes = engine.rules.routes.iter().zip(&batch.routes);
        let routes =
            routes.map(|(route, positions)| queue(Stage::Route(route.name.to_string()), positions, route.parks));
        // Known before any lane starts, so that nothing overtakes a record that the configuration holds back.
        let is_misconfigured =
            |record: &Record<'_, '_>| record.fault().is_some_and(|fault| fault.cause == Cause::Configuration);
        let first_given_up = records.iter().position(is_misconfigured).filter(|_| mode == Mode::Stream);
        Self {
            engine,
            records,
            mode,
            counters: RefCell::new(Counters::new(&engine.rules)),
            troubles: RefCell::default(),
            first_given_up: Cell::new(first_given_up.unwrap_or(usize::MAX)),
            undecodable: queue(Stage::Decode, &undecodable, false),
            repairs: queue(Stage::Repair, &batch.repairs, false),
            routes: routes.collect(),
        }
    }

    fn queues(&self) -> impl Iterator<Item = &Queue> {
        [&self.undecodable, &self.repairs].into_iter().chain(&self.routes)
    }

    pub fn record(&self, queue: &Queue, job: usize) -> &'b Record<'b, 'b> {
        &self.records[queue.records[job]]
    }

    pub fn is_wanted(&self, queue: &Queue, job: usize) -> bool {
        queue.records[job] <= self.first_given_up.get() && (queue.holds_the_batch.get() || !queue.is_circuit_open.get())
    }

    pub fn finish(&self, queue: &Queue, job: usize, result: Result<(), Fault>) {
        let Err(fault) = result else {
            queue.done[job].set(true);
            queue.failures_in_a_row.set(0);
            queue.is_circuit_open.set(false);
            return;
        };
        queue.failures_in_a_row.update(|failures| failures + u32::from(fault.is_transient()));
        let outage = if self.mode == Mode::Replay { OUTAGE_IN_REPLAY } else { OUTAGE };
        if fault.cause == Cause::Configuration || queue.failures_in_a_row.get() >= outage {
            queue.is_circuit_open.set(true);
        }
        if queue.holds_the_batch.get() {
            self.first_given_up.update(|first_given_up| first_given_up.min(queue.records[job]));
        }
        if queue.last_fault.borrow().as_ref().is_none_or(|last| last.summary != fault.summary) {
            let (stage, sequence) = (queue.stage.to_string(), &*self.record(queue, job).envelope.sequence);
            if fault.is_transient() {
                tracing::warn!(stage, sequence, %fault, "still failing after retries");
            } else {
                tracing::error!(stage, sequence, %fault, "cannot finish a record");
            }
        }
        queue.last_fault.replace(Some(fault));
    }

    pub fn count(&self, scope: Scope, metric: Metric, count: u64) {
        self.counters.borrow_mut().add(scope, metric, count);
    }

    pub fn note(&self, trouble: Trouble, record: &Record<'_, '_>) {
        self.troubles.borrow_mut().push((trouble, record.position));
    }

    pub fn earliest_unfinished(&self) -> Option<usize> {
        self.queues().filter_map(|queue| queue.open().next().map(|job| queue.records[job])).min()
    }

    pub fn done(&self) -> impl Iterator<Item = (usize, &Stage)> {
        self.queues().flat_map(|queue| {
            let done = queue.records.iter().zip(&queue.done).filter(|(_, done)| done.get());
            done.map(|(&record, _)| (record, &queue.stage))
        })
    }

    pub fn left(&self) -> usize {
        self.queues().map(|queue| queue.open().count()).sum()
    }

    pub fn faults(&self) -> Vec<(Stage, Fault)> {
        self.queues().filter_map(|queue| Some((queue.stage.clone(), queue.last_fault.take()?))).collect()
    }

    /// A record counts in the invocation that finishes it, so that a redelivery does not count twice.
    pub fn into_counters(self, unfinished: Option<usize>) -> Counters {
        let mut counters = self.counters.into_inner();
        let (finished, reported) = self.records.split_at(unfinished.unwrap_or(self.records.len()));
        for record in finished {
            counters.add(Scope::Type(record.slot), Metric::Records, 1);
            counters.add(Scope::Type(record.slot), record.counts_as, 1);
            counters.add(Scope::Type(record.slot), Metric::LeftOutOfIndex, record.is_left_out.into());
            record.findings.iter().for_each(|finding| counters.add_finding(record.slot, finding));
            if let Some((would, counters)) = record.observed.as_ref().zip(counters.observed.as_mut()) {
                would.repair.iter().for_each(|&slot| counters.add(Scope::Type(slot), Metric::WritesObserved, 1));
                would.routes.iter().for_each(|&route| counters.add(Scope::Route(route), Metric::DeliveriesObserved, 1));
            }
        }
        reported.iter().for_each(|record| counters.add(Scope::Type(record.slot), Metric::Reported, 1));
        counters.oldest = self.records.iter().filter_map(|record| record.envelope.time).min();
        counters
    }
}
