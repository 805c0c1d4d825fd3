//! What a route hides makes no difference to what its subscriber gets.

use fastrand::Rng;
use serde_json::{Value, json};
use typestamp_core::decide::decide;
use typestamp_core::item::{Item, from_plain};
use typestamp_core::process::{Delivery, Form, NOTHING_EARLIER, RoutedChange, SentBy, TableKeys, process};
use typestamp_core::rules::Rules;
use typestamp_core::stream::read_records;

use crate::random::{parse, pick};

/// Every attribute of `PLACES` also ends up in a capture, a stamp or an index key.
const RULES: &str = "
[table]
partition_key = 'PK'
type_field = 'T'
[types.A]
match = { PK = 'A#{id}', owner = '{name}' }
also_stamp = { by = 'by-{name}' }
[[indexes]]
name = 'I'
types = ['A']
keys = { G1 = '{a|upper}', G2 = '{m.x}#{m.l[0]}' }
[[indexes]]
name = 'J'
types = ['A']
keys = { H1 = { from = 'b', type = 'S' }, H2 = '{name}' }
[[routes]]
name = 'r'
to = { lambda = 'f' }
";

const PLACES: [&str; 7] = ["a", "b", "owner", "m.x", "m.y", "m.l[0]", "m.l[1]"];
const NAMES: [&str; 8] = ["a", "b", "owner", "m", "m.x", "m.y", "m.l", "m.l[0]"];

struct Case {
    rules: Rules,
    setting: &'static str,
    listed: Vec<&'static str>,
}

impl Case {
    fn random(rng: &mut Rng) -> Self {
        let setting = pick(rng, &["omit", "attributes"]);
        let count = rng.usize(1..4);
        let listed = rng.choose_multiple(NAMES, count);
        let images = pick(rng, &["dynamodb", "json", "none"]);
        let rules = parse(&format!("{RULES}{setting} = {listed:?}\nimages = '{images}'")).unwrap();
        Self { rules, setting, listed }
    }

    fn hides(&self, place: &str) -> bool {
        self.listed.iter().any(|name| place.starts_with(name)) == (self.setting == "omit")
    }

    /// The shown values come from one seed and the hidden ones from the other.
    fn image(&self, shown: &mut Rng, hidden: &mut Rng) -> Value {
        let [a, b, owner, x, y, first, second] = PLACES.map(|place| match self.hides(place) {
            true => format!("secret{}", hidden.u8(..2)),
            false => format!("{place}={}", shown.u8(..2)),
        });
        let plain =
            json!({ "PK": "A#1", "a": a, "b": b, "owner": owner, "m": { "x": x, "y": y, "l": [first, second] } });
        let json = from_plain(&plain.to_string()).unwrap();
        let item = Item::parse(&json).unwrap();
        let is_repaired = shown.bool();
        let stored = if is_repaired { decide(&self.rules, &item).repair.applied_to(&item) } else { json.clone() };
        serde_json::from_str(&stored).unwrap()
    }

    fn record(&self, shown_seed: u64, hidden_seed: u64) -> Value {
        let (mut shown, mut hidden) = (Rng::with_seed(shown_seed), Rng::with_seed(hidden_seed));
        let name = pick(&mut shown, &["INSERT", "MODIFY", "MODIFY", "REMOVE"]);
        let new = (name != "REMOVE").then(|| self.image(&mut shown, &mut hidden));
        let old = (name != "INSERT").then(|| self.image(&mut shown, &mut hidden));
        let change =
            json!({ "Keys": { "PK": { "S": "A#1" } }, "NewImage": new, "OldImage": old, "SequenceNumber": "1" });
        json!({ "eventID": "1", "eventName": name, "dynamodb": change })
    }

    /// The event as sent or stored, as replayed, and as sent in place of a stored one. Empty if the route skips it.
    fn messages(&self, record: &Value) -> Vec<String> {
        let (rules, mut bodies) = (&self.rules, Vec::new());
        let payload = json!({ "Records": [record] }).to_string();
        read_records(&payload, |envelope, body| {
            let change = body.unwrap().into_change(&envelope, rules).unwrap();
            let outcome = process(rules, change.op, change.images(), NOTHING_EARLIER);
            if outcome.routes().next().is_none() {
                return;
            }
            let (envelope, change) = (&envelope, &RoutedChange::new(rules, change, outcome));
            let table_keys = TableKeys::NOT_ASKED;
            let delivery =
                Delivery { rules, envelope, change, table: "t", table_keys, route: 0, sent_by: SentBy::Stream };
            let replay = Delivery { sent_by: SentBy::Replay, ..delivery };
            let messages = [delivery.message(), replay.message(), delivery.reference(Form::WithoutImages, "s3://b/k")];
            bodies.extend(messages.map(|message| message.body));
        })
        .unwrap();
        bodies
    }
}

#[test]
fn changes_that_differ_only_in_hidden_values_give_the_same_events() {
    let (mut rng, mut sent, mut skipped) = (Rng::with_seed(7), 0, 0);
    for _ in 0..300 {
        let case = Case::random(&mut rng);
        for _ in 0..10 {
            let shown_seed = rng.u64(..);
            let records = [rng.u64(..), rng.u64(..)].map(|hidden_seed| case.record(shown_seed, hidden_seed));
            let [one, other] = records.each_ref().map(|record| case.messages(record));
            let context = format!("{} = {:?}\n{}\n{}", case.setting, case.listed, records[0], records[1]);
            assert_eq!(one, other, "{context}");
            assert!(!one.concat().to_lowercase().contains("secret"), "{one:?}\n{context}");

            // Sending nothing at all would pass the above.
            let has_images = one.first().is_some_and(|body| body.contains("\"new\"") || body.contains("\"old\""));
            for place in PLACES.into_iter().filter(|place| has_images && !case.hides(place)) {
                assert!(one[0].contains(&format!("{place}=")), "{place} is missing from {}\n{context}", one[0]);
            }
            (sent, skipped) = (sent + usize::from(has_images), skipped + usize::from(one.is_empty()));
        }
    }
    assert!(sent > 1_000 && skipped > 100, "{sent} {skipped}");
}
