//! The writes of one part of the worklist.

use std::cell::{Cell, RefCell};

use typestamp_core::item::{Item, item_json};
use typestamp_core::undo::{History, OldValues, Restoration, Why};

use super::{Cursor, SkippedItem, Undo};
use crate::guarded::{Cost, Ending, Planned, units_for, write_guarded};
use crate::job::{Counts, Reason};
use crate::retry::Fault;
use crate::services::Segment;

/// What one read unit covers of a consistent read.
const READ_UNIT_BYTES: usize = 4_096;

struct ItemResult {
    is_written: bool,
    keeps_a_repair: bool,
    reason: Option<Reason>,
    skipped: OldValues,
    out_of_date: Vec<String>,
    detail: Option<String>,
}

impl ItemResult {
    fn of(restoration: Restoration) -> Self {
        let is_written = restoration.needs_a_write();
        let Restoration { skipped, out_of_date, why, keeps_a_repair, .. } = restoration;
        Self { is_written, keeps_a_repair, reason: why.map(reason_for), skipped, out_of_date, detail: None }
    }
}

pub struct PartWrites<'w> {
    undo: Undo<'w>,
    pub(super) segment: Segment,
    /// Points at the first of `items`.
    pub(super) cursor: Cursor,
    items: Vec<History>,
    /// By position. `None` until the item's work has ended.
    outcomes: RefCell<Vec<Option<ItemResult>>>,
    write_units: Cell<u64>,
}

impl<'w> PartWrites<'w> {
    pub(super) fn new(undo: Undo<'w>, segment: Segment, cursor: Cursor, items: Vec<History>) -> Self {
        let outcomes = RefCell::new(items.iter().map(|_| None).collect());
        Self { undo, segment, cursor, items, outcomes, write_units: Cell::new(0) }
    }

    pub(super) fn len(&self) -> usize {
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
        counts.agreed +=
            self.outcomes.borrow()[..ended].iter().flatten().filter(|each| each.keeps_a_repair).count() as u64;
        counts.write_units += self.write_units.get();
        reasons.iter().for_each(|reason| *counts.skipped.entry(*reason).or_default() += 1);
    }

    pub(super) async fn restore(&self, position: usize) -> Result<(), Fault> {
        let (undo, history, mut cost) = (self.undo, &self.items[position], Cost::default());
        undo.budget.reads.spend(1.0).await;
        let image = undo.client.get(undo.table, &item_json(&history.key)).await?;
        let size = image.as_deref().map(Item::parse).transpose()?.map_or(0, |item| item.size());
        undo.budget.reads.charge((size.saturating_sub(1) / READ_UNIT_BYTES) as f64);

        let paid = Cell::new(0);
        let plan = async |image: &str| {
            let item = Item::parse(image)?;
            let restoration = history.restoration(Some(&item), undo.scope)?;
            if !restoration.needs_a_write() {
                return Ok(Planned::Nothing(ItemResult::of(restoration)));
            }
            paid.update(|paid| paid + units_for(image));
            if undo.dry_run {
                return Ok(Planned::Nothing(ItemResult::of(restoration)));
            }
            undo.budget.writes.spend(units_for(image) as f64).await;
            let writing = restoration.with_write(&history.key, &item, |write| undo.client.update(undo.table, write))?;
            Ok(Planned::Write(writing, ItemResult::of(restoration)))
        };
        let ending = match &image {
            Some(image) => write_guarded(image, &mut cost, plan).await,
            None => Ok(Ending::Deleted),
        };
        // Index writes come on top.
        undo.budget.writes.charge(cost.write_units.saturating_sub(paid.get()) as f64);
        self.write_units.update(|units| units + cost.write_units.max(paid.get()));
        self.outcomes.borrow_mut()[position] = Some(match ending? {
            Ending::AsPlanned(result) => result,
            Ending::Deleted => ItemResult::of(history.restoration(None, undo.scope)?),
            Ending::Refused(fault, _, image) => {
                self.skipped_whole(history, &image, Reason::Refused, Some(fault.in_full()))?
            }
            Ending::KeptChanging(image) => self.skipped_whole(history, &image, Reason::KeptChanging, None)?,
        });
        Ok(())
    }

    /// `image` is the item as it was last seen.
    fn skipped_whole(
        &self,
        history: &History,
        image: &str,
        reason: Reason,
        detail: Option<String>,
    ) -> Result<ItemResult, Fault> {
        let out_of_date = history.restoration(Some(&Item::parse(image)?), self.undo.scope)?.out_of_date;
        Ok(ItemResult {
            is_written: false,
            keeps_a_repair: false,
            reason: Some(reason),
            skipped: history.originals(),
            out_of_date,
            detail,
        })
    }
}

fn reason_for(why: Why) -> Reason {
    match why {
        Why::Deleted => Reason::Deleted,
        Why::Overwritten => Reason::Overwritten,
        Why::ItemChanged => Reason::ItemChanged,
        Why::TimeToLive => Reason::TimeToLive,
        Why::RulesUnknown => Reason::RulesUnknown,
        Why::Damaged => Reason::Damaged,
    }
}
