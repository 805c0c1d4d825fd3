//! The writes of one scanned page.

use std::cell::{Cell, RefCell};

use typestamp_core::decide::{Decision, decide};
use typestamp_core::item::Item;

use super::{Backfill, ItemState, Progress, Reason, Skipped, blocked};
use crate::repair::{Cost, Outcome, Repairer, units_for};
use crate::retry::{Fault, Work};
use crate::services::Page;

/// A segment's examples travel in Step Functions' 256 KB.
const MAX_DETAIL_LETTERS: usize = 500;

pub(super) struct PageWrites<'w> {
    backfill: &'w Backfill<'w>,
    page: &'w Page,
    /// By position in the page.
    states: RefCell<Vec<ItemState>>,
    /// The positions of the items that need a write.
    pub jobs: Vec<usize>,
    write_units: Cell<u64>,
    pub fault: RefCell<Option<Fault>>,
}

impl<'w> PageWrites<'w> {
    pub fn new(backfill: &'w Backfill<'w>, page: &'w Page) -> Result<Self, Fault> {
        let (mut states, mut jobs, mut dry_run_units) = (Vec::new(), Vec::new(), 0);
        for (position, json) in page.items.iter().enumerate() {
            let state = backfill.state_of(&decide(backfill.rules, &Item::parse(json)?));
            match state {
                ItemState::Open => jobs.push(position),
                ItemState::Repaired => dry_run_units += units_for(json),
                _ => {}
            }
            states.push(state);
        }
        let (states, write_units) = (RefCell::new(states), Cell::new(dry_run_units));
        Ok(Self { backfill, page, jobs, states, write_units, fault: RefCell::new(None) })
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
        progress.counts.write_units += self.write_units.get();
        progress.note(&skipped);
        match first_open {
            None => (progress.done, progress.cursor) = (self.page.last_key.is_none(), self.page.last_key.clone()),
            Some(0) => {}
            Some(position) => progress.cursor = Some(key_at(position - 1)?),
        }
        Ok(skipped)
    }

    async fn write(&self, image: &str) -> Result<ItemState, Fault> {
        let backfill = self.backfill;
        let estimate = units_for(image);
        backfill.writes.spend(estimate as f64).await;
        let (repairer, mut cost) = (Repairer { rules: backfill.rules, client: backfill.client }, Cost::default());
        let latest = RefCell::new(ItemState::Open);
        let permit = |decision: &Decision<'_, '_>| {
            latest.replace(backfill.state_of(decision));
            matches!(*latest.borrow(), ItemState::Open)
        };
        let outcome = repairer.repair(&backfill.options.table, image, permit, &mut cost).await;
        // Index writes and lost races come on top.
        backfill.writes.charge(cost.write_units.saturating_sub(estimate) as f64);
        self.write_units.update(|units| units + cost.write_units);
        Ok(match outcome {
            Ok(Outcome::Written { .. }) => ItemState::Repaired,
            Ok(Outcome::NotNeeded) => ItemState::Nothing,
            Ok(Outcome::Withheld { .. }) => latest.into_inner(),
            Ok(Outcome::Blocked(finding)) => blocked(finding),
            Ok(Outcome::KeptChanging) => ItemState::Skipped(Reason::KeptChanging),
            Err(fault) if fault.is_of_the_record() => {
                ItemState::Refused(fault.in_full().chars().take(MAX_DETAIL_LETTERS).collect())
            }
            Err(fault) => return Err(fault),
        })
    }
}

impl Work for PageWrites<'_> {
    type Entry = ();

    fn is_wanted(&self, _job: usize) -> bool {
        self.fault.borrow().is_none()
    }

    fn prepare(&self, _job: usize) -> ((), usize) {
        ((), 0)
    }

    async fn call(&self, entries: Vec<(usize, ())>) -> Vec<Result<(), Fault>> {
        let position = self.jobs[entries[0].0];
        let state = self.write(&self.page.items[position]).await;
        vec![state.map(|state| self.states.borrow_mut()[position] = state)]
    }

    fn finish(&self, _job: usize, result: Result<(), Fault>) {
        if let Err(fault) = result {
            self.fault.replace(Some(fault));
        }
    }
}
