//! The table, the bucket and the targets of a [`TestTable`](super::TestTable).

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::future::ready;
use std::rc::Rc;

use serde_json::{Value, json};
use typestamp_core::decide::GuardedWrite;
use typestamp_core::item::{Item, Scalar};
use typestamp_engine::quarantine::{QUARANTINE_PREFIX, Quarantined};
use typestamp_engine::retry::{Cause, Fault};
use typestamp_engine::services::{Bucket, Call, Page, ScanRequest, Table, Target as _, Updated};
use typestamp_engine::table_facts::TableFacts;
use typestamp_engine::targets::handler::Handler;

use crate::{Event, ItemError, Rules};

const STREAM: &str = "arn:aws:dynamodb:us-east-1:000000000000:table/test/stream/1";

/// The values of the table's keys, as text.
type Key = Vec<String>;

#[derive(Clone)]
pub(super) struct Memory {
    rules: Rules,
    state: Rc<RefCell<Contents>>,
}

#[derive(Default)]
struct Contents {
    /// DynamoDB JSON.
    items: BTreeMap<Key, String>,
    stream: Vec<Value>,
    finished_records: usize,
    /// With their routes.
    events: Vec<(String, Event)>,
    quarantined: Vec<String>,
    errors: BTreeSet<String>,
}

impl Memory {
    pub fn new(rules: &Rules) -> Self {
        Self { rules: rules.clone(), state: Rc::default() }
    }

    fn key_of(&self, json: &str) -> Result<Key, ItemError> {
        let item = Item::parse(json).map_err(ItemError::new)?;
        let value_of = |name| {
            let value = item.get(name).and_then(Scalar::of).filter(|value| value.kind.is_key_type());
            value.map(|value| value.text).ok_or_else(|| ItemError::new(format!("it lacks the table's key `{name}`")))
        };
        self.rules.0.table.keys().map(value_of).collect()
    }

    pub fn item(&self, key: &str) -> Result<Option<String>, ItemError> {
        Ok(self.state.borrow().items.get(&self.key_of(key)?).cloned())
    }

    pub fn put(&self, item: String) -> Result<(), ItemError> {
        let old = self.state.borrow_mut().items.insert(self.key_of(&item)?, item.clone());
        self.record(old.as_deref(), Some(&item))
    }

    pub fn delete(&self, key: &str) -> Result<(), ItemError> {
        let old = self.state.borrow_mut().items.remove(&self.key_of(key)?);
        self.record(old.as_deref(), None)
    }

    fn record(&self, old: Option<&str>, new: Option<&str>) -> Result<(), ItemError> {
        let parse = |json| Item::parse(json).map_err(ItemError::new);
        let (name, item) = match (old.map(parse).transpose()?, new.map(parse).transpose()?) {
            (None, Some(new)) => ("INSERT", new),
            (Some(old), None) => ("REMOVE", old),
            (Some(old), Some(new)) if !new.changed_from(&old).is_empty() => ("MODIFY", new),
            // As in DynamoDB, a write that changes nothing gives no record.
            _ => return Ok(()),
        };
        let image = |json: Option<&str>| json.and_then(|json| serde_json::from_str::<Value>(json).ok());
        let stream = &mut self.state.borrow_mut().stream;
        let number = (stream.len() + 1).to_string();
        let keys = item.project(self.rules.0.table.keys());
        let change = json!({ "Keys": image(Some(&keys)), "OldImage": image(old), "NewImage": image(new), "SequenceNumber": number });
        stream.push(json!({ "eventID": number, "eventName": name, "eventSourceARN": STREAM, "dynamodb": change }));
        Ok(())
    }

    pub fn unfinished_records(&self) -> Vec<Value> {
        let state = self.state.borrow();
        state.stream[state.finished_records..].to_vec()
    }

    pub fn finish_records(&self, count: usize) {
        self.state.borrow_mut().finished_records += count;
    }

    pub fn take_quarantined(&self) -> Vec<String> {
        std::mem::take(&mut self.state.borrow_mut().quarantined)
    }

    pub fn take_errors(&self) -> Vec<String> {
        Vec::from_iter(std::mem::take(&mut self.state.borrow_mut().errors))
    }

    pub fn events(&self, route: &str) -> Vec<Event> {
        self.state.borrow().events.iter().filter(|(name, _)| name == route).map(|(_, event)| event.clone()).collect()
    }

    /// Keeps each event, once `handler` has accepted it if there is one.
    pub fn target(&self, handler: Option<Handler>) -> Handler {
        let state = Rc::clone(&self.state);
        Handler::from_fn(move |message| {
            let (state, handler) = (Rc::clone(&state), handler.clone());
            Box::pin(async move {
                let (route, event) =
                    (message.delivery.route().name.to_string(), Event::parse(&message.body).map_err(fault)?);
                if let Some(handler) = &handler {
                    let handled = handler.send(vec![message]).await.and_then(|results| results.into_iter().collect());
                    if let Err::<(), Fault>(fault) = handled {
                        state.borrow_mut().errors.insert(fault.in_full());
                        return Err(fault);
                    }
                }
                state.borrow_mut().events.push((route, event));
                Ok(())
            })
        })
    }

    fn apply(&self, write: &GuardedWrite<'_>) -> Result<Updated, Fault> {
        let key: Key = write.key.iter().filter_map(|(_, value)| Some(Scalar::of(*value)?.text)).collect();
        let Some(stored) = self.state.borrow().items.get(&key).cloned() else { return Ok(Updated::Changed(None)) };
        let item = Item::parse(&stored)?;
        if !write.holds_on(&item) {
            return Ok(Updated::Changed(Some(stored)));
        }
        self.put(write.applied_to(&item)).map_err(fault)?;
        Ok(Updated::Written { units: None })
    }
}

fn fault(error: impl ToString) -> Fault {
    Fault::new(Cause::Configuration, error.to_string())
}

impl Table for Memory {
    fn update<'c>(&'c self, _: &'c str, write: &GuardedWrite<'_>) -> Call<'c, Updated> {
        Box::pin(ready(self.apply(write)))
    }

    fn get<'c>(&'c self, _: &'c str, key: &'c str) -> Call<'c, Option<String>> {
        Box::pin(ready(self.item(key).map_err(fault)))
    }

    fn scan<'c>(&'c self, _: &'c str, _: ScanRequest<'c>) -> Call<'c, Page> {
        Box::pin(ready(Err(fault("the processor's role may not scan"))))
    }

    fn facts<'c>(&'c self, _: &'c str) -> Call<'c, TableFacts> {
        Box::pin(ready(Ok(TableFacts::default())))
    }
}

impl Bucket for Memory {
    fn name(&self) -> &str {
        "test"
    }

    fn put(&self, key: String, json: String) -> Call<'_, ()> {
        Box::pin(async move {
            if key.starts_with(QUARANTINE_PREFIX) {
                self.state.borrow_mut().quarantined.push(Quarantined::read(&json).map_err(fault)?.reason);
            }
            Ok(())
        })
    }
}
