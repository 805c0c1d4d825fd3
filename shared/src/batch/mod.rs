//! One stream batch, from payload to checkpoint.
//!
//! `triage` decides, without I/O, what each record needs. Then one lane per kind of work runs beside the
//! others until it is done, stuck or out of time. The earliest record with open work is the checkpoint.

mod brake;
mod breaker;
mod deliveries;
mod memo;
mod repairs;
mod replicas;
mod run;
mod set_aside;
mod triage;

use std::cell::RefCell;

use futures_util::FutureExt as _;
use futures_util::future::{LocalBoxFuture, join_all, join3};
use tokio::time::Instant;

use crate::fault::Fault;
use crate::item::Malformed;
use crate::lane::Pace;
use crate::metrics::Tally;
use crate::quarantine::Stage;
use crate::rules::Rules;
use crate::services::{Bucket, Table, Target};
use brake::Brake;
use breaker::Breaker;
use memo::Memo;
use replicas::Replicas;
use run::Run;
use triage::Mode;

const MAX_WRITES_AT_ONCE: u16 = 64;
const MAX_SENDS_AT_ONCE: u16 = 16;
const MAX_STORES_AT_ONCE: u16 = 32;

#[derive(Debug, Clone)]
pub struct Settings {
    /// In place of the table in each record's stream ARN.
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
    pub rules: Rules,
    pub settings: Settings,
    services: Services,
    brake: RefCell<Brake>,
    memo: RefCell<Memo>,
    replicas: Replicas,
    /// One per route, like `send_paces`.
    breakers: Vec<Breaker>,
    write_pace: Pace,
    send_paces: Vec<Pace>,
    store_pace: Pace,
}

#[derive(Debug)]
pub struct Report {
    /// The sequence number from which the stream must deliver again.
    pub checkpoint: Option<String>,
    pub tally: Tally,
}

/// One record's part in one lane: the record's position in its payload, and the stage.
pub type Task = (usize, Stage);

#[derive(Debug)]
pub struct Replayed {
    pub done: Vec<Task>,
    /// What failed, or was not tried after a fault.
    pub left: usize,
    pub faults: Vec<(Stage, Fault)>,
    pub tally: Tally,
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
    pub fn new(rules: Rules, settings: Settings, services: Services) -> Self {
        Self {
            send_paces: rules.routes.iter().map(|_| Pace::new(MAX_SENDS_AT_ONCE)).collect(),
            write_pace: Pace::new(MAX_WRITES_AT_ONCE),
            store_pace: Pace::new(MAX_STORES_AT_ONCE),
            brake: RefCell::default(),
            memo: RefCell::default(),
            replicas: Replicas::default(),
            breakers: rules.routes.iter().map(|_| Breaker::default()).collect(),
            rules,
            settings,
            services,
        }
    }

    /// Returns by `deadline`, whatever the services do.
    pub async fn process(&self, payload: &str, deadline: Instant) -> Result<Report, BatchError> {
        let batch = triage::triage(&self.rules, &self.settings, payload, Mode::Stream)?;
        let run = Run::new(self, &batch, Mode::Stream, |record, stage| {
            !self.memo.borrow().has(&batch.records[record], stage)
        });
        if tokio::time::timeout_at(deadline, lanes(&run, Some(deadline))).await.is_err() {
            tracing::warn!("out of time: the rest of the batch is left to the next invocation");
        }
        let unfinished = run.earliest_unfinished();
        self.memo.borrow_mut().update(&batch.records, unfinished, run.done());
        // Naming an earlier record is safe: it only repeats work.
        let named = |position: usize| {
            batch.records[..=position].iter().rev().map(|each| &each.envelope.sequence).find(|text| !text.is_empty())
        };
        let checkpoint = unfinished.map(|position| named(position).ok_or(BatchError::Unnamed)).transpose()?;
        Ok(Report { checkpoint: checkpoint.map(ToString::to_string), tally: run.into_tally(unfinished) })
    }

    /// Does the `wanted` work of records that were set aside. Repairs start from the item as it is now.
    pub async fn replay(&self, payload: &str, wanted: impl Fn(usize, &Stage) -> bool) -> Result<Replayed, BatchError> {
        let batch = triage::triage(&self.rules, &self.settings, payload, Mode::Replay)?;
        let run = Run::new(self, &batch, Mode::Replay, wanted);
        lanes(&run, None).await;
        let done = run.done().map(|(record, stage)| (record, stage.clone())).collect();
        Ok(Replayed { done, left: run.left(), faults: run.faults(), tally: run.into_tally(None) })
    }
}

fn lanes<'r>(run: &'r Run<'_>, deadline: Option<Instant>) -> LocalBoxFuture<'r, ()> {
    let routes = run.routes.iter().enumerate().filter(|(_, queue)| !queue.records.is_empty());
    let deliveries = routes.map(move |(route, queue)| deliveries::run(run, queue, route, deadline));
    join3(set_aside::undecodable(run), repairs::run(run), join_all(deliveries)).map(drop).boxed_local()
}
