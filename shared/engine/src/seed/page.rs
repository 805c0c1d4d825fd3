//! One page of a seed: sent, read again, and sent again until the two agree.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};

use typestamp_core::item::Item;
use typestamp_core::process::SinceSent;

use super::Seed;
use super::sending::{SeedChange, SeedEvent};
use super::unconfirmed::SentKey;
use crate::job::{KEYS_AT_ONCE, Reason, Skipped, read_items};
use crate::retry::{Cause, Fault};
use crate::services::Page;

/// After these, an item waits for the next page, so that it holds up no other.
const MAX_SENDS: u32 = 4;
/// In one segment. More than this is no accident of single items.
const MAX_LEFT: usize = 1_000;

/// An item as the route has it. `None` if it is gone, or is not the route's.
type Image = Option<String>;

#[derive(Default)]
struct Entry {
    entity: Option<String>,
    /// As it was last read. The outer `None` is for a key from before this page, of which nothing else is known.
    read: Option<Image>,
    /// What the target last accepted.
    sent: Image,
    /// The target's words.
    refusal: Option<String>,
}

#[derive(Default)]
pub struct SeedPage {
    segment: u32,
    /// By key, those that are not confirmed.
    entries: RefCell<BTreeMap<String, Entry>>,
    pub(super) last_key: Option<String>,
    pub(super) scanned: u64,
    pub(super) taken: u64,
    pub(super) events: Cell<u64>,
    pub(super) is_finished: Cell<bool>,
}

fn parsed(image: &Image) -> Result<Option<Item<'_>>, Fault> {
    Ok(image.as_deref().map(Item::parse).transpose()?)
}

impl SeedPage {
    pub(super) fn new(segment: u32, earlier: Vec<SentKey>) -> Self {
        let entry = |SentKey { key, entity }| (key, Entry { entity, ..Entry::default() });
        Self { segment, entries: RefCell::new(earlier.into_iter().map(entry).collect()), ..Self::default() }
    }

    pub(super) fn add(&mut self, seed: &Seed<'_>, page: Page) -> Result<(), Fault> {
        let types = &seed.options.types;
        (self.scanned, self.last_key) = (page.items.len() as u64, page.last_key);
        for json in &page.items {
            let item = Item::parse(json)?;
            let Some(class) = seed.route.class_of(&item) else { continue };
            let entity = class.name().map(str::to_owned);
            if types.is_empty() || entity.as_ref().is_some_and(|name| types.contains(name)) {
                let entry = Entry { entity, read: Some(Some(json.clone())), ..Entry::default() };
                self.entries.get_mut().insert(seed.key_of(&item), entry);
                self.taken += 1;
            }
        }
        Ok(())
    }

    pub(super) async fn send_and_confirm(&self, seed: &Seed<'_>) -> Result<(), Fault> {
        if self.taken > 0 {
            seed.unconfirmed.store(self.segment, self.sent_keys()).await?;
        }
        for (key, image) in seed.read_again(self.keys_where(|entry| entry.read.is_none())).await? {
            self.entries.borrow_mut().entry(key).or_default().read = Some(image);
        }
        for sends in 1..=MAX_SENDS {
            self.send(seed).await?;
            // A repair or the like is worth one more event. After that, it is a change that the route chose not to hear of.
            let is_busy = sends > 1;
            self.confirm(seed, |since| since == SinceSent::Same || (is_busy && since == SinceSent::Unrouted)).await?;
            if is_busy {
                self.leave_to_the_stream(seed).await?;
            }
        }
        let left = self.sent_keys();
        if left.len() > MAX_LEFT {
            let words = self.left().into_iter().find_map(|item| item.detail).unwrap_or_default();
            let summary =
                "over 1,000 items are refused, or change after each event: correct the target or its subscriber";
            return Err(Fault::new(Cause::Record, summary).with_detail(words));
        } else if self.last_key.is_none() {
            seed.unconfirmed.store(self.segment, left.clone()).await?;
        }
        seed.unconfirmed.carry(self.segment, left);
        Ok(())
    }

    pub(super) fn left(&self) -> Vec<Skipped> {
        let skipped = |(key, entry): (&String, &Entry)| Skipped {
            key: key.clone(),
            reason: if entry.refusal.is_some() { Reason::Undeliverable } else { Reason::KeptChanging },
            detail: entry.refusal.clone(),
        };
        self.entries.borrow().iter().map(skipped).collect()
    }

    fn sent_keys(&self) -> Vec<SentKey> {
        let sent = |(key, entry): (&String, &Entry)| SentKey { key: key.clone(), entity: entry.entity.clone() };
        self.entries.borrow().iter().map(sent).collect()
    }

