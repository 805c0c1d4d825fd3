//! The public items, as a user's own tests would call them.

use std::collections::HashMap;

use aws_lambda_events::eventbridge::EventBridgeEvent;
use aws_lambda_events::sqs::SqsEventObj;
use serde_json::{Value, json};
use typestamp::testing::{EventBuilder, TestTable};
use typestamp::{Error, Event, Image, ItemErrorKind, PermanentError, Processor, Rules, SetupErrorKind};

const RULES: &str = r#"
    table = { partition_key = "PK", type_field = "T" }
    types.Order.match = { PK = "ORDER#{id}" }
    routes = [{ name = "orders", to = { handler = "orders" } }]
"#;

#[test]
fn an_event_fits_in_the_envelopes_of_sqs_and_eventbridge() {
    let order = |total: u8| -> Image { serde_dynamo::to_item(json!({ "total": total })).unwrap() };
    let event = EventBuilder::modify("Order", order(1), order(2)).key("PK", "ORDER#1").build();
    let message = serde_json::to_value(&event).unwrap();
    let queued = json!({ "Records": [{ "body": message.to_string(), "attributes": {}, "messageAttributes": {} }] });
    let queued: SqsEventObj<Event> = serde_json::from_str(&queued.to_string()).unwrap();
    let put = json!({ "detail-type": "Order.modify", "source": "typestamp", "detail": message });
    let put: EventBridgeEvent<Event> = serde_json::from_str(&put.to_string()).unwrap();
    for received in [&queued.records[0].body, &put.detail] {
        assert_eq!((received.entity.as_deref(), &received.new), (Some("Order"), &Some(order(2))));
        assert_eq!(serde_json::to_value(received).unwrap(), message);
    }
}

#[test]
fn errors_can_be_matched() {
    assert_eq!("[table]".parse::<Rules>().err().unwrap().kind(), SetupErrorKind::InvalidRules);
    let unregistered = TestTable::new(RULES.parse().unwrap(), Processor::builder());
    assert_eq!(unregistered.err().unwrap().kind(), SetupErrorKind::Handler);
}

async fn on_order(event: Event<Value>) -> Result<(), Error> {
    match event.new.unwrap_or_default()["state"].as_str() {
        Some("bad for good") => Err(PermanentError::new("no total").into()),
        Some("wrapped") => Err(anyhow::Error::from(PermanentError::new("no buyer")).into()),
        Some("asserting") => panic!("an assertion failed"),
        Some("bad for now") => Err("the database is down".into()),
        _ => Ok(()),
    }
}

#[tokio::test(start_paused = true)]
async fn a_permanent_error_quarantines_the_event_and_any_other_holds_the_stream() {
    let mut table = TestTable::new(RULES.parse().unwrap(), Processor::builder().handler("orders", on_order)).unwrap();
    for state in ["bad for good", "wrapped", "fine"] {
        table.put(json!({ "PK": "ORDER#1", "state": state })).unwrap();
    }
    let outcome = table.process().await;
    assert_eq!((outcome.quarantined.len(), outcome.unfinished, table.events("orders").len()), (2, 0, 1));
    assert!(outcome.quarantined[0].contains("no total"), "{outcome:?}");

    table.put(json!({ "PK": "ORDER#2", "T": "Order", "state": "bad for now" })).unwrap();
    let outcome = table.process().await;
    assert_eq!((outcome.quarantined.len(), outcome.unfinished), (0, 1));
    assert_eq!(outcome.errors, ["the handler failed (the database is down)"]);
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = "a handler panicked")]
async fn a_handlers_panic_fails_the_test() {
    let mut table = TestTable::new(RULES.parse().unwrap(), Processor::builder().handler("orders", on_order)).unwrap();
    table.put(json!({ "PK": "ORDER#1", "state": "asserting" })).unwrap();
    table.process().await;
}

#[tokio::test(start_paused = true)]
async fn an_image_that_a_handler_cannot_type_is_quarantined() {
    let on_any = async |event: Event| -> Result<(), Error> {
        event.typed::<HashMap<String, u8>>()?;
        Ok(())
    };
    let mut table = TestTable::new(RULES.parse().unwrap(), Processor::builder().handler("orders", on_any)).unwrap();
    table.put(json!({ "PK": "ORDER#1" })).unwrap();
    let outcome = table.process().await;
    assert_eq!((outcome.quarantined.len(), outcome.unfinished), (1, 0));
    let misfit = table.get::<HashMap<String, u8>>(json!({ "PK": "ORDER#1" }));
    assert_eq!(misfit.unwrap_err().kind(), ItemErrorKind::DoesNotFit);
}

#[tokio::test(start_paused = true)]
async fn the_brake_shows_in_the_outcome() {
    let mut table = TestTable::new(RULES.parse().unwrap(), Processor::builder().handler("orders", on_order)).unwrap();
    for round in 1..=12 {
        table.put(json!({ "PK": "ORDER#1" })).unwrap();
        assert_eq!(table.process().await.braked, u64::from(round == 12));
    }
    let mut item = table.get_item(json!({ "PK": "ORDER#1" })).unwrap().unwrap();
    let repaired = RULES.parse::<Rules>().unwrap().repair(&mut item).unwrap();
    assert!(repaired.changed && repaired.findings.is_empty() && item.contains_key("T"));
}
