//! `typestamp explain`.

mod events;
mod routes;
mod stored;

use std::io::{BufWriter, Write as _};

use anyhow::{Context as _, Result, anyhow, ensure};
use serde::Serialize;
use serde_json::value::RawValue;
use typestamp_core::decide::{By, Decision, Finding, Repair, Unbuilt, decide};
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;
use typestamp_core::words::key_text;
use typestamp_engine::retry::through_outages;
use typestamp_engine::services::Table as _;
use typestamp_engine::table_checks::key_problem;

use crate::aws::LiveTable;
use crate::commands::{Common, Status, route_named};
use crate::item_keys::{check_key, parse_key};
use crate::output::{note, print_file, repair_text, say, write_line};
use crate::source::{FileArgs, Source};
use routes::Routing;
use stored::Stored;

/// Show each item's type, why it has it, and its repair. For a stream event, also the routes that take it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  typestamp explain events/mixed.json\n  echo '{\"PK\":\"WS#acme\",\"SK\":\"DOC#1\"}' | typestamp explain - --json\n  typestamp explain --table app --key '{\"PK\":\"WS#acme\",\"SK\":\"DOC#1\"}'"
)]
pub struct Args {
    /// Items as JSON, export lines, a scan's output, a stream event or a Workbench model; - is standard input
    #[arg(required_unless_present = "table", conflicts_with = "table")]
    file: Option<String>,
    /// Read one item of this table, and also say why it is in each index or not
    #[arg(long, value_name = "NAME", requires = "key", conflicts_with = "route")]
    table: Option<String>,
    /// That item's key, in plain JSON or DynamoDB JSON
    #[arg(long, value_name = "JSON", requires = "table")]
    key: Option<String>,
    /// Print the events that this route would send for a stream event, one on each line, and nothing else
    #[arg(long, value_name = "NAME")]
    route: Option<String>,
    #[command(flatten)]
    reading: FileArgs,
}

#[derive(Serialize)]
struct Line<'a, Set> {
    r#type: Option<&'a str>,
    by: Option<&'static str>,
    set: Set,
    remove: &'a [&'a str],
    findings: Vec<&'static str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    bad_inputs: &'a [Unbuilt<'a>],
    #[serde(flatten)]
    routing: Option<&'a Routing<'a>>,
    #[serde(flatten)]
    stored: Option<&'a Stored>,
    /// The line that it would be if the observed rules were live, where that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    observed: Option<Box<RawValue>>,
}

pub async fn run(common: &Common, args: &Args) -> Result<Status> {
    let rules = common.rules()?;
    if let Some((table, key)) = args.table.as_ref().zip(args.key.as_ref()) {
        return explain_stored(common, &rules, table, key).await;
    }
    let mut source = Source::file(args.file.as_deref().unwrap_or_default(), &args.reading, Some(&rules))?;
    if let Some(name) = &args.route {
        return print_events(&rules, name, &source);
    }
    let mut out = BufWriter::new(std::io::stdout());
    let (records, mut position) = (std::mem::take(&mut source.records), 0);
    source.each_in_order(|item| {
        let record = records.get(&position).map(String::as_str);
        position += 1;
        let live = Explained::of(&rules, item, record)?;
        let observed = rules.observed.as_deref().map(|whole| Explained::of(whole, item, record)).transpose()?;
        let observed = observed.filter(|other| other.differs_from(&live));
        if common.json {
            return Ok(writeln!(out, "{}", as_json(&live, observed.as_ref(), None)?)?);
        }
        let mut lines = in_words(&rules, item, &live.decision);
        lines.extend(live.routing.iter().flat_map(Routing::in_words).chain(observed.as_ref().map(observed_in_words)));
        Ok(lines.iter().try_for_each(|line| write_line(&mut out, line))?)
    })?;
    out.flush()?;
    Ok(Status::Fine)
}

async fn explain_stored(common: &Common, rules: &Rules, table: &str, key: &str) -> Result<Status> {
    let (key, table) = (parse_key(rules, key).context("cannot use --key")?, LiveTable::open(table, None).await?);
    key_problem(rules, &table.description).map_or(Ok(()), Err)?;
    check_key(&table.description, &key)?;
    let found = through_outages(async || table.client.get(&table.name, &key).await).await;
    let Some(json) = found.map_err(|fault| anyhow!("cannot read the item: {}", fault.in_full()))? else {
        note!(
            "{} has no item {}. It was never written, was deleted, or has expired.",
            table.name,
            key_text(&Item::parse(&key)?, rules.table.keys())
        );
        return Ok(Status::Problems);
    };
    let item = Item::parse(&json)?;
    let live = Explained::of(rules, &item, None)?;
    let observed = rules.observed.as_deref().map(|whole| Explained::of(whole, &item, None)).transpose()?;
    let observed = observed.filter(|other| other.differs_from(&live));
    let stored = Stored::examine(rules, &table, &item, &live.decision).await;
    if common.json {
        print_file(&as_json(&live, observed.as_ref(), Some(&stored))?)?;
        return Ok(Status::Fine);
    }
    let mut lines = in_words(rules, &item, &live.decision);
    lines.extend(stored.in_words().into_iter().chain(observed.as_ref().map(observed_in_words)));
    lines.iter().try_for_each(|line| say!("{line}"))?;
    Ok(Status::Fine)
}

