//! Connects the rules' routes to their targets.

use aws_config::SdkConfig;

use super::environment::Variables;
use crate::aws::{self, DynamoDb, S3Bucket, s3_client};
use crate::batch::Services;
use crate::handler::Handler;
use crate::rules::{Route, Rules};
use crate::services::{Bucket, Target};

/// `handler` serves each route that AWS cannot. It gets the handler's name, or why the route has no address.
pub fn connect(
    rules: &Rules,
    table: DynamoDb,
    config: &SdkConfig,
    variables: Variables<'_>,
    handler: impl Fn(Result<String, String>) -> Result<Handler, String>,
) -> Result<Services, String> {
    let target_of = |route: &Route| -> Result<Box<dyn Target>, String> {
        let address = route.address(variables);
        match address.clone().ok().and_then(|address| aws::target(config, route.to.service, address)) {
            Some(target) => Ok(target),
            None => Ok(Box::new(handler(address)?)),
        }
    };
    let (mut targets, mut mistakes) = (Vec::new(), Vec::new());
    for route in &rules.routes {
        match target_of(route) {
            Ok(target) => targets.push(target),
            Err(mistake) => mistakes.push(mistake),
        }
    }
    if !mistakes.is_empty() {
        return Err(mistakes.join("\n"));
    }
    let bucket = variables("TYPESTAMP_BUCKET")
        .map(|name| Box::new(S3Bucket { client: s3_client(config), name }) as Box<dyn Bucket>);
    Ok(Services { table: Box::new(table), targets, bucket })
}
