//! Rules of every kind, and random puts and updates for them.

use serde_json::{Map, Value, json};
use typestamp_tests::typed;

use crate::pick;

pub const RULES: &str = r#"
table = { partition_key = "PK", sort_key = "SK", type_field = "T" }
types.Doc = { match = { PK = "WS#{ws}", SK = "DOC#{doc}" }, aliases = ["Document"], also_stamp = { V = 1 } }
types.Note = { match = { SK = "NOTE#{note}" } }
types.Archived = {}

[[indexes]]
name = "G1"
types = ["Doc"]
when = { status = "open" }
keys = { G1PK = "WS#{ws}", G1SK = "{day}" }

[[indexes]]
name = "G2"
types = ["Doc", "Note"]
shards = 3
cases = [
  { when = { tags = { contains = "hot" } }, keys = { G2PK = "HOT#{$shard}", G2SK = "{count|default:0|pad:4}" } },
  { when = { "owner.id" = { exists = true } }, keys = { G2PK = "BY#{owner.id|lower}", G2SK = "{lines[0]|default:none}" } },
  { when = { status = "held" }, keep = true },
]

[[indexes]]
name = "G3"
types = ["Note"]
when = { status = { not = "closed" } }
keys = { G3PK = "{$type}", G3SK = "N#{note}" }

[[indexes]]
name = "G4"
types = ["Doc"]
keys = { G4PK = { from = "count", type = "N" } }
"#;
pub const MANAGED: [&str; 9] = ["T", "V", "G1PK", "G1SK", "G2PK", "G2SK", "G3PK", "G3SK", "G4PK"];
pub const FOREIGN: &str = "a writer's own";

pub fn random_key() -> Value {
    typed(json!({ "PK": "WS#a", "SK": pick(&["DOC#1", "DOC#2", "DOC#3", "NOTE#1", "NOTE#2", "OTHER"]) }))
}

pub fn random_value(name: &str) -> Value {
    let plain = match name {
        "tags" => return json!({ "SS": pick(&[vec!["hot"], vec!["cold"], vec!["hot", "cold"]]) }),
        "status" => pick(&[json!("open"), json!("open"), json!("closed"), json!("held"), json!(null)]),
        "day" | "title" | "id" => pick(&[json!("Mon"), json!("tue"), json!(7), json!(null)]),
        "count" => pick(&[json!(1), json!(40), json!(-3), json!(2.5)]),
        "owner" => pick(&[json!({ "id": "Ann" }), json!({ "name": "x" })]),
        "lines" => pick(&[json!(["a", "b"]), json!(["c"])]),
        "T" => pick(&[json!("Doc"), json!("Document"), json!("Archived"), json!("Note")]),
        _ => pick(&[json!("WS#a"), json!(FOREIGN)]),
    };
    typed(json!({ "v": plain }))["v"].take()
}

pub fn random_put() -> Value {
    let mut item = random_key();
    for name in ["status", "day", "count", "owner", "lines", "tags", "title", "T", "G1PK"] {
        if fastrand::u8(..if MANAGED.contains(&name) { 12 } else { 2 }) == 0 {
            item[name] = random_value(name);
        }
    }
    json!({ "TableName": "docs", "Item": item })
}

/// `@` is an attribute's placeholder, and `$` a value for it.
const ACTIONS: [(&str, &str, &str); 27] = [
    ("SET", "status", "@ = $"),
    ("SET", "status", "@ = if_not_exists(@, $)"),
    ("SET", "day", "@=$"),
    ("SET", "day", "@ = title"),
    ("SET", "day", "@ = if_not_exists(title, $)"),
    ("SET", "title", "@ = $"),
    ("SET", "count", "@ = $"),
    ("SET", "count", "@ = @ + $"),
    ("SET", "count", "@ = if_not_exists(@, $) - $"),
    ("SET", "owner", "@ = $"),
    ("SET", "owner", "@.id = :id"),
    ("SET", "owner", "@.nick = :id"),
    ("SET", "lines", "@ = list_append($, if_not_exists(@, $))"),
    ("SET", "lines", "@[0] = :id"),
    ("SET", "T", "@ = $"),
    ("SET", "T", "@ = if_not_exists(@, $)"),
    ("SET", "G1PK", "@ = $"),
    ("REMOVE", "status", "@"),
    ("REMOVE", "day", "@"),
    ("REMOVE", "owner", "@.id"),
    ("REMOVE", "lines", "@[0]"),
    ("REMOVE", "T", "@"),
    ("REMOVE", "G1SK", "@"),
    ("ADD", "count", "@ $"),
    ("ADD", "tags", "@ $"),
    ("DELETE", "tags", "@ $"),
    ("SET", "tags", "@ = $"),
];

pub fn random_update() -> Value {
    let (mut names, mut values, mut clauses) = (Map::new(), Map::new(), Map::new());
    for (clause, name, form) in (0..fastrand::usize(1..4)).map(|_| pick(&ACTIONS)) {
        // Our own prefix, which must then give way.
        let placeholder = format!("ts{name}");
        if names.insert(format!("#{placeholder}"), name.into()).is_none() {
            values.extend(form.contains('$').then(|| (format!(":{placeholder}"), random_value(name))));
            values.extend(form.contains(":id").then(|| (":id".to_owned(), random_value("id"))));
            let action = form.replace('@', &format!("#{placeholder}")).replace('$', &format!(":{placeholder}"));
            let so_far = clauses.get(clause).map(|text| format!("{}, ", text.as_str().unwrap()));
            let keyword = if fastrand::bool() { clause.to_lowercase() } else { clause.to_owned() };
            clauses.insert(clause.to_owned(), (so_far.unwrap_or(keyword + " ") + &action).into());
        }
    }
    let mut update = json!({
        "TableName": "docs",
        "Key": random_key(),
        "UpdateExpression": Vec::from_iter(clauses.values().map(|text| text.as_str().unwrap())).join(" "),
        "ExpressionAttributeNames": names,
        "ReturnValuesOnConditionCheckFailure": pick(&["NONE", "ALL_OLD"]),
    });
    if !values.is_empty() {
        update["ExpressionAttributeValues"] = values.into();
    }
    if fastrand::u8(..3) == 0 {
        let conditions = [
            "attribute_exists(PK)",
            "(attribute_exists(title) AND attribute_exists(SK))",
            "(attribute_exists(title)) OR (attribute_not_exists(PK))",
        ];
        update["ConditionExpression"] = pick(&conditions).into();
    }
    update
}
