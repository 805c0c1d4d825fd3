//! A prepared update is edited just as one that is planned in full.

use std::borrow::Cow;

use serde_json::{Value, json};
use typestamp_core::ask::Facts;
use typestamp_core::attach::{Call, Edit, PreparedUpdates, WriteRequest, step};
use typestamp_core::item::Scanner;
use typestamp_core::rules::Rules;

use crate::random_writes::{RULES, random_key, random_update, random_value};
use crate::{pick, rounds};

/// The tests in these keys' guards depend on the item's key.
const MORE_INDEXES: &str = r#"
[[indexes]]
name = "G5"
types = ["Doc"]
keys = { G5PK = "{ws|trim}{day}", G5SK = "{day|lower}#{ws}#{status}##" }
"#;

/// Under all of them, most updates would need a read.
fn with_some_indexes() -> Rules {
    let all = [RULES, MORE_INDEXES].concat();
    let parts = all.split("[[indexes]]").enumerate().filter(|(position, _)| *position == 0 || fastrand::u8(..3) == 0);
    Rules::parse(&Vec::from_iter(parts.map(|(_, part)| part)).join("[[indexes]]"), "rules").unwrap()
}

fn with_other_values(mut update: Value) -> Value {
    update["Key"] = random_key();
    update["Key"]["PK"]["S"] = pick(&["WS#a", "WS#b", "WS# ", "WS#\"quoted\"", "other"]).into();
    for (placeholder, value) in
        update.get_mut("ExpressionAttributeValues").and_then(Value::as_object_mut).into_iter().flatten()
    {
        *value = random_value(placeholder.trim_start_matches(":ts").trim_start_matches(':'));
    }
    update
}

/// As the Node.js and Rust libraries apply it.
fn applied_to_a_tree(edit: &Edit, mut update: Value) -> Value {
    let (edit, update_members) = (serde_json::to_value(edit).unwrap(), update.as_object_mut().unwrap());
    let mut values =
        update_members.remove("ExpressionAttributeValues").unwrap_or(json!({})).as_object().unwrap().clone();
    values.retain(|placeholder, _| !edit["remove"].as_array().unwrap().contains(&json!(placeholder)));
    values.extend(edit["set"].as_object().unwrap().clone());
    update_members.extend(edit["members"].as_object().unwrap().clone());
    update_members.extend((!values.is_empty()).then(|| ("ExpressionAttributeValues".to_owned(), values.into())));
    update
}

#[test]
fn whatever_its_key_and_values_are() {
    fastrand::seed(24);
    let mut reused = 0;
    for _ in 0..rounds(60) {
        let rules = with_some_indexes();
        let time_to_live = pick(&[json!("NotAsked"), json!({ "Known": null }), json!({ "Known": "V" })]);
        let facts: Facts =
            serde_json::from_value(json!({ "timeToLive": time_to_live, "indexes": { "Known": [] } })).unwrap();
        let mut updates = Vec::from_iter((0..8).map(|_| random_update()));
        updates[0]["ReturnValues"] = "UPDATED_NEW".into();
        let (mut prepared, is_spaced) = (PreparedUpdates::default(), fastrand::bool());
        for _ in 0..200 {
            let update = with_other_values(pick(&updates));
            let text = if is_spaced { format!("{update:#}") } else { update.to_string() };
            let writes = vec![WriteRequest::scan(&mut Scanner::new(&text)).unwrap()];
            let call = Call { table: "docs".into(), writes, facts: Some(Cow::Borrowed(&facts)), ..Call::default() };
            let (in_full, write) = (step(&rules, &call), &call.writes[0]);
            let edit = in_full.edits.first().and_then(Option::as_ref);
            let wanted = edit.map(|edit| applied_to_a_tree(edit, update.clone()));
            assert_eq!(edit.map(|edit| edit.applied_to(write).parse::<Value>().unwrap()), wanted, "{text}");

            if let Some(found) = prepared.edit(&rules, &facts, &text) {
                assert_eq!(Some(found.json.parse::<Value>().unwrap()), wanted, "{text}");
                assert_eq!(usize::from(found.repairs), in_full.repaired, "{text}");
                assert!(edit.unwrap().hide.is_empty(), "{text}");
                reused += 1;
            } else if let Some(edit) = edit {
                prepared.prepare(&rules, &facts, write, edit);
            }
        }
    }
    assert!(reused > 1_000, "{reused}");
}

#[test]
fn and_only_if_all_else_is_the_same() {
    let rules = Rules::parse(RULES.split("[[indexes]]").next().unwrap(), "rules").unwrap();
    let (facts, mut prepared) = (Facts::default(), PreparedUpdates::default());
    let text = r##"{"TableName":"docs","Key":{"PK":{"S":"a"},"SK":{"S":"NOTE#1"}},"UpdateExpression":"SET #s = :s",
        "ExpressionAttributeNames":{"#s":"status"},"ExpressionAttributeValues":{":s":{"S":"open"}},"ReturnValues":"NONE"}"##;
    let writes = vec![WriteRequest::scan(&mut Scanner::new(text)).unwrap()];
    let call = Call { table: "docs".into(), writes, ..Call::default() };
    prepared.prepare(&rules, &facts, &call.writes[0], step(&rules, &call).edits[0].as_ref().unwrap());
    assert!(prepared.edit(&rules, &facts, &text.replace("NOTE#1", "NOTE#2")).is_some());
    for (old, new) in [
        ("docs", "other"),
        ("status", "title"),
        ("NONE", "UPDATED_NEW"),
        ("SET #s = :s", "SET #s = :t"),
        (r#"{":s":"#, r#"{":t":"#),
        (r#"{":s":"#, r#"{":ts0":{"S":"a"},":s":"#),
        (r#"{"S":"open"}"#, r#"{"N":"open"}"#),
        (r#""PK":{"S":"a"},"#, ""),
    ] {
        assert!(prepared.edit(&rules, &facts, &text.replace(old, new)).is_none(), "{new}");
    }
}

#[test]
fn one_off_updates_do_not_keep_a_repeated_one_out() {
    let rules = Rules::parse(RULES.split("[[indexes]]").next().unwrap(), "rules").unwrap();
    let (facts, mut prepared) = (Facts::default(), PreparedUpdates::default());
    let mut was_prepared = |number: usize| {
        let key = json!({ "PK": { "S": "a" }, "SK": { "S": "NOTE#1" } });
        let text =
            json!({ "TableName": "docs", "Key": key, "UpdateExpression": format!("REMOVE a{number}") }).to_string();
        let writes = vec![WriteRequest::scan(&mut Scanner::new(&text)).unwrap()];
        let call = Call { table: "docs".into(), writes, ..Call::default() };
        let is_known = prepared.edit(&rules, &facts, &text).is_some();
        if !is_known {
            prepared.prepare(&rules, &facts, &call.writes[0], step(&rules, &call).edits[0].as_ref().unwrap());
        }
        is_known
    };
    assert!(!(1..200).any(&mut was_prepared));
    assert!((0..20).any(|_| was_prepared(0)));
}
