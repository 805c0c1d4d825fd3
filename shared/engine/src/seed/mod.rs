//! The job that sends a table's items to one route, beside the live stream.
//!
//! A seeded event can land after the event of a newer change. So each item is read again once its event is accepted,
//! and sent again if it differs. A change after that read has its own event, which comes later than ours.

mod page;
mod sending;
mod through_processor;
mod unconfirmed;

use serde::{Deserialize, Serialize};
use typestamp_core::process::SeededRoute;

use crate::job::{Budget, Job, Progress, Skipped, page_limit};
use crate::retry::{Fault, through_outages};
use crate::services::{ConsistentReads, ScanRequest, Segment};
use page::SeedPage;

pub use sending::{Refusals, SeedEvent, SeedSender, SeededTable, ToTarget};
pub use through_processor::{SeedAnswer, SeedRequest, ThroughProcessor};
pub use unconfirmed::{Unconfirmed, unconfirmed_file};

/// For each segment, to the table and to the target. With the usual 8 segments, that is what two shards of the stream send.
pub const CALLS_AT_ONCE: u16 = 4;
/// Without `--max-events`, the read budget sets the pace.
pub const UNLIMITED_EVENTS: f64 = 1e9;
/// In place of a cursor, once a segment's scan has ended.
const SCANNED: &str = "end";

/// What a seed is to do. State files store it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeedOptions {
    pub table: String,
    pub route: String,
    /// Empty for all that the route takes.
    pub types: Vec<String>,
    pub dry_run: bool,
}

pub struct Seed<'s> {
    pub route: SeededRoute<'s>,
    pub options: &'s SeedOptions,
    pub client: &'s dyn ConsistentReads,
    pub sender: &'s dyn SeedSender,
    pub unconfirmed: &'s Unconfirmed<'s>,
    /// Its writes are events.
    pub budget: &'s Budget,
    /// How many segments share that budget.
    pub sharing: u32,
}

impl Job for Seed<'_> {
    type Page = SeedPage;

    async fn read(&self, segment: Segment, progress: &Progress) -> Result<SeedPage, Fault> {
        let earlier = if self.options.dry_run { Vec::new() } else { self.unconfirmed.of(segment.number).await? };
        let mut page = SeedPage::new(segment.number, earlier);
        let after = progress.cursor.as_deref();
        if after != Some(SCANNED) {
            self.budget.reads.spend(0.0).await;
            let request = ScanRequest { segment, after, limit: Some(self.items_a_page()), index: None };
            let scanned = through_outages(async || self.client.scan_consistently(&self.options.table, request).await);
            let scanned = scanned.await?;
            self.budget.reads.charge(scanned.read_units);
            page.add(self, scanned)?;
        }
        Ok(page)
    }

    async fn work(&self, page: &SeedPage) -> Result<(), Fault> {
        if !self.options.dry_run {
            page.send_and_confirm(self).await?;
        }
        page.is_finished.set(true);
        Ok(())
    }

    async fn advance(&self, page: SeedPage, progress: &mut Progress) -> Result<Vec<Skipped>, Fault> {
        progress.counts.events += page.events.get();
        if !page.is_finished.get() {
            return Ok(Vec::new());
        }
        progress.counts.scanned += page.scanned;
        progress.counts.repaired += page.taken;
        progress.done = page.last_key.is_none();
        // Until then, each page tries them again.
        let skipped = if progress.done && !self.options.dry_run { page.left() } else { Vec::new() };
        progress.note(&skipped);
        progress.cursor = Some(page.last_key.unwrap_or_else(|| SCANNED.to_owned()));
        Ok(skipped)
    }
}

impl Seed<'_> {
    /// A page that is interrupted is sent again whole. So it holds about ten seconds' events at most.
    fn items_a_page(&self) -> u32 {
        const ITEMS: std::ops::RangeInclusive<u32> = 25..=1_000;
        let by_events = (10.0 * self.budget.writes.units_per_second() / f64::from(self.sharing)) as u32;
        let by_reads = page_limit(self.budget.reads.units_per_second()).unwrap_or(u32::MAX);
        by_events.min(by_reads).clamp(*ITEMS.start(), *ITEMS.end())
    }
}

/// Lets a segment that has ended try its skipped items again, with no second scan.
pub fn reopen_for_skipped_items(progress: &mut Progress) {
    if !progress.counts.skipped.is_empty() {
        progress.counts.skipped.clear();
        progress.examples.clear();
        progress.done = false;
    }
}
