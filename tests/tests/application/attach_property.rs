//! An attached call has the effect of a plain one, followed by the processor's repair.

use std::sync::{Arc, Mutex};

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::error::ProvideErrorMetadata as _;
use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use aws_sdk_dynamodb::operation::update_item::UpdateItemError;
use aws_sdk_dynamodb::types::{Put, TransactWriteItem, Update};
use serde_json::{Map, Value, json};
use typestamp::Attached;
use typestamp_core::item::Item;
use typestamp_core::process::{NOTHING_EARLIER, process};
use typestamp_core::rules::Rules;
use typestamp_core::stream::Op;
use typestamp_engine::aws::questions::item_as_json;
use typestamp_tests::{Aws, Stub, Table, typed};

use crate::{client, pick, rounds, sdk};

const RULES: &str = r#"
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
const MANAGED: [&str; 9] = ["T", "V", "G1PK", "G1SK", "G2PK", "G2SK", "G3PK", "G3SK", "G4PK"];
const FOREIGN: &str = "a writer's own";

fn random_key() -> Value {
    typed(json!({ "PK": "WS#a", "SK": pick(&["DOC#1", "DOC#2", "DOC#3", "NOTE#1", "NOTE#2", "OTHER"]) }))
}

fn random_value(name: &str) -> Value {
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

fn random_put() -> Value {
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

fn random_update() -> Value {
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

/// What the caller sees: an error's code, the items in it or in the result, and the codes of a cancellation.
fn seen(code: Option<&str>, items: Vec<Value>, reasons: Vec<Value>) -> Value {
    let without_ours = |mut item: Value| {
        item.as_object_mut().into_iter().for_each(|item| item.retain(|name, _| !MANAGED.contains(&name.as_str())));
        Item::parse(&item.to_string()).map_or(Value::Null, |item| item.digest().into())
    };
    json!([code, Value::from_iter(items.into_iter().map(without_ours)), reasons])
}

fn send_plainly(table: &Table, operation: &str, request: &Value) -> (Value, Value) {
    let mut answer: Value =
        serde_json::from_str(&table.aws.try_call("dynamodb", operation, &request.to_string()).1).unwrap();
    let reasons = answer["CancellationReasons"].as_array().cloned().unwrap_or_default();
    let attributes = answer["Attributes"].take();
    let attributes = if attributes == json!({}) { Value::Null } else { attributes };
    let items = [attributes.clone(), answer["Item"].take()]
        .into_iter()
        .chain(reasons.iter().map(|reason| reason["Item"].clone()));
    let code = answer["__type"].as_str().and_then(|code| code.rsplit('#').next());
    (seen(code, items.collect(), reasons.iter().map(|reason| reason["Code"].clone()).collect()), attributes)
}

async fn send_attached(attached: &Attached, client: &Client, operation: &str, request: &Value) -> (Value, Value) {
    let text = |of: &Value, member: &str| of[member].as_str().map(str::to_owned);
    let as_json = |item: Option<&_>| item.map_or(Value::Null, item_as_json);
    macro_rules! filled {
        ($builder:expr, $update:expr) => {
            $builder
                .table_name("docs")
                .set_key(sdk(&$update["Key"]))
                .set_update_expression(text($update, "UpdateExpression"))
                .set_condition_expression(text($update, "ConditionExpression"))
                .set_expression_attribute_names(
                    serde_json::from_value($update["ExpressionAttributeNames"].clone()).ok(),
                )
                .set_expression_attribute_values(sdk(&$update["ExpressionAttributeValues"]))
                .return_values_on_condition_check_failure(
                    $update["ReturnValuesOnConditionCheckFailure"].as_str().unwrap().into(),
                )
        };
    }
    let (mut items, mut reasons) = (vec![Value::Null; 2], Vec::new());
    let code = match operation {
        "PutItem" => {
            let sent = attached.send(client.put_item().table_name("docs").set_item(sdk(&request["Item"]))).await;
            sent.err().map(|error| error.code().unwrap().to_owned())
        }
        "UpdateItem" => {
            let update =
                filled!(client.update_item(), request).return_values(request["ReturnValues"].as_str().unwrap().into());
            let sent = attached.send(update).await.map_err(|error| error.into_service_error());
            items[0] = as_json(sent.as_ref().ok().and_then(|output| output.attributes()));
            if let Err(UpdateItemError::ConditionalCheckFailedException(failed)) = &sent {
                items[1] = as_json(failed.item());
            }
            sent.err().map(|error| error.code().unwrap().to_owned())
        }
        _ => {
            let action = |action: &Value| {
                let put = sdk(&action["Put"]["Item"])
                    .map(|item| Put::builder().table_name("docs").set_item(Some(item)).build().unwrap());
                let update = put.is_none().then(|| filled!(Update::builder(), &action["Update"]).build().unwrap());
                TransactWriteItem::builder().set_put(put).set_update(update).build()
            };
            let actions = request["TransactItems"].as_array().unwrap().iter().map(action).collect();
            let sent = attached.send(client.transact_write_items().set_transact_items(Some(actions))).await;
            let error = sent.err().map(|error| error.into_service_error());
            if let Some(TransactWriteItemsError::TransactionCanceledException(cancelled)) = &error {
                items.extend(cancelled.cancellation_reasons().iter().map(|reason| as_json(reason.item())));
                reasons.extend(cancelled.cancellation_reasons().iter().map(|reason| json!(reason.code())));
            }
            error.map(|error| error.code().unwrap().to_owned())
        }
    };
    let attributes = items[0].clone();
    (seen(code.as_deref(), items, reasons), attributes)
}

/// Makes the processor's repair of every item that has changed, and returns how many it made.
fn run_processor(rules: &Rules, table: &Table, before: &[Value]) -> usize {
    let repaired = table.items().into_iter().filter(|item| !before.contains(item)).filter_map(|item| {
        let texts =
            [Some(&item), before.iter().find(|old| old["SK"] == item["SK"])].map(|image| image.map(Value::to_string));
        let [new, old] = texts.each_ref().map(|text| text.as_ref().map(|text| Item::parse(text).unwrap()));
        let outcome = process(
            rules,
            if old.is_some() { Op::Modify } else { Op::Insert },
            [new.as_ref(), old.as_ref()],
            NOTHING_EARLIER,
        );
        let repair = outcome.decision.unwrap().repair;
        (!repair.is_empty()).then(|| serde_json::from_str::<Value>(&repair.applied_to(new.as_ref().unwrap())).unwrap())
    });
    let repaired = Vec::from_iter(repaired);
    table.put_all(repaired.clone());
    repaired.len()
}

fn random_call() -> (&'static str, Value) {
    match fastrand::u8(..10) {
        0 | 1 => ("PutItem", random_put()),
        2 => (
            "TransactWriteItems",
            json!({ "TransactItems": [{ "Update": random_update() }, { "Put": random_put() }, { "Update": random_update() }] }),
        ),
        _ => {
            let mut update = random_update();
            update["ReturnValues"] = pick(&["NONE", "ALL_OLD", "ALL_NEW", "UPDATED_OLD", "UPDATED_NEW"]).into();
            ("UpdateItem", update)
        }
    }
}

#[tokio::test]
async fn the_tables_end_the_same_and_so_does_all_that_the_caller_sees() {
    fastrand::seed(24);
    let (rules, [plain, table]) = (Rules::parse(RULES, "rules").unwrap(), [(); 2].map(|()| Aws::embedded().table(&[])));
    let (racer, raced) = (Arc::new(Mutex::new(None::<Value>)), table.clone());
    let waiting = Arc::clone(&racer);
    let front = Stub::start(move |request| {
        if let Some(patch) = waiting.lock().unwrap().take_if(|_| !request.operation.starts_with(['G', 'D'])) {
            raced.aws.try_call("dynamodb", "UpdateItem", &patch.to_string());
        }
        raced.aws.forward(request)
    });
    let client = client(&front.url);
    let attached = RULES.parse::<typestamp::Rules>().unwrap().attach(&client, "docs");
    for round in 0..rounds(700) {
        let ((operation, request), before, left_before) =
            (random_call(), table.items(), attached.stats().left_to_stream);
        let mut patch = random_update();
        patch["Key"] = request["Key"].clone();
        let names_ours = |request: &Value| ["\"T\"", "\"G1"].iter().any(|name| request.to_string().contains(name));
        let is_raced =
            patch["Key"].is_object() && fastrand::u8(..3) == 0 && !names_ours(&patch) && !names_ours(&request);
        if is_raced {
            send_plainly(&plain, "UpdateItem", &patch);
            *racer.lock().unwrap() = Some(patch.clone());
        }
        let story = format!("round {round}: {request}\nraced: {is_raced} {patch}\nbefore: {before:?}");
        let (wanted, found) =
            (send_plainly(&plain, operation, &request), send_attached(&attached, &client, operation, &request).await);
        assert_eq!(found.0, wanted.0, "{story}");
        if request["ReturnValues"].as_str().is_some_and(|asked| asked.starts_with("UPDATED")) {
            let names = |item: &Value| item.as_object().map(|item| Vec::from_iter(item.keys().cloned()));
            assert_eq!(names(&found.1), names(&wanted.1), "{story}");
        }
        run_processor(&rules, &plain, &before);
        let (repairs, is_left) =
            (run_processor(&rules, &table, &before), attached.stats().left_to_stream > left_before);
        let digests = |table: &Table| {
            Vec::from_iter(table.items().iter().map(|item| Item::parse(&item.to_string()).unwrap().digest()))
        };
        assert!(digests(&table) == digests(&plain), "{story}\n{:?}\n{:?}", table.items(), plain.items());
        // Only a put's record shows that it has changed the type.
        let may_retype = request.to_string().contains("\"Item\"") && names_ours(&request);
        assert!(repairs == 0 || is_raced || is_left || may_retype, "the processor had to repair: {story}");
        let holds_a_writers_key =
            |item: &Value| item.to_string().contains(FOREIGN) || (item["G1PK"].is_object() != item["G1SK"].is_object());
        assert!(
            !is_left || is_raced || names_ours(&request) || before.iter().any(holds_a_writers_key),
            "left to the stream: {story}"
        );
        if fastrand::u8(..6) == 0 {
            let key = random_key();
            [&plain, &table].into_iter().for_each(|table| table.delete(&key));
        }
    }
    let stats = attached.stats();
    assert!(stats.repaired > 200 && stats.read > 100 && stats.retried > 30 && stats.left_to_stream > 5, "{stats:?}");
}
