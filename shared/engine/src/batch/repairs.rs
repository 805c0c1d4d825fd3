//! The lane that repairs items.

use std::borrow::Cow;

use tokio::time::Instant;
use typestamp_core::decide::{Decision, Repair, decide};
use typestamp_core::item::Item;

use super::brake::Dispute;
use super::quarantining;
use super::run::{Queue, Run};
use super::triage::{Mode, Record};
use crate::metrics::{Metric, Scope};
use crate::repair::{Cost, NoWitness, Outcome, Repairer};
use crate::retry::{Cause, Fault, Limits, RetryPolicy, Work, lane};

pub async fn run(run: &Run<'_>) {
    let queue = &run.repairs;
    lane::run(
        &Repairs { run, queue },
        0..queue.records.len(),
        Limits::singly(RetryPolicy::STREAM_BATCH),
        &run.engine.write_concurrency,
    )
    .await;
}

struct Repairs<'w> {
    run: &'w Run<'w>,
    queue: &'w Queue,
}

impl Repairs<'_> {
    async fn repair(&self, record: &Record<'_, '_>) -> Result<(), Fault> {
        let (run, engine, change) = (self.run, self.run.engine, record.change());
        let (table, scope) = (record.table(&engine.settings), Scope::Type(record.slot));
        let image = match run.mode {
            Mode::Stream => change.new.as_ref().map(|new| Cow::Borrowed(new.json)),
            Mode::Replay => engine.services.table.get(table, change.keys).await?.map(Cow::Owned),
        };
        let (Some(image), Some(item)) = (image, record.item) else { return Ok(()) };
        let is_write_due = match run.mode {
            Mode::Stream => engine.settings.writes,
            Mode::Replay => !decide(&engine.rules, &Item::parse(&image)?).repair.is_empty(),
        };
        if is_write_due && let Some(problem) = engine.replicas.problem(engine, table).await? {
            if run.mode == Mode::Replay {
                return Err(Fault::new(Cause::Configuration, problem.to_string()));
            }
            // Holding the shard would also stop the events. A backfill makes up for the repairs.
            run.count(scope, Metric::WritesWithheld, 1);
            return Ok(());
        }

        // The item is wrong after a change that said nothing new, so that change undid a repair.
        let was_undone = record.counts_as == Metric::Silent && run.mode == Mode::Stream;
        let dispute = |slot: usize, repair: &Repair<'_>| Dispute { slot, is_over_the_stamp: repair.stamps };
        let is_braked = |decision: &Decision<'_, '_>| {
            let dispute = dispute(decision.class.slot(&engine.rules), &decision.repair);
            was_undone && engine.brake.borrow().is_on(item, dispute, Instant::now())
        };
        let (repairer, mut cost) =
            (Repairer { rules: &engine.rules, client: &*engine.services.table, restamp: &[] }, Cost::default());
        let permit = |decision: &Decision<'_, '_>| engine.settings.writes && !is_braked(decision);
        let outcome = repairer.repair(table, &image, permit, &NoWitness, &mut cost).await;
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
                }
            }
            Outcome::Withheld { slot, .. } if engine.settings.writes => {
                run.count(Scope::Type(slot), Metric::WritesPaused, 1);
            }
            Outcome::Withheld { slot, repair } => {
                run.counters.borrow_mut().add_withheld(slot, &repair);
                let set: Vec<_> = repair.set.iter().map(|(name, _)| name).collect();
                tracing::debug!(sequence = &*record.envelope.sequence, ?set, remove = ?repair.remove, "would write");
            }
            Outcome::Blocked(finding) => run.counters.borrow_mut().add_finding(record.slot, finding),
            Outcome::NotNeeded | Outcome::KeptChanging => {}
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
        ((), self.run.record(self.queue, job).change().new.as_ref().map_or(0, |new| new.json.len()))
    }

    async fn call(&self, entries: Vec<(usize, ())>) -> Vec<Result<(), Fault>> {
        let job = entries[0].0;
        let record = self.run.record(self.queue, job);
        let result = self.repair(record).await;
        vec![quarantining::if_refused(self.run, self.queue, job, Scope::Type(record.slot), result).await]
    }

    fn finish(&self, job: usize, result: Result<(), Fault>) {
        self.run.finish(self.queue, job, result);
    }
}
