//! What all long jobs share: segments that resume, a budget, and progress.
//!
//! A job says how to read, work through and pass one page. [`run_segment`] does the rest, in the command and in the
//! backfill function alike.

mod capacity;
mod progress;
mod scan;

use std::cell::RefCell;
use std::pin::{Pin, pin};

use futures_util::future::{Either, select};

use crate::retry::{ConcurrencyLimit, Fault, Limits, RateLimiter, RetryPolicy, Work, lane};
use crate::services::Segment;

pub use capacity::{Rate, segments_within};
pub use progress::{Counts, Progress, Reason, Skipped};
pub use scan::{KEYS_AT_ONCE, page_limit, read_items, read_page};

/// What the segments in one process may use between them.
pub struct Budget {
    pub writes: RateLimiter,
    pub reads: RateLimiter,
    pub concurrency: ConcurrencyLimit,
}

impl Budget {
    /// The rates are in units a second.
    pub fn new(write_rate: f64, read_rate: f64, calls_at_once: u16) -> Self {
        Self {
            writes: RateLimiter::new(write_rate),
            reads: RateLimiter::new(read_rate),
            concurrency: ConcurrencyLimit::new(calls_at_once),
        }
    }

    /// Runs `work` for each number below `count`, several at once and through outages. It ends at the first fault.
    pub async fn for_each(&self, count: usize, work: impl AsyncFn(usize) -> Result<(), Fault>) -> Result<(), Fault> {
        let each = EachItem { work, fault: RefCell::new(None) };
        lane::run(&each, 0..count, Limits::singly(RetryPolicy::LONG_JOB), &self.concurrency).await;
        each.fault.into_inner().map_or(Ok(()), Err)
    }
}

#[expect(async_fn_in_trait, reason = "a job runs on one thread, so its futures need not be Send")]
pub trait Job {
    /// Some items, with how far the work on each has come.
    type Page;

    /// The items that follow `progress`.
    async fn read(&self, segment: Segment, progress: &Progress) -> Result<Self::Page, Fault>;

    /// It may be dropped at any await.
    async fn work(&self, page: &Self::Page) -> Result<(), Fault>;

    /// Moves `progress` up to the first item that still needs a look, and returns the skipped items that it passed.
    async fn advance(&self, page: Self::Page, progress: &mut Progress) -> Result<Vec<Skipped>, Fault>;
}

/// Works through the segment until it ends or `stop` is ready, calling `save` after each page, also one that failed.
pub async fn run_segment<E: From<Fault>>(
    job: &impl Job,
    segment: Segment,
    progress: &mut Progress,
    stop: impl Future<Output = ()>,
    mut save: impl AsyncFnMut(&Progress, &[Skipped]) -> Result<(), E>,
) -> Result<(), E> {
    let mut stop = pin!(stop);
    while !progress.done {
        let Some(page) = until(stop.as_mut(), Box::pin(job.read(segment, progress))).await.transpose()? else { break };
        let worked = until(stop.as_mut(), job.work(&page)).await;
        let skipped = job.advance(page, progress).await?;
        save(progress, &skipped).await?;
        if worked.transpose()?.is_none() {
            break;
        }
    }
    Ok(())
}

async fn until<T>(stop: Pin<&mut impl Future<Output = ()>>, work: impl Future<Output = T>) -> Option<T> {
    match select(stop, pin!(work)).await {
        Either::Left(_) => None,
        Either::Right((result, _)) => Some(result),
    }
}

struct EachItem<F> {
    work: F,
    fault: RefCell<Option<Fault>>,
}

impl<F: AsyncFn(usize) -> Result<(), Fault>> Work for EachItem<F> {
    type Entry = ();

    fn is_wanted(&self, _: usize) -> bool {
        self.fault.borrow().is_none()
    }

    fn prepare(&self, _: usize) -> ((), usize) {
        ((), 0)
    }

    async fn call(&self, entries: Vec<(usize, ())>) -> Vec<Result<(), Fault>> {
        vec![(self.work)(entries[0].0).await]
    }

    fn finish(&self, _: usize, result: Result<(), Fault>) {
        if let Err(fault) = result {
            self.fault.replace(Some(fault));
        }
    }
}
