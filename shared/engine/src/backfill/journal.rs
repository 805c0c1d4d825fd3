//! Puts each of a backfill's writes into the journal before it is made.

use std::cell::{Cell, RefCell};

use jiff::Timestamp;
use typestamp_core::decide::Decision;
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;
use typestamp_core::undo::{JournalEntry, Key, Step};

use crate::repair::WriteLog;
use crate::retry::{Cause, Fault};
use crate::services::{JournalStore, Updated};
use crate::versioned::json_line;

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
        self.store.append(lines).await.map_err(stopping)
    }

    pub async fn close(&self) -> Result<(), Fault> {
        self.store.close().await.map_err(stopping)
    }
}

fn stopping(fault: Fault) -> Fault {
    Fault::new(Cause::Configuration, format!("cannot write the journal: {}", fault.in_full()))
}

#[derive(Clone, Copy, PartialEq)]
enum WriteResult {
    NotMade,
    /// It is under way, or its answer was lost.
    Unknown,
    Made {
        time: i64,
    },
}

/// One journaled write. A retry shares it only if DynamoDB refused every earlier try.
struct Attempt {
    /// The item that it was planned on.
    image: String,
    key: Key,
    id: u64,
    outcome: WriteResult,
}

/// The writes to one scanned item.
pub(super) struct ItemJournal<'p> {
    journal: &'p Journal,
    rules: &'p Rules,
    attempts: RefCell<Vec<Attempt>>,
    /// The attempt that is under way.
    current: Cell<usize>,
}

impl<'p> ItemJournal<'p> {
    pub fn new(journal: &'p Journal, rules: &'p Rules) -> Self {
        Self { journal, rules, attempts: RefCell::default(), current: Cell::new(0) }
    }

    /// Returns the entry's line, which the caller must append before any write.
    pub fn plan(&self, item: &Item<'_>, decision: &Decision<'_, '_>) -> Result<String, Fault> {
        let id = self.journal.next_id.replace(self.journal.next_id.get() + 1);
        let entry = JournalEntry::new(self.rules, item, decision, id, (self.journal.clock)())?;
        self.attempts.borrow_mut().push(Attempt {
            image: item.json().to_owned(),
            key: entry.key.clone(),
            id,
            outcome: WriteResult::NotMade,
        });
        Ok(json_line(&Step::Write(entry)))
    }

    /// The lines that say how each write ended, where that is known.
    pub fn outcomes(&self) -> String {
        let step = |Attempt { key, id, outcome, .. }| match outcome {
            WriteResult::Made { time } => Some(Step::Made { key, id, time }),
            WriteResult::NotMade => Some(Step::NotMade { key, id }),
            WriteResult::Unknown => None,
        };
        self.attempts.take().into_iter().filter_map(step).map(|step| json_line(&step)).collect()
    }
}

impl WriteLog for Option<ItemJournal<'_>> {
    async fn before_write(&self, item: &Item<'_>, decision: &Decision<'_, '_>) -> Result<(), Fault> {
        let Some(own) = self else { return Ok(()) };
        // A try whose answer was lost keeps its own entry. If a writer puts the item again, the retry is made as well.
        let is_a_retry = |attempt: &Attempt| attempt.image == item.json() && attempt.outcome == WriteResult::NotMade;
        let (known, count) = (own.attempts.borrow().iter().position(is_a_retry), own.attempts.borrow().len());
        if known.is_none() {
            own.journal.append(own.plan(item, decision)?).await?;
        }
        own.current.set(known.unwrap_or(count));
        own.attempts.borrow_mut()[own.current.get()].outcome = WriteResult::Unknown;
        Ok(())
    }

    fn after_write(&self, answer: &Result<Updated, Fault>) {
        let Some(own) = self else { return };
        own.attempts.borrow_mut()[own.current.get()].outcome = match answer {
            Ok(Updated::Written { .. }) => WriteResult::Made { time: (own.journal.clock)() },
            // DynamoDB may have made it, whatever we heard.
            Err(fault) if fault.cause == Cause::Transient => WriteResult::Unknown,
            Ok(Updated::Changed(_)) | Err(_) => WriteResult::NotMade,
        };
    }
}
