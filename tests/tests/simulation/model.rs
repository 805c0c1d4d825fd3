//! The rules, and what they mean, written out by hand so that the code under test does not judge itself.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

pub type Item = Map<String, Value>;

pub const RULES: &str = r#"
[table]
partition_key = "PK"
type_field = "T"

[types.Document]
match = { PK = "DOC#{_}" }
aliases = ["Doc"]
rewrite_aliases = true
also_stamp = { V = 1 }

[types.Comment]
match = { PK = "CMT#{_}" }
also_stamp = { V = 1 }

[[indexes]]
name = "Open"
types = ["Document"]
exclusive = true
cases = [
  { when = { status = "open" }, keys = { GPK = "{$type}", GSK = "{day}" } },
  { when = { status = "closed", "owner.team" = { not = "none" } }, keys = { GPK = "{owner.team|default:nobody}", GSK = "{day}" } },
]

[[routes]]
name = "ordered"
to = { sqs = "${QUEUE}" }
images = "dynamodb"
max_bytes = 2000

[[routes]]
name = "unordered"
types = ["Document"]
changed = ["status", "owner.team"]
images = "dynamodb"
to = { eventbridge = "bus" }

[[routes]]
name = "parking"
types = ["Comment", "$unknown"]
on_failure = "park"
images = "dynamodb"
to = { lambda = "function" }
"#;

pub const ROUTES: [&str; 3] = ["ordered", "unordered", "parking"];
pub const PARKING: usize = 2;
/// No writer touches these, so only a backfill finds them.
pub const IDLE_KEYS: [&str; 2] = ["CMT#idle", "DOC#idle"];
pub const KEYS: [&str; 4] = ["DOC#1", "DOC#2", "CMT#1", "OTHER"];

pub fn text(value: &str) -> Value {
    json!({ "S": value })
}

pub fn string<'i>(item: &'i Item, name: &str) -> Option<&'i str> {
    item.get(name)?["S"].as_str()
}

/// An empty option stands for NULL.
fn one_of(options: &[&str]) -> Value {
    match *fastrand::choice(options).unwrap() {
        "" => json!({ "NULL": true }),
        option => text(option),
    }
}

/// A member of the map `owner`. The rules read only `team`.
pub fn random_member() -> (String, Value) {
    (fastrand::choice(["team", "name"]).unwrap().to_owned(), one_of(&["red", "blue", "none", ""]))
}

fn team(item: &Item) -> Option<&str> {
    string(item, "owner.team").or_else(|| item.get("owner")?["M"]["team"]["S"].as_str())
}

/// What a writer puts or patches.
pub fn random_attributes(key: &str, revision: &str) -> Item {
    let mut item = Item::from_iter([("PK".into(), text(key)), ("revision".into(), text(revision))]);
    for (name, options) in [("status", &["open", "open", "closed", "closed", ""][..]), ("day", &["mon", "tue", ""])] {
        item.extend(fastrand::bool().then(|| (name.to_owned(), one_of(options))));
    }
    if fastrand::u8(..4) == 0 {
        item.insert("owner".into(), json!({ "M": Item::from_iter([random_member()]) }));
    }
    item.extend((fastrand::u8(..20) == 0).then(|| ("owner.team".into(), one_of(&["flat", ""]))));
    item.extend((fastrand::u8(..4) == 0).then(|| ("T".into(), one_of(&["Document", "Doc", "Comment"]))));
    item.extend((fastrand::u8(..12) == 0).then(|| ("body".into(), text(&"x".repeat(1_500)))));
    item
}

fn type_by_key(item: &Item) -> Option<&'static str> {
    [("DOC#", "Document"), ("CMT#", "Comment")]
        .into_iter()
        .find(|(start, _)| string(item, "PK").unwrap().starts_with(start))
        .map(|found| found.1)
}

fn type_of(item: &Item) -> Option<&str> {
    string(item, "T").map(|name| if name == "Doc" { "Document" } else { name }).or(type_by_key(item))
}

pub fn as_wanted(item: &Item) -> Item {
    let (mut wanted, Some(name)) = (item.clone(), type_of(item)) else { return item.clone() };
    wanted.extend([("T".into(), text(name)), ("V".into(), json!({ "N": "1" }))]);
    let partition = match string(item, "status").filter(|_| name == "Document") {
        Some("open") => Some(name),
        Some("closed") => Some(team(item).unwrap_or("nobody")).filter(|&team| team != "none"),
        _ => None,
    };
    match partition.zip(string(item, "day")) {
        Some((partition, day)) => wanted.extend([("GPK".into(), text(partition)), ("GSK".into(), text(day))]),
        None => wanted.retain(|name, _| name != "GPK" && name != "GSK"),
    }
    wanted
}

fn is_inside(route: usize, image: &Item) -> bool {
    let types: [&[Option<&str>]; 3] =
        [&[Some("Document"), Some("Comment")], &[Some("Document")], &[Some("Comment"), None]];
    types[route].contains(&type_of(image))
}

/// Of an image outside the route, only the key, the type and what the route tests.
fn as_shown(route: usize, image: &Item) -> Item {
    let mut shown = image.clone();
    if !is_inside(route, image) {
        shown.retain(|name, _| name == "PK" || name == "T");
    }
    shown
}

/// Which routes take a change that an application really made.
pub fn routes_of(new: Option<&Item>, old: Option<&Item>) -> [bool; 3] {
    let has = |route: usize| new.into_iter().chain(old).any(|image| is_inside(route, image));
    let matters = new.zip(old).is_none_or(|(new, old)| {
        ["status", "owner.team"].iter().any(|&name| new.get(name) != old.get(name))
            || team(new) != team(old)
            || type_of(new) != type_of(old)
    });
    [has(0), has(1) && matters, has(2)]
}

/// The fields of an event's `data` that depend on the images.
pub fn event_data(route: usize, new: Option<&Item>, old: Option<&Item>) -> Value {
    let has_an_outside = new.into_iter().chain(old).any(|image| !is_inside(route, image));
    let changed = new.zip(old).map(|(new, old)| {
        let is_our_work = |name: &str| match name {
            // Any other change of the stored type is a writer's.
            "T" => {
                type_of(new) == type_of(old)
                    && string(new, "T") != Some("Doc")
                    && (string(old, "T") != Some("Doc") || new.contains_key("T"))
            }
            _ => type_of(new).is_some() && ["V", "GPK", "GSK"].contains(&name),
        };
        let names: BTreeSet<_> = new.keys().chain(old.keys()).collect();
        let comparable = names.into_iter().filter(|name| !has_an_outside || *name == "T");
        Vec::from_iter(comparable.filter(|name| new.get(*name) != old.get(*name) && !is_our_work(name)))
    });
    let shown = |image: Option<&Item>| image.map(|image| as_shown(route, image));
    json!({ "entity": new.or(old).and_then(type_of), "new": shown(new), "old": shown(old), "changed": changed })
}
