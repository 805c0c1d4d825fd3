//! The record of a backfill's writes, from which `undo` takes them back. Users store it: see docs/formats.md.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use typestamp_core::decide::Decision;
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;
use typestamp_core::undo::{JournalEntry, Key, Step};
use uuid::Uuid;

use crate::repair::Witness;
use crate::retry::{Cause, Fault};
use crate::services::{JournalStore, Updated};

pub const JOURNAL_VERSION: u32 = 1;
/// In the bucket.
pub const JOURNAL_PREFIX: &str = "journal/";
/// By this a journal's files are told from others in the same folder.
pub const JOURNAL_FILE_START: &str = "journal-";

/// The first line of each of a journal's files.
#[derive(Debug, Serialize, Deserialize)]
pub struct JournalHeader {
    version: u32,
    pub table: String,
    /// Staging, production and a restored copy can share a name.
    pub table_id: Option<String>,
    /// `Rules::repair_digest`.
    pub rules: String,
    pub single_writer_region: bool,
}

impl JournalHeader {
    pub fn new(rules: &Rules, table: &str, table_id: Option<String>) -> Self {
        let single_writer_region = rules.table.single_writer_region;
        Self {
            version: JOURNAL_VERSION,
            table: table.to_owned(),
            table_id,
            rules: rules.repair_digest(),
            single_writer_region,
        }
    }

    pub fn line(&self) -> String {
        json_line(self)
    }

    /// Without an ending. No two writers get the same, so none replaces another's file.
    pub fn new_file_name() -> String {
        // Not fastrand: its seed is the time since boot, which two Lambdas that start together can share.
        format!("{JOURNAL_FILE_START}{}-{}", Timestamp::now().strftime("%Y%m%dT%H%M%SZ"), Uuid::new_v4().simple())
    }
}

pub fn json_line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data always serialises") + "\n"
}

pub struct Journal {
    store: Box<dyn JournalStore>,
    /// Epoch milliseconds.
    clock: Box<dyn Fn() -> i64>,
    next_id: Cell<u64>,
}

impl Journal {
    pub fn new(store: impl JournalStore + 'static) -> Self {
        Self::with_clock(store, || Timestamp::now().as_millisecond())
    }

    pub fn with_clock(store: impl JournalStore + 'static, clock: impl Fn() -> i64 + 'static) -> Self {
        // A random start keeps two runs from giving one item the same id. It stays exact in any JSON reader.
        Self { store: Box::new(store), clock: Box::new(clock), next_id: Cell::new(fastrand::u64(..1 << 52)) }
    }

    /// A fault here is never retried by the lane: it ends the backfill.
    pub async fn append(&self, lines: String) -> Result<(), Fault> {
        let stopping =
            |fault: Fault| Fault::new(Cause::Configuration, format!("cannot write the journal: {}", fault.in_full()));
        self.store.append(lines).await.map_err(stopping)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    NotMade,
    /// It is under way, or its answer was lost.
    Unknown,
    Made {
        time: i64,
    },
}

/// One journaled write, with all its retries.
struct Attempt<'p> {
    /// The item that it was planned on.
    image: Cow<'p, str>,
    key: Key,
    id: u64,
    outcome: Outcome,
}

/// The writes to one scanned item.
pub(super) struct ItemJournal<'p> {
    journal: &'p Journal,
    rules: &'p Rules,
    attempts: RefCell<Vec<Attempt<'p>>>,
    /// The attempt that is under way, and its outcome before this try.
    current: Cell<(usize, Outcome)>,
}

impl<'p> ItemJournal<'p> {
    pub fn new(journal: &'p Journal, rules: &'p Rules) -> Self {
        Self { journal, rules, attempts: RefCell::default(), current: Cell::new((0, Outcome::NotMade)) }
    }

    /// Returns the entry's line, which the caller must append before any write.
    pub fn plan(&self, image: Cow<'p, str>, item: &Item<'_>, decision: &Decision<'_, '_>) -> Result<String, Fault> {
        let id = self.journal.next_id.replace(self.journal.next_id.get() + 1);
        let entry = JournalEntry::new(self.rules, item, decision, id, (self.journal.clock)())?;
        self.attempts.borrow_mut().push(Attempt { image, key: entry.key.clone(), id, outcome: Outcome::NotMade });
        Ok(json_line(&Step::Write(entry)))
    }

    /// The lines that say how each write ended, where that is known.
    pub fn outcomes(&self) -> String {
        let step = |Attempt { key, id, outcome, .. }| match outcome {
            Outcome::Made { time } => Some(Step::Made { key, id, time }),
            Outcome::NotMade => Some(Step::NotMade { key, id }),
            Outcome::Unknown => None,
        };
        self.attempts.take().into_iter().filter_map(step).map(|step| json_line(&step)).collect()
    }
}

impl Witness for Option<ItemJournal<'_>> {
    async fn before_write(&self, item: &Item<'_>, decision: &Decision<'_, '_>) -> Result<(), Fault> {
        let Some(own) = self else { return Ok(()) };
        let is_a_retry =
            |attempt: &Attempt<'_>| attempt.image == item.json() && !matches!(attempt.outcome, Outcome::Made { .. });
        let (known, count) = (own.attempts.borrow().iter().position(is_a_retry), own.attempts.borrow().len());
        if known.is_none() {
            own.journal.append(own.plan(item.json().to_owned().into(), item, decision)?).await?;
        }
        let position = known.unwrap_or(count);
        own.current
            .set((position, std::mem::replace(&mut own.attempts.borrow_mut()[position].outcome, Outcome::Unknown)));
        Ok(())
    }

    fn after_write(&self, answer: &Result<Updated, Fault>) {
        let Some(own) = self else { return };
        let (position, before_this_try) = own.current.get();
        own.attempts.borrow_mut()[position].outcome = match answer {
            Ok(Updated::Written { .. }) => Outcome::Made { time: (own.journal.clock)() },
            // DynamoDB may have made it, whatever we heard.
            Err(fault) if fault.cause == Cause::Transient => Outcome::Unknown,
            // A refusal says nothing of an earlier try whose answer was lost. That try may be its very cause.
            Ok(Updated::Changed(_)) | Err(_) => before_this_try,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::JournalHeader;

    #[test]
    fn two_writers_that_start_alike_name_their_files_differently() {
        let random_part = || {
            fastrand::seed(1);
            JournalHeader::new_file_name().rsplit('-').next().unwrap().to_owned()
        };
        assert_ne!(random_part(), random_part());
    }
}
