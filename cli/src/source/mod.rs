//! Where items come from: a live table, an export or a file. Each is a set of parts that give chunks of lines.

mod chunk;
mod document;
mod export;
mod file;
mod form;
mod line;
mod lines;
mod loose;
mod pool;
mod reading;
mod sample;
mod table;
mod table_choice;
mod workbench;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context as _, Result, ensure};
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;
use typestamp_core::schema::Schema;
use typestamp_core::words::counted;

use crate::aws::LiveTable;
use crate::flags::at_least;
use crate::output::{note, progress};
use crate::workers::{cores, on_threads};
use chunk::Chunk;
use pool::Pool;
use reading::Reading;

pub use lines::text_of;
pub use sample::Sample;
pub use table::scan;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("origin").required(true))]
pub struct SourceArgs {
    /// A DynamoDB export or a dump (a folder or s3://…), or a file of items; - is standard input
    #[arg(group = "origin")]
    source: Option<String>,
    /// Scan this live table
    #[arg(long, value_name = "NAME", group = "origin")]
    pub table: Option<String>,
    #[command(flatten)]
    file: FileArgs,
    /// Read an export on S3 although it lacks some items or attributes of the table
    #[arg(long)]
    filtered_export: bool,
    /// Stop after this many items
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    sample: Option<u64>,
    /// Read units a second that a scan may use [default: a quarter of the table's capacity, or 4000 if it has no limit]
    #[arg(long, value_name = "N", value_parser = at_least::<1>)]
    pub max_rcu: Option<f64>,
    /// Segments that are scanned side by side
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..=256))]
    pub segments: u32,
}

impl SourceArgs {
    /// For a command that lifts the requirement of the group `origin`.
    pub fn is_given(&self) -> bool {
        self.source.is_some() || self.table.is_some()
    }
}

#[derive(clap::Args, Default)]
pub struct FileArgs {
    /// The table to read, of a Workbench model or a batch-write-item request that has several
    #[arg(long, value_name = "NAME")]
    model_table: Option<String>,
}

impl FileArgs {
    fn reading(&self, rules: Option<&Rules>) -> Arc<Reading> {
        let keys = rules.into_iter().flat_map(|rules| rules.table.keys()).map(str::to_owned);
        Arc::new(Reading::new(self.model_table.clone(), keys.collect()))
    }
}

trait Portion: Send {
    fn next_chunk(&mut self) -> Result<Option<Chunk>>;
}

/// How much there is to read, for the progress bar.
enum Extent {
    Items(u64),
    Bytes { total: u64, read: Arc<AtomicU64> },
    Unknown,
}

pub struct Source {
    pub name: String,
    pub schema: Option<Schema>,
    /// Of a model or a description: the table, as `CreateTable` takes it.
    pub definition: Option<serde_json::Value>,
    pub live: Option<LiveTable>,
    pub sample: Option<u64>,
    /// Of a file with stream events: by an item's position, the record that it is an image of.
    pub records: BTreeMap<usize, String>,
    /// How many items it has, where the table or the export says so.
    item_count: Option<u64>,
    reading: Arc<Reading>,
    is_one_file: bool,
    parts: Vec<Box<dyn Portion>>,
    workers: usize,
    extent: Extent,
}

impl Source {
    /// With rules, the source must have their table's keys.
    pub async fn open(args: &SourceArgs, rules: Option<&Rules>) -> Result<Self> {
        Self::open_for(args, args.file.reading(rules), rules).await
    }

    /// For a command without rules. `keys` are those that its flags name, the partition key first.
    pub async fn open_with_keys(args: &SourceArgs, keys: Vec<String>) -> Result<Self> {
        Self::open_for(args, Arc::new(Reading::with_keys_of_flags(args.file.model_table.clone(), keys)), None).await
    }

    async fn open_for(args: &SourceArgs, reading: Arc<Reading>, rules: Option<&Rules>) -> Result<Self> {
        let source = match (&args.table, args.source.as_deref().unwrap_or_default()) {
            (Some(name), _) => Self::of_table(name, args, rules).await?,
            (None, url) if url.starts_with("s3://") => export::on_s3(url, reading, args.filtered_export).await?,
            (None, path) if export::is_export(path) => export::in_folder(path, reading).await?,
            (None, path) => Self::one_file(path, reading)?,
        };
        Ok(Self { sample: args.sample, ..source })
    }

    async fn of_table(name: &str, args: &SourceArgs, rules: Option<&Rules>) -> Result<Self> {
        let table = LiveTable::open(name, args.max_rcu).await?;
        // Before the scan, which can take hours.
        if let Some(rules) = rules {
            let found = Vec::from_iter(table.schema.keys.iter().map(String::as_str));
            let problem = rules.table.key_mismatch(&found);
            ensure!(found.contains(&rules.table.partition_key.as_str()), "{problem}; correct [table] in the rules");
        }
        note!("{}", table.rate);
        Ok(scan(&table, None, &table.reads, args.segments))
    }

