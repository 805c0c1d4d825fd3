//! Tests of your rules and handlers that run in process, with no environment and no AWS.
//!
//! Call a handler directly with an event from [`EventBuilder`], or run the whole function on a [`TestTable`].
//!
//! ```
//! use serde_json::json;
//! use typestamp::testing::TestTable;
//! use typestamp::{Error, Processor};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Error> {
//! let rules = r#"
//!     table = { partition_key = "PK", type_field = "EntityType" }
//!     types.User.match = { PK = "USER#{id}" }
//!     routes = [{ name = "crm", to = { sqs = "${CRM_QUEUE_URL}" } }]
//! "#;
//! let mut table = TestTable::new(rules.parse()?, Processor::builder())?;
//! table.put(json!({ "PK": "USER#1" }))?;
//! let outcome = table.process().await;
//! assert_eq!((outcome.repairs, outcome.unfinished), (1, 0));
//! assert_eq!(table.get(json!({ "PK": "USER#1" }))?, Some(json!({ "PK": "USER#1", "EntityType": "User" })));
//! assert_eq!(table.events("crm")[0].entity.as_deref(), Some("User"));
//! # Ok(())
//! # }
//! ```

mod memory;

use std::collections::HashMap;
use std::time::Duration;

use aws_sdk_dynamodb::types::AttributeValue;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::Instant;
use typestamp_core::rules::{Route, Service};
use typestamp_engine::aws::{from_sdk, item_to_sdk};
use typestamp_engine::batch::{Engine, Services, Settings};
use typestamp_engine::metrics::Metric;
use typestamp_engine::services::Target;

use crate::handler::PANICKED;
use crate::processor::targets_for;
use crate::{Builder, Event, Image, ItemError, Rules, SetupError, SetupErrorKind};
use memory::Memory;

pub use typestamp_event::EventBuilder;

/// The template's timeout.
const INVOCATION_TIME: Duration = Duration::from_secs(60);

/// A table with its stream, the processor and its targets, all in memory.
///
/// The function is the real one. Handlers are called, and every other target only keeps its events. The table
/// evaluates the repairs' conditions, but has no indexes and none of DynamoDB's limits. The brake works too: after
/// eleven puts of one unchanged item in quick succession it is left unrepaired, which [`Outcome::braked`] counts.
pub struct TestTable {
    memory: Memory,
    engine: Engine,
}

/// What one call of [`TestTable::process`] did.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// Writes that the function made.
    pub repairs: u64,
    /// Repairs that were left out because the same item was put back too often.
    pub braked: u64,
    /// What handlers returned as errors, each once. A retry may have succeeded.
    pub errors: Vec<String>,
    /// The reason of each record that went to the quarantine.
    pub quarantined: Vec<String>,
    /// Records that Lambda would deliver again, because a handler failed. The next call starts with them.
    pub unfinished: usize,
}

impl TestTable {
    /// An empty table. `handlers` is the builder that your `main` runs, or `Processor::builder()` if you have none.
    ///
    /// # Errors
    /// When a route's handler is not registered exactly once, or is named by a variable.
    pub fn new(rules: Rules, handlers: Builder) -> Result<Self, SetupError> {
        let memory = Memory::new(&rules);
        let target_of = |route: &Route| -> Result<Box<dyn Target>, SetupError> {
            let mut handler = None;
            if route.to.service == Service::Handler {
                let name =
                    route.address(&|_| None).map_err(|unset| SetupError::new(SetupErrorKind::Environment, unset))?;
                handler = Some(handlers.handler_named(&name)?);
            }
            Ok(Box::new(memory.target(handler)))
        };
        let services = Services {
            targets: targets_for(&rules, target_of)?,
            table: Box::new(memory.clone()),
            bucket: Some(Box::new(memory.clone())),
        };
        let engine = Engine::new(rules.0, Settings { table: None, writes: true, routes: true }, services);
        Ok(Self { memory, engine })
    }

    /// Writes a whole item, as serde_dynamo would serialise it: a struct of yours, or `json!({ … })`. For an
    /// [`Image`], use `put_item`.
    ///
    /// # Errors
    /// When it is not an item, or lacks the table's keys.
    pub fn put(&mut self, item: impl Serialize) -> Result<(), ItemError> {
        self.put_item(to_item(item)?)
    }

    /// Writes an item in the SDK's form, or an [`Image`].
    ///
    /// # Errors
    /// When it lacks the table's keys.
    pub fn put_item(&mut self, item: impl Into<Image>) -> Result<(), ItemError> {
        self.memory.put(serde_json::to_string(&item.into()).map_err(ItemError::new)?)
    }

    /// Deletes the item that has the keys of `key`.
    ///
    /// # Errors
    /// When `key` lacks the table's keys.
    pub fn delete(&mut self, key: impl Serialize) -> Result<(), ItemError> {
        self.memory.delete(&from_sdk(to_item(key)?))
    }

    /// The item that has the keys of `key`, as a struct of yours or a `serde_json::Value`.
    ///
    /// # Errors
    /// When `key` lacks the table's keys, or the item does not fit `T`.
    pub fn get<T: DeserializeOwned>(&self, key: impl Serialize) -> Result<Option<T>, ItemError> {
        let Some(json) = self.memory.item(&from_sdk(to_item(key)?))? else { return Ok(None) };
        let image: Image = serde_json::from_str(&json).map_err(ItemError::new)?;
        serde_dynamo::from_item(image).map(Some).map_err(ItemError::does_not_fit)
    }

    /// The same in the SDK's form.
    ///
    /// # Errors
    /// When `key` lacks the table's keys.
    pub fn get_item(&self, key: impl Serialize) -> Result<Option<HashMap<String, AttributeValue>>, ItemError> {
        let json = self.memory.item(&from_sdk(to_item(key)?))?;
        json.map(|json| item_to_sdk(&json).map_err(ItemError::new)).transpose()
    }

    /// Runs the function until the stream is quiet, or until it reports a record.
    ///
    /// A failing handler is retried for about a second. Use tokio's `start_paused` to skip that.
    ///
    /// # Panics
    /// When a handler did, so that an `assert!` in it fails the test.
    pub async fn process(&mut self) -> Outcome {
        let mut outcome = Outcome::default();
        loop {
            let records = self.memory.unfinished_records();
            if records.is_empty() {
                break;
            }
            let payload = json!({ "Records": records }).to_string();
            let report = Box::pin(self.engine.process(&payload, Instant::now() + INVOCATION_TIME)).await;
            let report = report.expect("the table's own records are well formed");
            outcome.repairs += report.counters.total(Metric::Writes);
            outcome.braked += report.counters.total(Metric::WritesPaused);
            self.memory.finish_records(report.counters.total(Metric::Records) as usize);
            if report.checkpoint.is_some() {
                outcome.unfinished = self.memory.unfinished_records().len();
                break;
            }
        }
        let errors = self.memory.take_errors();
        assert!(!errors.iter().any(|error| error == PANICKED), "a handler panicked: see its message above");
        Outcome { quarantined: self.memory.take_quarantined(), errors, ..outcome }
    }

    /// Every event that this route's target has accepted so far, in order.
    ///
    /// # Panics
    /// When the rules have no such route, so that a test for no events cannot pass by a misspelling.
    pub fn events(&self, route: &str) -> Vec<Event> {
        assert!(self.engine.rules.routes.iter().any(|each| each.name.as_str() == route), "no route is named `{route}`");
        self.memory.events(route)
    }
}

fn to_item(value: impl Serialize) -> Result<HashMap<String, AttributeValue>, ItemError> {
    serde_dynamo::to_item(value).map_err(ItemError::new)
}
