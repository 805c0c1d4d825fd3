//! The writes of one part of the worklist.

use std::cell::{Cell, RefCell};

use typestamp_core::item::{Item, item_json};
use typestamp_core::undo::{History, OldValues, Why};

use super::{SkippedItem, Undo};
use crate::backfill::{Counts, Reason};
use crate::repair::{MAX_WRITES, units_for};
use crate::retry::{Fault, Work};
use crate::services::Updated;

/// What one read unit covers of a consistent read.
const READ_UNIT_BYTES: usize = 4_096;

struct Outcome {
    is_written: bool,
    reason: Option<Reason>,
    skipped: OldValues,
    out_of_date: Vec<String>,
    detail: Option<String>,
}

pub(super) struct PartWrites<'w> {
    undo: &'w Undo<'w>,
    items: Vec<History>,
    /// By position. `None` until the item's work has ended.
    outcomes: RefCell<Vec<Option<Outcome>>>,
    write_units: Cell<u64>,
    pub fault: RefCell<Option<Fault>>,
}

impl<'w> PartWrites<'w> {
    pub fn new(undo: &'w Undo<'w>, items: Vec<History>) -> Self {
        let outcomes = RefCell::new(items.iter().map(|_| None).collect());
        Self { undo, items, outcomes, write_units: Cell::new(0), fault: RefCell::new(None) }
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// How many items from the start have ended, and those among them of which something is skipped.
    pub fn finished(&self) -> (usize, Vec<SkippedItem>) {
        let outcomes = self.outcomes.borrow();
        let ended = || outcomes.iter().map_while(Option::as_ref);
        let skipped = ended().zip(&self.items).filter_map(|(outcome, history)| {
            Some(SkippedItem {
                key: history.key.clone(),
                reason: outcome.reason?,
                old_values: outcome.skipped.clone(),
                out_of_date: outcome.out_of_date.clone(),
                detail: outcome.detail.clone(),
            })
        });
        (ended().count(), skipped.collect())
    }

    pub fn count(&self, ended: usize, reasons: &[Reason], counts: &mut Counts) {
        counts.scanned += ended as u64;
        // Also past the cursor: the next look will find those items restored.
        counts.repaired += self.outcomes.borrow().iter().flatten().filter(|outcome| outcome.is_written).count() as u64;
        counts.write_units += self.write_units.get();
        reasons.iter().for_each(|reason| *counts.skipped.entry(*reason).or_default() += 1);
    }

    async fn restore(&self, history: &History) -> Result<Outcome, Fault> {
        let undo = self.undo;
        undo.reads.spend(1.0).await;
        let mut image = undo.client.get(undo.table, &item_json(&history.key)).await?;
        let size = image.as_deref().map(Item::parse).transpose()?.map_or(0, |item| item.size());
        undo.reads.charge((size.saturating_sub(1) / READ_UNIT_BYTES) as f64);

        for _ in 0..MAX_WRITES {
            let item = image.as_deref().map(Item::parse).transpose()?;
            let restoration = history.restoration(item.as_ref(), undo.time_to_live);
            let ended = |is_written| Outcome {
                is_written,
                reason: restoration.why.map(reason_for),
                skipped: restoration.skipped.clone(),
                out_of_date: restoration.out_of_date.clone(),
                detail: None,
            };
            let Some(item) = item.filter(|_| restoration.needs_a_write()) else { return Ok(ended(false)) };
            let estimate = units_for(item.json());
            self.write_units.update(|units| units + estimate);
            if undo.dry_run {
                return Ok(ended(true));
            }
            undo.writes.spend(estimate as f64).await;
            match restoration.with_write(&history.key, &item, |write| undo.client.update(undo.table, write))?.await {
                Ok(Updated::Written { units }) => {
                    // Index writes come on top.
                    let more = units.map_or(0, |units| (units.ceil() as u64).saturating_sub(estimate));
                    undo.writes.charge(more as f64);
                    self.write_units.update(|units| units + more);
                    return Ok(ended(true));
                }
                Ok(Updated::Changed(now)) => image = now,
                Err(fault) if fault.is_of_the_record() => {
                    return self.skipped_whole(history, image.as_deref(), Reason::Refused, Some(fault.in_full()));
                }
                Err(fault) => return Err(fault),
            }
        }
        self.skipped_whole(history, image.as_deref(), Reason::KeptChanging, None)
    }

    /// `image` is the item as it was last seen.
    fn skipped_whole(
        &self,
        history: &History,
        image: Option<&str>,
        reason: Reason,
        detail: Option<String>,
    ) -> Result<Outcome, Fault> {
        let item = image.map(Item::parse).transpose()?;
        let out_of_date = history.restoration(item.as_ref(), self.undo.time_to_live).out_of_date;
        Ok(Outcome { is_written: false, reason: Some(reason), skipped: history.originals(), out_of_date, detail })
    }
}

fn reason_for(why: Why) -> Reason {
    match why {
        Why::Deleted => Reason::Deleted,
        Why::Overwritten => Reason::Overwritten,
        Why::ItemChanged => Reason::ItemChanged,
        Why::TimeToLive => Reason::TimeToLive,
    }
}

impl Work for PartWrites<'_> {
    type Entry = ();

    fn is_wanted(&self, _job: usize) -> bool {
        self.fault.borrow().is_none()
    }

    fn prepare(&self, _job: usize) -> ((), usize) {
        ((), 0)
    }

    async fn call(&self, entries: Vec<(usize, ())>) -> Vec<Result<(), Fault>> {
        let job = entries[0].0;
        vec![self.restore(&self.items[job]).await.map(|outcome| self.outcomes.borrow_mut()[job] = Some(outcome))]
    }

    fn finish(&self, _job: usize, result: Result<(), Fault>) {
        if let Err(fault) = result {
            self.fault.replace(Some(fault));
        }
    }
}
