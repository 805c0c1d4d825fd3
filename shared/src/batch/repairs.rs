//! The lane that repairs items.

use std::borrow::Cow;

use tokio::time::Instant;

use super::run::{Queue, Run};
use super::set_aside;
use super::triage::{Mode, Record};
use crate::fault::Fault;
use crate::finding::Finding;
use crate::lane::{self, BRISK, Limits, Work};
use crate::metrics::{Metric, Scope};
use crate::repair::{Cost, Mender, Outcome};

pub async fn run(run: &Run<'_>) {
    let queue = &run.repairs;
    lane::run(&Repairs { run, queue }, queue.records.len(), Limits::singly(BRISK), &run.engine.write_pace).await;
}

struct Repairs<'w> {
    run: &'w Run<'w>,
    queue: &'w Queue,
}

impl Repairs<'_> {
    async fn repair(&self, record: &Record<'_, '_>) -> Result<(), Fault> {
        let (run, engine, notice) = (self.run, self.run.engine, record.notice());
        let (table, scope) = (record.table(&engine.settings), Scope::Type(record.slot));
        let contested =
            record.findings.has(Finding::Contested).then(|| [table, &notice.key[0], &notice.key[1]].map(str::to_owned));
        if contested.as_ref().is_some_and(|item| engine.brake.borrow().is_on(item, Instant::now())) {
            run.count(scope, Metric::WritesPaused, 1);
            return Ok(());
        }
        let image = match run.mode {
            Mode::Stream => notice.new.as_ref().map(|new| Cow::Borrowed(new.json)),
            Mode::Replay => engine.services.table.get(table, notice.keys).await?.map(Cow::Owned),
        };
        let Some(image) = image else { return Ok(()) };

        let (mender, mut cost) = (Mender { rules: &engine.rules, client: &*engine.services.table }, Cost::default());
        let outcome = mender.mend(table, &image, |_| engine.settings.writes, &mut cost).await;
        run.count(scope, Metric::WriteUnits, cost.write_units);
        run.count(scope, Metric::LostRaces, cost.lost_races);
        match outcome? {
            Outcome::Written { slot, repair } => {
                run.count(Scope::Type(slot), Metric::Writes, 1);
                run.count(Scope::Type(slot), Metric::Stamps, repair.stamps.into());
                run.count(Scope::Type(slot), Metric::IndexEntries, repair.entries.into());
                run.count(Scope::Type(slot), Metric::IndexExits, repair.exits.into());
                if let Some(item) = contested {
                    engine.brake.borrow_mut().note_write(item, Instant::now());
                }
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
