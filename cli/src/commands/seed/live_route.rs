//! Finds the processor that sends a route's events. A seed is right only beside one that is live.

use anyhow::{Result, anyhow, bail, ensure};
use aws_config::SdkConfig;
use aws_sdk_dynamodb::types::TableDescription;
use typestamp_core::rules::Rules;

use super::Args;
use crate::aws::{Deployed, Readers};
use crate::commands::Common;

const REMEDY: &str = "deploy the route, name its processor with --function, or give --ignore-deployed";

pub async fn find(
    common: &Common,
    config: &SdkConfig,
    table: &TableDescription,
    args: &Args,
) -> Result<(Rules, Deployed)> {
    let mut having_it = Vec::new();
    for function in processors(config, table, args.function.as_deref()).await? {
        let rules = function.rules().await?;
        if rules.with_observed().routes.iter().any(|route| route.name.as_str() == args.route) {
            having_it.push((rules, function));
        }
    }
    ensure!(having_it.len() < 2, "several processors have a route `{}`; name one with --function", args.route);
    let Some((rules, function)) = having_it.pop() else {
        bail!("no processor of this table has a route `{}`; {REMEDY}", args.route)
    };
    let name = &function.name;
    ensure!(function.describe().await?.routes, "{name} has its routes off; deploy it with Routes=on first");
    ensure!(
        common.named_rules.is_none() || common.rules()?.digest() == rules.digest(),
        "{name} runs other rules than those of --rules; deploy these first, or leave the flag out"
    );
    Ok((rules, function))
}

async fn processors(config: &SdkConfig, table: &TableDescription, named: Option<&str>) -> Result<Vec<Deployed>> {
    let stream = table.latest_stream_arn().ok_or_else(|| anyhow!("the table has no stream; {REMEDY}"))?;
    let readers = Readers::of_stream(config, stream, named).await;
    let mut readers = readers.map_err(|fault| anyhow!("cannot find the processor: {}; {REMEDY}", fault.in_full()))?;
    let is_on = |state: Option<&str>| !state.is_some_and(|state| state.starts_with("Disabl"));
    let ours = readers.ours.into_iter().filter(|(mapping, _)| is_on(mapping.state())).map(|(_, function)| function);
    let ours =
        Vec::from_iter(ours.filter(|function| named.is_none_or(|name| name == function.name || name == function.arn)));
    match (readers.unreadable.pop(), named) {
        _ if !ours.is_empty() => Ok(ours),
        (Some(error), _) => Err(error),
        (None, Some(name)) => bail!("{name} does not read this table's stream, or its mapping is disabled; {REMEDY}"),
        (None, None) => bail!("no processor reads this table's stream, or its mapping is disabled; {REMEDY}"),
    }
}
