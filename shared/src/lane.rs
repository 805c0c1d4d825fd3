//! Runs numbered jobs against one service: earliest first, several at once, in order per item, with retries.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::StreamExt as _;
use futures_util::future::Either;
use futures_util::stream::FuturesUnordered;
use tokio::time::Instant;

use crate::fault::{Cause, Fault};

/// Tries that span a second or two, for a stream that will bring the record again.
pub const BRISK: u32 = 6;
/// Tries that span about a minute, for work that nothing brings again.
const PATIENT: u32 = 20;
/// Tries that span a quarter of an hour, for a job of hours that an outage must not end.
pub const THROUGH_OUTAGES: u32 = 250;
/// The log target of the warnings that such a job is waiting. The command shows these.
pub const OUTAGE_LOG: &str = "typestamp::outage";
/// Bounds memory when messages are large. A lane can always have one call.
const MAX_BYTES_IN_FLIGHT: usize = 2 << 20;

/// The jobs of one call, each with its part of it.
type Entries<W> = Vec<(usize, <W as Work>::Entry)>;

pub trait Work {
    type Entry;

    /// Once this is false for a job, no later job starts either.
    fn is_wanted(&self, job: usize) -> bool;

    /// Jobs with the same key run one at a time, in order.
    fn order_key(&self, _job: usize) -> Option<u64> {
        None
    }

    /// The job's part of a call, and its size.
    fn prepare(&self, job: usize) -> (Self::Entry, usize);

    /// One result per entry, in their order.
    async fn call(&self, entries: Vec<(usize, Self::Entry)>) -> Vec<Result<(), Fault>>;

    /// The job is done, or given up.
    fn finish(&self, job: usize, result: Result<(), Fault>);
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub entries: usize,
    pub bytes: usize,
    pub attempts: u32,
    /// A job that has failed twice gets a call of its own.
    pub isolates: bool,
}

impl Limits {
    pub fn singly(attempts: u32) -> Self {
        Self { entries: 1, bytes: usize::MAX, attempts, isolates: false }
    }
}

/// How many calls may run at once: halved by throttling, and won back one call at a time.
#[derive(Debug)]
pub struct Pace {
    allowed: Cell<f32>,
    most: f32,
    /// Calls that started before the last cut say nothing about the new pace.
    cuts: Cell<u32>,
}

impl Pace {
    pub fn new(most: u16) -> Self {
        Self { allowed: Cell::new(most.into()), most: most.into(), cuts: Cell::new(0) }
    }

    fn observe(&self, cuts_at_start: u32, results: &[Result<(), Fault>]) {
        let allowed = self.allowed.get();
        if !results.iter().any(|result| result.as_ref().is_err_and(|fault| fault.cause == Cause::Throttled)) {
            self.allowed.set((allowed + 1.0 / allowed).min(self.most));
        } else if cuts_at_start == self.cuts.get() {
            self.allowed.set((allowed / 2.0).max(1.0));
            self.cuts.set(cuts_at_start.wrapping_add(1));
        }
    }
}

fn backoff(failures: u32) -> Duration {
    let most = (25u64 << failures.min(8)).min(5_000);
    Duration::from_millis(fastrand::u64(most / 2..=most))
}

/// Repeats one call while its faults are passing ones: for long if the service only asks us to slow down.
pub async fn patiently<T>(call: impl AsyncFn() -> Result<T, Fault>) -> Result<T, Fault> {
    let mut failures = 0;
    loop {
        failures += 1;
        match call().await {
            Err(fault) if fault.cause == Cause::Throttled && failures < PATIENT => {}
            Err(fault) if fault.is_passing() && failures < BRISK => {}
            result => return result,
        }
        tokio::time::sleep(backoff(failures)).await;
    }
}

/// Repeats one call for as long as an outage may last. Use it once the service has answered before, so that a wrong
/// address still fails at once.
pub async fn through_outages<T>(call: impl AsyncFn() -> Result<T, Fault>) -> Result<T, Fault> {
    let mut failures = 0;
    loop {
        failures += 1;
        match call().await {
            Err(fault) if fault.is_passing() && failures < THROUGH_OUTAGES => warn_of_outage(&fault, failures),
            result => return result,
        }
        tokio::time::sleep(backoff(failures)).await;
    }
}

