use serde_json::{Value, json};
use typestamp_tests::Sandbox;

use crate::{drafted, explain};

/// The draft, which must pass `check`, and the type that it gives each item without `attribute`.
fn infer(items: &[Value], attribute: &str) -> (String, Vec<Value>) {
    let (sandbox, draft) = drafted(items.to_vec(), "");
    let stripped = items.iter().cloned().map(|mut item| {
        item.as_object_mut().unwrap().remove(attribute);
        item
    });
    let types = explain(&sandbox, stripped).into_iter().map(|mut line| line["type"].take()).collect();
    (draft, types)
}

/// Twelve items per row of partition key, sort key and type. `*` is a number, `~` a name and `@` a time.
fn table(attribute: &str, shapes: &[[&str; 3]]) -> Vec<Value> {
    let item = |[partition, sort, name]: [&str; 3], number: usize| {
        let fill = |key: &str| {
            let person = ["ann", "bob", "cyd", "dee", "eve", "fay"][number % 6];
            key.replace('*', &(100 + number).to_string())
                .replace('~', person)
                .replace('@', &format!("2026-01-{:02}T10:00:00Z", number + 1))
        };
        let mut item = json!({ "PK": fill(partition), "SK": fill(sort), "status": if number.is_multiple_of(2) { "on" } else { "off" } });
        item.as_object_mut().unwrap().extend((!name.is_empty()).then(|| (attribute.to_owned(), json!(name))));
        item
    };
    shapes.iter().flat_map(|&shape| (0..12).map(move |number| item(shape, number))).collect()
}

#[test]
fn stored_types_are_recovered_from_keys_of_many_styles() {
    let styles: [(&str, &[[&str; 3]]); 7] = [
        (
            "EntityType",
            &[["WS#~", "META", "Workspace"], ["WS#~", "DOC#*", "Document"], ["WS#~", "DOC#*#CMT#*", "Comment"]],
        ),
        ("kind", &[["user:~", "profile", "user"], ["user:~", "login:@", "login"], ["user:~", "@", "message"]]),
        (
            "__typename",
            &[["Order*", "details", "Order"], ["Order*", "Line*", "Line"], ["Invoice*", "details", "Invoice"]],
        ),
        (
            "category_of_row",
            &[
                ["~|ACCOUNT|*", "INFO", "account"],
                ["~|ACCOUNT|*", "TXN|*", "transaction"],
                ["~|CARD|*", "INFO", "card"],
            ],
        ),
        ("type", &[["USER#~", "USER#~", "User"], ["USER#~", "USER#x*", "Follow"], ["POST#*", "POST#*", "Post"]]),
        ("type", &[["ORG#*", "TEAM#*", "Team"], ["ORG#*", "TEAM#DEFAULT", "Settings"]]),
        ("type", &[["LOT#~", "V#VIN-*", "car"], ["LOT#~", "V#HULL-*", "boat"], ["LOT#~", "INFO", "lot"]]),
    ];
    for (attribute, shapes) in styles {
        let mut items = table(attribute, shapes);
        // Among items that are all alike, a word that repeats an unknown attribute would be its value.
        for item in items.iter_mut().filter(|_| attribute == "category_of_row") {
            let name = item[attribute].as_str().unwrap().to_owned();
            (0..3).for_each(|number| item[format!("{name}{number}")] = json!(1));
        }
        let (draft, types) = infer(&items, attribute);
        assert_eq!(types, items.iter().map(|item| item[attribute].clone()).collect::<Vec<_>>(), "{draft}");
        assert!(draft.contains("(100%)"), "{draft}");
    }
}

#[test]
fn types_that_keys_cannot_tell_apart_get_no_pattern() {
    let mut items = table("kind", &[["LOT#~", "V#*", "car"], ["LOT#~", "INFO", "lot"]]);
    items[..4].iter_mut().for_each(|item| item["kind"] = json!("boat"));
    let (draft, types) = infer(&items, "kind");
    assert!(
        draft.contains("cannot tell its types apart (4 boat, 8 car)") && draft.contains("covers 12 of 24"),
        "{draft}"
    );
    assert!(types[..12].iter().all(Value::is_null) && types[12..].iter().all(|name| name == "lot"));
}

#[test]
fn a_decoy_is_passed_over_and_spellings_become_aliases() {
    let mut items =
        table("EntityType", &[["WS#~", "DOC#*", "Document"], ["WS#~", "SHIP#*", "Shipment"], ["JOB#*", "LOCK", ""]]);
    (items[0]["EntityType"], items[1]["EntityType"]) = (json!("Doc"), json!("document"));
    items[12..24].iter_mut().for_each(|item| item["Type"] = json!("Express"));
    let (draft, types) = infer(&items, "EntityType");
    for line in [
        "type_field = \"EntityType\"",
        "`Type` is not the item's type",
        "aliases = [\"document\", \"Doc\"]",
        "# [types.JobLock]",
    ] {
        assert!(draft.contains(line), "{line}\n{draft}");
    }
    assert_eq!([&types[0], &types[24]], [&json!("Document"), &Value::Null]);
}

