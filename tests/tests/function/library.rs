//! The crate's public interface, in a program with its own loop.

use std::cell::RefCell;
use std::rc::Rc;

use serde_json::{Value, json};
use typestamp::{Event, Processor};
use typestamp_tests::{Sandbox, doc, record};

use crate::routed;

/// A processor reads its set-up from the environment, so the test runs again in a process that has one.
#[test]
fn a_processor_takes_parsed_records_and_a_handler_takes_plain_events() {
    let sandbox = Sandbox::new(&routed("to = { handler = 'all' }"));
    let sandbox = sandbox.with("TYPESTAMP_RULES", "typestamp.toml").with("TYPESTAMP_WRITES", "off");
    if std::env::var_os("IS_THE_CHILD").is_none() {
        let name = std::thread::current().name().unwrap().to_owned();
        let mut child = sandbox.command(std::env::current_exe().unwrap());
        let output = child.args(["--exact", &name]).env("IS_THE_CHILD", "1").output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        return assert!(printed.contains("1 passed"), "{printed}");
    }
    tokio::runtime::Runtime::new().unwrap().block_on(with_a_processor());
}

async fn with_a_processor() {
    let ignore = async |_: Event| Ok(());
    let twice = Processor::builder().handler("all", ignore).handler("all", ignore).build().await;
    assert!(twice.err().unwrap().to_string().contains("several handlers are named `all`"));

    let seen = Rc::new(RefCell::new(Vec::new()));
    let kept = Rc::clone(&seen);
    let keep = move |event: Event| {
        kept.borrow_mut().push(json!(event.new));
        std::future::ready(if event.sequence == "2" { Err("not now".into()) } else { Ok(()) })
    };
    let processor = Processor::builder().handler("all", keep).build().await.unwrap();
    let mut image = doc(1, json!({ "pages": 3 }));
    image["tags"] = json!({ "SS": ["a"] });
    let records =
        [record(1, image.clone(), Value::Null), record(2, doc(2, json!({})), Value::Null)].map(|mut record| {
            record["dynamodb"].as_object_mut().unwrap().remove("OldImage");
            record
        });
    let event = serde_json::from_value(json!({ "Records": records })).unwrap();
    let answer = processor.process(&event, &Default::default()).await.unwrap();
    assert_eq!(json!(answer), json!({ "batchItemFailures": [{ "itemIdentifier": "2" }] }));
    assert_eq!(seen.borrow()[0], image);
}
