//! The stream function's parts: its engine, and what it prints after a batch.

use std::io::Write as _;
use std::time::{SystemTime, UNIX_EPOCH};

use aws_config::SdkConfig;

use super::environment::{Variables, variable};
use crate::aws::{DynamoDb, S3Bucket, Targets, s3_client};
use crate::batch::{Engine, Report, Services, Settings};
use crate::metrics::{Metric, Scope};
use crate::rules::{Route, Rules};
use crate::services::{Bucket, Target};

/// An engine on AWS. `local` supplies the targets that are not on AWS, or that lack an address.
pub fn assemble(
    rules: Rules,
    settings: Settings,
    table: DynamoDb,
    config: &SdkConfig,
    variables: Variables<'_>,
    local: impl Fn(&Route, Result<&str, &str>) -> Result<Box<dyn Target>, String>,
) -> Result<Engine, String> {
    let on_aws = Targets::new(config);
    let (mut targets, mut mistakes) = (Vec::new(), Vec::new());
    for route in &rules.routes {
        let target = match route.address(variables) {
            Ok(address) => {
                on_aws.make(route.to.service, address.clone()).map_or_else(|| local(route, Ok(&address)), Ok)
            }
            Err(mistake) => local(route, Err(&mistake)),
        };
        match target {
            Ok(target) => targets.push(target),
            Err(mistake) => mistakes.push(mistake),
        }
    }
    if !mistakes.is_empty() {
        return Err(mistakes.join("\n"));
    }
    let bucket = variables("TYPESTAMP_BUCKET")
        .map(|name| Box::new(S3Bucket { client: s3_client(config), name }) as Box<dyn Bucket>);
    Ok(Engine::new(rules, settings, Services { table: Box::new(table), targets, bucket }))
}

pub(super) fn announce(engine: &Engine, report: &Report) {
    let (rules, tally) = (&engine.rules, &report.tally);
    for (slot, entity) in rules.slot_names().enumerate() {
        let [withheld, paused] =
            [Metric::WritesWithheld, Metric::WritesPaused].map(|metric| tally.get(Scope::Type(slot), metric));
        if withheld > 0 {
            tracing::info!(entity, items = withheld, "would repair, but TYPESTAMP_WRITES is off");
        }
        if paused > 0 {
            tracing::warn!(
                entity,
                items = paused,
                "contested: a writer undoes each repair, so repairs pause for a minute"
            );
        }
    }
    for (position, route) in rules.routes.iter().enumerate() {
        let withheld = tally.get(Scope::Route(position), Metric::DeliveriesWithheld);
        if withheld > 0 {
            tracing::info!(route = route.name.as_str(), events = withheld, "would send, but TYPESTAMP_ROUTES is off");
        }
    }
    let namespace = format!("typestamp/{}", variable("AWS_LAMBDA_FUNCTION_NAME").unwrap_or_default());
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
    let _ = std::io::stdout().write_all(tally.embedded_metrics(rules, &namespace, now as i64).as_bytes());
}
