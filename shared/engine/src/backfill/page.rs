//! The writes of one scanned page.

use std::cell::{Cell, RefCell};

use typestamp_core::decide::{Decision, restamp, wrong_type};
use typestamp_core::item::Item;

use super::journal::ItemJournal;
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
    /// One per job.
    journals: Vec<Option<ItemJournal<'w>>>,
    /// The positions of the items whose stored type is wrong, and stays so.
    mistyped: Vec<usize>,
    write_units: Cell<u64>,
    pub fault: RefCell<Option<Fault>>,
}

impl<'w> PageWrites<'w> {
    /// Also returns the journal's lines for the writes.
    pub fn new(backfill: &'w Backfill<'w>, page: &'w Page) -> Result<(Self, String), Fault> {
        let mut writes = Self {
            backfill,
            page,
            states: RefCell::default(),
            jobs: Vec::new(),
            journals: Vec::new(),
            mistyped: Vec::new(),
            write_units: Cell::new(0),
            fault: RefCell::new(None),
        };
        let (rules, mut entries) = (backfill.rules, String::new());
        for (position, json) in page.items.iter().enumerate() {
            let item = Item::parse(json)?;
            let decision = restamp(rules, &item, &backfill.options.restamp);
            let state = backfill.state_of(&decision);
            match state {
                ItemState::Open => {
                    let journal = backfill.journal.map(|journal| ItemJournal::new(journal, rules));
                    entries.extend(journal.as_ref().map(|own| own.plan(json.into(), &item, &decision)).transpose()?);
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
        Ok((writes, entries))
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

    async fn write(&self, job: usize) -> Result<ItemState, Fault> {
        let (backfill, image) = (self.backfill, &self.page.items[self.jobs[job]]);
        let estimate = units_for(image);
        backfill.writes.spend(estimate as f64).await;
        let repairer = Repairer { rules: backfill.rules, client: backfill.client };
        let mut cost = Cost::default();
        let latest = RefCell::new(ItemState::Open);
        let permit = |decision: &Decision<'_, '_>| {
            latest.replace(backfill.state_of(decision));
            matches!(*latest.borrow(), ItemState::Open)
        };
        let (table, journal) = (&backfill.options.table, &self.journals[job]);
        let outcome = repairer
            .repair(
                table,
                image,
                |item| restamp(backfill.rules, item, &backfill.options.restamp),
                permit,
                journal,
                &mut cost,
            )
            .await;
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
        let job = entries[0].0;
        vec![self.write(job).await.map(|state| self.states.borrow_mut()[self.jobs[job]] = state)]
    }

    fn finish(&self, _job: usize, result: Result<(), Fault>) {
        if let Err(fault) = result {
            self.fault.replace(Some(fault));
        }
    }
}
