//! The table beside what the writers alone would have made of it, with every check on an undo.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tokio::time::Instant;
use typestamp_core::item::Item as Parsed;
use typestamp_core::undo::{Step, StreamChange};
use typestamp_engine::job::Reason;
use typestamp_engine::services::Updated;

use super::mistake::Mistake;
use crate::model::{self, Item, as_wanted, string, text};
use crate::rules;
use crate::table::{self, Items};
use crate::world::Seen;

const KEYS: [&str; 6] = ["CMT#1", "CMT#2", "DOC#1", "DOC#2", "DOC#3", "OTHER"];
const MANAGED: [&str; 4] = ["T", "V", "GPK", "GSK"];

#[derive(Clone, Copy, PartialEq)]
pub enum Actor {
    Function,
    Backfill,
    Undo,
}

struct Record {
    old: Option<Item>,
    new: Option<Item>,
    time: i64,
}

pub struct World {
    pub table: Items,
    /// The table as it would be without typestamp.
    written: Items,
    /// The keys and attributes that typestamp changed last.
    ours: BTreeSet<(String, String)>,
    stream: Vec<Record>,
    pub journal: Vec<Step>,
    pub files: BTreeMap<String, String>,
    started: Instant,
    /// How far the backfill's clock is from the table's.
    skew_ms: i64,
    revisions: u32,
    /// `None` when everything is to be taken back.
    pub mistake: Option<Mistake>,
    pub fault_rate: u8,
    pub calls_under_way: usize,
    pub seen: Seen,
}

fn changed_names(one: &Item, other: &Item) -> BTreeSet<String> {
    one.keys().chain(other.keys()).filter(|name| one.get(*name) != other.get(*name)).cloned().collect()
}

impl World {
    pub fn with_old_items() -> Self {
        let mut world = Self {
            table: Items::new(),
            written: Items::new(),
            ours: BTreeSet::new(),
            stream: Vec::new(),
            journal: Vec::new(),
            files: BTreeMap::new(),
            started: Instant::now(),
            skew_ms: fastrand::i64(-3_000..3_000),
            revisions: 0,
            mistake: None,
            fault_rate: [0, 10, 30][fastrand::usize(..3)],
            calls_under_way: 0,
            seen: Seen::new(),
        };
        world.written = KEYS.iter().map(|key| ((*key).to_owned(), world.random_attributes(key))).collect();
        world.table = world.written.clone();
        world
    }

    pub fn note(&mut self, hazard: &'static str) {
        *self.seen.entry(hazard).or_default() += 1;
    }

    fn now(&self) -> i64 {
        1_000_000 + self.started.elapsed().as_millis() as i64
    }

    pub fn backfills_time(&self) -> i64 {
        self.now() + self.skew_ms
    }

    /// A writer here never writes the very value that a repair does, since no undo could tell the two apart.
    fn random_attributes(&mut self, key: &str) -> Item {
        self.revisions += 1;
        let mut item = model::random_attributes(key, &self.revisions.to_string());
        item.retain(|name, _| name != "T" && name != "body");
        let wrong_type = if key.starts_with("DOC#") { "Comment" } else { "Document" };
        item.extend((fastrand::u8(..3) == 0).then(|| ("T".into(), text([wrong_type, "Legacy"][fastrand::usize(..2)]))));
        for name in ["GPK", "GSK"].into_iter().filter(|_| fastrand::u8(..3) == 0) {
            let own = format!("own {}", self.revisions);
            item.insert(name.into(), if fastrand::u8(..5) == 0 { json!({ "L": [text(&own)] }) } else { text(&own) });
        }
        item
    }

    fn change(&mut self, key: &str, new: Option<Item>) {
        let old = match &new {
            Some(new) => self.table.insert(key.to_owned(), new.clone()),
            None => self.table.remove(key),
        };
        self.stream.push(Record { old, new, time: self.now() / 1_000 * 1_000 });
    }

    pub fn application_write(&mut self) {
        let key = KEYS[fastrand::usize(..KEYS.len())];
        let (changes, kind) = (self.random_attributes(key), fastrand::u8(..10));
        let dropped = (fastrand::u8(..4) == 0).then_some("GPK");
        let apply = |item: Option<&Item>| match kind {
            0 => None,
            1..4 => Some(changes.clone()),
            _ => {
                let mut patched: Item = item
                    .into_iter()
                    .flatten()
                    .chain(&changes)
                    .map(|(name, value)| (name.clone(), value.clone()))
                    .collect();
                patched.retain(|name, _| Some(name.as_str()) != dropped);
                Some(patched)
            }
        };
        self.ours.retain(|(of, name)| {
            of != key || (kind >= 4 && !changes.contains_key(name) && Some(name.as_str()) != dropped)
        });
        match apply(self.written.get(key)) {
            Some(item) => self.written.insert(key.to_owned(), item),
            None => self.written.remove(key),
        };
        self.change(key, apply(self.table.get(key)));
    }

    pub fn some_recent_image(&self) -> Option<String> {
        let recent = self.stream.iter().rev().take(3).filter_map(|record| record.new.as_ref());
        fastrand::choice(Vec::from_iter(recent.chain(self.table.values()))).map(|image| json!(image).to_string())
    }