    pub fn file(path: &str, args: &FileArgs, rules: Option<&Rules>) -> Result<Self> {
        Self::one_file(path, args.reading(rules))
    }

    fn one_file(path: &str, reading: Arc<Reading>) -> Result<Self> {
        let source = file::open(path, reading);
        Ok(Self { is_one_file: true, ..source.with_context(|| format!("cannot read {path}"))? })
    }

    fn new(name: &str, parts: Vec<Box<dyn Portion>>, extent: Extent) -> Self {
        let item_count = if let Extent::Items(items) = extent { Some(items) } else { None };
        Self {
            name: name.to_owned(),
            schema: None,
            sample: None,
            records: BTreeMap::new(),
            item_count,
            definition: None,
            live: None,
            reading: Arc::default(),
            is_one_file: false,
            parts,
            workers: cores(),
            extent,
        }
    }

    pub fn each_in_order(self, mut visit: impl FnMut(&Item<'_>) -> Result<()>) -> Result<()> {
        for mut part in self.parts {
            while let Some(chunk) = part.next_chunk()? {
                chunk.each(usize::MAX, &self.reading, &mut visit)?;
            }
        }
        self.reading.finish(&self.name, true)
    }

    /// Visits every item on all cores, and returns each worker's state.
    pub fn fold<S: Send>(
        mut self,
        start: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, &Item<'_>) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        Ok(self.read(start, visit)?.0)
    }

    /// Also says what part of the source was read, if `--sample` may have ended the reading early.
    pub fn fold_sample<S: Send>(
        mut self,
        start: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, &Item<'_>) -> Result<()> + Sync,
    ) -> Result<(Vec<S>, Option<Sample>)> {
        let (states, seen) = self.read(start, visit)?;
        let Some(items) = self.sample.filter(|&limit| seen >= limit) else {
            return Ok((states, self.reading.is_a_part().then_some(Sample { items: seen, of: None })));
        };
        // DynamoDB's count can be six hours old, and so below what was read.
        let of =
            self.item_count.or_else(|| self.count_on(seen)).filter(|&all| all >= seen && !self.reading.is_a_part());
        if self.is_one_file && of.is_some_and(|all| all > items) {
            note!("warning: the sample of a file is its start, so the estimates do not hold for a sorted file");
        }
        Ok((states, Some(Sample { items, of })))
    }

    /// The number of all items, by counting on after the `seen` ones. Readers run ahead of the items that they give,
    /// so the bytes read tell the size of a large source only once there are many of them.
    fn count_on(&mut self, seen: u64) -> Option<u64> {
        // A part on S3 waits for the runtime, which a thread of the runtime may not do.
        tokio::task::block_in_place(|| self.count_the_rest(seen))
    }

    fn count_the_rest(&mut self, mut seen: u64) -> Option<u64> {
        const ENOUGH_BYTES: u64 = 64 << 20;
        let Extent::Bytes { total, read } = &self.extent else { return None };
        let enough = read.load(Relaxed) + ENOUGH_BYTES;
        for mut part in self.parts.drain(..) {
            while let Some(chunk) = part.next_chunk().ok()? {
                seen += chunk.items();
                if read.load(Relaxed) >= enough {
                    return Some((seen as f64 * *total as f64 / read.load(Relaxed) as f64) as u64);
                }
            }
        }
        Some(seen)
    }

    /// Also gives the number of items in the chunks that it took. What is left stays in `parts`.
    fn read<S: Send>(
        &mut self,
        start: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, &Item<'_>) -> Result<()> + Sync,
    ) -> Result<(Vec<S>, u64)> {
        let limit = self.sample.unwrap_or(u64::MAX);
        let bar = progress(match &self.extent {
            Extent::Items(total) => Some(limit.min(*total)),
            Extent::Bytes { total, .. } => Some(*total),
            Extent::Unknown => self.sample,
        });
        // A sample takes the parts in turn, so that it does not come from one end of the table.
        let (pool, seen) = (Pool::new(std::mem::take(&mut self.parts), self.sample.is_some()), AtomicU64::new(0));
        let (extent, reading) = (&self.extent, &*self.reading);
        let work = || {
            let mut state = start();
            while let Some(chunk) = pool.next_chunk()? {
                let items = chunk.items();
                let before = seen.fetch_add(items, Relaxed);
                if before + items >= limit {
                    pool.close();
                }
                chunk.each(usize::try_from(limit.saturating_sub(before))?, reading, |item| visit(&mut state, item))?;
                bar.set_message(counted(before + items, "item"));
                bar.set_position(if let Extent::Bytes { read, .. } = extent {
                    read.load(Relaxed)
                } else {
                    before + items
                });
            }
            Ok(state)
        };
        let states = on_threads(self.workers, || work().inspect_err(|_| pool.close()))?;
        self.parts = pool.into_rest();
        let seen = seen.into_inner();
        self.reading.finish(&self.name, seen < limit || self.is_one_file).map(|()| (states, seen))
    }
}
