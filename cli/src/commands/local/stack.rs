//! The embedded table, the stand-in targets, and a pump between them that follows Lambda's retry rules.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::Value;
use tokio::time::Instant;
use typestamp_core::rules::Rules;
use typestamp_core::schema::Schema;
use typestamp_core::stream::read_records;
use typestamp_engine::aws::DynamoDb;
use typestamp_engine::batch::Engine;
use typestamp_engine::function::answer_control_request;
use typestamp_engine::quarantine::QUARANTINE_PREFIX;

use super::embedded::{Embedded, StreamRecord};
use super::happening::{Happening, SentEvent};
use super::options::{Options, loopback};
use super::sinks::{Arrival, BUCKET, Sinks, route_at};
use crate::aws::invoke;

const BATCH_SIZE: usize = 100;
/// Outside a test suite, nobody ever takes them.
const MAX_EVENTS: usize = 250_000;

pub struct Stack {
    pub table: Embedded,
    pub client: DynamoDb,
    pub sinks: Sinks,
    engine: Engine,
    watcher: Option<aws_sdk_lambda::Client>,
    arrivals: Receiver<Arrival>,
    /// Records that were read and are not yet finished.
    pending: VecDeque<StreamRecord>,
    /// Since the caller last took them, like `events`.
    pub happenings: Vec<Happening>,
    pub events: Vec<SentEvent>,
    /// The objects of the records that were quarantined.
    pub quarantined: Vec<String>,
}

pub enum Pumped {
    Nothing,
    Batch,
    Stuck(String),
}

