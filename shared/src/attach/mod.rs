//! Writes that already have their stamp and index keys.

mod requests;

use std::sync::{Arc, Mutex, PoisonError};

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::error::{ProvideErrorMetadata as _, SdkError};
use futures_util::future::join_all;
use serde_json::{Value, json};
use typestamp_core::ask::{Fact, Operation};
use typestamp_core::attach::{self, Step};
use typestamp_engine::aws::questions::answer;

use crate::Rules;
use requests::Request;

/// The SDK's builder of a `PutItem`, `UpdateItem`, `BatchWriteItem` or `TransactWriteItems`.
pub trait Write: Request {}

impl<R: Request> Write for R {}

/// Sends writes by the rules. It is cheap to clone, and threads can share it.
///
/// The SDK's hooks can neither read nor try again. So in Rust, a request is given to [`Self::send`].
///
/// ```no_run
/// # use aws_sdk_dynamodb::types::AttributeValue::S;
/// # async fn write(rules: typestamp::Rules, client: aws_sdk_dynamodb::Client) -> Result<(), typestamp::Error> {
/// let attached = rules.attach(&client, "app");
/// attached.send(client.put_item().table_name("app").item("PK", S("USER#1".into()))).await?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Attached {
    rules: Rules,
    client: Client,
    table: String,
    time_to_live: Fact<Option<String>>,
    stats: Arc<Mutex<Stats>>,
}

/// What an [`Attached`] has done.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Writes that carried a stamp or index keys.
    pub repaired: usize,
    /// Reads of an item, for an input that an update did not give.
    pub read: usize,
    /// Requests that were sent again.
    pub retried: usize,
    /// Writes that were sent as they came, though they may need a repair.
    pub left_to_stream: usize,
}

impl Rules {
    /// For writes to this table, by its name or ARN. `client` makes the reads that they need.
    pub fn attach(&self, client: &Client, table: impl Into<String>) -> Attached {
        Attached {
            rules: self.clone(),
            client: client.clone(),
            table: table.into(),
            time_to_live: Fact::NotAsked,
            stats: Arc::default(),
        }
    }
}

impl Attached {
    /// Names the table's time-to-live attribute, or that it has none. Without this, the table is asked before a number is written.
    #[must_use]
    pub fn with_time_to_live(self, attribute: Option<&str>) -> Self {
        Self { time_to_live: Fact::Known(attribute.map(str::to_owned)), ..self }
    }

    /// The counts so far.
    pub fn stats(&self) -> Stats {
        *self.stats.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn count(&self, add: impl FnOnce(&mut Stats)) {
        add(&mut self.stats.lock().unwrap_or_else(PoisonError::into_inner));
    }

    fn step(&self, call: &Value) -> Step {
        serde_json::from_str(&call.to_string()).map(|call| attach::step(&self.rules.0, &call)).unwrap_or_default()
    }

    /// In place of the request's own `send`. It has that effect, followed by the processor's repair, in one write.
    ///
    /// # Errors
    /// Those of the request itself. Where the rules cannot be applied, it is sent as it is, and the stream repairs it.
    pub async fn send<W: Write>(&self, request: W) -> Result<W::Output, SdkError<W::Error>> {
        let (Self { rules, client, table, .. }, mut writes) = (self, Vec::new());
        request.clone().with_each_write(&mut |write| writes.push(write.as_json(&rules.0)));
        let mut facts = rules.1.of(client, table).unwrap_or_default();
        if matches!(self.time_to_live, Fact::Known(_)) {
            facts.time_to_live = self.time_to_live.clone();
        }
        let mut call = json!({ "table": table, "writes": writes, "hasToken": request.has_token(), "facts": facts });
        let mut step = self.step(&call);
        loop {
            if let Some(facts) = step.facts.take() {
                call["facts"] = json!(facts);
                rules.1.keep(client, table, facts);
            }
            (call["state"], call["answers"], call["failure"]) = (json!(step.state), Value::Null, Value::Null);
            if !step.questions.is_empty() {
                self.count(|stats| {
                    stats.read += step.questions.iter().filter(|each| each.operation == Operation::GetItem).count()
                });
                let answers = join_all(step.questions.iter().map(|question| answer(client, question))).await;
                call["answers"] = answers
                    .into_iter()
                    .map(|answer| answer.ok().flatten().and_then(|json| json.parse::<Value>().ok()))
                    .collect();
                step = self.step(&call);
                continue;
            }
            let mut edits = step.edits.iter();
            let edited = request
                .clone()
                .with_each_write(&mut |write| edits.next().into_iter().flatten().for_each(|edit| write.apply(edit)));
            let error = match edited.send_as_it_is().await {
                Ok(mut output) => {
                    self.count(|stats| {
                        (stats.repaired, stats.left_to_stream) =
                            (stats.repaired + step.repaired, stats.left_to_stream + step.left_to_stream)
                    });
                    request.hide_our_part(&mut output, &step.edits, &rules.0);
                    return Ok(output);
                }
                Err(error) => error,
            };
            let Some(refusal) = error.as_service_error().filter(|_| !step.edits.is_empty()) else { return Err(error) };
            call["failure"] = W::details_of(refusal);
            call["failure"]["Code"] = refusal.code().into();
            step = self.step(&call);
            if let Some(positions) = &step.fail_without_items {
                return Err(error.map_service_error(|refusal| W::without_items(refusal, positions)));
            }
            self.count(|stats| stats.retried += 1);
        }
    }
}
