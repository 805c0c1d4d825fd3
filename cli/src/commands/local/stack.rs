//! The embedded table, the stand-in targets, and a pump between them that follows Lambda's retry rules.

use std::sync::mpsc::Receiver;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};
use tokio::time::Instant;
use typestamp_core::process::{NOTHING_EARLIER, process};
use typestamp_core::rules::Rules;
use typestamp_core::stream::{Change, read_records};
use typestamp_core::words::{brief, key_text};
use typestamp_engine::aws::DynamoDb;
use typestamp_engine::batch::Engine;
use typestamp_event::Event;

use super::embedded::Embedded;
use super::options::{Options, loopback};
use super::sinks::{Arrival, Sinks};
use crate::aws::invoke;
use crate::output::{changes_text, say};

const BATCH_SIZE: usize = 100;

pub struct Stack {
    pub table: Embedded,
    pub client: DynamoDb,
    pub engine: Engine,
    watcher: Option<aws_sdk_lambda::Client>,
    sinks: Sinks,
    arrivals: Receiver<Arrival>,
    /// Records that were read and are not yet finished.
    pending: Vec<Value>,
    /// Every event so far, with where it arrived.
    pub events: Vec<(String, String)>,
}

pub enum Pumped {
    Nothing,
    Batch,
    Stuck(String),
}

impl Stack {
    pub async fn start(rules: Rules, options: &Options<'_>) -> Result<Self> {
        let table = Embedded::start(&rules, options).await?;
        let (sinks, arrivals) = Sinks::start(if options.port == 0 { 0 } else { options.port + 1 }).await?;
        let client = DynamoDb::new(&loopback(&table.url));
        let watcher =
            options.watch.map(|port| aws_sdk_lambda::Client::new(&loopback(&format!("http://127.0.0.1:{port}"))));
        Ok(Self {
            table,
            engine: sinks.engine(rules, &client)?,
            client,
            watcher,
            sinks,
            arrivals,
            pending: Vec::new(),
            events: Vec::new(),
        })
    }

    /// Does what a deployment of these rules does. The table stays as it is.
    pub fn follow(&mut self, rules: Rules) -> Result<()> {
        ensure!(
            rules.table.keys().eq(self.engine.rules.table.keys()),
            "the table's keys differ; start again for those"
        );
        if let Some(rule) = rules.indexes.iter().find(|rule| !self.table.indexes.contains(rule.name.as_str())) {
            say!("  rules   the table has no index {}; start again to query it", rule.name)?;
        }
        self.engine = self.sinks.engine(rules, &self.client)?;
        Ok(())
    }

    /// Delivers one batch, and shows its records and the events that came of it.
    pub async fn pump(&mut self) -> Result<Pumped> {
        if self.pending.is_empty() {
            self.pending = self.table.records(BATCH_SIZE)?;
            self.show_records()?;
        }
        let pumped = if self.pending.is_empty() { Pumped::Nothing } else { self.deliver().await };
        while let Ok(arrival) = self.arrivals.try_recv() {
            self.show_arrival(arrival)?;
        }
        Ok(pumped)
    }

    fn payload(&self) -> String {
        json!({ "Records": self.pending }).to_string()
    }

    async fn deliver(&mut self) -> Pumped {
        let checkpoint = match self.invoke().await {
            Ok(checkpoint) => checkpoint,
            Err(error) => return Pumped::Stuck(format!("{error:#}")),
        };
        let Some(sequence) = checkpoint else {
            self.pending.clear();
            return Pumped::Batch;
        };
        let finished = self.pending.iter().position(|record| record["dynamodb"]["SequenceNumber"] == sequence);
        self.pending.drain(..finished.unwrap_or(0));
        Pumped::Stuck(format!("the processor reported record {sequence}"))
    }

    async fn invoke(&self) -> Result<Option<String>> {
        let Some(watcher) = &self.watcher else {
            return Ok(self
                .engine
                .process(&self.payload(), Instant::now() + Duration::from_secs(60))
                .await?
                .checkpoint);
        };
        let answer: Value = serde_json::from_slice(&invoke(watcher, "processor", self.payload()).await?)?;
        let failures =
            answer["batchItemFailures"].as_array().ok_or_else(|| anyhow!("the processor answered {answer}"))?;
        Ok(failures.first().map(|failure| failure["itemIdentifier"].as_str().unwrap_or_default().to_owned()))
    }

    fn show_records(&self) -> Result<()> {
        let (payload, mut lines) = (self.payload(), Vec::new());
        read_records(&payload, |envelope, body| {
            let change = body.ok().and_then(|body| body.into_change(&envelope, &self.engine.rules).ok());
            lines.extend(change.map(|change| record_line(&self.engine.rules, &change)));
        })?;
        Ok(lines.iter().try_for_each(|line| say!("{line}"))?)
    }

    fn show_arrival(&mut self, arrival: Arrival) -> Result<()> {
        match arrival {
            Arrival::Object { path } => say!("  stored  s3:/{}", path)?,
            Arrival::Event { at, body } => {
                let event = Event::parse(&body)?;
                let keys = serde_json::to_string(&event.keys)?;
                let keys = key_text(&typestamp_core::item::Item::parse(&keys)?, self.engine.rules.table.keys());
                let kind =
                    serde_json::from_str::<serde_json::Value>(&body)?["type"].as_str().unwrap_or_default().to_owned();
                let at = at.trim_end_matches(".fifo");
                say!("  event   {keys:<26} {} -> {}", kind, at)?;
                self.events.push((at.to_owned(), kind));
            }
        }
        Ok(())
    }
}

/// A silent change that leaves the item right is a repair. Anything else is the application's write.
fn record_line(rules: &Rules, change: &Change<'_>) -> String {
    let keys = key_text(&change.keys, rules.table.keys());
    let Some((new, old)) = change.new.as_ref().zip(change.old.as_ref()) else {
        let stamp =
            change.new.as_ref().and_then(|new| rules.table.discriminators.iter().find_map(|name| new.get(name)));
        let stored = stamp.map(|value| format!(" as {}", brief(value)));
        let could_be_typed = change.new.is_some() && !rules.table.discriminators.is_empty();
        let typed = if could_be_typed { stored.as_deref().unwrap_or(", untyped") } else { "" };
        return format!("  write   {keys:<26} {}{typed}", change.op.as_str());
    };
    let (outcome, changed) = (process(rules, change.op, change.images(), NOTHING_EARLIER), new.changed_from(old));
    let is_repair = outcome.diff.silent && !outcome.needs_a_repair() && !changed.is_empty();
    let set = changed.iter().filter_map(|name| Some(format!("{name}={}", brief(new.stored(name)?))));
    let removed = changed.iter().filter(|name| new.stored(name).is_none()).map(ToString::to_string);
    format!(
        "  {}  {keys:<26} {}",
        if is_repair { "repair" } else { "write " },
        changes_text(set.collect(), removed.collect())
    )
}
