//! The table, its stream and the events that the target has accepted.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::model::{Item, string, text};
use crate::table::Items;
use crate::world::Seen;

const ITEMS: usize = 6;
pub const RULES: &str = r#"
table.partition_key = "PK"
types.Doc.match = { PK = "DOC#{id}" }
routes = [{ name = "copy", types = ["Doc"], when = { status = "open" }, omit = ["secret"], to = { sqs = "${QUEUE}" } }]
"#;

/// By key, the title of each item of the route.
type Copy = BTreeMap<String, String>;

#[derive(Default)]
pub struct World {
    pub table: Items,
    pub files: BTreeMap<String, String>,
    pub fault_rate: u8,
    pub is_ordered: bool,
    /// As on a FIFO queue. A Kinesis stream or a function is ordered, and drops nothing.
    drops_repeats: bool,
    stream: Vec<Value>,
    accepted: Vec<Value>,
    ids: BTreeSet<String>,
    seen: Seen,
}

/// There are few titles, so that an item often goes back to what it was.
fn random_item(key: &str) -> Item {
    let status = if fastrand::u8(..4) == 0 { "draft" } else { "open" };
    let title = format!("{status} title {}", fastrand::u8(..4));
    let values =
        [("PK", key), ("status", status), ("title", &title), ("secret", &format!("hidden {}", fastrand::u8(..)))];
    values.into_iter().map(|(name, value)| (name.to_owned(), text(value))).collect()
}

impl World {
    pub fn with_old_items() -> Self {
        let keys = (0..ITEMS).map(|number| format!("DOC#{number}")).chain(["OTHER".to_owned()]);
        let is_ordered = fastrand::u8(..4) > 0;
        Self {
            table: keys.map(|key| (key.clone(), random_item(&key))).collect(),
            fault_rate: [0, 10, 25][fastrand::usize(..3)],
            is_ordered,
            drops_repeats: is_ordered && fastrand::bool(),
            ..Self::default()
        }
    }

    pub fn note(&mut self, hazard: &'static str) {
        self.seen.insert(hazard, 1);
    }

    pub fn application_write(&mut self, only: Option<usize>) {
        // One item is never written, so only the seed can tell of it.
        let key = format!("DOC#{}", only.unwrap_or_else(|| fastrand::usize(..ITEMS - 1)));
        let old = self.table.remove(&key);
        let new = match (fastrand::u8(..8), &old) {
            (0..3, _) if only.is_none() => None,
            (3, Some(old)) => {
                Some(old.clone().into_iter().chain([("secret".to_owned(), text("hidden anew"))]).collect())
            }
            _ => Some(random_item(&key)),
        };
        self.table.extend(new.clone().map(|new| (key.clone(), new)));
        let name = match (&old, &new) {
            _ if old == new => return,
            (None, _) => "INSERT",
            (_, None) => "REMOVE",
            _ => "MODIFY",
        };
        let sequence = (self.stream.len() + 1).to_string();
        self.stream.push(json!({
            "eventID": sequence,
            "eventName": name,
            "eventSourceARN": "arn:aws:dynamodb:us-east-1:1:table/sim/stream/1",
            "dynamodb": { "Keys": { "PK": text(&key) }, "NewImage": new, "OldImage": old, "SequenceNumber": sequence },
        }));
    }

    pub fn batch(&self, from: usize, most: usize) -> (String, usize) {
        let records = &self.stream[from..self.stream.len().min(from + most)];
        (json!({ "Records": records }).to_string(), records.len())
    }

    pub fn accept(&mut self, body: &str) {
        assert!(!body.contains("hidden") && !body.contains("draft title") && !body.contains("OTHER"), "a leak: {body}");
        let event: Value = serde_json::from_str(body).unwrap();
        let data = &event["data"];
        let is_new = self.ids.insert(event["id"].to_string());
        assert_eq!(event["seeded"] == true, data["sequence"] == "0");
        if event["seeded"] == true && is_new {
            let earlier = self.accepted.iter().rfind(|earlier| earlier["data"]["keys"] == data["keys"]);
            match (data["op"].as_str().unwrap(), earlier.map(|earlier| earlier["seeded"] == true)) {
                ("remove", _) if data["outside"].is_array() => self.note("removes by keys"),
                ("remove", _) => self.note("removes"),
                ("insert", Some(true)) => self.note("second sends"),
                ("insert", Some(false)) => self.note("seeded after a change"),
                (op, _) => assert_eq!(op, "insert"),
            }
        }
        if is_new || !self.drops_repeats {
            self.accepted.push(event);
        }
    }

    pub fn check_at_rest(&mut self) -> Seen {
        let open = self.table.iter().filter(|(key, item)| *key != "OTHER" && string(item, "status") == Some("open"));
        let wanted = Copy::from_iter(open.map(|(key, item)| (key.clone(), string(item, "title").unwrap().to_owned())));
        if self.is_ordered {
            assert_eq!(copy_from(&self.accepted, |_, _| true), wanted, "applied as they come: {:#?}", self.accepted);
        } else {
            self.note("unordered targets");
        }
        fastrand::shuffle(&mut self.accepted);
        assert_eq!(copy_from(&self.accepted, |new, kept| new > kept), wanted, "by sequence: {:#?}", self.accepted);
        std::mem::take(&mut self.seen)
    }
}

/// `replaces` compares an event's sequence number with the one that is kept for its item.
fn copy_from(events: &[Value], replaces: fn(u64, u64) -> bool) -> Copy {
    let mut kept = BTreeMap::<&str, (u64, Option<&str>)>::new();
    for data in events.iter().map(|event| &event["data"]) {
        let (key, sequence) =
            (data["keys"]["PK"]["S"].as_str().unwrap(), data["sequence"].as_str().unwrap().parse().unwrap());
        if kept.get(key).is_none_or(|(earlier, _)| replaces(sequence, *earlier)) {
            kept.insert(key, (sequence, data["new"]["title"]["S"].as_str()));
        }
    }
    kept.into_iter().filter_map(|(key, (_, title))| Some((key.to_owned(), title?.to_owned()))).collect()
}
