//! An attached call has the effect of a plain one, followed by the processor's repair.

use std::sync::{Arc, Mutex};

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::error::ProvideErrorMetadata as _;
use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use aws_sdk_dynamodb::operation::update_item::UpdateItemError;
use aws_sdk_dynamodb::types::{Put, TransactWriteItem, Update};
use serde_json::{Value, json};
use typestamp::Attached;
use typestamp_core::item::Item;
use typestamp_core::process::{NOTHING_EARLIER, process};
use typestamp_core::rules::Rules;
use typestamp_core::stream::Op;
use typestamp_engine::aws::questions::item_as_json;
use typestamp_tests::{Aws, Stub, Table};

use crate::random_writes::{FOREIGN, MANAGED, RULES, random_key, random_put, random_update};
use crate::{client, pick, rounds, sdk};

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
