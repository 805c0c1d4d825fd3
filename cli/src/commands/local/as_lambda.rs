//! Lambda's answers to what the commands ask about the processor.

use serde_json::{Value, json};
use typestamp_core::rules::Rules;

use super::sinks::{BUCKET, stand_in_value};

pub const PATH: &str = "/2015-03-31/";
pub const PROCESSOR: &str = "local-processor";

fn arn_of(function: &str) -> String {
    format!("arn:aws:lambda:us-east-1:000000000000:function:{function}")
}

/// `asked` is the stream that the caller named. The suite's other tables have no processor.
pub fn mappings(stream: &str, asked: Option<&str>) -> Value {
    let mapping = json!({
        "UUID": "local",
        "EventSourceArn": stream,
        "FunctionArn": arn_of(PROCESSOR),
        "State": "Enabled",
        "StartingPosition": "TRIM_HORIZON",
        "FunctionResponseTypes": ["ReportBatchItemFailures"],
        "MaximumRecordAgeInSeconds": 72_000,
        "DestinationConfig": { "OnFailure": { "Destination": format!("arn:aws:s3:::{BUCKET}") } },
    });
    json!({ "EventSourceMappings": Vec::from_iter(asked.is_none_or(|asked| asked == stream).then_some(mapping)) })
}

/// Any other function is a route's target.
pub fn configuration(function: &str, rules: &Rules, table: &str) -> Value {
    let mut variables = json!({ "TYPESTAMP_TABLE": table, "TYPESTAMP_BUCKET": BUCKET });
    for route in rules.routes.iter().rev() {
        for (name, _) in route.to.address.split("${").skip(1).filter_map(|rest| rest.split_once('}')) {
            variables[name] = stand_in_value(route).into();
        }
    }
    let variables = if function == PROCESSOR { variables } else { json!({}) };
    json!({ "FunctionName": function, "FunctionArn": arn_of(function), "Environment": { "Variables": variables } })
}
