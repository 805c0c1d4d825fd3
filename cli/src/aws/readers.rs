//! The functions that read a table's stream, and whether one of ours would undo what this command writes.

use anyhow::{Result, bail};
use aws_config::SdkConfig;
use aws_sdk_dynamodb::types::TableDescription;
use aws_sdk_lambda::types::EventSourceMappingConfiguration as Mapping;
use typestamp_core::rules::Rules;
use typestamp_core::text::printable;
use typestamp_engine::aws::answer_with_retries;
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
        for mapping in answer_with_retries(&LISTING_ERRORS, list).await? {
            let name = function_name(mapping.function_arn().unwrap_or_default()).to_owned();
            let is_named = named == Some(&name);
            match Deployed::read(config, &name).await {
                Ok(deployed) if is_named => readers.ours.insert(0, (mapping, deployed)),
                Ok(deployed) if deployed.variables.keys().any(|name| name.starts_with("TYPESTAMP_")) => {
                    readers.ours.push((mapping, deployed));
                }
                Ok(_) => readers.others.push(name),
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

/// What to do about a deployed processor that would write this command's changes back.
#[derive(Clone, Copy, PartialEq)]
pub enum OnConflict {
    Refuse,
    Warn,
}

fn cannot_tell(reason: &str) {
    note!("warning: cannot tell whether a deployed processor would write these changes back: {}", printable(reason));
}

/// What each of our functions on the table's stream says of itself, by name. Where that cannot be learned, it warns.
async fn descriptions(config: &SdkConfig, table: &TableDescription, named: Option<&str>) -> Vec<(String, Description)> {
    let Some(stream) = table.latest_stream_arn() else { return Vec::new() };
    let readers = Readers::of_stream(config, stream, named).await.unwrap_or_else(|fault| {
        cannot_tell(&fault.in_full());
        Readers::default()
    });
    readers.unreadable.iter().for_each(|error| cannot_tell(&format!("{error:#}")));
    if readers.ours.is_empty() && readers.unreadable.is_empty() {
        if let Some(name) = named {
            cannot_tell(&format!("{name} does not read this table's stream"));
        } else if !readers.others.is_empty() {
            let others = readers.others.join(", ");
            cannot_tell(&format!(
                "no reader of the stream ({others}) has a TYPESTAMP_ variable; if one is typestamp's, name it with --function"
            ));
        }
    }
    let mut found = Vec::new();
    for (_, function) in &readers.ours {
        match function.describe().await {
            Ok(described) => found.push((printable(&function.name).into_owned(), described)),
            Err(error) => cannot_tell(&format!("{error:#}")),
        }
    }
    found
}

/// Two sets of rules undo each other's repairs, and subscribers hear of every round.
pub async fn check_deployed_rules(
    config: &SdkConfig,
    rules: &Rules,
    table: &TableDescription,
    named: Option<&str>,
    on_conflict: OnConflict,
) -> Result<()> {
    for (name, described) in descriptions(config, table, named).await {
        if described.repairs_like(rules) {
            let inputs = Vec::from_iter(rules.template_reads()).join(", ");
            if described.writes && described.is_release_0_1_0() && !inputs.is_empty() {
                let inputs = printable(&inputs);
                note!(
                    "warning: {name} is release 0.1.0, which removes a key that is built from a boolean. If any of {inputs} is one, deploy this release first"
                );
            }
        } else if !described.writes {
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

/// A function whose writes are on repairs an item again as soon as it is undone. `rules` are said to have made the repairs.
pub async fn check_writes_are_off(
    config: &SdkConfig,
    rules: Option<&Rules>,
    table: &TableDescription,
    named: Option<&str>,
    on_conflict: OnConflict,
) -> Result<()> {
    for (name, described) in descriptions(config, table, named).await {
        if rules.is_some_and(|rules| !described.repairs_like(rules)) {
            note!("warning: {name} runs other rules than --rules. Only repairs under --rules are found in the stream");
        }
        let problem = format!("{name} has its writes on, and would write these changes back");
        match on_conflict {
            _ if !described.writes => {}
            OnConflict::Warn => note!("warning: {problem}"),
            OnConflict::Refuse => bail!("{problem}; deploy it with Writes=off first, or give --ignore-deployed"),
        }
    }
    Ok(())
}
