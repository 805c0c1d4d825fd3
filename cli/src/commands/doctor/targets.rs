//! Checks that each route's target, and the bucket, exist.

use aws_config::SdkConfig;
use typestamp_core::rules::{Route, Rules};
use typestamp_engine::aws::{BUCKET_ERRORS, Location, call_with_retries, config_for, s3_client};
use typestamp_engine::function::Variables;
use typestamp_engine::targets::{Tooling, tooling};

use super::Check;

/// `home` is where the table is.
pub async fn checks(config: &SdkConfig, rules: &Rules, home: Location<'_>, variables: Variables<'_>) -> Vec<Check> {
    let mut checks = Vec::new();
    for route in &rules.routes {
        let Some(service) = tooling(route.to.service) else { continue };
        checks.push(match route.address(variables) {
            Ok(address) => target(config, route, service, &address, home).await,
            Err(unset) => Check::warn("target", unset, "deploy the processor with it"),
        });
    }
    checks.push(match variables("TYPESTAMP_BUCKET") {
        None => Check::warn(
            "bucket",
            "none is named, and without one a bad record stalls its shard",
            "set TYPESTAMP_BUCKET on the processor",
        ),
        Some(name) => {
            match call_with_retries(&BUCKET_ERRORS, || s3_client(config).head_bucket().bucket(&name).send()).await {
                Ok(_) => Check::ok("bucket", name),
                Err(fault) => Check::fail("bucket", format!("cannot find {name}"), fault.summary),
            }
        }
    });
    checks
}

async fn target(config: &SdkConfig, route: &Route, service: &dyn Tooling, address: &str, home: Location<'_>) -> Check {
    let name = &route.name;
    match service.check_health(&config_for(config, service.location(address)), address).await {
        Ok(Some(limit)) if limit < route.max_bytes => Check::warn(
            "target",
            format!("{address} takes {limit} bytes"),
            format!("set max_bytes = {limit} on the route `{name}`"),
        ),
        Ok(_) => Check::ok("target", format!("{name}: {address}")),
        // Its owner lets us send, and seldom more.
        Err(fault) if fault.is_denied() && service.location(address).is_in_another_account_than(home) => Check::warn(
            "target",
            format!("{name}: {address} is in another account, which does not let us look"),
            "check with its owner that the processor's role may send to it",
        ),
        Err(fault) => Check::fail("target", format!("{name}: cannot use {address}. {}", fault.detail), fault.summary),
    }
}
