//! Targets in another region or account.

use serde_json::json;
use typestamp_tests::{Reply, Stub};

use crate::{accept, inserts, routed, start};

#[test]
fn a_call_is_signed_for_its_targets_region() {
    let targets = [
        "sqs = 'https://sqs.eu-west-1.amazonaws.com/111/main'",
        "sns = 'arn:aws:sns:eu-west-1:111:main'",
        "eventbridge = 'arn:aws:events:eu-west-1:111:event-bus/main'",
        "lambda = 'arn:aws:lambda:eu-west-1:111:function:main'",
    ];
    for target in targets {
        let services = Stub::start(|_| Reply::error(400, "Elsewhere", ""));
        start(&routed(&format!("to = {{ {target} }}")), &services).0.process(&inserts(1));
        let calls = ["SendMessageBatch", "DescribeEventBus", "POST"].map(|name| services.requests(name)).concat();
        assert!(calls.len() == 1 && calls[0].header("authorization").unwrap().contains("/eu-west-1/"), "{calls:?}");
    }
}

#[test]
fn only_another_accounts_bus_is_used_without_a_look_at_it() {
    let buses = [
        ("arn:aws:events:us-east-1:111:event-bus/b", 1),
        ("arn:aws:events:us-east-1:000000000000:event-bus/b", 0),
        ("b", 0),
    ];
    for (bus, deliveries) in buses {
        let services = Stub::start(|request| match &*request.operation {
            "DescribeEventBus" => Reply::error(400, "AccessDeniedException", ""),
            "PutEvents" => Reply::ok(json!({ "Entries": [{ "EventId": "1" }] })),
            _ => accept(request),
        });
        let (function, _sandbox) = start(&routed(&format!("to = {{ eventbridge = '{bus}' }}")), &services);
        assert_eq!(function.process(&inserts(1)).is_none(), deliveries == 1, "{bus}");
        assert_eq!(services.requests("PutEvents").len(), deliveries, "{bus}");
    }
}
