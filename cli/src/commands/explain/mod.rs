//! `typestamp explain`.

mod events;
mod routes;

use std::io::{BufWriter, Write as _};

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::value::RawValue;
use typestamp_core::decide::{By, Decision, Finding, Repair, Unbuilt, decide};
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;
use typestamp_core::text::printable;

use crate::commands::{Common, Status, route_named};
use crate::output::{key_text, repair_text, say};
use crate::source::{FileArgs, Source};
use routes::Routing;

/// Show each item's type, why it has it, and its repair. For a stream event, also the routes that take it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  typestamp explain events/mixed.json\n  echo '{\"PK\":\"WS#acme\",\"SK\":\"DOC#1\"}' | typestamp explain - --json"
)]
pub struct Args {
    /// Items as JSON, export lines, a scan's output, a stream event or a Workbench model; - is standard input
    file: String,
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
    /// The line that it would be if the observed rules were live, where that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    observed: Option<Box<RawValue>>,
}

pub fn run(common: &Common, args: &Args) -> Result<Status> {
    let rules = common.rules()?;
    let mut source = Source::file(&args.file, &args.reading)?;
    if let Some(name) = &args.route {
        return print_events(&rules, name, &source);
    }
    let mut out = BufWriter::new(std::io::stdout());
    let (records, mut position) = (std::mem::take(&mut source.records), 0);
    source.each_in_order(|item| {
        let record = records.get(&position).map(String::as_str);
        position += 1;
        let live = Outcome::of(&rules, item, record)?;
        let observed = rules.observed.as_deref().map(|whole| Outcome::of(whole, item, record)).transpose()?;
        let observed = observed.filter(|other| other.differs_from(&live));
        let text = match common.json {
            true => as_json(&live, observed.as_ref())?,
            false => [
                in_words(&rules, item, &live.decision),
                live.routing.as_ref().map(Routing::in_words).unwrap_or_default(),
                observed.as_ref().map(observed_in_words).unwrap_or_default(),
            ]
            .concat(),
        };
        Ok(writeln!(out, "{text}")?)
    })?;
    out.flush()?;
    Ok(Status::Fine)
}

fn print_events(rules: &Rules, name: &str, source: &Source) -> Result<Status> {
    route_named(rules, name)?;
    ensure!(!source.records.is_empty(), "--route needs a stream event, and this file has only items");
    let is_live = rules.routes.iter().any(|route| route.name.as_str() == name);
    let rules = if is_live { rules } else { rules.with_observed() };
    let position = rules.routes.iter().take_while(|route| route.name.as_str() != name).count();
    for record in source.records.values() {
        events::event_of(rules, position, record)?.iter().try_for_each(|event| say!("{event}"))?;
    }
    Ok(Status::Fine)
}

/// What one set of rules makes of an item.
struct Outcome<'r, 'a> {
    decision: Decision<'r, 'a>,
    /// Only for an image of a stream record.
    routing: Option<Routing<'r>>,
}

impl<'r, 'a> Outcome<'r, 'a> {
    fn of(rules: &'r Rules, item: &Item<'a>, record: Option<&str>) -> Result<Self> {
        let (mut decision, routing) =
            (decide(rules, item), record.map(|record| Routing::of(rules, record)).transpose()?);
        if let Some(repair) = routing.as_ref().and_then(|routing| routing.repair.clone()) {
            decision.repair = repair;
        }
        Ok(Self { decision, routing })
    }

    fn differs_from(&self, other: &Outcome<'r, '_>) -> bool {
        self.decision.repair != other.decision.repair
            || self.decision.class.name() != other.decision.class.name()
            || self.routing.as_ref().map(Routing::taken) != other.routing.as_ref().map(Routing::taken)
    }
}

fn as_json(Outcome { decision, routing }: &Outcome<'_, '_>, observed: Option<&Outcome<'_, '_>>) -> Result<String> {
    let Decision { class, repair, unbuilt, .. } = decision;
    let observed = observed.map(|outcome| as_json(outcome, None)).transpose()?;
    Ok(serde_json::to_string(&Line {
        r#type: class.name(),
        by: class.by.map(By::name),
        set: repair.set_as_item(),
        remove: &repair.remove,
        findings: class.findings.iter().map(Finding::name).collect(),
        bad_inputs: unbuilt,
        routing: routing.as_ref(),
        observed: observed.map(RawValue::from_string).transpose()?,
    })?)
}

fn in_words(rules: &Rules, item: &Item<'_>, Decision { class, repair, unbuilt, .. }: &Decision<'_, '_>) -> String {
    let why = |by| match by {
        By::Discriminator => {
            let deciding = rules.table.discriminators.iter().find(|name| item.get(name).is_some());
            format!("stored in {}", printable(deciding.map_or("", |name| name)))
        }
        By::Match => "by its match".to_owned(),
        By::Depth => "by depth".to_owned(),
    };
    let entity =
        class.name().zip(class.by).map_or("none".to_owned(), |(name, by)| format!("{}, {}", printable(name), why(by)));
    let mut text = format!("{}\n  type     {entity}", key_text(item, rules.table.keys()));
    for finding in class.findings.iter() {
        text += &format!("\n  finding  {}: {}", finding.name(), finding.meaning());
        for Unbuilt { input, key, .. } in unbuilt.iter().filter(|each| each.finding == finding) {
            text += &format!(" (`{}`, for {})", printable(input), printable(key));
        }
    }
    text + "\n  repair   " + &repair_or_none(repair)
}

fn repair_or_none(repair: &Repair<'_>) -> String {
    if repair.is_empty() { "none".to_owned() } else { repair_text(repair) }
}

fn observed_in_words(Outcome { decision, routing }: &Outcome<'_, '_>) -> String {
    let (entity, repair) = (printable(decision.class.name().unwrap_or("none")), repair_or_none(&decision.repair));
    let routes = routing.as_ref().map(|routing| format!(", routes {}", routing.taken()));
    format!("\n  observed type {entity}, repair {repair}{}", routes.unwrap_or_default())
}
