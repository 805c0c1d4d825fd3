//! The table, its stream and the subscribers, with every check on them. dynoxide runs the repairs' expressions.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tokio::time::Instant;
use typestamp_engine::quarantine::Stage;
use typestamp_engine::services::Updated;

use crate::model::{self, IDLE_KEYS, Item, KEYS, PARKING, ROUTES, as_wanted, string, text};
use crate::services::{BUCKET, Caller};
use crate::table::{self, Items};

/// Fewer than set off the brake.
const MAX_WIPES: usize = 8;
/// No other writer touches the item that is fought over.
const FOUGHT_KEY: &str = "DOC#fought";

/// Starts each value that a writer gives to one of our keys. The rules build nothing like it.
const WRITERS_OWN: &str = "own-";

/// How often each hazard came up.
pub type Seen = BTreeMap<&'static str, u64>;

struct Record {
    json: String,
    key: String,
    routes: [bool; 3],
    /// What its event must say on each route.
    data: [Value; 3],
    /// Targets refuse its event for its content.
    is_poison: bool,
}

#[derive(Default)]
pub struct World {
    pub table: Items,
    /// The table as it would be without typestamp.
    written: Items,
    stream: Vec<Record>,
    wipes: usize,
    /// Pairs of route and record.
    accepted: BTreeSet<(usize, usize)>,
    quarantined: BTreeSet<(usize, usize)>,
    /// The records whose repair the brake stopped.
    braked: BTreeSet<usize>,
    /// Pairs of an item's key and a writer's value that the bucket has.
    copies: BTreeSet<(String, String)>,
    /// Whether the processor has raised the alarm for a repair that it withheld.
    pub has_withheld: bool,
    objects: BTreeSet<String>,
    /// The records that Lambda gave up on.
    pub expired: BTreeSet<usize>,
    /// Whether the parking route has failed or been slow since the function started.
    pub may_park: bool,
    /// From then on, the current invocation stops waiting for the parking route.
    pub halfway: Option<Instant>,
    /// Whether a writer undoes every repair of the item at `FOUGHT_KEY`, and how many it has undone.
    pub is_fighting: bool,
    pub undone: usize,
    /// The chance in a hundred that a call fails.
    pub fault_rate: u8,
    /// The service, if any, that denies every call.
    pub outage: Option<usize>,
    pub calls_under_way: usize,
    seen: Seen,
}

impl World {
    /// A table with items from before the stream began.
    pub fn with_old_items() -> Self {
        let mut world = Self::default();
        for key in KEYS.into_iter().chain(IDLE_KEYS).filter(|_| fastrand::bool()) {
            world.written.insert(key.to_owned(), model::random_attributes(key, "old"));
        }
        world.table = world.written.clone();
        world
    }

    pub fn note_fault(&mut self, service: usize) {
        // A route also fails when it cannot store an event that its target has refused.
        self.may_park |= service == PARKING || service == BUCKET;
    }

    pub fn note(&mut self, hazard: &'static str) {
        *self.seen.entry(hazard).or_default() += 1;
    }

    pub fn set_weather(&mut self, is_calm: bool) {
        self.fault_rate = if is_calm { 0 } else { [0, 10, 40, 90][fastrand::usize(..4)] };
        self.outage = Some(fastrand::usize(..20)).filter(|_| !is_calm);
    }

