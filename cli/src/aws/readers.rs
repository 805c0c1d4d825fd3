//! The functions that read a table's stream, and whether one of ours would undo what this command writes.

use anyhow::{Result, bail, ensure};
use aws_config::SdkConfig;
use aws_sdk_dynamodb::types::TableDescription;
use aws_sdk_lambda::types::EventSourceMappingConfiguration as Mapping;
use typestamp_core::rules::Rules;
use typestamp_engine::aws::{Location, call_with_retries};
use typestamp_engine::function::Description;
use typestamp_engine::retry::{Fault, KnownErrors};
use typestamp_engine::targets::lambda;

use super::Deployed;
use crate::output::note;

const LISTING_ERRORS: KnownErrors =
    KnownErrors { remedy: "check that this endpoint serves Lambda, which a local table does not", ..lambda::ERRORS };

#[derive(Default)]
pub struct Readers {
    /// The one that was named comes first.
    pub ours: Vec<(Mapping, Deployed)>,
    /// Names, those of `unreadable` included.
    pub others: Vec<String>,
    /// Those of `others` that could be a processor built from the library, which needs no variable.
    pub in_doubt: Vec<String>,
    /// Why the settings of a function that may be ours could not be read.
    pub unreadable: Vec<anyhow::Error>,
}

fn function_name(arn: &str) -> &str {
    arn.split_once(":function:").map_or(arn, |(_, name)| name)
}

impl Readers {
    /// A function is ours if it is `named`, or has a `TYPESTAMP_` variable. No other is ever invoked.
    pub async fn of_stream(config: &SdkConfig, stream: &str, named: Option<&str>) -> Result<Self, Fault> {
        let listing = aws_sdk_lambda::Client::new(config).list_event_source_mappings().event_source_arn(stream);
        let list = || listing.clone().into_paginator().items().send().try_collect();
        let (named, mut readers) = (named.map(function_name), Self::default());
        for mapping in call_with_retries(&LISTING_ERRORS, list).await? {
            let name = function_name(mapping.function_arn().unwrap_or_default()).to_owned();
            let is_named = named == Some(&name);
            match Deployed::read(config, &name).await {
                Ok(deployed) if is_named => readers.ours.insert(0, (mapping, deployed)),
                Ok(deployed) if deployed.variables.keys().any(|name| name.starts_with("TYPESTAMP_")) => {
                    readers.ours.push((mapping, deployed));
                }
                Ok(deployed) => {
                    readers.in_doubt.extend(deployed.may_be_rust.then(|| name.clone()));
                    readers.others.push(name);
                }
                Err(error) => {
                    readers.others.push(name);
                    if is_named || named.is_none() {
                        readers.unreadable.push(error);
                    }
                }
            }
        }
        Ok(readers)
    }
}

/// The functions that still read an earlier stream of the table. A stream that is switched off and on gets a new ARN.
pub async fn readers_of_earlier_streams(config: &SdkConfig, stream: &str) -> Result<Vec<String>, Fault> {
    let listing = aws_sdk_lambda::Client::new(config).list_event_source_mappings();
    let list = || listing.clone().into_paginator().items().send().try_collect();
    let of_the_table = stream.rsplit_once('/').map_or(stream, |(start, _)| start);
    let is_earlier =
        |source: &str| source != stream && source.rsplit_once('/').is_some_and(|(start, _)| start == of_the_table);
    let mappings = call_with_retries(&LISTING_ERRORS, list).await?;
    let stale = mappings.iter().filter(|mapping| mapping.event_source_arn().is_some_and(is_earlier));
    Ok(stale.map(|mapping| function_name(mapping.function_arn().unwrap_or_default()).to_owned()).collect())
}

/// What to do about a deployed processor that would write this command's changes back.
#[derive(Clone, Copy, PartialEq)]
pub enum OnConflict {
    Refuse,
    Warn,
}

impl OnConflict {
    /// A check that cannot be made counts as one that failed.
    pub fn cannot_tell(self, reason: &str) -> Result<()> {
        let problem = format!("cannot tell whether a deployed processor would write these changes back: {reason}");
        ensure!(self == Self::Warn, "{problem}. If you know that none would, give --ignore-deployed");
        note!("warning: {}", problem);
        Ok(())
    }
}

/// What each of our functions on the table's stream says of itself.
async fn descriptions(
    config: &SdkConfig,
    table: &TableDescription,
    named: Option<&str>,
    on_conflict: OnConflict,
) -> Result<Vec<(Deployed, Description)>> {
    let Some(stream) = table.latest_stream_arn() else { return Ok(Vec::new()) };
    let readers = match Readers::of_stream(config, stream, named).await {
        Ok(readers) => readers,
        // A table on a local engine has no Lambda beside it.
        Err(fault) if Location::of_arn(stream).is_emulated() && !fault.is_denied() => return Ok(Vec::new()),
        Err(fault) => return on_conflict.cannot_tell(&fault.in_full()).map(|()| Vec::new()),
    };
    for error in &readers.unreadable {
        let remedy =
            if named.is_some() { "" } else { "; if that is not the processor, name the processor with --function" };
        on_conflict.cannot_tell(&format!("{error:#}{remedy}"))?;
    }
    let is_found = |name: &str| readers.ours.first().is_some_and(|(_, ours)| ours.name == function_name(name));
    if let Some(name) = named.filter(|name| !is_found(name) && readers.unreadable.is_empty()) {
        on_conflict.cannot_tell(&format!("{name} does not read this table's stream"))?;
    } else if readers.ours.is_empty() && !readers.in_doubt.is_empty() {
        let others = readers.in_doubt.join(", ");
        on_conflict.cannot_tell(&format!(
            "no reader of the stream ({others}) has a TYPESTAMP_ variable; if one is typestamp's, name it with --function"
        ))?;
    }
    let mut found = Vec::new();
    for (_, function) in &readers.ours {
        match function.describe().await {
            Ok(described) => found.push((function.clone(), described)),
            Err(error) => on_conflict.cannot_tell(&format!("{error:#}"))?,
        }
    }
    Ok(found)
}

/// Two sets of rules undo each other's repairs, and subscribers hear of every round.
pub async fn check_deployed_rules(
    config: &SdkConfig,
    rules: &Rules,
    table: &TableDescription,
    named: Option<&str>,
    on_conflict: OnConflict,
) -> Result<()> {
    for (Deployed { name, .. }, described) in descriptions(config, table, named, on_conflict).await? {
        if described.repairs_like(rules) {
            continue;
        }
        if !described.writes {
            note!("warning: {name} runs other rules. Its writes are off, but it may send events for these writes");
        } else if on_conflict == OnConflict::Warn {
            note!("warning: {name} runs other rules, and would write these changes back");
        } else {
            bail!(
                "{name} reads this table's stream with other rules, and would write these changes back; \
                 deploy these rules first, or give --ignore-deployed"
            );
        }
    }
    Ok(())
}

/// A function whose writes are on repairs an item again as soon as it is undone. Returns the functions.
pub async fn check_writes_are_off(
    config: &SdkConfig,
    table: &TableDescription,
    named: Option<&str>,
    on_conflict: OnConflict,
) -> Result<Vec<Deployed>> {
    let found = descriptions(config, table, named, on_conflict).await?;
    for (function, _) in found.iter().filter(|(_, described)| described.writes) {
        let problem = format!("{} has its writes on, and would write these changes back", function.name);
        ensure!(
            on_conflict == OnConflict::Warn,
            "{problem}; deploy it with Writes=off first, or give --ignore-deployed"
        );
        note!("warning: {problem}");
    }
    Ok(found.into_iter().map(|(function, _)| function).collect())
}
