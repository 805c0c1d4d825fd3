//! Storing records in the quarantine.

use super::run::{Queue, Run};
use super::triage::{Mode, Record};
use crate::metrics::{Metric, Scope};
use crate::quarantine::{Quarantined, object_name, quarantine_folder};
use crate::retry::{Cause, Fault, Limits, RetryPolicy, Work, lane};

/// Settles a fault of one record by storing the record. Any other result stays as it is.
pub async fn if_refused(
    run: &Run<'_>,
    queue: &Queue,
    job: usize,
    scope: Scope,
    result: Result<(), Fault>,
) -> Result<(), Fault> {
    match result {
        Err(fault) if fault.is_of_the_record() && run.mode == Mode::Stream => {
            Box::pin(store(run, queue, run.record(queue, job), scope, &fault)).await
        }
        other => other,
    }
}

pub async fn store(
    run: &Run<'_>,
    queue: &Queue,
    record: &Record<'_, '_>,
    scope: Scope,
    reason: &Fault,
) -> Result<(), Fault> {
    let no_bucket = || {
        Fault::new(
            Cause::Configuration,
            format!("{reason}; set TYPESTAMP_BUCKET so that the record can be quarantined"),
        )
    };
    let bucket = run.engine.services.bucket.as_ref().ok_or_else(no_bucket)?;
    let folder = quarantine_folder(run.engine.origin.name(&record.envelope), &queue.stage);
    let key = folder + &object_name(&queue.stage, &record.envelope);
    let object = Quarantined::write(&queue.stage, reason.in_full(), record.envelope.json);
    let object = object
        .map_err(|error| Fault::new(Cause::Configuration, format!("cannot write a quarantine object: {error}")))?;
    bucket.put(key.clone(), object).await?;
    run.count(scope, Metric::Quarantined, 1);
    tracing::warn!(stage = %queue.stage, %reason, key, "quarantined a record; `typestamp replay` delivers it again");
    Ok(())
}

pub async fn undecodable(run: &Run<'_>) {
    let queue = &run.undecodable;
    Quarantining { run, queue, jobs: queue.open().collect(), undelivered: None }.run().await;
}

/// Stores all that a route has not delivered. What cannot be stored holds the batch after all.
pub async fn undelivered(run: &Run<'_>, queue: &Queue, route: usize) {
    let reason = queue.reason_to_quarantine();
    queue.last_fault.take();
    queue.holds_the_batch.set(true);
    Quarantining { run, queue, jobs: queue.open().collect(), undelivered: Some((route, reason)) }.run().await;
}

struct Quarantining<'w> {
    run: &'w Run<'w>,
    queue: &'w Queue,
    /// The queue's jobs to store. This lane's own jobs are positions in this list.
    jobs: Vec<usize>,
    undelivered: Option<(usize, Fault)>,
}

impl Quarantining<'_> {
    async fn run(&self) {
        lane::run(
            self,
            0..self.jobs.len(),
            Limits::singly(RetryPolicy::STREAM_BATCH),
            &self.run.engine.store_concurrency,
        )
        .await;
    }
}

impl Work for Quarantining<'_> {
    type Entry = ();

    fn is_wanted(&self, job: usize) -> bool {
        self.run.is_wanted(self.queue, self.jobs[job])
    }

    fn prepare(&self, job: usize) -> ((), usize) {
        ((), self.run.record(self.queue, self.jobs[job]).envelope.json.len())
    }

    async fn call(&self, entries: Vec<(usize, ())>) -> Vec<Result<(), Fault>> {
        let job = self.jobs[entries[0].0];
        let record = self.run.record(self.queue, job);
        vec![match &self.undelivered {
            Some((route, reason)) => store(self.run, self.queue, record, Scope::Route(*route), reason).await,
            None => {
                let fault = record.fault().cloned().map_or(Ok(()), Err);
                if_refused(self.run, self.queue, job, Scope::Type(record.slot), fault).await
            }
        }]
    }

    fn finish(&self, job: usize, result: Result<(), Fault>) {
        self.run.finish(self.queue, self.jobs[job], result);
    }
}
