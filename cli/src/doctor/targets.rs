//! Checks that each route's target, and the bucket, exist.

use aws_config::SdkConfig;
use aws_sdk_sqs::types::QueueAttributeName;
use typestamp::internal::{
    Callee, Fault, Location, Route, Rules, Service, Variables, config_for, patient_answer, s3_client,
};

use super::Check;

pub async fn checks(config: &SdkConfig, rules: &Rules, home: Location<'_>, variables: Variables<'_>) -> Vec<Check> {
    let mut checks = Vec::new();
    for route in rules.routes.iter().filter(|route| route.to.service != Service::Handler) {
        checks.push(match route.address(variables) {
            Err(unset) => Check::warn("target", unset, "deploy the function with it"),
            Ok(address) => match size_limit(&config_for(config, &address), route, &address).await {
                Ok(Some(limit)) if limit < route.max_bytes => Check::warn(
                    "target",
                    format!("{address} takes {limit} bytes"),
                    format!("set max_bytes = {limit} on the route `{}`", route.name),
                ),
                Ok(_) => Check::ok("target", format!("{}: {address}", route.name)),
                // Its owner lets us send, and seldom more.
                Err(fault) if fault.is_denied() && Location::of(&address).is_in_another_account_than(home) => {
                    Check::warn(
                        "target",
                        format!("{}: {address} is in another account, which does not let us look", route.name),
                        "check with its owner that the processor's role may send to it",
                    )
                }
                Err(fault) => Check::fail(
                    "target",
                    format!("{}: cannot find {address}. {}", route.name, fault.detail),
                    fault.summary,
                ),
            },
        });
    }
    checks.push(match variables("TYPESTAMP_BUCKET") {
        None => Check::warn(
            "bucket",
            "none is named, and without one a bad record stalls its shard",
            "set TYPESTAMP_BUCKET on the function",
        ),
        Some(name) => {
            match patient_answer(Callee::Bucket, || s3_client(config).head_bucket().bucket(&name).send()).await {
                Ok(_) => Check::ok("bucket", name),
                Err(fault) => Check::fail("bucket", format!("cannot find {name}"), fault.summary),
            }
        }
    });
    checks
}

/// Fails when the target does not exist. A queue also tells its size limit.
async fn size_limit(config: &SdkConfig, route: &Route, address: &str) -> Result<Option<usize>, Fault> {
    match route.to.service {
        Service::Sqs => {
            let limit = QueueAttributeName::MaximumMessageSize;
            let request = aws_sdk_sqs::Client::new(config).get_queue_attributes().queue_url(address);
            let found = patient_answer(Callee::Queue, || request.clone().attribute_names(limit.clone()).send()).await?;
            Ok(found.attributes.and_then(|found| found.get(&limit)?.parse().ok()))
        }
        Service::Sns => {
            let request = aws_sdk_sns::Client::new(config).get_topic_attributes().topic_arn(address);
            patient_answer(Callee::Topic, || request.clone().send()).await.map(|_| None)
        }
        Service::EventBridge => {
            let request = aws_sdk_eventbridge::Client::new(config).describe_event_bus().name(address);
            patient_answer(Callee::Bus, || request.clone().send()).await.map(|_| None)
        }
        Service::Lambda => {
            let request = aws_sdk_lambda::Client::new(config).get_function_configuration().function_name(address);
            patient_answer(Callee::Function, || request.clone().send()).await.map(|_| None)
        }
        Service::Handler => Ok(None),
    }
}
