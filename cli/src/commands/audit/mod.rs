//! `typestamp audit`: what is in a table, what is wrong with it, and what repairing it costs. It only reads.

mod inventory;
mod keys;
mod partitions;
mod sections;
mod summary;

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use typestamp_core::decide::decide;

use crate::census::Layout;
use crate::commands::{Common, Status};
use crate::flags::at_least;
use crate::output::{print_file, print_json};
use crate::report::check_destination;
use crate::source::{Source, SourceArgs};
use inventory::Inventory;
use keys::KeyList;
use summary::Audit;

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
        check_destination(path)?;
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
    let (inventories, sample) = source.fold_sample(
        || Inventory::new(&layout),
        |inventory, item| {
            let decision = decide(&rules, item);
            inventory.add(item, &decision);
            keys.as_ref().map_or(Ok(()), |list| list.add(&rules, item, &decision))
        },
    )?;
    keys.map_or(Ok(()), KeyList::finish)?;
    let inventory = inventories.into_iter().fold(Inventory::new(&layout), Inventory::merge);
    let audit = Audit::new(name, sample, &inventory, args.prices);
    let (report, status) = (sections::report(&audit), Status::fine_if(audit.is_clean));

    match &args.html {
        Some(path) if path.as_os_str() == "-" => return Ok(print_file(&report.html()?).map(|()| status)?),
        Some(path) => {
            std::fs::write(path, report.html()?).with_context(|| format!("cannot write {}", path.display()))?
        }
        None => {}
    }
    if common.json {
        print_json(&audit)?;
    } else {
        report.print()?;
    }
    Ok(status)
}
