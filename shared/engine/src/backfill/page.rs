//! The writes of one scanned page.

use std::cell::{Cell, RefCell};

use typestamp_core::decide::{Decision, wrong_type};
use typestamp_core::item::{Item, write_units};

use super::journal::ItemJournal;
use super::{Backfill, ItemState, blocked};
use crate::guarded::{Cost, units_for};
use crate::job::{Progress, Reason, Skipped};
use crate::repair::{RepairResult, Repairer};
use crate::retry::Fault;
use crate::services::Page;

/// A segment's examples travel in Step Functions' 256 KB.
const MAX_DETAIL_LETTERS: usize = 500;

pub struct PageWrites<'w> {
    backfill: Backfill<'w>,
    page: Page,
    /// The journal's lines for the writes, until they are appended.
    pub(super) entries: Cell<String>,
    /// By position in the page.
    states: RefCell<Vec<ItemState>>,
    /// The positions of the items that need a write.
    pub jobs: Vec<usize>,
    /// One per job.
    journals: Vec<Option<ItemJournal<'w>>>,
    /// The positions of the items whose stored type is wrong, and stays so.
    mistyped: Vec<usize>,
    write_units: Cell<u64>,
}

impl<'w> PageWrites<'w> {
    pub(super) fn new(backfill: Backfill<'w>, page: Page) -> Result<Self, Fault> {
        let mut writes = Self {
            backfill,
            page,
            states: RefCell::default(),
            jobs: Vec::new(),
            journals: Vec::new(),
            mistyped: Vec::new(),
            write_units: Cell::new(0),
            entries: Cell::default(),
        };
        let (rules, entries) = (backfill.rules, writes.entries.get_mut());
        for (position, json) in writes.page.items.iter().enumerate() {
            let item = Item::parse(json)?;
            let decision = backfill.plan(&item);
            let state = backfill.state_of(&decision);
            match state {
                ItemState::Open => {
                    let journal = backfill.journal.map(|journal| ItemJournal::new(journal, rules));
                    entries.extend(journal.as_ref().map(|own| own.plan(&item, &decision)).transpose()?);
                    writes.jobs.push(position);
                    writes.journals.push(journal);
                }
                ItemState::Repaired => *writes.write_units.get_mut() += units_for(json),
                _ => {}
            }
            if decision.former.is_none() && wrong_type(rules, &item, &decision.class).is_some() {
                writes.mistyped.push(position);
            }
            writes.states.get_mut().push(state);
        }
        Ok(writes)
    }

    /// The journal's lines that say how the writes ended.
    pub fn outcomes(&self) -> String {
        self.journals.iter().flatten().map(ItemJournal::outcomes).collect()
    }

    /// Moves the cursor up to the first item whose write has not ended, and returns the items that were skipped.
    pub fn advance(&self, progress: &mut Progress) -> Result<Vec<Skipped>, Fault> {
        let states = self.states.take();
        let key_at = |position: usize| {
            Ok::<_, Fault>(Item::parse(&self.page.items[position])?.project(self.backfill.rules.table.keys()))
        };
        let first_open = states.iter().position(|state| matches!(state, ItemState::Open));
        let passed = first_open.unwrap_or(states.len());
        let mut skipped = Vec::new();
        for (position, state) in states.into_iter().enumerate() {
            match state {
                // Also past the cursor: the next look will find that item right.
                ItemState::Repaired => progress.counts.repaired += 1,
                ItemState::Untyped if position < passed => progress.counts.untyped += 1,
                ItemState::Skipped(reason) if position < passed => {
                    skipped.push(Skipped { key: key_at(position)?, reason, detail: None });
                }
                ItemState::Refused(detail) if position < passed => {
                    skipped.push(Skipped { key: key_at(position)?, reason: Reason::Refused, detail: Some(detail) });
                }
                _ => {}
            }
        }
        progress.counts.scanned += passed as u64;
        progress.counts.mistyped += self.mistyped.partition_point(|&position| position < passed) as u64;
        progress.counts.write_units += self.write_units.get();
        progress.note(&skipped);
        match first_open {
            None => (progress.done, progress.cursor) = (self.page.last_key.is_none(), self.page.last_key.clone()),
            Some(0) => {}
            Some(position) => progress.cursor = Some(key_at(position - 1)?),
        }
        Ok(skipped)
    }

    pub(super) async fn write(&self, job: usize) -> Result<(), Fault> {
        let (backfill, image) = (self.backfill, &Item::parse(&self.page.items[self.jobs[job]])?);
        let estimate = write_units(image.size());
        backfill.budget.writes.spend(estimate as f64).await;
        let repairer = Repairer { rules: backfill.rules, client: backfill.client };
        let mut cost = Cost::default();
        let latest = RefCell::new(ItemState::Open);
        let permit = |decision: &Decision<'_, '_>| {
            latest.replace(backfill.state_of(decision));
            matches!(*latest.borrow(), ItemState::Open)
        };
        let (table, journal) = (&backfill.options.table, &self.journals[job]);
        let outcome = repairer.repair(table, image, |item| backfill.plan(item), permit, journal, &mut cost).await;
        // Index writes and lost races come on top.
        backfill.budget.writes.charge(cost.write_units.saturating_sub(estimate) as f64);
        self.write_units.update(|units| units + cost.write_units);
        self.states.borrow_mut()[self.jobs[job]] = match outcome {
            Ok(RepairResult::Written { .. }) => ItemState::Repaired,
            Ok(RepairResult::NotNeeded) => ItemState::Nothing,
            Ok(RepairResult::Withheld { .. }) => latest.into_inner(),
            Ok(RepairResult::Blocked(finding)) => blocked(finding),
            Ok(RepairResult::KeptChanging) => ItemState::Skipped(Reason::KeptChanging),
            Err(fault) if fault.is_of_the_record() => {
                ItemState::Refused(fault.in_full().chars().take(MAX_DETAIL_LETTERS).collect())
            }
            Err(fault) => return Err(fault),
        };
        Ok(())
    }
}
