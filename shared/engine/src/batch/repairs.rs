//! The lane that repairs items.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;
use jiff::Timestamp;
use tokio::sync::Mutex;
use typestamp_core::decide::Decision;
use typestamp_core::item::Item;

use super::copies::Copies;
use super::known_tables::KnownTable;
use super::planning::{Planner, Spared};
use super::quarantining;
use super::run::{Queue, Run};
use super::triage::{Mode, Record};
use crate::examples::Trouble;
use crate::guarded::Cost;
use crate::metrics::{Metric, Scope, Withholding};
use crate::repair::{NoLog, RepairResult, Repairer};
use crate::retry::{Cause, Fault, Limits, RetryPolicy, Work, lane};

pub async fn run(run: &Run<'_>) {
    let queue = &run.repairs;
    lane::run(
        &Repairs { run, queue, copies: Mutex::default() },
        0..queue.records.len(),
        Limits::singly(RetryPolicy::STREAM_BATCH),
        &run.engine.write_concurrency,
    )
    .await;
}

/// An error when the copy could not be stored.
type Stored = Result<Rc<Copies>, Fault>;

struct Repairs<'w> {
    run: &'w Run<'w>,
    queue: &'w Queue,
    /// By table. The first repair that needs a copy stores that of the whole batch.
    copies: Mutex<HashMap<&'w str, Stored>>,
}

impl<'w> Repairs<'w> {
    async fn repair(&self, record: &'w Record<'w, 'w>) -> Result<(), Fault> {
        match (self.run.mode, &record.to_repair) {
            (Mode::Stream, Some(new)) => self.repair_from_record(record, new).await,
            (Mode::Stream, None) => Ok(()),
            (Mode::Replay, _) => Box::pin(self.repair_as_it_is_now(record)).await,
        }
    }

    async fn repair_from_record(&self, record: &'w Record<'w, 'w>, image: &Item<'_>) -> Result<(), Fault> {
        let engine = self.run.engine;
        if !engine.settings.writes {
            return self.write(Planner { engine, record, table: None }, image, None).await;
        }
        let table = engine.known_table(&record.envelope).await?;
        if let Some(problem) = &table.problem {
            // Holding the shard would also stop the events. A backfill makes up for the repairs.
            self.run.counters.borrow_mut().add_withheld(record.slot, Withholding::Table(problem.to_string()), []);
            self.run.note(Trouble::RepairWithheld, record);
            // No backfill can, for the keys of a former type: only this record shows them.
            if record.leaves_keys_behind && engine.services.bucket.is_some() {
                let reason = Fault::new(Cause::Configuration, problem.to_string());
                Box::pin(quarantining::store(self.run, self.queue, record, Scope::Type(record.slot), &reason)).await?;
            }
            return Ok(());
        }
        if record.item.is_some_and(|item| engine.brake.borrow().is_on(item, record.made, record.envelope.time)) {
            return Box::pin(self.leave_alone(record)).await;
        }
        let copies =
            if record.overwrites_a_writer { Some(Box::pin(self.copies_of_batch(record, &table)).await) } else { None };
        self.write(Planner { engine, record, table: Some(&table) }, image, copies).await
    }

    async fn repair_as_it_is_now(&self, record: &Record<'_, '_>) -> Result<(), Fault> {
        let (engine, envelope) = (self.run.engine, &record.envelope);
        let found = engine.services.table.get(engine.origin.address(envelope), record.change().keys).await?;
        let Some(image) = found else { return Ok(()) };
        let (planner, image) = (Planner { engine, record, table: None }, Item::parse(&image)?);
        if planner.plan(&image).0.repair.is_empty() {
            return Ok(());
        }
        let table = engine.known_table(envelope).await?;
        if let Some(problem) = &table.problem {
            return Err(Fault::new(Cause::Configuration, problem.to_string()));
        }
        if !engine.settings.writes {
            return self.write(planner, &image, None).await;
        }
        let (planner, mut copies) = (Planner { table: Some(&table), ..planner }, Copies::default());
        copies.add(planner, image.json(), Timestamp::now())?;
        let stored = copies.store(engine, engine.origin.name(envelope), table.id.clone()).await;
        self.write(planner, &image, Some(stored.map(Rc::new))).await
    }

    async fn copies_of_batch(&self, asking: &'w Record<'w, 'w>, table: &KnownTable) -> Stored {
        let engine = self.run.engine;
        let (name, mut known) = (engine.origin.name(&asking.envelope), self.copies.lock().await);
        if let Some(stored) = known.get(name) {
            return stored.clone();
        }
        let mut copies = Copies::default();
        let records = self.queue.open().map(|job| self.run.record(self.queue, job));
        for record in
            records.filter(|record| record.overwrites_a_writer && engine.origin.name(&record.envelope) == name)
        {
            let time = record.envelope.time.and_then(|seconds| Timestamp::from_second(seconds).ok());
            let Some(new) = &record.change().new else { continue };
            copies.add(
                Planner { engine, record, table: Some(table) },
                new.json,
                time.unwrap_or_else(Timestamp::now),
            )?;
        }
        let stored = copies.store(engine, name, table.id.clone()).await.map(Rc::new);
        known.entry(name).or_insert(stored).clone()
    }

