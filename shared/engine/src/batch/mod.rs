//! One stream batch, from payload to checkpoint.
//!
//! `triage` decides, without I/O, what each record needs. Then one lane per kind of work runs beside the
//! others until it is done, stuck or out of time. The earliest record with open work is the checkpoint.

mod brake;
mod breaker;
mod built_values;
mod copies;
mod deliveries;
mod example_keys;
mod finished_work;
mod known_tables;
mod observed;
mod origin;
mod planning;
mod quarantining;
mod repairs;
mod run;
mod triage;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use futures_util::FutureExt as _;
use futures_util::future::{LocalBoxFuture, join_all, join3};
use tokio::time::Instant;
use typestamp_core::item::Malformed;
use typestamp_core::process::SeededRoute;
use typestamp_core::rules::Rules;
use typestamp_core::stream::Envelope;

use crate::metrics::Counters;
use crate::quarantine::Stage;
use crate::retry::{Cause, ConcurrencyLimit, Fault, RetryPolicy};
use crate::seed::{Refusals, SeedRequest, SeedSender as _, ToTarget};
use crate::services::{Bucket, Table, Target};
use brake::Brake;
use breaker::Breaker;
use built_values::BuiltValues;
use finished_work::FinishedWork;
use known_tables::{KnownTable, KnownTables};
use origin::Origin;
use run::Run;
use triage::{Mode, Record};

const MAX_WRITES_AT_ONCE: u16 = 64;
const MAX_SENDS_AT_ONCE: u16 = 16;
const MAX_STORES_AT_ONCE: u16 = 32;

#[derive(Debug, Clone)]
pub struct Settings {
    /// The name or ARN of the only table whose records are ours. Without it, each record names its table.
    pub table: Option<String>,
    pub writes: bool,
    pub routes: bool,
}

pub struct Services {
    pub table: Box<dyn Table>,
    /// One per route, in the order of the rules.
    pub targets: Vec<Box<dyn Target>>,
    pub bucket: Option<Box<dyn Bucket>>,
}

/// What lives as long as the function's process. None of its state is needed for a right result.
pub struct Engine {
    pub rules: Arc<Rules>,
    pub settings: Settings,
    services: Services,
    brake: RefCell<Brake>,
    finished_work: RefCell<FinishedWork>,
    built_values: RefCell<BuiltValues>,
    examples_stored: example_keys::LastStored,
    origin: Origin,
    tables: KnownTables,
    /// One per route, like `send_concurrency`.
    breakers: Vec<Breaker>,
    write_concurrency: ConcurrencyLimit,
    send_concurrency: Vec<ConcurrencyLimit>,
    store_concurrency: ConcurrencyLimit,
}

#[derive(Debug)]
pub struct Report {
    /// The sequence number from which the stream must deliver again.
    pub checkpoint: Option<String>,
    pub counters: Counters,
}

/// One record's part in one lane: the record's position in its payload, and the stage.
pub type Task = (usize, Stage);

#[derive(Debug)]
pub struct Replayed {
    pub done: Vec<Task>,
    /// What failed, or was not tried after a fault.
    pub left: usize,
    pub faults: Vec<(Stage, Fault)>,
    pub counters: Counters,
}

/// Fails the whole invocation, which Lambda then repeats.
#[derive(Debug, thiserror::Error)]
pub enum BatchError {
    #[error("the payload is not a DynamoDB stream event: {0}")]
    Payload(#[from] Malformed),
    #[error("a record without a SequenceNumber is unfinished, so the whole batch is reported")]
    Unnamed,
}

impl Engine {
    pub fn new(rules: impl Into<Arc<Rules>>, settings: Settings, services: Services) -> Self {
        let rules: Arc<Rules> = rules.into();
        Self {
            send_concurrency: rules.routes.iter().map(|_| ConcurrencyLimit::new(MAX_SENDS_AT_ONCE)).collect(),
            write_concurrency: ConcurrencyLimit::new(MAX_WRITES_AT_ONCE),
            store_concurrency: ConcurrencyLimit::new(MAX_STORES_AT_ONCE),
            brake: RefCell::default(),
            finished_work: RefCell::default(),
            built_values: RefCell::default(),
            examples_stored: RefCell::default(),
            origin: Origin::new(settings.table.clone()),
            tables: KnownTables::default(),
            breakers: rules.routes.iter().map(|_| Breaker::default()).collect(),
            rules,
            settings,
            services,
        }
    }