fn print_events(rules: &Rules, name: &str, source: &Source) -> Result<Status> {
    route_named(rules, name)?;
    ensure!(!source.records.is_empty(), "--route needs a stream event, and this file has only items");
    let is_live = rules.routes.iter().any(|route| route.name.as_str() == name);
    let rules = if is_live { rules } else { rules.with_observed() };
    let position = rules.routes.iter().take_while(|route| route.name.as_str() != name).count();
    for record in source.records.values() {
        events::event_of(rules, position, record)?.iter().try_for_each(|event| print_file(event))?;
    }
    Ok(Status::Fine)
}

/// What one set of rules makes of an item.
struct Explained<'r, 'a> {
    decision: Decision<'r, 'a>,
    /// Only for an image of a stream record.
    routing: Option<Routing<'r>>,
}

impl<'r, 'a> Explained<'r, 'a> {
    fn of(rules: &'r Rules, item: &Item<'a>, record: Option<&str>) -> Result<Self> {
        let (mut decision, routing) =
            (decide(rules, item), record.map(|record| Routing::of(rules, record)).transpose()?);
        if let Some(repair) = routing.as_ref().and_then(|routing| routing.repair.clone()) {
            decision.repair = repair;
        }
        Ok(Self { decision, routing })
    }

    fn differs_from(&self, other: &Explained<'r, '_>) -> bool {
        self.decision.repair != other.decision.repair
            || self.decision.class.name() != other.decision.class.name()
            || self.routing.as_ref().map(Routing::taken) != other.routing.as_ref().map(Routing::taken)
    }
}

fn as_json(
    Explained { decision, routing }: &Explained<'_, '_>,
    observed: Option<&Explained<'_, '_>>,
    stored: Option<&Stored>,
) -> Result<String> {
    let Decision { class, repair, unbuilt, .. } = decision;
    let observed = observed.map(|outcome| as_json(outcome, None, None)).transpose()?;
    Ok(serde_json::to_string(&Line {
        r#type: class.name(),
        by: class.by.map(By::name),
        set: repair.set_as_item(),
        remove: &repair.remove,
        findings: class.findings.iter().map(Finding::name).collect(),
        bad_inputs: unbuilt,
        routing: routing.as_ref(),
        stored,
        observed: observed.map(RawValue::from_string).transpose()?,
    })?)
}

fn in_words(rules: &Rules, item: &Item<'_>, Decision { class, repair, unbuilt, .. }: &Decision<'_, '_>) -> Vec<String> {
    let why = |by| match by {
        By::Discriminator => {
            let deciding = rules.table.discriminators.iter().find(|name| item.get(name).is_some());
            format!("stored in {}", deciding.map_or("", |name| name))
        }
        By::Match => "by its match".to_owned(),
        By::Depth => "by depth".to_owned(),
    };
    let entity = class.name().zip(class.by).map_or("none".to_owned(), |(name, by)| format!("{}, {}", name, why(by)));
    let mut lines = vec![key_text(item, rules.table.keys()), format!("  type     {entity}")];
    for finding in class.findings.iter() {
        let causes = unbuilt.iter().filter(|each| each.finding == finding);
        let causes = String::from_iter(causes.map(|Unbuilt { input, key, .. }| format!(" (`{input}`, for {key})")));
        lines.push(format!("  finding  {}: {}{causes}", finding.name(), finding.meaning()));
    }
    lines.push(format!("  repair   {}", repair_or_none(repair)));
    lines
}

fn repair_or_none(repair: &Repair<'_>) -> String {
    if repair.is_empty() { "none".to_owned() } else { repair_text(repair) }
}

fn observed_in_words(Explained { decision, routing }: &Explained<'_, '_>) -> String {
    let (entity, repair) = (decision.class.name().unwrap_or("none"), repair_or_none(&decision.repair));
    let routes = routing.as_ref().map(|routing| format!(", routes {}", routing.taken()));
    format!("  observed type {entity}, repair {repair}{}", routes.unwrap_or_default())
}