    pub fn batch(&self, from: usize, most: usize) -> (String, usize) {
        let records: Vec<_> = self.stream.iter().skip(from).take(most).map(|record| record.json.as_str()).collect();
        (format!(r#"{{"Records":[{}]}}"#, records.join(",")), records.len())
    }

    fn change(&mut self, key: &str, new: Option<Item>, is_real: bool) {
        let old = match &new {
            Some(new) => self.table.insert(key.to_owned(), new.clone()),
            None => self.table.remove(key),
        };
        if old == new {
            return;
        }
        let routes = if is_real { model::routes_of(new.as_ref(), old.as_ref()) } else { [false; 3] };
        let name = if new.is_none() { "REMOVE" } else { ["MODIFY", "INSERT"][usize::from(old.is_none())] };
        let number = self.stream.len().to_string();
        let change = json!({ "Keys": { "PK": text(key) }, "NewImage": new, "OldImage": old, "SequenceNumber": number });
        let record = json!({ "eventID": number, "eventName": name, "eventSourceARN": "arn:aws:table/sim/stream/1", "dynamodb": change });
        self.stream.push(Record {
            json: record.to_string(),
            key: key.to_owned(),
            routes,
            data: [0, 1, 2].map(|route| model::event_data(route, new.as_ref(), old.as_ref())),
            is_poison: fastrand::u8(..40) == 0,
        });
    }

    pub fn application_write(&mut self) {
        let key = KEYS[fastrand::usize(..KEYS.len())];
        let mut changes = model::random_attributes(key, &self.stream.len().to_string());
        changes.extend(
            (fastrand::u8(..6) == 0).then(|| ("GPK".into(), text(&format!("{WRITERS_OWN}{}", self.stream.len())))),
        );
        let stored = self.table.get(key).cloned();
        match fastrand::u8(..10) {
            0 | 1 => {
                self.written.remove(key);
                self.change(key, None, true);
            }
            2..5 => {
                self.written.insert(key.to_owned(), changes.clone());
                self.change(key, Some(changes), true);
            }
            // A writer puts the item back as it knows it, which only wipes our work.
            5 if self.wipes < MAX_WIPES && self.written.get(key).is_some_and(|item| string(item, "T").is_none()) => {
                self.wipes += 1;
                self.change(key, self.written.get(key).cloned(), false);
            }
            6 | 7 if stored.as_ref().is_some_and(|item| item.contains_key("owner")) => {
                let (mut item, (name, value)) = (stored.unwrap(), model::random_member());
                item["owner"]["M"][name] = value;
                self.written.get_mut(key).unwrap()["owner"] = item["owner"].clone();
                self.note("changes of one member");
                self.change(key, Some(item), true);
            }
            _ => {
                self.written.entry(key.to_owned()).or_default().extend(changes.clone());
                self.change(key, Some(stored.into_iter().flatten().chain(changes).collect()), true);
            }
        }
    }

    /// Puts the item that is fought over as its writer knows it.
    pub fn put_fought_item(&mut self) {
        let item = Item::from_iter([("PK".into(), text(FOUGHT_KEY))]);
        let is_new = self.written.insert(FOUGHT_KEY.to_owned(), item.clone()).is_none();
        self.change(FOUGHT_KEY, Some(item), is_new);
    }

    pub fn is_fought_item_right(&self) -> bool {
        self.table[FOUGHT_KEY] == as_wanted(&self.table[FOUGHT_KEY])
    }

    pub fn repair(&mut self, update: Value, caller: Caller) -> Updated {
        let (name, after) = table::evaluate(&self.table, update);
        let before = self.table.get(&name).cloned();
        let Some((before, after)) = before.clone().zip(after) else {
            self.note(if before.is_some() { "lost races" } else { "repairs of the deleted" });
            return Updated::Changed(before.map(|item| Value::Object(item).to_string()));
        };
        let mut wanted = as_wanted(&before);
        if caller != Caller::Backfill {
            // A value stays while it has no copy. `check_at_rest` shows that it does not stay for good.
            for key in ["T", "GPK", "GSK"].into_iter().filter(|key| after.get(*key) == before.get(*key)) {
                wanted.remove(key);
                wanted.extend(before.get(key).map(|value| (key.to_owned(), value.clone())));
            }
            let replaced = string(&before, "GPK").filter(|value| string(&after, "GPK") != Some(value));
            if let Some(value) = replaced.filter(|value| value.starts_with(WRITERS_OWN)) {
                assert!(self.copies.contains(&(name.clone(), value.to_owned())), "{value} was lost without a copy");
                self.note("writers' values copied and replaced");
            }
        }
        assert_eq!(after, wanted, "a repair wrote what the item, as it was, did not call for");
        assert_ne!(after, before, "a write was spent on an item that was right");
        self.note("repairs");
        self.change(&name, Some(after), false);
        if self.is_fighting && name == FOUGHT_KEY {
            self.undone += 1;
            self.put_fought_item();
        }
        Updated::Written { units: None }
    }

    fn is_settled(&self, route: usize, record: usize) -> bool {
        !self.stream[record].routes[route]
            || self.accepted.contains(&(route, record))
            || self.quarantined.contains(&(route, record))
    }

    /// Checks an event as it is sent, and returns its record and whether that is poison.
    pub fn check_sent(&mut self, route: usize, body: &str) -> (usize, bool) {
        let event: Value = serde_json::from_str(body).unwrap();
        let number: usize = event["id"].as_str().unwrap().parse().unwrap();
        let record = &self.stream[number];
        assert!(record.routes[route], "{} got a repair, or a change that it does not take: {body}", ROUTES[route]);
        if route == 0 && event["replayed"] != true {
            let is_open = |earlier: usize| !self.is_settled(route, earlier) && !self.expired.contains(&earlier);
            let overtaken = (0..number).find(|&earlier| self.stream[earlier].key == record.key && is_open(earlier));
            assert_eq!(overtaken, None, "record {number} overtook an earlier change of its item");
        }
        let address = event["dataref"].as_str();
        for (field, wanted) in record.data[route].as_object().unwrap() {
            let is_left_out = address.is_some() && ["new", "old"].contains(&field.as_str());
            assert_eq!(&event["data"][field], if is_left_out { &Value::Null } else { wanted }, "{field} of {body}");
        }
        if let Some(address) = address {
            assert!(self.objects.contains(address.trim_start_matches("s3://sim/")), "a dataref points at nothing");
            self.note("by reference");
        }
        (number, self.stream[number].is_poison)
    }

    pub fn accept(&mut self, route: usize, record: usize) {
        let is_first = self.accepted.insert((route, record));
        self.note(if is_first { "events" } else { "repeats" });
    }

    /// Checks an object as it is sent.
    pub fn check_stored(&self, key: &str, json: &str) {
        let (route, number) = match quarantined(key, json) {
            Some((Some(route), number)) => (route, number),
            Some((None, number)) => {
                return assert_eq!(self.stream[number].key, FOUGHT_KEY, "a sound repair was braked");
            }
            None => return,
        };
        let may_park = self.may_park || self.halfway.is_some_and(|halfway| Instant::now() >= halfway);
        assert!(
            self.stream[number].is_poison || (route == PARKING && may_park),
            "a sound record was quarantined: {json}"
        );
    }

    pub fn store(&mut self, key: String, json: &str) {
        match quarantined(&key, json) {
            Some((Some(route), record)) if self.quarantined.insert((route, record)) => self.note("quarantined"),
            Some((None, record)) => drop(self.braked.insert(record)),
            _ => {}
        }
        for line in json.lines().skip(1).filter(|_| key.starts_with("journal/processor/sim/")) {
            let write = serde_json::from_str::<Value>(line).unwrap()["write"].take();
            let [item, value] = [&write["key"]["PK"], &write["attributes"]["GPK"]["before"]].map(|it| it["S"].as_str());
            self.copies.extend(item.map(str::to_owned).zip(value.map(str::to_owned)));
        }
        self.objects.insert(key);
    }

    /// What a replay finds: each record, with its stage if Lambda did not give up on it whole.
    pub fn to_replay(&self) -> Vec<(usize, Option<Stage>)> {
        let parked = self.quarantined.iter().map(|&(route, record)| (record, Some(Stage::Route(ROUTES[route].into()))));
        let braked = self.braked.iter().map(|&record| (record, Some(Stage::Repair)));
        self.expired.iter().map(|&record| (record, None)).chain(parked).chain(braked).collect()
    }

    pub fn check_at_rest(&self) -> Seen {
        let wanted: BTreeMap<_, _> = self.written.iter().map(|(key, item)| (key.clone(), as_wanted(item))).collect();
        assert_eq!(self.table, wanted, "the table is not the applications' writes as the rules want them");
        for (number, record) in self.stream.iter().enumerate() {
            for (route, name) in ROUTES.iter().enumerate().filter(|(route, _)| record.routes[*route]) {
                let is_stored = self.quarantined.contains(&(route, number)) || self.expired.contains(&number);
                let is_safe = self.accepted.contains(&(route, number)) || (record.is_poison && is_stored);
                assert!(is_safe, "record {number} never reached {name}");
            }
        }
        self.seen.clone()
    }
}

/// The route of a quarantine object, unless it holds a repair, and its record.
fn quarantined(key: &str, json: &str) -> Option<(Option<usize>, usize)> {
    let object: Value = serde_json::from_str(json).ok().filter(|_| key.starts_with("quarantine/"))?;
    let route = ROUTES.iter().position(|name| object["route"] == *name);
    Some((route, object["record"]["eventID"].as_str().unwrap().parse().unwrap()))
}
