//! `typestamp audit`: what is in a table, what is wrong with it, and what repairing it costs. It only reads.

mod index;
mod inventory;
mod keys;
mod partitions;
mod sections;
mod summary;

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use typestamp_core::decide::{Decision, decide};
use typestamp_core::item::Item;

use crate::accepted::Accepted;
use crate::aws::Processor;
use crate::census::{Effect, Layout};
use crate::commands::{Common, Status};
use crate::flags::at_least;
use crate::output::{print_file, print_json};
use crate::report::check_destination;
use crate::second_look::{RecheckArgs, SecondLook};
use crate::source::{Source, SourceArgs};
use inventory::Inventory;
use keys::KeyList;
use summary::Audit;

/// Count types, findings and needed repairs, and price a backfill. Writes nothing to the table
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  typestamp audit --table app --sample 100000\n  typestamp audit s3://exports/AWSDynamoDB/01234-abcd --html audit.html\n  typestamp audit --table app --index GSI2 --wait 2h"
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
    #[command(flatten)]
    accepted: Accepted,
    #[command(flatten)]
    recheck: RecheckArgs,
    /// Answer only whether this index may be queried
    #[arg(long, value_name = "NAME", requires = "table", conflicts_with_all = ["source", "sample", "html", "keys"])]
    index: Option<String>,
    /// Try again until it may, for at most this long, such as 2h
    #[arg(long, value_name = "SPAN", requires = "index", value_parser = crate::flags::span)]
    wait: Option<std::time::Duration>,
    /// Do not ask the deployed processor
    #[arg(long)]
    ignore_deployed: bool,
    /// The processor to ask [default: the stream's reader that has a TYPESTAMP_ variable]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["ignore_deployed", "source"])]
    function: Option<String>,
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
    if let Some(index) = &args.index {
        return index::run(common, &rules, index, &args).await;
    }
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
    let source = Source::open(&args.source, Some(&rules)).await?;
    let keys = args.keys.as_deref().map(KeyList::create).transpose()?;
    let (name, layout) = (source.name.clone(), Layout::new(&rules, source.schema.as_ref()));
    let table = source.live.clone();
    let mut second_look = None;
    if let Some(table) = &table {
        // Without an answer, an item has less time and must be seen to be right.
        let asked = Processor::of(&table.config, &table.description, args.function.as_deref());
        let processor = match (args.ignore_deployed, &args.function) {
            (true, _) => None,
            (false, Some(_)) => asked.await?,
            (false, None) => asked.await.unwrap_or_default(),
        };
        second_look = Some(SecondLook::new(table, &rules, &args.recheck, processor.as_ref()).await);
    }
    let would_fail = |item: &Item<'_>, decision: &Decision<'_, '_>| {
        Effect::all_of(&decision.repair, item).any(|(effect, name)| !args.accepted.has(effect.into(), Some(name)))
    };
    let list = |item: &Item<'_>, decision: &Decision<'_, '_>| {
        keys.as_ref().map_or(Ok(()), |list| list.add(&rules, item, decision))
    };
    let (inventories, sample) = source.fold_sample(
        || Inventory::new(&layout),
        |inventory, item| {
            let decision = decide(&rules, item);
            if second_look.as_ref().is_some_and(|later| would_fail(item, &decision) && later.hold(item)) {
                return Ok(());
            }
            inventory.add(item, &decision);
            list(item, &decision)
        },
    )?;
    let mut inventory = inventories.into_iter().fold(Inventory::new(&layout), Inventory::merge);
    if let Some(second_look) = second_look {
        let count = |item: &Item<'_>| {
            let decision = decide(&rules, item);
            inventory.add(item, &decision);
            list(item, &decision)
        };
        second_look.finish(|item| would_fail(item, &decide(&rules, item)), count).await?;
    }
    keys.map_or(Ok(()), KeyList::finish)?;
    let audit = Audit::new(name, sample, &inventory, args.prices, &args.accepted);
    let (report, status) = (sections::report(&audit), Status::fine_if(audit.verdict.fails.is_empty()));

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
