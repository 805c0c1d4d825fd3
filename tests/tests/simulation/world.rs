//! The table, its stream and the subscribers, with every check on them. dynoxide runs the repairs' expressions.

use std::collections::{BTreeMap, BTreeSet};

use dynoxide::{Database, DynoxideError};
use serde_json::{Value, json};
use typestamp::internal::{Update, Updated, from_sdk};

use crate::model::{self, Item, KEYS, ROUTES, as_wanted, string, text};

/// Fewer than set off the brake.
const MAX_WIPES: usize = 8;

thread_local! {
    static ENGINE: Database = {
        let database = Database::memory().unwrap();
        let key = json!([{ "AttributeName": "PK", "KeyType": "HASH", "AttributeType": "S" }]);
        let table = json!({ "TableName": "sim", "BillingMode": "PAY_PER_REQUEST", "KeySchema": key, "AttributeDefinitions": key });
        database.create_table(serde_json::from_value(table).unwrap()).unwrap();
        database
    };
}

/// How often each hazard came up.
pub type Seen = BTreeMap<&'static str, u64>;

struct Record {
    json: String,
    key: String,
    routes: [bool; 3],
    /// Targets refuse its event for its content.
    is_poison: bool,
}

#[derive(Default)]
pub struct World {
    table: BTreeMap<String, Item>,
    /// The table as it would be without typestamp.
    written: BTreeMap<String, Item>,
    stream: Vec<Record>,
    wipes: usize,
    /// Pairs of route and record.
    accepted: BTreeSet<(usize, usize)>,
    quarantined: BTreeSet<(usize, usize)>,
    objects: BTreeSet<String>,
    /// The chance in a hundred that a call fails.
    pub fault_rate: u8,
    /// The service, if any, that denies every call.
    pub outage: Option<usize>,
    pub calls_under_way: usize,
    seen: Seen,
}

impl World {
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
            is_poison: fastrand::u8(..40) == 0,
        });
    }

    pub fn application_write(&mut self) {
        let key = KEYS[fastrand::usize(..KEYS.len())];
        let one_of = |options: &[&str]| {
            fastrand::choice(options)
                .map(|&option| if option.is_empty() { json!({ "NULL": true }) } else { text(option) })
                .unwrap()
        };
        let mut changes =
            Item::from_iter([("PK".into(), text(key)), ("revision".into(), text(&self.stream.len().to_string()))]);
        for (name, options) in [("status", &["open", "open", "closed", ""][..]), ("day", &["mon", "tue", ""])] {
            changes.extend(fastrand::bool().then(|| (name.to_owned(), one_of(options))));
        }
        changes.extend((fastrand::u8(..4) == 0).then(|| ("T".into(), one_of(&["Document", "Doc", "Comment"]))));
        changes.extend((fastrand::u8(..12) == 0).then(|| ("body".into(), text(&"x".repeat(1_500)))));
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
            _ => {
                self.written.entry(key.to_owned()).or_default().extend(changes.clone());
                self.change(key, Some(stored.into_iter().flatten().chain(changes).collect()), true);
            }
        }
    }

    pub fn repair(&mut self, update: Update) -> Updated {
        let parse = |item| serde_json::from_str::<Value>(&from_sdk(item)).unwrap();
        let key = parse(update.key);
        let name = key["PK"]["S"].as_str().unwrap().to_owned();
        let before = self.table.get(&name).cloned();
        let request = json!({
            "TableName": "sim", "Key": key, "UpdateExpression": update.expression, "ConditionExpression": update.condition,
            "ExpressionAttributeNames": update.names, "ExpressionAttributeValues": Some(update.values).filter(|values| !values.is_empty()).map(parse),
            "ReturnValues": "ALL_NEW",
        });
        let result = ENGINE.with(|database| {
            match &before {
                Some(item) => drop(
                    database
                        .put_item(serde_json::from_value(json!({ "TableName": "sim", "Item": item })).unwrap())
                        .unwrap(),
                ),
                None => drop(
                    database
                        .delete_item(serde_json::from_value(json!({ "TableName": "sim", "Key": key })).unwrap())
                        .unwrap(),
                ),
            }
            database.update_item(serde_json::from_value(request).unwrap())
        });
        match result {
            Ok(updated) => {
                let after: Item = serde_json::from_value(serde_json::to_value(updated.attributes).unwrap()).unwrap();
                let before = before.expect("a repair revived a deleted item");
                assert_eq!(after, as_wanted(&before), "a repair wrote what the item, as it was, did not call for");
                assert_ne!(after, before, "a write was spent on an item that was right");
                self.note("repairs");
                self.change(&name, Some(after), false);
                Updated::Written { units: None }
            }
            Err(DynoxideError::ConditionalCheckFailedException(..)) => {
                self.note(if before.is_some() { "lost races" } else { "repairs of the deleted" });
                Updated::Changed(before.map(|item| Value::Object(item).to_string()))
            }
            Err(error) => panic!("the table refused a repair: {error}"),
        }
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
        if route == 0 {
            let overtaken =
                (0..number).find(|&earlier| self.stream[earlier].key == record.key && !self.is_settled(route, earlier));
            assert_eq!(overtaken, None, "record {number} overtook an earlier change of its item");
        }
        if let Some(address) = event["dataref"].as_str() {
            assert!(self.objects.contains(address.trim_start_matches("s3://sim/")), "a dataref points at nothing");
            self.note("by reference");
        }
        (number, self.stream[number].is_poison)
    }

    pub fn accept(&mut self, route: usize, record: usize) {
        let is_first = self.accepted.insert((route, record));
        self.note(if is_first { "events" } else { "repeats" });
    }

    pub fn store(&mut self, key: String, json: &str) {
        if key.starts_with("quarantine/") {
            let object: Value = serde_json::from_str(json).unwrap();
            let route = ROUTES.iter().position(|name| object["route"] == *name).expect("a repair was quarantined");
            let number: usize = object["record"]["eventID"].as_str().unwrap().parse().unwrap();
            assert!(
                self.stream[number].is_poison || ROUTES[route] == "parking",
                "a sound record was quarantined: {json}"
            );
            if self.quarantined.insert((route, number)) {
                self.note("quarantined");
            }
        }
        self.objects.insert(key);
    }

    pub fn check_at_rest(&self) -> Seen {
        let wanted: BTreeMap<_, _> = self.written.iter().map(|(key, item)| (key.clone(), as_wanted(item))).collect();
        assert_eq!(self.table, wanted, "the table is not the applications' writes as the rules want them");
        for (route, name) in ROUTES.iter().enumerate() {
            assert_eq!(
                (0..self.stream.len()).find(|&record| !self.is_settled(route, record)),
                None,
                "a change never reached {name}"
            );
        }
        self.seen.clone()
    }
}
