//! One scan segment of a backfill, a page at a time. The command and the function both run this.

mod capacity;
mod journal;
mod messages;
mod page;
mod progress;

use std::pin::{Pin, pin};

use futures_util::future::{Either, select};
use serde::{Deserialize, Serialize};
use typestamp_core::decide::{Decision, Finding};
use typestamp_core::rules::Rules;

use crate::retry::{ConcurrencyLimit, Fault, Limits, RateLimiter, RetryPolicy, lane, through_outages};
use crate::services::{Page, ScanRequest, Segment, Table};
use page::PageWrites;

pub use capacity::{Rate, segments_within};
pub use journal::{JOURNAL_FILE_START, JOURNAL_PREFIX, JOURNAL_VERSION, Journal, JournalHeader, json_line};
pub use messages::{
    BackfillPlan, BackfillRequest, Invocation, Job, PROGRESS_VERSION, PublishedProgress, SegmentRun, Worklist,
    progress_prefix,
};
pub use progress::{Counts, Progress, Reason, Skipped};

/// What a backfill is to do. State files store it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BackfillOptions {
    pub table: String,
    pub segments: u32,
    /// Empty for every type.
    pub types: Vec<String>,
    pub allow_removals: bool,
    pub dry_run: bool,
    /// The stored types to replace where they are wrong.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restamp: Vec<String>,
}

pub struct Backfill<'s> {
    pub rules: &'s Rules,
    pub client: &'s dyn Table,
    pub options: &'s BackfillOptions,
    pub writes: &'s RateLimiter,
    pub reads: &'s RateLimiter,
    pub concurrency: &'s ConcurrencyLimit,
    pub journal: Option<&'s Journal>,
}

#[derive(Debug, Clone)]
enum ItemState {
    /// It needs a write that has not ended yet.
    Open,
    Nothing,
    Untyped,
    Repaired,
    Skipped(Reason),
    /// By DynamoDB, in these words.
    Refused(String),
}

impl Backfill<'_> {
    /// Works through the segment until it ends or `stop` is ready, calling `saved` after each page.
    /// However it ends, `progress` is left before the first item that still needs a look.
    pub async fn run<E: From<Fault>>(
        &self,
        number: u32,
        progress: &mut Progress,
        stop: impl Future<Output = ()>,
        mut saved: impl AsyncFnMut(&Progress, &[Skipped]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (segment, mut stop) = (Segment { number, of: self.options.segments }, pin!(stop));
        while !progress.done {
            let read =
                Box::pin(read_page(self.client, self.reads, &self.options.table, segment, progress.cursor.as_deref()));
            let Some(page) = until(stop.as_mut(), read).await else { break };
            let page = page?;
            let (writes, entries) = PageWrites::new(self, &page)?;
            // One append covers the page. Only a repair that is planned again needs another.
            self.record(entries).await?;
            let lane =
                lane::run(&writes, 0..writes.jobs.len(), Limits::singly(RetryPolicy::LONG_JOB), self.concurrency);
            let is_stopped = until(stop.as_mut(), lane).await.is_none();
            self.record(writes.outcomes()).await?;
            let skipped = writes.advance(progress)?;
            saved(progress, &skipped).await?;
            writes.fault.take().map_or(Ok(()), Err)?;
            if is_stopped {
                break;
            }
        }
        Ok(())
    }

    async fn record(&self, lines: String) -> Result<(), Fault> {
        match self.journal.filter(|_| !lines.is_empty()) {
            Some(journal) => journal.append(lines).await,
            None => Ok(()),
        }
    }

    /// Asked again whenever a repair is planned again, since the item may have become another.
    fn state_of(&self, decision: &Decision<'_, '_>) -> ItemState {
        let BackfillOptions { types, allow_removals, dry_run, .. } = self.options;
        match decision.class.name() {
            None if decision.class.findings.has(Finding::Ignored) => ItemState::Nothing,
            None => ItemState::Untyped,
            Some(name) if !types.is_empty() && !types.iter().any(|wanted| wanted == name) => ItemState::Nothing,
            Some(_) if decision.repair.is_empty() => decision.blocked_by().map_or(ItemState::Nothing, blocked),
            Some(_) if !decision.repair.remove.is_empty() && !allow_removals => {
                ItemState::Skipped(Reason::NeedsRemovals)
            }
            Some(_) if *dry_run => ItemState::Repaired,
            Some(_) => ItemState::Open,
        }
    }
}

fn blocked(by: Finding) -> ItemState {
    ItemState::Skipped(if by == Finding::Signed { Reason::Signed } else { Reason::TooLarge })
}

/// A scan's cost is known only afterwards, so each page waits until those before it are paid for.
pub async fn read_page(
    client: &dyn Table,
    limiter: &RateLimiter,
    table: &str,
    segment: Segment,
    after: Option<&str>,
) -> Result<Page, Fault> {
    limiter.spend(0.0).await;
    let request = ScanRequest { segment, after, limit: page_limit(limiter.units_per_second()) };
    let page = through_outages(async || client.scan(table, request).await).await?;
    limiter.charge(page.read_units);
    Ok(page)
}

/// A full page would take a small table's capacity for minutes at one stroke. These many items are about a second's.
fn page_limit(read_units_per_second: f64) -> Option<u32> {
    const FULL_PAGE_UNITS: f64 = 128.0;
    const ITEMS_PER_UNIT: f64 = 4.0;
    const FEWEST_ITEMS: u32 = 25;
    (read_units_per_second < FULL_PAGE_UNITS).then(|| FEWEST_ITEMS.max((read_units_per_second * ITEMS_PER_UNIT) as u32))
}

pub(crate) async fn until<T>(stop: Pin<&mut impl Future<Output = ()>>, work: impl Future<Output = T>) -> Option<T> {
    match select(stop, pin!(work)).await {
        Either::Left(_) => None,
        Either::Right((result, _)) => Some(result),
    }
}
