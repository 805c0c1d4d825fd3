//! The job that takes repairs back.
//!
//! The command first folds its sources into a worklist: numbered parts, each a file with some items' histories.
//! Segment 2 of 8 takes the parts 2, 10, 18 and so on.

mod part;
mod rules;
mod skipped;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use typestamp_core::undo::{History, Scope};

use crate::job::{Budget, Job, Progress, Skipped};
use crate::retry::{Cause, Fault, through_outages};
use crate::services::{Folder, Segment, Table};
use crate::versioned::read_versioned;
use part::PartWrites;

pub use rules::UndoRules;
pub use skipped::{SkippedItem, for_each_skipped};

const WORKLIST_VERSION: u32 = 1;

#[derive(Deserialize)]
pub struct WorklistPart {
    items: Vec<History>,
}

impl WorklistPart {
    pub fn name(number: u32) -> String {
        format!("part-{number}.json")
    }

    /// Each of `items` is the JSON of a [`History`].
    pub fn text(items: &[String]) -> String {
        format!("{{\"version\":{WORKLIST_VERSION},\"items\":[{}]}}\n", items.join(","))
    }
}

#[derive(Clone, Copy)]
pub struct Undo<'s> {
    pub client: &'s dyn Table,
    pub table: &'s str,
    pub scope: Scope<'s>,
    pub dry_run: bool,
    pub worklist: &'s dyn Folder,
    pub parts: u32,
    pub budget: &'s Budget,
}

/// The next item to look at.
#[derive(Clone, Serialize, Deserialize)]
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

impl<'s> Job for Undo<'s> {
    type Page = PartWrites<'s>;

    async fn read(&self, segment: Segment, progress: &Progress) -> Result<Self::Page, Fault> {
        let cursor = Cursor::of(progress)?.unwrap_or(Cursor { part: segment.number, item: 0, last_list: None });
        let mut items = Vec::new();
        if cursor.part < self.parts {
            let part: WorklistPart = read_file(self.worklist, &WorklistPart::name(cursor.part)).await?;
            items.extend(part.items.into_iter().skip(cursor.item));
        }
        Ok(PartWrites::new(*self, segment, cursor, items))
    }

    async fn work(&self, part: &Self::Page) -> Result<(), Fault> {
        self.budget.for_each(part.len(), async |position| part.restore(position).await).await
    }

    async fn advance(&self, part: Self::Page, progress: &mut Progress) -> Result<Vec<Skipped>, Fault> {
        let ((ended, skipped), mut cursor) = (part.finished(), part.cursor.clone());
        let reasons: Vec<_> = skipped.iter().map(|item| item.reason).collect();
        // Before the progress moves past them, so that no crash hides one.
        if !skipped.is_empty() {
            cursor.last_list = Some(skipped::write_list(self.worklist, cursor.last_list, skipped).await?);
        }
        part.count(ended, &reasons, &mut progress.counts);
        cursor = match ended == part.len() {
            true => Cursor { part: cursor.part + part.segment.of, item: 0, ..cursor },
            false => Cursor { item: cursor.item + ended, ..cursor },
        };
        progress.done = cursor.part >= self.parts;
        // The backfill function fails a segment whose cursor stays the same, so a first cursor must mean real progress.
        if ended > 0 {
            progress.cursor = Some(serde_json::to_string(&cursor).map_err(damaged)?);
        }
        // The lists have them.
        Ok(Vec::new())
    }
}
