//! Runs numbered jobs against one service: earliest first, several at once, in order per item, with retries.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use futures_util::StreamExt as _;
use futures_util::future::Either;
use futures_util::stream::FuturesUnordered;

use super::policy::pause_after;
use super::{Cause, ConcurrencyLimit, Fault, RetryPolicy};

/// Bounds memory when messages are large. A lane can always have one call.
const MAX_BYTES_IN_FLIGHT: usize = 2 << 20;

/// The jobs of one call, each with its part of it.
type Entries<W> = Vec<(usize, <W as Work>::Entry)>;

/// The jobs of one lane, numbered in the order in which they should start.
#[expect(async_fn_in_trait, reason = "a lane runs on one thread, so its futures need not be Send")]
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
    pub retries: RetryPolicy,
    /// A job that has failed twice gets a call of its own.
    pub isolates: bool,
}

impl Limits {
    /// One job a call.
    pub fn singly(retries: RetryPolicy) -> Self {
        Self { entries: 1, bytes: usize::MAX, retries, isolates: false }
    }
}

enum Step {
    Answered { jobs: Vec<usize>, results: Vec<Result<(), Fault>>, bytes: usize, generation: u32 },
    Paused(Vec<usize>),
}

struct Schedule {
    ready: BinaryHeap<Reverse<usize>>,
    /// The job that waits for each job.
    followers: Vec<Option<usize>>,
    failures: Vec<u32>,
}

impl Schedule {
    fn new(work: &impl Work, jobs: impl Iterator<Item = usize> + Clone) -> Self {
        let end = jobs.clone().last().map_or(0, |last| last + 1);
        let mut schedule =
            Self { ready: BinaryHeap::with_capacity(end), followers: vec![None; end], failures: vec![0; end] };
        let mut latest = HashMap::default();
        for job in jobs {
            match work.order_key(job).and_then(|key| latest.insert(key, job)) {
                Some(earlier) => schedule.followers[earlier] = Some(job),
                None => schedule.ready.push(Reverse(job)),
            }
        }
        schedule
    }

    fn next_call<W: Work>(&mut self, work: &W, limits: Limits) -> Option<(Entries<W>, usize)> {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        let goes_alone = |job: usize| limits.isolates && self.failures[job] >= 2;
        while let Some(&Reverse(job)) = self.ready.peek()
            && entries.len() < limits.entries
            && work.is_wanted(job)
        {
            let (entry, size) = work.prepare(job);
            // The first entry always goes, however large it is.
            if let Some(&(first, _)) = entries.first()
                && (goes_alone(first) || goes_alone(job) || bytes + size > limits.bytes)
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
            if result.as_ref().is_err_and(|fault| limits.retries.allows_retry(fault, self.failures[job])) {
                again.push(job);
            } else {
                work.finish(job, result);
                self.ready.extend(self.followers[job].map(Reverse));
            }
        }
        again
    }
}

