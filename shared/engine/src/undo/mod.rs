//! One segment of an undo. The command and the backfill function both run this.
//!
//! The command first folds its sources into a worklist: numbered parts, each a file with some items' histories.
//! Segment 2 of 8 takes the parts 2, 10, 18 and so on.

mod part;
mod skipped;

use std::pin::pin;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use typestamp_core::undo::History;

use crate::backfill::{Progress, json_line, until};
use crate::retry::{Cause, ConcurrencyLimit, Fault, Limits, RateLimiter, RetryPolicy, lane, through_outages};
use crate::services::{Folder, Segment, Table};
use crate::versioned::read_versioned;
use part::PartWrites;

pub use skipped::{SkippedItem, for_each_skipped};

const WORKLIST_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Part {
    version: u32,
    items: Vec<History>,
}

impl Part {
    pub fn name(number: u32) -> String {
        format!("part-{number}.json")
    }

    pub fn text(items: Vec<History>) -> String {
        json_line(&Self { version: WORKLIST_VERSION, items })
    }
}

pub struct Undo<'s> {
    pub client: &'s dyn Table,
    pub table: &'s str,
    pub time_to_live: Option<&'s str>,
    pub dry_run: bool,
    pub worklist: &'s dyn Folder,
    pub parts: u32,
    pub writes: &'s RateLimiter,
    pub reads: &'s RateLimiter,
    pub concurrency: &'s ConcurrencyLimit,
}

/// The next item to look at.
#[derive(Serialize, Deserialize)]
struct Cursor {
    part: u32,
    item: usize,
    /// The name of the newest list of skipped items.
    last_list: Option<String>,
}

impl Cursor {
    fn of(progress: &Progress) -> Result<Option<Self>, Fault> {
        progress.cursor.as_deref().map(serde_json::from_str).transpose().map_err(damaged)
    }
}

fn damaged(cause: impl std::fmt::Display) -> Fault {
    let message = "a file of the undo is damaged; if you have no copy of it, start a new undo with another --state";
    Fault::new(Cause::Configuration, message).with_detail(cause.to_string())
}

async fn read_file<T: DeserializeOwned>(worklist: &dyn Folder, name: &str) -> Result<T, Fault> {
    let text = through_outages(async || worklist.read(name).await).await?;
    read_versioned(&text, WORKLIST_VERSION).map_err(damaged)
}

impl Undo<'_> {
    /// Works through the segment until it ends or `stop` is ready, calling `saved` after each part.
    /// However it ends, `progress` is left before the first item that still needs a look.
    pub async fn run<E: From<Fault>>(
        &self,
        segment: Segment,
        progress: &mut Progress,
        stop: impl Future<Output = ()>,
        mut saved: impl AsyncFnMut(&Progress) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut stop = pin!(stop);
        let mut cursor = Cursor::of(progress)?.unwrap_or(Cursor { part: segment.number, item: 0, last_list: None });
        while cursor.part < self.parts {
            let Some(items) = until(stop.as_mut(), Box::pin(self.read_part(&cursor))).await else { return Ok(()) };
            let writes = PartWrites::new(self, items?);
            let lane = lane::run(&writes, 0..writes.len(), Limits::singly(RetryPolicy::LONG_JOB), self.concurrency);
            let is_stopped = until(stop.as_mut(), lane).await.is_none();

            let (ended, skipped) = writes.finished();
            let reasons: Vec<_> = skipped.iter().map(|item| item.reason).collect();
            // Before the progress moves past them, so that no crash hides one.
            if !skipped.is_empty() {
                cursor.last_list = Some(skipped::write_list(self.worklist, cursor.last_list, skipped).await?);
            }
            writes.count(ended, &reasons, &mut progress.counts);
            cursor = match ended == writes.len() {
                true => Cursor { part: cursor.part + segment.of, item: 0, ..cursor },
                false => Cursor { item: cursor.item + ended, ..cursor },
            };
            // The backfill function fails a segment whose cursor stays the same, so a first cursor must mean real progress.
            if ended > 0 {
                progress.cursor = Some(serde_json::to_string(&cursor).map_err(damaged)?);
            }
            saved(progress).await?;
            writes.fault.take().map_or(Ok(()), Err)?;
            if is_stopped {
                return Ok(());
            }
        }
        progress.done = true;
        saved(progress).await
    }

    async fn read_part(&self, cursor: &Cursor) -> Result<Vec<History>, Fault> {
        let part: Part = read_file(self.worklist, &Part::name(cursor.part)).await?;
        Ok(part.items.into_iter().skip(cursor.item).collect())
    }
}