    pub fn trim_stream(&mut self) {
        self.stream.clear();
        self.note("trimmed streams");
    }

    pub fn update(&mut self, update: Value, actor: Actor) -> Updated {
        let (key, after) = table::evaluate(&self.table, update);
        let before = self.table.get(&key).cloned();
        let Some((before, after)) = before.clone().zip(after) else {
            self.note(if actor == Actor::Undo { "undos that lost a race" } else { "repairs that lost a race" });
            return Updated::Changed(before.map(|item| Value::Object(item).to_string()));
        };
        let changed = changed_names(&before, &after);
        assert!(!changed.is_empty(), "a write changed nothing");
        match actor {
            Actor::Undo => changed.iter().for_each(|name| self.check_restored(&key, name, &before, &after)),
            Actor::Function => self.note("repairs by the function"),
            Actor::Backfill => self.check_backfilled(&key, &before, &after),
        }
        self.ours.extend(changed.into_iter().map(|name| (key.clone(), name)));
        self.change(&key, Some(after));
        Updated::Written { units: None }
    }

    fn check_backfilled(&mut self, key: &str, before: &Item, after: &Item) {
        let mut wanted = before.clone();
        if string(before, "T").is_some() && before["T"] != after["T"] {
            self.note("restamps");
            // Only documents have index keys, and the rules take those off any other declared type.
            wanted.remove("T");
        }
        assert_eq!(*after, as_wanted(&wanted), "a backfill wrote what the item, as it was, did not call for");
        let describes_it = |step: &Step| {
            let Step::Write(entry) = step else { return false };
            let is_listed = |name: &String| {
                entry.repair.attributes.get(name).is_some_and(|values| {
                    json!([values.before, values.after]) == json!([before.get(name), after.get(name)])
                })
            };
            json!(entry.key["PK"]) == text(key) && changed_names(before, after).iter().all(is_listed)
        };
        assert!(self.journal.iter().any(describes_it), "a write was made before its journal entry");
    }

    fn check_restored(&mut self, key: &str, name: &str, before: &Item, after: &Item) {
        assert!(
            self.ours.contains(&(key.to_owned(), name.to_owned())),
            "the undo overwrote a writer's {name} of {key}"
        );
        assert_eq!(
            after.get(name),
            self.written[key].get(name),
            "{name} of {key} did not get what a writer last gave it"
        );
        if self.mistake.is_some_and(|mistake| !mistake.attributes().contains(&name)) {
            // A writer may have changed the item so that the old value is right again. No rule is about a legacy type.
            let is_right = after.get(name) == as_wanted(after).get(name) || string(after, "T") == Some("Legacy");
            assert!(name != "T" && is_right, "a partial undo took back the right {name} of {key}");
        }
        self.note(if before.contains_key(name) { "values taken back" } else { "removed values put back" });
    }

    pub fn steps(&self, with_stream: bool) -> Vec<Step> {
        let rules = rules();
        let of_stream = (0..).zip(&self.stream).filter(|_| with_stream).filter_map(|(place, record)| {
            let (old, new) =
                (json!(record.old.as_ref()?).to_string(), record.new.as_ref().map(|new| json!(new).to_string()));
            let (old, new) = (Parsed::parse(&old).unwrap(), new.as_deref().map(|new| Parsed::parse(new).unwrap()));
            StreamChange::new(&[&rules], (&old, new.as_ref()), (0, place), record.time, |name| MANAGED.contains(&name))
        });
        self.journal.iter().cloned().chain(of_stream.map(Step::Stream)).collect()
    }

    fn check_partly_restored(&mut self, key: &str) {
        let Some(((item, written), mistake)) = self.table.get(key).zip(self.written.get(key)).zip(self.mistake) else {
            return;
        };
        for name in mistake.attributes() {
            assert_eq!(item.get(*name), written.get(*name), "{name} of {key} is not restored, and not listed");
        }
        if item != written {
            self.note(if mistake == Mistake::Stamp { "right keys kept" } else { "right stamps kept" });
        }
    }

    pub fn check_at_rest(&mut self, skipped: &BTreeMap<String, Reason>) {
        for key in KEYS {
            match skipped.get(key) {
                None if self.mistake.is_some() => self.check_partly_restored(key),
                None => assert_eq!(self.table.get(key), self.written.get(key), "{key} is not restored, and not listed"),
                Some(Reason::Deleted) => self.note("listed as deleted"),
                Some(Reason::Overwritten) => self.note("listed as overwritten"),
                Some(Reason::ItemChanged) => self.note("listed as changed"),
                Some(reason) => assert_eq!(*reason, Reason::KeptChanging),
            }
        }
        let has_outcome = |wanted: u64| {
            self.journal
                .iter()
                .any(|step| matches!(step, Step::Made { id, .. } | Step::NotMade { id, .. } if *id == wanted))
        };
        if self.journal.iter().any(|step| matches!(step, Step::Write(entry) if !has_outcome(entry.id))) {
            self.note("writes of unknown outcome");
        }
    }
}
