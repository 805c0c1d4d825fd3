//! `typestamp audit`: what is in a table, what is wrong with it, and what repairing it costs. It only reads.

mod census;
mod keys;
mod page;
mod partitions;
mod report;
mod sections;

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use typestamp_core::decide::decide;

use crate::commands::{Common, Status, at_least};
use crate::output::{print_json, say, table};
use crate::source::{Source, SourceArgs};
use census::{Census, Layout};
use keys::KeyList;
use report::Report;

/// Count types, findings and needed repairs, and price a backfill. Writes nothing to the table
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  typestamp audit --table app --sample 100000\n  typestamp audit s3://exports/AWSDynamoDB/01234-abcd --html audit.html"
)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// Write one self-contained page with charts to FILE, or to standard output
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    html: Option<PathBuf>,
    #[command(flatten)]
    prices: Prices,
    /// Write the key and findings of every item that has a finding or needs a repair to FILE, a JSON line each
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,
}

#[derive(clap::Args, serde::Serialize, Clone, Copy)]
#[group(id = "audit_prices")]
pub struct Prices {
    #[command(flatten)]
    #[serde(flatten)]
    units: crate::census::Prices,
    /// How often writers put an item without its stamp, for the monthly cost of stamping it again
    #[arg(long, value_name = "N", default_value = "10", value_parser = at_least::<0>)]
    wipes_per_second: f64,
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    let rules = common.rules()?;
    // Before the reading, which can take hours.
    if let Some(path) = args.html.as_ref().filter(|path| path.as_os_str() != "-") {
        page::check_destination(path)?;
    }
    if let Some(path) = &args.keys {
        ensure!(
            args.keys != args.html && path.as_os_str() != "-",
            "--keys needs a file of its own, such as keys.jsonl"
        );
        KeyList::check_destination(path)?;
    }
    let source = Source::open(&args.source).await?;
    let keys = args.keys.as_deref().map(KeyList::create).transpose()?;
    let (name, layout) = (source.name.clone(), Layout::new(&rules, source.schema.as_ref()));
    let (censuses, sample) = source.fold_sample(
        || Census::new(&layout),
        |census, item| {
            let decision = decide(&rules, item);
            census.add(&layout, item, &decision);
            keys.as_ref().map_or(Ok(()), |list| list.add(&rules, item, &decision))
        },
    )?;
    keys.map_or(Ok(()), KeyList::finish)?;
    let census = censuses.into_iter().fold(Census::new(&layout), Census::merge);
    let report = Report::new(name, sample, &layout, census, args.prices);
    let sections = sections::of(&report);
    let status = Status::fine_if(report.is_clean);

    if let Some(path) = &args.html {
        let page = page::render(&report, &sections)?;
        if path.as_os_str() == "-" {
            say!("{page}")?;
            return Ok(status);
        }
        std::fs::write(path, page).with_context(|| format!("cannot write {}", path.display()))?;
    }
    if common.json {
        print_json(&report)?;
        return Ok(status);
    }
    say!("{}", typestamp_core::text::printable(&report.headline()))?;
    for section in &sections {
        say!("\n{}\n{}", section.title, table(&section.headings, &section.rows))?;
        section.note.iter().try_for_each(|note| say!("  {note}"))?;
    }
    Ok(status)
}
