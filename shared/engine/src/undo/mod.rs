//! One segment of an undo. The command and the backfill function both run this.
//!
//! The command first folds its sources into a worklist: numbered parts, each a file with some items' histories.
//! Segment 2 of 8 takes the parts 2, 10, 18 and so on.

mod part;

use std::pin::pin;

use serde::{Deserialize, Serialize};
use typestamp_core::undo::{History, Key, OldValues};

use crate::backfill::{Progress, Reason, json_line, until};
use crate::retry::{Cause, ConcurrencyLimit, Fault, Limits, RateLimiter, RetryPolicy, lane, through_outages};
use crate::services::{Folder, Segment, Table};
use crate::versioned::read_versioned;
use part::PartWrites;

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

/// An item of which something was not put back.
#[derive(Debug, Serialize, Deserialize)]
pub struct LeftItem {
    pub key: Key,
    pub reason: Reason,
    /// What each attribute that was left had before the repairs. Null is absent.
    pub old_values: OldValues,
    /// DynamoDB's words, if it refused the write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

/// The start of the names of the files in which a run lists its [`LeftItem`]s, one a line.
pub fn left_prefix(run: &str) -> String {
    format!("left-{run}-")
}

pub struct Undo<'s> {
    pub client: &'s dyn Table,
    pub table: &'s str,
    pub time_to_live: Option<&'s str>,
    pub dry_run: bool,
    pub worklist: &'s dyn Folder,
    pub parts: u32,
    pub run: &'s str,
    pub writes: &'s RateLimiter,
    pub reads: &'s RateLimiter,
    pub concurrency: &'s ConcurrencyLimit,
}

/// The next item to look at.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Cursor {
    part: u32,
    item: usize,
}

fn damaged(cause: impl std::fmt::Display) -> Fault {
    Fault::new(Cause::Configuration, "the undo's worklist or progress cannot be read").with_detail(cause.to_string())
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
        let resumed = progress.cursor.as_deref().map(serde_json::from_str).transpose().map_err(damaged)?;
        let mut cursor = resumed.unwrap_or(Cursor { part: segment.number, item: 0 });
        while cursor.part < self.parts {
            let Some(items) = until(stop.as_mut(), Box::pin(self.read_part(cursor))).await else { return Ok(()) };
            let writes = PartWrites::new(self, items?);
            let lane = lane::run(&writes, 0..writes.len(), Limits::singly(RetryPolicy::LONG_JOB), self.concurrency);
            let is_stopped = until(stop.as_mut(), lane).await.is_none();

            let (passed, left) = writes.finished();
            self.list(&left, cursor).await?;
            writes.count(passed, &left, &mut progress.counts);
            cursor = match passed == writes.len() {
                true => Cursor { part: cursor.part + segment.of, item: 0 },
                false => Cursor { item: cursor.item + passed, ..cursor },
            };
            if passed > 0 {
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

    async fn read_part(&self, cursor: Cursor) -> Result<Vec<History>, Fault> {
        let name = Part::name(cursor.part);
        let text = through_outages(async || self.worklist.read(&name).await).await?;
        let part: Part = read_versioned(&text, WORKLIST_VERSION).map_err(damaged)?;
        Ok(part.items.into_iter().skip(cursor.item).collect())
    }

    /// Before the cursor moves past them, so that no crash hides one.
    async fn list(&self, left: &[LeftItem], from: Cursor) -> Result<(), Fault> {
        if left.is_empty() {
            return Ok(());
        }
        let name = format!("{}{:07}-{:04}.jsonl", left_prefix(self.run), from.part, from.item);
        let lines: String = left.iter().map(json_line).collect();
        through_outages(async || self.worklist.write(&name, lines.clone()).await).await
    }
}
