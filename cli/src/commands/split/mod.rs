//! `typestamp split`: one folder per type, repaired, for DynamoDB's import or for a warehouse.

mod columns;
mod folders;
mod parquet;
mod staging;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use foldhash::HashMap;
use serde_json::json;
use typestamp_core::decide::decide;
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;
use typestamp_core::words::{count, counted};

use crate::commands::{Common, Status};
use crate::output::{print_json, say};
use crate::report::print_table;
use crate::source::{Source, SourceArgs};
use folders::{Deflater, Folders, folder_name};
use staging::Staging;

const BLOCK_BYTES: usize = 512 << 10;
const MAX_BUFFERED_BYTES: usize = 4 << 20;

/// Write one folder per type, with every item as the rules want it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  typestamp split ./export --out by-type\n  typestamp split --table app --out warehouse --format parquet"
)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// A new or empty folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[arg(long, value_enum, default_value_t = Format::Json)]
    format: Format,
    /// Also make the repairs by which an item loses attributes, such as stale index keys
    #[arg(long)]
    allow_removals: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// Gzipped DynamoDB JSON lines, as in an export
    Json,
    /// One column per attribute
    Parquet,
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    let (rules, out) = (common.rules()?, &args.out);
    let source = Source::open(&args.source, Some(&rules)).await?;
    let staging = Staging::begin(out)?;
    let folders = Folders::new(staging.folders());
    let start = || Buffers { allows_removals: args.allow_removals, ..Buffers::default() };
    let workers = source.fold(start, |buffers, item| buffers.add(&rules, &folders, item))?;
    let needs_removals: u64 = workers.iter().map(|buffers| buffers.needs_removals).sum();
    workers.into_iter().try_for_each(|mut buffers| buffers.flush(&rules, &folders))?;
    let written = folders.finish()?;
    if args.format == Format::Parquet {
        parquet::convert(&written)?;
    }
    staging.publish()?;

    let counts: BTreeMap<_, _> = written.iter().map(|folder| (folder.name.as_str(), folder.items)).collect();
    let items: u64 = counts.values().sum();
    if common.json {
        print_json(&json!({ "items": items, "folders": counts, "needs_removals": needs_removals }))?;
    } else {
        let rows: Vec<_> = counts.iter().map(|(name, &items)| vec![name.to_string(), count(items)]).collect();
        say!("Wrote {} to {}.", counted(items, "item"), out.display())?;
        print_table(&["folder", "items"], rows)?;
        if needs_removals > 0 {
            say!(
                "The rules would remove values from {}. They are kept; --allow-removals drops them.",
                counted(needs_removals, "item")
            )?;
        }
    }
    Ok(Status::Fine)
}

/// One worker's lines that are not yet written, by type. No type is the empty name, which no type has.
#[derive(Default)]
struct Buffers {
    by_type: HashMap<String, String>,
    bytes: usize,
    deflater: Deflater,
    allows_removals: bool,
    needs_removals: u64,
}

impl Buffers {
    fn add(&mut self, rules: &Rules, folders: &Folders, item: &Item<'_>) -> Result<()> {
        let mut decision = decide(rules, item);
        if !self.allows_removals && !decision.repair.remove.is_empty() {
            // A backfill would leave this item alone, so it keeps every value. It still gets what it lacks.
            let touched = Vec::from_iter(decision.repair.touched().filter(|name| item.stored(name).is_some()));
            decision.spare(rules, item, &touched);
            self.needs_removals += 1;
        }
        let name = decision.class.name().unwrap_or_default();
        let lines = match self.by_type.get_mut(name) {
            Some(lines) => lines,
            None => self.by_type.entry(name.to_owned()).or_default(),
        };
        let before = lines.len();
        // By hand, so that the item's bytes are copied and not parsed again.
        lines.push_str("{\"Item\":");
        decision.repair.write_applied(item, lines);
        lines.push_str("}\n");
        self.bytes += lines.len() - before;
        if lines.len() >= BLOCK_BYTES {
            let lines = self.by_type.remove(name).unwrap_or_default();
            self.bytes -= lines.len();
            folders.append(&folder_name(rules, name), self.deflater.block(&lines)?)?;
        } else if self.bytes >= MAX_BUFFERED_BYTES {
            self.flush(rules, folders)?;
        }
        Ok(())
    }

    fn flush(&mut self, rules: &Rules, folders: &Folders) -> Result<()> {
        self.bytes = 0;
        for (name, lines) in self.by_type.drain() {
            folders.append(&folder_name(rules, &name), self.deflater.block(&lines)?)?;
        }
        Ok(())
    }
}
