//! The public items, as a user's own tests would call them.

use aws_lambda_events::eventbridge::EventBridgeEvent;
use aws_lambda_events::sqs::SqsEventObj;
use serde_json::{Value, json};
use typestamp::testing::{EventBuilder, TestTable};
use typestamp::{Error, Event, Image, PermanentError, Processor, Rules, SetupErrorKind};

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
        Some("bad for now") => Err("the database is down".into()),
        _ => Ok(()),
    }
}

#[tokio::test(start_paused = true)]
async fn a_permanent_error_quarantines_the_event_and_any_other_holds_the_stream() {
    let mut table = TestTable::new(RULES.parse().unwrap(), Processor::builder().handler("orders", on_order)).unwrap();
    for state in ["bad for good", "fine"] {
        table.put(json!({ "PK": "ORDER#1", "state": state })).unwrap();
    }
    let outcome = table.process().await;
    assert_eq!((outcome.quarantined.len(), outcome.unfinished, table.events("orders").len()), (1, 0, 1));
    assert!(outcome.quarantined[0].contains("no total"), "{outcome:?}");

    table.put(json!({ "PK": "ORDER#2", "T": "Order", "state": "bad for now" })).unwrap();
    let outcome = table.process().await;
    assert_eq!((outcome.quarantined.len(), outcome.unfinished), (0, 1));
}
