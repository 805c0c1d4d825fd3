//! The job that scans a table and repairs its items.

mod journal;
mod page;

use serde::{Deserialize, Serialize};
use typestamp_core::decide::{Decision, Finding, TableIndex, restamp};
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;

use crate::job::{Budget, Job, Progress, Reason, Skipped, read_page};
use crate::retry::Fault;
use crate::services::{Segment, Table};
use page::PageWrites;

pub use journal::Journal;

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

#[derive(Clone, Copy)]
pub struct Backfill<'s> {
    pub rules: &'s Rules,
    pub client: &'s dyn Table,
    pub options: &'s BackfillOptions,
    pub indexes: &'s [TableIndex],
    pub budget: &'s Budget,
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

impl<'s> Job for Backfill<'s> {
    type Page = PageWrites<'s>;

    async fn read(&self, segment: Segment, progress: &Progress) -> Result<Self::Page, Fault> {
        let after = progress.cursor.as_deref();
        PageWrites::new(
            *self,
            read_page(self.client, &self.budget.reads, (&self.options.table, None), segment, after).await?,
        )
    }

    async fn work(&self, page: &Self::Page) -> Result<(), Fault> {
        // One append covers the page. Only a repair that is planned again needs another.
        self.record(page.entries.take()).await?;
        self.budget.for_each(page.jobs.len(), async |job| page.write(job).await).await
    }

    async fn advance(&self, page: Self::Page, progress: &mut Progress) -> Result<Vec<Skipped>, Fault> {
        self.record(page.outcomes()).await?;
        page.advance(progress)
    }
}

impl<'s> Backfill<'s> {
    /// Once this process has stopped working on it, for whatever reason.
    pub async fn close_journal(&self) -> Result<(), Fault> {
        match self.journal {
            Some(journal) => journal.close().await,
            None => Ok(()),
        }
    }

    fn plan<'a>(&self, item: &Item<'a>) -> Decision<'s, 'a> {
        let mut decision = restamp(self.rules, item, &self.options.restamp);
        let shared = decision.keys_that_other_indexes_need(self.rules, item, self.indexes);
        decision.spare(self.rules, item, &shared);
        decision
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