fn payload<'r>(records: impl IntoIterator<Item = &'r StreamRecord>) -> String {
    format!(r#"{{"Records":[{}]}}"#, Vec::from_iter(records.into_iter().map(|record| record.json.as_str())).join(","))
}

impl Stack {
    pub async fn start(rules: Rules, options: &Options<'_>) -> Result<Self> {
        let (table, (sinks, arrivals)) = (Embedded::start(&rules, options).await?, Sinks::new());
        let client = DynamoDb::new(&loopback(&table.url));
        let watcher =
            options.watch.map(|port| aws_sdk_lambda::Client::new(&loopback(&format!("http://127.0.0.1:{port}"))));
        Ok(Self {
            table,
            engine: sinks.engine(rules.into(), &client),
            client,
            watcher,
            sinks,
            arrivals,
            pending: VecDeque::new(),
            happenings: Vec::new(),
            events: Vec::new(),
            quarantined: Vec::new(),
        })
    }

    pub fn rules(&self) -> &Rules {
        &self.engine.rules
    }

    /// Does what a deployment of these rules does. The table stays as it is.
    pub fn follow(&mut self, rules: Rules) -> Result<()> {
        ensure!(rules.table.keys().eq(self.rules().table.keys()), "the table's keys differ; start again for those");
        let indexes =
            Schema::of_description(&self.table.description()?).map(|schema| schema.indexes).unwrap_or_default();
        if let Some(rule) =
            rules.indexes.iter().find(|rule| indexes.iter().all(|index| index.name != rule.name.as_str()))
        {
            let message = format!("the table has no index {}; add it with UpdateTable, or start again", rule.name);
            self.happenings.push(Happening::Rules { message });
        }
        self.engine = self.sinks.engine(rules.into(), &self.client);
        Ok(())
    }

    /// After a call that may have created, changed or deleted the table. The processor forgets what it knew of it.
    pub fn note_a_changed_table(&mut self) -> Result<()> {
        if self.table.description()?.is_null() {
            self.pending.clear();
        }
        self.engine = self.sinks.engine(Arc::clone(&self.engine.rules), &self.client);
        self.table.follow_the_stream()
    }

    /// Returns once every write so far is repaired and routed, however many come in the meantime.
    pub async fn settle(&mut self) -> Result<()> {
        self.table.expire()?;
        // The second round is for the records of the repairs.
        for _ in 0..2 {
            self.read()?;
            while !self.pending.is_empty() {
                if let Pumped::Stuck(reason) = self.deliver().await {
                    bail!(reason);
                }
            }
        }
        self.collect_arrivals();
        Ok(())
    }

    pub fn reset(&mut self) -> Result<()> {
        self.table.create_if_deleted()?;
        self.table.delete_all()?;
        self.table.new_records()?;
        self.collect_arrivals();
        self.pending.clear();
        self.events.clear();
        self.quarantined.clear();
        self.sinks.empty_the_bucket();
        self.note_a_changed_table()
    }

    /// Delivers one batch.
    pub async fn pump(&mut self) -> Result<Pumped> {
        if self.pending.is_empty() {
            self.read()?;
        }
        self.collect_arrivals();
        Ok(if self.pending.is_empty() { Pumped::Nothing } else { self.deliver().await })
    }

    /// A question of a command's.
    pub async fn ask_the_processor(&self, payload: String) -> Result<Vec<u8>> {
        match &self.watcher {
            Some(watcher) => Ok(invoke(watcher, "processor", payload).await?),
            None => Ok(answer_control_request(&self.engine, &payload)
                .await
                .map_err(|error| anyhow!(error))?
                .to_string()
                .into()),
        }
    }

    fn read(&mut self) -> Result<()> {
        let (records, rules) = (self.table.new_records()?, &self.engine.rules);
        for some in records.chunks(BATCH_SIZE) {
            read_records(&payload(some), |envelope, body| {
                let change = body.ok().and_then(|body| body.into_change(&envelope, rules).ok());
                self.happenings.extend(change.map(|change| Happening::of_change(rules, &change)));
            })?;
        }
        self.pending.extend(records);
        Ok(())
    }

    async fn deliver(&mut self) -> Pumped {
        let batch = self.pending.len().min(BATCH_SIZE);
        let answer = self.invoke(payload(self.pending.range(..batch))).await;
        self.collect_arrivals();
        let checkpoint = match answer {
            Ok(checkpoint) => checkpoint,
            Err(error) => return Pumped::Stuck(format!("{error:#}")),
        };
        let finished =
            self.pending.range(..batch).take_while(|record| Some(&record.sequence) != checkpoint.as_ref()).count();
        self.pending.drain(..finished);
        checkpoint.map_or(Pumped::Batch, |sequence| Pumped::Stuck(self.why_stuck(&sequence)))
    }

    fn why_stuck(&self, sequence: &str) -> String {
        let schema = self.table.description().ok().and_then(|table| Schema::of_description(&table));
        match schema.filter(|schema| !self.rules().table.keys().eq(&schema.keys)) {
            Some(schema) => self.rules().table.key_mismatch(&Vec::from_iter(schema.keys.iter().map(String::as_str))),
            None => format!("the processor cannot finish record {sequence}"),
        }
    }

    async fn invoke(&self, payload: String) -> Result<Option<String>> {
        if self.watcher.is_none() {
            return Ok(self.engine.process(&payload, Instant::now() + Duration::from_secs(60)).await?.checkpoint);
        }
        let answer: Value = serde_json::from_slice(&self.ask_the_processor(payload).await?)?;
        let failures =
            answer["batchItemFailures"].as_array().ok_or_else(|| anyhow!("the processor answered {answer}"))?;
        Ok(failures.first().map(|failure| failure["itemIdentifier"].as_str().unwrap_or_default().to_owned()))
    }

    fn collect_arrivals(&mut self) {
        let (rules, mut events) = (&self.engine.rules, Vec::new());
        for arrival in self.arrivals.try_iter() {
            match arrival {
                Arrival::Event { route, body } => events.push(SentEvent::new(&route, body)),
                Arrival::EventAt { address, body } => events.push(SentEvent::new(&route_at(rules, &address), body)),
                Arrival::Object { key } => {
                    let object = format!("s3://{BUCKET}/{key}");
                    self.quarantined.extend(key.starts_with(QUARANTINE_PREFIX).then(|| object.clone()));
                    self.happenings.push(Happening::Stored { object });
                }
            }
        }
        // Routes are sent side by side, and a test wants one order.
        let position = |sent: &SentEvent| rules.routes.iter().position(|route| route.name.as_str() == sent.route);
        events.sort_by_cached_key(|sent| (sent.sequence().to_owned(), position(sent)));
        self.happenings.extend(events.iter().cloned().map(Happening::Event));
        self.events.extend(events.into_iter().take((MAX_EVENTS + 1).saturating_sub(self.events.len())));
    }

    pub fn take_events(&mut self) -> Result<Vec<SentEvent>> {
        let events = std::mem::take(&mut self.events);
        ensure!(events.len() <= MAX_EVENTS, "over {MAX_EVENTS} events came since the last call; settle more often");
        Ok(events)
    }
}