    /// The record waits in the quarantine, so that `replay` can finish it once the fight is settled.
    async fn leave_alone(&self, record: &Record<'_, '_>) -> Result<(), Fault> {
        let scope = Scope::Type(record.slot);
        if self.run.engine.services.bucket.is_some() {
            let reason =
                Fault::new(Cause::Record, "contested: a writer undid ten repairs of this item in quick succession");
            quarantining::store(self.run, self.queue, record, scope, &reason).await?;
        }
        self.run.count(scope, Metric::WritesPaused, 1);
        Ok(())
    }

    async fn write(&self, planner: Planner<'_>, image: &Item<'_>, copies: Option<Stored>) -> Result<(), Fault> {
        let (run, engine, record) = (self.run, self.run.engine, planner.record);
        if let Some(Err(fault)) = &copies
            && fault.is_transient()
        {
            return Err(fault.clone());
        }
        let (last_spared, is_left_to_a_later_record) = (RefCell::new(Spared::new()), Cell::new(false));
        let plan = for_any_item(|item| {
            let (mut decision, mut spared) = planner.plan(item);
            let uncopied =
                planner.table.map(|_| uncopied(planner, item, &decision, copies.as_ref())).unwrap_or_default();
            decision.spare(&engine.rules, item, &uncopied);
            is_left_to_a_later_record.set(!uncopied.is_empty());
            if let Some(Err(fault)) = copies.as_ref().filter(|_| !uncopied.is_empty()) {
                spared.push((Withholding::NoCopy(fault.to_string()), uncopied));
            }
            last_spared.replace(spared);
            decision
        });
        let (repairer, mut cost) =
            (Repairer { rules: &engine.rules, client: &*engine.services.table }, Cost::default());
        let table = engine.origin.address(&record.envelope);
        let outcome = repairer.repair(table, image, plan, |_| engine.settings.writes, &NoLog, &mut cost).await;
        run.count(Scope::Type(record.slot), Metric::WriteUnits, cost.write_units);
        run.count(Scope::Type(record.slot), Metric::LostRaces, cost.lost_races);
        self.note_outcome(record, outcome?)?;
        self.note_spared(record, last_spared.take(), is_left_to_a_later_record.get())
    }

    fn note_outcome(&self, record: &Record<'_, '_>, outcome: RepairResult<'_>) -> Result<(), Fault> {
        let run = self.run;
        match outcome {
            RepairResult::Written { slot, repair } => {
                run.count(Scope::Type(slot), Metric::Writes, 1);
                run.count(Scope::Type(slot), Metric::Stamps, repair.stamps.into());
                run.count(Scope::Type(slot), Metric::IndexEntries, repair.entries.into());
                run.count(Scope::Type(slot), Metric::IndexExits, repair.exits.into());
                if let Some(item) = record.item.filter(|_| run.mode == Mode::Stream) {
                    run.engine.brake.borrow_mut().note_repair(item, record.made, record.envelope.time);
                }
            }
            RepairResult::Withheld { slot, repair } => {
                run.counters.borrow_mut().add_withheld(slot, Withholding::SwitchedOff, repair.touched());
                run.note(Trouble::RepairWithheld, record);
                let set: Vec<_> = repair.set.iter().map(|(name, _)| name).collect();
                tracing::debug!(sequence = &*record.envelope.sequence, ?set, remove = ?repair.remove, "would write");
            }
            RepairResult::Blocked(finding) => {
                run.counters.borrow_mut().add_finding(record.slot, finding);
                run.note(Trouble::Finding(finding), record);
            }
            // No later record shows which keys the former type left behind.
            RepairResult::KeptChanging if record.leaves_keys_behind => {
                return Err(Fault::new(Cause::Transient, "the item keeps changing"));
            }
            RepairResult::NotNeeded | RepairResult::KeptChanging => {}
        }
        Ok(())
    }

    fn note_spared(&self, record: &Record<'_, '_>, spared: Spared<'_>, is_unfinished: bool) -> Result<(), Fault> {
        match (self.run.mode, spared.first()) {
            (Mode::Stream, None) => Ok(()),
            (Mode::Stream, Some(_)) => {
                self.run.note(Trouble::RepairWithheld, record);
                self.run.counters.borrow_mut().add_withheld_parts(record.slot, spared);
                Ok(())
            }
            // A replay writes a receipt for whatever it does not report.
            (Mode::Replay, Some((why, names))) => {
                Err(Fault::new(Cause::Configuration, format!("{} stayed unchanged: {why}", names.join(", "))))
            }
            (Mode::Replay, None) if is_unfinished => Err(Fault::new(Cause::Transient, "the item keeps changing")),
            (Mode::Replay, None) => Ok(()),
        }
    }
}

/// The attributes whose values are a writer's and have no copy. If the copy was stored, a writer has set them since,
/// and that write's own record brings their repair.
fn uncopied<'p>(
    planner: Planner<'p>,
    item: &Item<'_>,
    decision: &Decision<'p, '_>,
    copies: Option<&Stored>,
) -> Vec<&'p str> {
    let copies = copies.and_then(|stored| stored.as_ref().ok()).zip(planner.record.item);
    let values = planner.writers_values(item, decision).into_iter();
    let lacks_a_copy = values.filter(|(name, value)| !copies.is_some_and(|(copies, id)| copies.has(id, name, *value)));
    lacks_a_copy.map(|(name, _)| name).collect()
}

/// Tells the compiler that a decision borrows from whichever item it is given.
fn for_any_item<'r, F: for<'a> Fn(&Item<'a>) -> Decision<'r, 'a>>(plan: F) -> F {
    plan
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