#[test]
fn an_untyped_table_gets_names_and_index_rules_that_reproduce_its_keys() {
    let mut items = table("", &[["WS#~", "META", ""], ["WS#~", "DOC#*", ""], ["SESSION#s*", "child#SESSION#~", ""]]);
    for (number, item) in items[12..24].iter_mut().enumerate().filter(|(_, item)| item["status"] == "on") {
        (item["rank"], item["GSI1SK"]) = (json!(number), json!(format!("RANK#{number:04}")));
        item["GSI1PK"] = json!(item["PK"].as_str().unwrap().replace("WS", "OPEN").to_uppercase());
    }
    let (draft, types) = infer(&items, "");
    assert_eq!([&types[0], &types[12], &types[24]], ["Ws", "WsDoc", "SessionChild"], "{draft}");
    assert!(draft.contains("# keys = { GSI1PK = \"OPEN#{ws|upper}\", GSI1SK = \"RANK#{rank|pad:4}\" }"), "{draft}");
    assert!(!draft.contains("\n[[indexes]]"), "{draft}");
}

#[test]
fn an_index_rule_that_would_change_stale_keys_is_found_and_left_as_a_comment() {
    let item = |number: usize| {
        let (workspace, day) = (format!("WS#w{}", number % 17), format!("2026-01-{:02}", 1 + number % 28));
        let status = if number.is_multiple_of(2) { "open" } else { "closed" };
        let mut item = json!({ "PK": workspace, "SK": format!("DOC#{number}"), "status": status, "day": day });
        // One in 25 was closed or opened, and one in 22 edited, by a writer that left the keys alone.
        if (status == "open") != number.is_multiple_of(25) {
            item["GSI1PK"] = json!(workspace);
            item["GSI1SK"] = json!(if number.is_multiple_of(22) { "2025-12-31" } else { &day });
        }
        item
    };
    let (draft, _) = infer(&Vec::from_iter((0..400).map(item)), "");
    for line in [
        "{ when = { status = \"open\" }",
        "is only observed: it would change the keys of 18 of 400 sampled items",
        "8 sampled items are in the index against their `status`",
        "GSI1SK = \"{day}\"",
    ] {
        assert!(draft.contains(line), "{line}\n{draft}");
    }
}

#[test]
fn a_key_that_takes_turns_among_fixed_values_gets_no_rule() {
    for (transfers, sides) in [(1_000, &["DEBIT", "CREDIT"][..]), (60, &["DEBIT", "CREDIT", "FEE"])] {
        let leg = |number: usize| {
            let (transfer, leg) = (number / sides.len(), number % sides.len());
            json!({ "PK": format!("TX#{transfer}"), "SK": format!("LEG#{number}"), "GSI1PK": sides[leg] })
        };
        let (draft, _) = infer(&Vec::from_iter((0..transfers * sides.len()).map(leg)), "");
        assert!(draft.contains("GSI1PK follows from nothing else") && !draft.contains("[[indexes]]"), "{draft}");
    }
}

#[test]
fn libraries_are_recognised_with_their_companions_and_bookkeeping_rows() {
    let descriptor = json!({ "keyFields": [{ "name": "a" }, { "name": "b" }], "structuralKey": { "name": "_sk", "separator": "|" }, "typeLabels": ["top", "leaf"], "typeDiscriminator": { "name": "kind" } });
    let cases = [
        (
            "ElectroDB",
            "__edb_e__",
            "also_stamp = { __edb_v__ = \"2\" }",
            json!([{ "pk": "$app#teamid_red", "sk": "$task_2#taskid_t1", "__edb_e__": "Task", "__edb_v__": "2" }]),
            json!(["Task"]),
        ),
        (
            "DynamoDB-Toolbox",
            "_et",
            "stamp_when = { _ct = { exists = true }, _md = { exists = true } }",
            json!([{ "PK": "T#1", "SK": "T#1", "_et": "Task", "_ct": "1", "_md": "1" }]),
            json!(["Task"]),
        ),
        (
            "OneTable",
            "_type",
            "ignore",
            json!([{ "pk": "task#1", "sk": "task#", "_type": "Task" }, { "pk": "_unique#Task#n#x", "sk": "_unique#", "_type": "_Unique" }]),
            json!(["Task", null]),
        ),
        (
            "TypeDORM",
            "__en",
            "ignore",
            json!([{ "PK": "T#1", "SK": "T#1", "__en": "task" }, { "PK": "DRM_GEN_T.N#x", "SK": "DRM_GEN_T.N#x" }]),
            json!(["task", null]),
        ),
        ("PynamoDB", "cls", "type_field = \"cls\"", json!([{ "pk": "T#1", "cls": "Task" }]), json!(["Task"])),
        (
            "dynamodb-toolkit",
            "kind",
            "[depth]",
            json!([{ "a": "x", "_sk": "x" }, { "a": "x", "b": "y", "_sk": "x|y" }, { "a": "__adapter__", "_sk": "__adapter__", "__toolkit_descriptor__": descriptor.to_string() }]),
            json!(["top", "leaf", null]),
        ),
    ];
    for (library, attribute, line, items, expected) in cases {
        let (draft, types) = infer(items.as_array().unwrap(), attribute);
        assert!(draft.contains(&format!("those of {library}.")) && draft.contains(line), "{draft}");
        assert_eq!(json!(types), expected, "{draft}");
    }
}

