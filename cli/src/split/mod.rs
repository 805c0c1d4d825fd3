//! `typestamp split`: one folder per type, repaired, for DynamoDB's import or for a warehouse.

mod columns;
mod folders;
mod parquet;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use foldhash::HashMap;
use serde_json::json;
use typestamp::internal::{Item, Rules, decide};

use crate::command::{Common, Status};
use crate::output::{count, counted, print_json, say, table};
use crate::source::{Source, SourceArgs};
use folders::{Block, Folders, folder_name};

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
    let source = Source::open(&args.source).await?;
    fs::create_dir_all(out).with_context(|| format!("cannot create {}", out.display()))?;
    ensure!(fs::read_dir(out)?.next().is_none(), "{} is not empty; give a new or empty folder", out.display());
    // Folders appear only once they are whole.
    let staging = tempfile::Builder::new().prefix(".unfinished-").tempdir_in(out)?;
    let folders = Folders::new(staging.path());
    let workers = source.fold(Buffers::default, |buffers, item| buffers.add(&rules, &folders, item))?;
    workers.into_iter().try_for_each(|mut buffers| buffers.flush(&rules, &folders))?;
    let written = folders.finish()?;
    if args.format == Format::Parquet {
        parquet::convert(&written)?;
    }
    for entry in fs::read_dir(staging.path())?.collect::<Result<Vec<_>, _>>()? {
        fs::rename(entry.path(), out.join(entry.file_name()))?;
    }

    let counts: BTreeMap<_, _> = written.iter().map(|folder| (folder.name.as_str(), folder.items)).collect();
    let items: u64 = counts.values().sum();
    if common.json {
        print_json(&json!({ "items": items, "folders": counts }))?;
    } else {
        let rows: Vec<_> = counts.iter().map(|(name, &items)| vec![name.to_string(), count(items)]).collect();
        say!("Wrote {} to {}.\n{}", counted(items, "item"), out.display(), table(&["folder", "items"], &rows))?;
    }
    Ok(Status::Fine)
}

/// One worker's lines that are not yet written, by type. No type is the empty name, which no type has.
#[derive(Default)]
struct Buffers {
    by_type: HashMap<String, String>,
    bytes: usize,
}

impl Buffers {
    fn add(&mut self, rules: &Rules, folders: &Folders, item: &Item<'_>) -> Result<()> {
        let decision = decide(rules, item);
        let name = decision.class.name().unwrap_or_default();
        let lines = match self.by_type.get_mut(name) {
            Some(lines) => lines,
            None => self.by_type.entry(name.to_owned()).or_default(),
        };
        let before = lines.len();
        lines.push_str("{\"Item\":");
        decision.repair.write_applied(item, lines);
        lines.push_str("}\n");
        self.bytes += lines.len() - before;
        if lines.len() >= BLOCK_BYTES {
            let lines = self.by_type.remove(name).unwrap_or_default();
            self.bytes -= lines.len();
            folders.append(&folder_name(rules, name), Block::of(&lines)?)?;
        } else if self.bytes >= MAX_BUFFERED_BYTES {
            self.flush(rules, folders)?;
        }
        Ok(())
    }

    fn flush(&mut self, rules: &Rules, folders: &Folders) -> Result<()> {
        self.bytes = 0;
        self.by_type
            .drain()
            .try_for_each(|(name, lines)| folders.append(&folder_name(rules, &name), Block::of(&lines)?))
    }
}