    /// From now on, a record from another account or region than this ARN's is refused.
    pub fn set_home(&self, arn: &str) {
        self.origin.set_home(arn);
    }

    /// Asks the table what the first batch would have to ask. A failure is left for that batch to meet.
    pub async fn warm_up(&self) {
        let hides_values =
            self.settings.routes && self.rules.routes.iter().any(|route| route.omitted().next().is_some());
        let may_write = self.settings.writes && self.rules.writes_anything();
        if let Some(table) = self.settings.table.as_ref().filter(|_| may_write || hides_values) {
            let _ = self.tables.get(&self.rules, &*self.services.table, table).await;
        }
    }

    async fn known_table(&self, envelope: &Envelope<'_>) -> Result<Rc<KnownTable>, Fault> {
        self.tables.get(&self.rules, &*self.services.table, self.origin.address(envelope)).await
    }

    /// Returns by `deadline`, whatever the services do.
    pub async fn process(&self, payload: &str, deadline: Instant) -> Result<Report, BatchError> {
        self.built_values.borrow_mut().forget_the_oldest();
        let batch = triage::triage(self, payload, Mode::Stream)?;
        for record in &batch.records {
            record.item.inspect(|&item| self.brake.borrow_mut().note_move(item, record.made));
        }
        let run = Run::new(self, &batch, Mode::Stream, |record, stage| {
            !self.finished_work.borrow().has(&batch.records[record], stage)
        });
        if tokio::time::timeout_at(deadline, lanes(&run, Some(deadline))).await.is_err() {
            tracing::warn!("out of time: the rest of the batch is left to the next invocation");
        }
        Box::pin(example_keys::store(&run, deadline)).await;
        let unfinished = run.earliest_unfinished();
        self.finished_work.borrow_mut().update(&batch.records, unfinished, run.done());
        let checkpoint = unfinished.map(|position| sequence_at_or_before(&batch.records, position)).transpose()?;
        Ok(Report { checkpoint, counters: run.into_counters(unfinished) })
    }

    /// Does the `wanted` work of records that were quarantined. Repairs start from the item as it is now.
    pub async fn replay(&self, payload: &str, wanted: impl Fn(usize, &Stage) -> bool) -> Result<Replayed, BatchError> {
        let batch = triage::triage(self, payload, Mode::Replay)?;
        let run = Run::new(self, &batch, Mode::Replay, wanted);
        lanes(&run, None).await;
        let done = run.done().map(|(record, stage)| (record, stage.clone())).collect();
        Ok(Replayed { done, left: run.left(), faults: run.faults(), counters: run.into_counters(None) })
    }

    /// Sends a seed's events for a caller that cannot reach the target itself.
    pub async fn seed(&self, request: &SeedRequest) -> Result<Refusals, Fault> {
        let refusal = |words: String| Fault::new(Cause::Configuration, words);
        if request.rules != self.rules.digest() {
            return Err(refusal("the processor now runs other rules; start the seed again".to_owned()));
        } else if !self.settings.routes {
            return Err(refusal("the processor has its routes off; deploy it with Routes=on".to_owned()));
        }
        let route = SeededRoute::new(&self.rules, &request.route).map_err(refusal)?;
        let to_target = ToTarget {
            route,
            table: &request.table,
            target: &*self.services.targets[route.position],
            bucket: self.services.bucket.as_deref(),
            concurrency: &self.send_concurrency[route.position],
            retries: RetryPolicy::STREAM_BATCH,
        };
        to_target.send(&request.events).await
    }
}

/// A damaged record may have no sequence number. Reporting an earlier one is safe: it only repeats work.
fn sequence_at_or_before(records: &[Record<'_, '_>], position: usize) -> Result<String, BatchError> {
    let sequences = records[..=position].iter().map(|record| &record.envelope.sequence);
    sequences.rev().find(|sequence| !sequence.is_empty()).map(ToString::to_string).ok_or(BatchError::Unnamed)
}

fn lanes<'r>(run: &'r Run<'_>, deadline: Option<Instant>) -> LocalBoxFuture<'r, ()> {
    let routes = run.routes.iter().enumerate().filter(|(_, queue)| !queue.records.is_empty());
    let deliveries = routes.map(move |(route, queue)| deliveries::run(run, queue, route, deadline));
    join3(quarantining::undecodable(run), repairs::run(run), join_all(deliveries)).map(drop).boxed_local()
}
