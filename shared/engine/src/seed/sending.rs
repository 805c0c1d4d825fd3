//! A seed's events, and their way to the route's target.

use std::cell::RefCell;
use std::collections::BTreeMap;

use aws_sdk_dynamodb::types::TableDescription;
use serde::{Deserialize, Serialize};
use typestamp_core::item::Item;
use typestamp_core::process::{Delivery, RoutedChange, SeededRoute, SentBy, TableKeys};
use typestamp_core::stream::Envelope;

use crate::metrics::Metric;
use crate::retry::{Cause, ConcurrencyLimit, Fault, RetryPolicy};
use crate::send::{Outbox, Sender};
use crate::services::{Bucket, Call, Target};
use crate::table_facts::indexes;

/// Keys and items are DynamoDB JSON.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SeedEvent {
    pub(super) id: String,
    pub(super) key: String,
    pub(super) change: SeedChange,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum SeedChange {
    Insert(String),
    /// With the item that was sent.
    Remove(String),
    /// With the item's type.
    RemoveByKeys(Option<String>),
}

/// By an event's position, the words with which the target refuses it for its content.
pub type Refusals = BTreeMap<usize, String>;

pub trait SeedSender {
    /// The events are of different items. After `Ok`, the target has each one that it did not refuse.
    fn send<'c>(&'c self, events: &'c [SeedEvent]) -> Call<'c, Refusals>;
}

/// What an event needs to know of its table.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SeededTable {
    pub name: String,
    /// The stream's ARN, as on the processor's events.
    pub source: String,
    /// An omitted value may also be inside one of these.
    pub index_keys: Vec<String>,
}

impl SeededTable {
    pub fn of(table: &TableDescription) -> Self {
        Self {
            name: table.table_name().unwrap_or_default().to_owned(),
            source: table.latest_stream_arn().or(table.table_arn()).unwrap_or_default().to_owned(),
            index_keys: indexes(table).into_iter().flat_map(|index| index.keys).collect(),
        }
    }
}

pub struct ToTarget<'t> {
    pub route: SeededRoute<'t>,
    pub table: &'t SeededTable,
    pub target: &'t dyn Target,
    pub bucket: Option<&'t dyn Bucket>,
    pub concurrency: &'t ConcurrencyLimit,
    pub retries: RetryPolicy,
}

impl SeedSender for ToTarget<'_> {
    fn send<'c>(&'c self, events: &'c [SeedEvent]) -> Call<'c, Refusals> {
        Box::pin(async move {
            let built = events.iter().map(|event| self.build(event)).collect::<Result<Vec<_>, _>>()?;
            let outbox = Events { to: self, built: &built, refusals: RefCell::default(), fault: RefCell::default() };
            let Self { target, bucket, concurrency, .. } = *self;
            let sender = Sender { route: self.route.route(), target, bucket, concurrency };
            sender.send(&outbox, 0..events.len(), self.retries).await;
            let of_the_target = |mut fault: Fault| {
                fault.summary = format!("the target of `{}` takes no events: {}", sender.route.name, fault.summary);
                Err(fault)
            };
            outbox.fault.take().map_or(Ok(outbox.refusals.take()), of_the_target)
        })
    }
}

impl ToTarget<'_> {
    fn build<'e>(&'e self, event: &'e SeedEvent) -> Result<(Envelope<'e>, RoutedChange<'e, 'e>), Fault> {
        let keys = Item::parse(&event.key)?;
        let change = match &event.change {
            SeedChange::Insert(item) => self.route.insert(keys, Item::parse(item)?),
            SeedChange::Remove(sent) => self.route.remove(keys, Item::parse(sent)?),
            SeedChange::RemoveByKeys(entity) => self.route.remove_by_keys(keys, entity.as_deref()),
        };
        let change = change.ok_or_else(|| Fault::new(Cause::Configuration, "an item is not one of the route's"))?;
        let (id, source) = (event.id.as_str().into(), self.table.source.as_str().into());
        Ok((Envelope { json: &event.key, id, sequence: "0".into(), source, time: None }, change))
    }
}

struct Events<'e> {
    to: &'e ToTarget<'e>,
    built: &'e [(Envelope<'e>, RoutedChange<'e, 'e>)],
    refusals: RefCell<Refusals>,
    fault: RefCell<Option<Fault>>,
}

impl<'e> Outbox<'e> for Events<'e> {
    fn delivery(&self, event: usize) -> Delivery<'e> {
        let ((envelope, change), ToTarget { route, table, .. }) = (&self.built[event], self.to);
        Delivery {
            rules: route.rules,
            envelope,
            change,
            table: &table.name,
            table_keys: TableKeys::These(&table.index_keys),
            route: route.position,
            sent_by: SentBy::Seed,
        }
    }

    fn item(&self, _: usize) -> Option<u64> {
        None
    }

    fn is_wanted(&self, _: usize) -> bool {
        self.fault.borrow().is_none()
    }

    async fn refused(&self, event: usize, fault: Fault) -> Result<(), Fault> {
        self.refusals.borrow_mut().insert(event, fault.in_full());
        Ok(())
    }

    fn finish(&self, _: usize, result: Result<(), Fault>) {
        if let Err(fault) = result {
            self.fault.replace(Some(fault));
        }
    }

    fn count(&self, _: Metric, _: u64) {}
}
