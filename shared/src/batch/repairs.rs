//! The lane that repairs items.

use std::borrow::Cow;
use std::hash::BuildHasher as _;

use foldhash::quality::FixedState;
use tokio::time::Instant;

use super::brake::Dispute;
use super::run::{Queue, Run};
use super::set_aside;
use super::triage::{Mode, Record};
use crate::fault::{Cause, Fault};
use crate::lane::{self, BRISK, Limits, Work};
use crate::metrics::{Metric, Scope};
use crate::plan::{Decision, Repair};
use crate::repair::{Cost, Mender, Outcome};

pub async fn run(run: &Run<'_>) {
    let queue = &run.repairs;
    lane::run(&Repairs { run, queue }, 0..queue.records.len(), Limits::singly(BRISK), &run.engine.write_pace).await;
}

struct Repairs<'w> {
    run: &'w Run<'w>,
    queue: &'w Queue,
}

impl Repairs<'_> {
    async fn repair(&self, record: &Record<'_, '_>) -> Result<(), Fault> {
        let (run, engine, notice) = (self.run, self.run.engine, record.notice());
        let (table, scope) = (record.table(&engine.settings), Scope::Type(record.slot));
        if engine.settings.writes || run.mode == Mode::Replay {
            match engine.replicas.objection(engine, table).await? {
                None => {}
                // Holding the shard would also stop the events. A backfill makes up for the repairs.
                Some(_) if run.mode == Mode::Stream => {
                    run.count(scope, Metric::WritesWithheld, 1);
                    return Ok(());
                }
                Some(unfit) => return Err(Fault::new(Cause::SetUp, unfit.to_string())),
            }
        }
        let image = match run.mode {
            Mode::Stream => notice.new.as_ref().map(|new| Cow::Borrowed(new.json)),
            Mode::Replay => engine.services.table.get(table, notice.keys).await?.map(Cow::Owned),
        };
        let Some(image) = image else { return Ok(()) };

        // The item is wrong after a change that said nothing new, so that change undid a repair.
        let was_undone = record.counts_as == Metric::Silent && run.mode == Mode::Stream;
        let item = FixedState::default().hash_one((table, &notice.key));
        let dispute = |slot: usize, repair: &Repair<'_>| Dispute { slot, is_over_the_stamp: repair.stamps };
        let is_braked = |decision: &Decision<'_, '_>| {
            let dispute = dispute(decision.class.slot(&engine.rules), &decision.repair);
            was_undone && engine.brake.borrow().is_on(item, dispute, Instant::now())
        };
        let (mender, mut cost) = (Mender { rules: &engine.rules, client: &*engine.services.table }, Cost::default());
        let outcome =
            mender.mend(table, &image, |decision| engine.settings.writes && !is_braked(decision), &mut cost).await;
        run.count(scope, Metric::WriteUnits, cost.write_units);
        run.count(scope, Metric::LostRaces, cost.lost_races);
        match outcome? {
            Outcome::Written { slot, repair } => {
                run.count(Scope::Type(slot), Metric::Writes, 1);
                run.count(Scope::Type(slot), Metric::Stamps, repair.stamps.into());
                run.count(Scope::Type(slot), Metric::IndexEntries, repair.entries.into());
                run.count(Scope::Type(slot), Metric::IndexExits, repair.exits.into());
                if was_undone {
                    engine.brake.borrow_mut().note_repair(item, dispute(slot, &repair), Instant::now());
                } else {
                    engine.brake.borrow_mut().note_change(item);
                }
            }
            Outcome::Withheld { slot, .. } if engine.settings.writes => {
                run.count(Scope::Type(slot), Metric::WritesPaused, 1);
            }
            Outcome::Withheld { slot, repair } => {
                run.count(Scope::Type(slot), Metric::WritesWithheld, 1);
                let set: Vec<_> = repair.set.iter().map(|(name, _)| name).collect();
                tracing::debug!(sequence = &*record.envelope.sequence, ?set, remove = ?repair.remove, "would write");
            }
            Outcome::Barred(finding) => run.tally.borrow_mut().add_finding(record.slot, finding),
            Outcome::Needless | Outcome::Outrun => {}
        }
        Ok(())
    }
}

impl Work for Repairs<'_> {
    type Entry = ();

    fn is_wanted(&self, job: usize) -> bool {
        self.run.is_wanted(self.queue, job)
    }

    fn prepare(&self, job: usize) -> ((), usize) {
        // A failed condition brings the whole item back.
        ((), self.run.record(self.queue, job).notice().new.as_ref().map_or(0, |new| new.json.len()))
    }

    async fn call(&self, entries: Vec<(usize, ())>) -> Vec<Result<(), Fault>> {
        let job = entries[0].0;
        let record = self.run.record(self.queue, job);
        let result = self.repair(record).await;
        vec![set_aside::if_refused(self.run, self.queue, job, Scope::Type(record.slot), result).await]
    }

    fn finish(&self, job: usize, result: Result<(), Fault>) {
        self.run.finish(self.queue, job, result);
    }
}