/// Many calls wait side by side, and one warning now and then speaks for all of them.
fn warn_of_outage(fault: &Fault, failures: u32) {
    static WARNED_AT: Mutex<Option<Instant>> = Mutex::new(None);
    if failures >= BRISK
        && let Ok(mut warned_at) = WARNED_AT.lock()
        && warned_at.is_none_or(|at| at.elapsed() >= Duration::from_secs(60))
    {
        *warned_at = Some(Instant::now());
        tracing::warn!(target: OUTAGE_LOG, "{fault}; still trying, for about 15 minutes in all");
    }
}

enum Step {
    Answered { jobs: Vec<usize>, results: Vec<Result<(), Fault>>, bytes: usize, cuts: u32 },
    Rested(Vec<usize>),
}

struct Agenda {
    ready: BinaryHeap<Reverse<usize>>,
    /// The job that waits for each job.
    followers: Vec<Option<usize>>,
    failures: Vec<u32>,
}

impl Agenda {
    fn new(work: &impl Work, jobs: Range<usize>) -> Self {
        let ready = BinaryHeap::with_capacity(jobs.len());
        let mut agenda = Self { ready, followers: vec![None; jobs.end], failures: vec![0; jobs.end] };
        let mut latest = HashMap::default();
        for job in jobs {
            match work.order_key(job).and_then(|key| latest.insert(key, job)) {
                Some(earlier) => agenda.followers[earlier] = Some(job),
                None => agenda.ready.push(Reverse(job)),
            }
        }
        agenda
    }

    fn next_call<W: Work>(&mut self, work: &W, limits: Limits) -> Option<(Entries<W>, usize)> {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        while let Some(&Reverse(job)) =
            self.ready.peek().filter(|next| entries.len() < limits.entries && work.is_wanted(next.0))
        {
            let (entry, size) = work.prepare(job);
            let is_alone = |job: usize| limits.isolates && self.failures[job] >= 2;
            if entries
                .first()
                .is_some_and(|&(first, _)| is_alone(first) || is_alone(job) || bytes + size > limits.bytes)
            {
                break;
            }
            self.ready.pop();
            entries.push((job, entry));
            bytes += size;
        }
        (!entries.is_empty()).then_some((entries, bytes))
    }

    /// Returns the jobs to try again.
    fn settle(
        &mut self,
        work: &impl Work,
        limits: Limits,
        jobs: Vec<usize>,
        results: Vec<Result<(), Fault>>,
    ) -> Vec<usize> {
        let mut again = Vec::new();
        for (job, result) in jobs.into_iter().zip(results) {
            self.failures[job] += u32::from(result.is_err());
            if let Err(fault) = &result
                && fault.is_passing()
                && self.failures[job] < limits.attempts
            {
                warn_of_outage(fault, self.failures[job]);
                again.push(job);
            } else {
                work.finish(job, result);
                self.ready.extend(self.followers[job].map(Reverse));
            }
        }
        again
    }
}

/// Safe to drop at any point: a job that `finish` has not heard of is not done.
pub async fn run(work: &impl Work, jobs: Range<usize>, limits: Limits, pace: &Pace) {
    let mut agenda = Agenda::new(work, jobs);
    // A pause before a retry keeps its place here, so that a failing service gets fewer calls.
    let mut running = FuturesUnordered::new();
    let mut bytes_in_flight = 0;
    loop {
        let allowed = pace.allowed.get() as usize;
        // Calls start in bursts, once a quarter of the places are free: the SDK's code then stays in the CPU's caches.
        let has_room = running.len() * 4 <= allowed * 3;
        while has_room
            && running.len() < allowed
            && bytes_in_flight < MAX_BYTES_IN_FLIGHT
            && let Some((entries, bytes)) = agenda.next_call(work, limits)
        {
            bytes_in_flight += bytes;
            let (jobs, cuts) = (entries.iter().map(|(job, _)| *job).collect(), pace.cuts.get());
            running.push(Either::Left(async move {
                Step::Answered { jobs, results: work.call(entries).await, bytes, cuts }
            }));
        }
        match running.next().await {
            None => return,
            Some(Step::Rested(jobs)) => agenda.ready.extend(jobs.into_iter().map(Reverse)),
            Some(Step::Answered { jobs, results, bytes, cuts }) => {
                bytes_in_flight -= bytes;
                pace.observe(cuts, &results);
                let again = agenda.settle(work, limits, jobs, results);
                if let Some(failures) = again.iter().map(|&job| agenda.failures[job]).max() {
                    running.push(Either::Right(async move {
                        tokio::time::sleep(backoff(failures)).await;
                        Step::Rested(again)
                    }));
                }
            }
        }
    }
}