    fn keys_where(&self, holds: impl Fn(&Entry) -> bool) -> Vec<String> {
        self.entries.borrow().iter().filter(|(_, entry)| holds(entry)).map(|(key, _)| key.clone()).collect()
    }

    fn open_keys(&self) -> Vec<String> {
        self.keys_where(|entry| entry.refusal.is_none())
    }

    /// Sends each open item as it was last read.
    async fn send(&self, seed: &Seed<'_>) -> Result<(), Fault> {
        let a_tenth_of_a_second = (seed.budget.writes.units_per_second() / 10.0) as usize;
        for keys in self.open_keys().chunks(a_tenth_of_a_second.max(1)) {
            seed.budget.writes.spend(keys.len() as f64).await;
            let events = Vec::from_iter(keys.iter().map(|key| self.entries.borrow()[key].event(key)));
            let mut refusals = seed.sender.send(&events).await?;
            self.events.update(|sent| sent + (events.len() - refusals.len()) as u64);
            let mut entries = self.entries.borrow_mut();
            for (position, SeedEvent { key, change, .. }) in events.into_iter().enumerate() {
                let entry = entries.entry(key).or_default();
                entry.refusal = refusals.remove(&position);
                entry.sent = if let SeedChange::Insert(item) = change { Some(item) } else { None };
            }
        }
        Ok(())
    }

    /// Reads the open items, and forgets those that are settled by how they differ from what was sent.
    async fn confirm(&self, seed: &Seed<'_>, is_settled: impl Fn(SinceSent) -> bool) -> Result<(), Fault> {
        self.read_and_settle(seed, |entry| &entry.sent, is_settled).await
    }

    /// A change between two reads that both follow our event has an event of its own, which comes after ours.
    async fn leave_to_the_stream(&self, seed: &Seed<'_>) -> Result<(), Fault> {
        self.read_and_settle(
            seed,
            |entry| entry.read.as_ref().unwrap_or(&entry.sent),
            |since| since == SinceSent::Routed,
        )
        .await
    }

    async fn read_and_settle(
        &self,
        seed: &Seed<'_>,
        earlier: impl Fn(&Entry) -> &Image,
        is_settled: impl Fn(SinceSent) -> bool,
    ) -> Result<(), Fault> {
        let images = seed.read_again(self.open_keys()).await?;
        let mut entries = self.entries.borrow_mut();
        for (key, now) in images {
            let earlier = earlier(&entries[&key]);
            let since = match *earlier == now {
                true => SinceSent::Same,
                false => seed.route.compare(parsed(earlier)?.as_ref(), parsed(&now)?.as_ref()),
            };
            // No event would ever tell the subscriber that it has an item too many, or one too few.
            if is_settled(since) && (since != SinceSent::Unrouted || earlier.is_some() == now.is_some()) {
                entries.remove(&key);
            } else {
                entries.entry(key).or_default().read = Some(now);
            }
        }
        Ok(())
    }
}

impl Entry {
    fn event(&self, key: &str) -> SeedEvent {
        let change = match (self.read.clone().flatten(), &self.sent) {
            (Some(item), _) => SeedChange::Insert(item),
            (None, Some(sent)) => SeedChange::Remove(sent.clone()),
            (None, None) => SeedChange::RemoveByKeys(self.entity.clone()),
        };
        // A FIFO queue would drop a second event with the same id.
        SeedEvent { id: format!("{:032x}", fastrand::u128(..)), key: key.to_owned(), change }
    }
}

impl Seed<'_> {
    fn key_of(&self, item: &Item<'_>) -> String {
        item.project(self.route.rules.table.keys())
    }

    async fn read_again(&self, keys: Vec<String>) -> Result<Vec<(String, Image)>, Fault> {
        let (calls, found) = (Vec::from_iter(keys.chunks(KEYS_AT_ONCE)), RefCell::new(HashMap::new()));
        let read = async |call: usize| {
            for json in read_items(self.client, &self.budget.reads, &self.options.table, calls[call]).await? {
                let (key, is_the_routes) = {
                    let item = Item::parse(&json)?;
                    (self.key_of(&item), self.route.class_of(&item).is_some())
                };
                found.borrow_mut().insert(key, is_the_routes.then_some(json));
            }
            Ok(())
        };
        self.budget.for_each(calls.len(), read).await?;
        let mut found = found.into_inner();
        let with_image = |key: String| {
            let image = found.remove(&key).flatten();
            (key, image)
        };
        Ok(keys.into_iter().map(with_image).collect())
    }
}
