//! What the function logs, and when. The rule itself is tested beside `Gathering`, with a clock of its own.

use serde_json::{Value, json};
use typestamp_tests::{DOCS, Extensions, Function, Sandbox, doc, record, total, typed};

use crate::{insert, inserts};

#[test]
fn a_busy_stream_logs_little_and_shutdown_makes_the_totals_exact() {
    for extensions in [Extensions::Accepted, Extensions::Refused, Extensions::Unanswered] {
        let sandbox = Sandbox::new(DOCS);
        let mut function = Function::start_with(&sandbox, "processor", extensions);
        let comment = typed(json!({ "PK": "WS#acme", "SK": "DOC#1#CMT#1", "EntityType": "Comment" }));
        let batch = [insert(1, json!({})), record(2, comment, Value::Null)];
        (0..300).for_each(|_| assert_eq!(function.process(&batch), None));
        assert!(function.shut_down().success());

        let log = function.process.log();
        assert_eq!(total(&function.printed(), "Records"), 600);
        assert!(log.len() <= 100 * 300, "{} bytes", log.len());
        assert_eq!(log.contains("cannot register for shutdown"), extensions != Extensions::Accepted);
    }
}

#[test]
fn the_extension_asks_for_no_events_and_lets_the_start_end() {
    for extensions in [Extensions::Accepted, Extensions::AcceptedLate] {
        let sandbox = Sandbox::new(DOCS);
        let function = Function::start_with(&sandbox, "processor", extensions);
        let next =
            || function.api.requests("GET").into_iter().find(|request| request.path.ends_with("/extension/event/next"));
        function.process.wait_until(|_| next().is_some());
        assert_eq!(next().unwrap().header("lambda-extension-identifier"), Some("7"));
        assert_eq!(function.api.requests("POST")[0].json(), json!({ "events": [] }));
    }
}

#[test]
fn an_alarms_metric_is_logged_before_the_answer_and_the_rest_once_the_stream_is_quiet() {
    let sandbox = Sandbox::new(DOCS);
    let function = Function::start(&sandbox, "processor");
    let stray = record(9, typed(json!({ "PK": "?", "SK": "?" })), Value::Null);
    (0..10).for_each(|_| assert_eq!(function.process(&inserts(1)), None));
    assert_eq!(function.process(&[stray]), None);
    assert_eq!(total(&function.printed(), "unknown"), 1);
    function.process.wait_until(|log| log.ends_with('\n') && total(&function.printed(), "Records") == 11);
}

#[test]
fn with_writes_off_it_names_what_it_would_set_and_remove_and_shows_no_value() {
    let sandbox = Sandbox::new(DOCS).with("TYPESTAMP_WRITES", "off");
    let function = Function::start(&sandbox, "processor");
    let stale = doc(1, json!({ "status": "closed", "GSI1PK": "private", "GSI1SK": "private" }));
    assert_eq!(function.process(&[record(1, stale, Value::Null)]), None);
    let line = function.logs().into_iter().find(|line| line["entity"] == "Document").unwrap();
    assert_eq!([&line["items"], &line["attributes"]], [&json!(1), &json!("EntityType, GSI1PK, GSI1SK")]);
    assert!(!function.process.log().contains("private"));
}
