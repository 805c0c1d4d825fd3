//! The copy of writers' values that is stored before a repair replaces or removes them.
//!
//! It is a journal, so `undo` reads it. It says what is about to be written, and never whether it was.

use foldhash::HashMap;
use jiff::Timestamp;
use typestamp_core::item::{Canonical, Item, Value};
use typestamp_core::text::fingerprint;
use typestamp_core::undo::{JournalEntry, Step};

use super::Engine;
use super::brake::ItemId;
use super::planning::Planner;
use crate::journal::{JournalHeader, sealed};
use crate::quarantine::copies_folder;
use crate::retry::{Cause, Fault, RetryPolicy};
use crate::versioned::json_line;

/// The values of one object.
#[derive(Default)]
pub struct Copies {
    lines: String,
    earliest: Option<Timestamp>,
    values: HashMap<ItemId, Vec<(String, Canonical)>>,
}

impl Copies {
    /// Adds the repair of this image, if it would overwrite a writer's value.
    pub fn add(&mut self, planner: Planner<'_>, image: &str, time: Timestamp) -> Result<(), Fault> {
        let (item, envelope) = (Item::parse(image)?, &planner.record.envelope);
        let (decision, _) = planner.plan(&item);
        let values = planner.writers_values(&item, &decision);
        let Some(item_id) = planner.record.item.filter(|_| !values.is_empty()) else { return Ok(()) };
        // The same record gives the same id, so `undo` counts a redelivery once. 52 bits stay exact in any JSON reader.
        let id = u64::from_str_radix(&fingerprint(&[&envelope.id, image])[..13], 16).unwrap_or_default();
        let entry = JournalEntry::new(&planner.engine.rules, &item, &decision, id, time.as_millisecond())?;
        self.lines += &json_line(&Step::Write(JournalEntry { sequence: envelope.sequence.to_string(), ..entry }));
        self.earliest.get_or_insert(time);
        let copied = values.into_iter().map(|(name, value)| (name.to_owned(), value.canonical()));
        self.values.entry(item_id).or_default().extend(copied);
        Ok(())
    }

    pub fn has(&self, item: ItemId, attribute: &str, value: Value<'_>) -> bool {
        self.values.get(&item).is_some_and(|values| values.contains(&(attribute.to_owned(), value.canonical())))
    }

    pub async fn store(mut self, engine: &Engine, table: &str, table_id: Option<String>) -> Result<Self, Fault> {
        let Some(earliest) = self.earliest else { return Ok(self) };
        let no_bucket = || Fault::new(Cause::Configuration, "TYPESTAMP_BUCKET is not set");
        let bucket = engine.services.bucket.as_ref().ok_or_else(no_bucket)?;
        let text = sealed(&JournalHeader::new(&engine.rules, table, table_id), &std::mem::take(&mut self.lines));
        let (day, time) = (earliest.strftime("%Y-%m-%d"), earliest.strftime("%Y%m%dT%H%M%SZ"));
        let key = format!("{}{day}/journal-{time}-{}.jsonl", copies_folder(table), &fingerprint(&[&text])[..32]);
        RetryPolicy::STREAM_BATCH.run(async || bucket.put(key.clone(), text.clone()).await).await?;
        tracing::info!(key, items = self.values.len(), "kept a copy of writers' values that repairs replace or remove");
        Ok(self)
    }
}
