use std::time::Duration;

use serde_json::json;
use typestamp_tests::{DOCS, Function, Sandbox, repository};

use crate::{FIFO, routed};

#[test]
fn a_bad_configuration_stops_the_function_with_the_reason() {
    let cases = [
        (Sandbox::new("[table]\npartition_kye = 'PK'"), "typestamp.toml:2:1"),
        (Sandbox::new(&routed("to = { sqs = '${QUEUE}' }")), "QUEUE is not set"),
        (Sandbox::new(&routed("to = { handler = 'cars' }")), "no handler is named `cars`"),
        (Sandbox::new(DOCS).with("TYPESTAMP_WRITES", "false"), "set it to `on` or `off`"),
    ];
    for (sandbox, reason) in cases {
        let mut function = Function::start(&sandbox, "processor");
        assert!(!function.process.child.wait().unwrap().success());
        assert!(
            function.logs().iter().any(|line| line["level"] == "ERROR" && line.to_string().contains(reason)),
            "{}",
            function.process.log()
        );
    }
}

#[test]
fn switched_off_it_answers_every_sample_event_without_a_call() {
    let sandbox = Sandbox::new(&routed(FIFO)).with("TYPESTAMP_WRITES", "off").with("TYPESTAMP_ROUTES", "off");
    let function = Function::start(&sandbox, "processor");
    for file in std::fs::read_dir(repository().join("events")).unwrap() {
        let payload = std::fs::read_to_string(file.unwrap().path()).unwrap();
        assert_eq!(function.invoke(payload, Duration::from_secs(60)), json!({ "batchItemFailures": [] }));
    }
    let counts = ["Records", "Silent", "WritesWithheld", "DeliveriesWithheld", "Writes", "Deliveries"]
        .map(|name| function.metric(name));
    assert_eq!(counts, [11, 2, 4, 6, 0, 0]);
    let refused = function.invoke(json!({ "detail": {} }), Duration::from_secs(60));
    assert!(refused["errorMessage"].as_str().unwrap().contains("not a DynamoDB stream event"));
}