#[test]
fn any_keys_give_a_draft_that_loads_and_is_never_wrong() {
    let mut rng = fastrand::Rng::with_seed(7);
    let pieces =
        ["A", "doc", "#", "#", "|", "1", "x9", "{", "}", "\"", "\\", "é", "\n", ":", "-", "2026-01-01", "$", " "];
    for _ in 0..40 {
        let mut key = || (0..rng.usize(1..5)).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>();
        let items: Vec<_> = (0..25).map(|number| json!({ "PK": key(), "SK": key(), "EntityType": (["a", "b", "no name", "unknown"][number % 4]) })).collect();
        let (draft, types) = infer(&items, "EntityType");
        assert!(
            types.iter().zip(&items).all(|(given, item)| given.is_null() || *given == item["EntityType"]),
            "{draft}"
        );
    }
    let sandbox = Sandbox::new("");
    sandbox.write("items", r#"{"id":7}"#);
    sandbox.typestamp("infer items").exits(2).notes("--partition-key");
    sandbox.typestamp("infer items --partition-key id").exits(0).says("covers 0 of 1");
}

#[test]
fn business_attributes_are_not_taken_for_the_type() {
    for (attribute, values) in
        [("state", ["active", "active", "settled", "settled"]), ("type", ["admin", "member", "card", "bank"])]
    {
        let mut items = table("", &[["USER#*", "PROFILE", ""], ["USER#*", "PAY#*", ""]]);
        items
            .iter_mut()
            .enumerate()
            .for_each(|(number, item)| item[attribute] = json!(values[number / 12 * 2 + number % 2]));
        let (draft, types) = infer(&items, "");
        assert!(
            draft.contains("type_field = \"EntityType\"") && types[0] == "User" && types[12] == "UserPay",
            "{draft}"
        );
    }
}

#[test]
fn untyped_items_that_are_unlike_their_typed_neighbours_get_no_stamp() {
    let item = |number: usize| match number % 2 {
        0 => json!({ "PK": format!("ACCOUNT#{number}"), "EntityType": "User", "email": "e", "name": "n" }),
        _ => json!({ "PK": format!("ACCOUNT#{number}"), "plan": "p", "seats": 3 }),
    };
    let (draft, types) = infer(&(0..20).map(item).collect::<Vec<_>>(), "EntityType");
    assert!(draft.contains("unlike attributes") && types == vec![Value::Null; 20], "{draft}");
}

#[test]
fn paths_and_names_are_ids_and_not_types() {
    let paths = table("", &[["DRIVE#*", "FILE#~", ""], ["DRIVE#*", "FILE#~#*", ""], ["DRIVE#*", "FILE#*#~#~", ""]]);
    for (items, pattern) in [(paths, "FILE#{file:.+}"), (table("", &[["GROUP#*", "~", ""]]), "SK = \"{id}\"")] {
        let (draft, types) = infer(&items, "");
        assert!(
            draft.contains(pattern) && types[0].is_string() && types == vec![types[0].clone(); items.len()],
            "{draft}"
        );
    }
}

#[test]
fn attribute_names_that_are_data_hide_neither_the_type_nor_an_index() {
    let item = |number: usize| {
        let (word, name) = [("DOC", "Document"), ("TAG", "Tag")][number % 2];
        let mut item = json!({ "PK": format!("WS#{}", number / 9), "SK": format!("{word}#{number}"), "kind": name });
        (item["GSI1PK"], item[format!("seen{number}_pk")]) = (item["SK"].clone(), json!(1));
        item
    };
    let items: Vec<_> = (0..2_000).map(item).collect();
    let (draft, types) = infer(&items, "kind");
    assert!(types.iter().eq(items.iter().map(|item| &item["kind"])), "{draft}");
    assert!(draft.contains("name = \"GSI1\"") && draft.matches("seen").count() < 1_000, "{draft}");
}