/// `jobs` ascend. Safe to drop at any point: a job that `finish` has not heard of is not done.
pub async fn run(
    work: &impl Work,
    jobs: impl Iterator<Item = usize> + Clone,
    limits: Limits,
    concurrency: &ConcurrencyLimit,
) {
    let mut schedule = Schedule::new(work, jobs);
    // A pause before a retry keeps its place here, so that a failing service gets fewer calls.
    let mut running = FuturesUnordered::new();
    let mut bytes_in_flight = 0;
    loop {
        let allowed = concurrency.allowed();
        // Calls start in bursts, once a quarter of the places are free: the SDK's code then stays in the CPU's caches.
        let has_room = running.len() * 4 <= allowed * 3;
        while has_room
            && running.len() < allowed
            && bytes_in_flight < MAX_BYTES_IN_FLIGHT
            && let Some((entries, bytes)) = schedule.next_call(work, limits)
        {
            bytes_in_flight += bytes;
            let (jobs, generation) = (entries.iter().map(|(job, _)| *job).collect(), concurrency.generation());
            running.push(Either::Left(async move {
                Step::Answered { jobs, results: work.call(entries).await, bytes, generation }
            }));
        }
        match running.next().await {
            None => return,
            Some(Step::Paused(jobs)) => schedule.ready.extend(jobs.into_iter().map(Reverse)),
            Some(Step::Answered { jobs, results, bytes, generation }) => {
                bytes_in_flight -= bytes;
                let was_throttled =
                    results.iter().any(|result| result.as_ref().is_err_and(|fault| fault.cause == Cause::Throttled));
                concurrency.note_answer(generation, was_throttled);
                let again = schedule.settle(work, limits, jobs, results);
                if let Some(failures) = again.iter().map(|&job| schedule.failures[job]).max() {
                    running.push(Either::Right(async move {
                        tokio::time::sleep(pause_after(failures)).await;
                        Step::Paused(again)
                    }));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    /// Jobs of these sizes. A job fails as often as `failures` lists it.
    #[derive(Default)]
    struct Script {
        sizes: Vec<usize>,
        items: Vec<u64>,
        failures: RefCell<Vec<(usize, Cause)>>,
        calls: RefCell<Vec<Vec<usize>>>,
        given_up: RefCell<Vec<usize>>,
    }

    impl Work for Script {
        type Entry = ();

        fn is_wanted(&self, job: usize) -> bool {
            self.given_up.borrow().iter().all(|&earlier| job < earlier)
        }

        fn order_key(&self, job: usize) -> Option<u64> {
            self.items.get(job).copied()
        }

        fn prepare(&self, job: usize) -> ((), usize) {
            ((), self.sizes[job])
        }

        async fn call(&self, entries: Vec<(usize, ())>) -> Vec<Result<(), Fault>> {
            self.calls.borrow_mut().push(entries.iter().map(|entry| entry.0).collect());
            let mut failures = self.failures.borrow_mut();
            let result = |(job, ())| match failures.iter().position(|failure| failure.0 == job) {
                Some(position) => Err(Fault::new(failures.remove(position).1, "no")),
                None => Ok(()),
            };
            entries.into_iter().map(result).collect()
        }

        fn finish(&self, job: usize, result: Result<(), Fault>) {
            self.given_up.borrow_mut().extend(result.is_err().then_some(job));
        }
    }

    async fn calls_of(script: Script, isolates: bool) -> Vec<Vec<usize>> {
        let limits = Limits { entries: 3, bytes: 100, retries: RetryPolicy::STREAM_BATCH, isolates };
        run(&script, 0..script.sizes.len(), limits, &ConcurrencyLimit::new(1)).await;
        script.calls.take()
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_is_filled_up_to_its_count_or_its_bytes() {
        let script = Script { sizes: vec![1, 1, 1, 60, 40, 1, 500, 1], ..Script::default() };
        assert_eq!(calls_of(script, false).await, [&[0, 1, 2][..], &[3, 4], &[5], &[6], &[7]]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_retried_job_holds_back_its_own_item_only() {
        let failures = vec![(0, Cause::Transient)].into();
        let script = Script { sizes: vec![1; 4], items: vec![7, 7, 8, 8], failures, ..Script::default() };
        assert_eq!(calls_of(script, false).await, [&[0, 2][..], &[0, 3], &[1]]);
    }

    #[tokio::test(start_paused = true)]
    async fn jobs_that_failed_twice_go_alone() {
        let failures = [(0, Cause::Transient), (1, Cause::Transient)].repeat(2).into();
        let script = Script { sizes: vec![1; 2], failures, ..Script::default() };
        assert_eq!(calls_of(script, true).await, [&[0, 1][..], &[0, 1], &[0], &[1]]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_job_is_given_up_after_its_tries_or_at_once_for_the_configuration() {
        for (cause, tries) in [(Cause::Transient, 6), (Cause::Configuration, 1)] {
            let script = Script { sizes: vec![100; 2], failures: vec![(0, cause); 9].into(), ..Script::default() };
            assert_eq!(calls_of(script, false).await, vec![[0]; tries]);
        }
    }
}
