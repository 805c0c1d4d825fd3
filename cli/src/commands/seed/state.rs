//! The state of a seed on this machine: a file, and beside it a folder of unconfirmed keys. See docs/formats.md.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use aws_sdk_dynamodb::types::TableDescription;
use serde::{Deserialize, Serialize};
use typestamp_core::rules::Rules;
use typestamp_engine::job::Progress;
use typestamp_engine::seed::{SeedOptions, Unconfirmed, reopen_for_skipped_items, unconfirmed_file};
use typestamp_engine::table_facts::table_id;

use super::Args;
use crate::jobs::{DEFAULT_SEGMENTS, DiskFolder, JobState, Lock, StateFile, create_private_folder, file_name_for};
use crate::output::note;

#[derive(Serialize, Deserialize)]
pub struct SeedState {
    version: u32,
    /// `Rules::digest`.
    rules: String,
    table_id: Option<String>,
    /// The target's address.
    target: String,
    options: SeedOptions,
    pub segments: Vec<Progress>,
}

impl JobState for SeedState {
    const VERSION: u32 = 1;

    fn segments(&mut self) -> &mut Vec<Progress> {
        &mut self.segments
    }
}

impl SeedState {
    pub fn new(rules: &Rules, table: &TableDescription, options: &SeedOptions, target: String) -> Self {
        let (rules, table_id, options) = (rules.digest(), table_id(table), options.clone());
        Self { version: Self::VERSION, rules, table_id, target, options, segments: Vec::new() }
    }

    fn is_whole(&self) -> bool {
        self.segments.iter().all(|segment| segment.done && segment.counts.skipped.is_empty())
    }

    /// `None` if the scan must start over. The unconfirmed keys stay either way.
    fn resumed_as(mut self, wanted: &Self, starts_over: bool) -> Result<Option<Self>> {
        let SeedOptions { table, route, types, .. } = &self.options;
        ensure!(*route == wanted.options.route, "it is a seed of the route `{route}`; name another file with --state");
        ensure!(
            (table, &self.table_id) == (&wanted.options.table, &wanted.table_id),
            "it is a seed of another table, named {table}; name another file with --state"
        );
        if starts_over {
            return Ok(None);
        }
        // A second seeded event has no higher sequence number, so it cannot correct what the first one showed.
        ensure!(
            self.rules == wanted.rules || self.target != wanted.target,
            "it began under other rules. If the route now takes or shows anything else, empty the subscriber's copy. \
             Then give --start-over"
        );
        if (&self.target, types) != (&wanted.target, &wanted.options.types) {
            note!("Starting over, because the target or the types are not those that the seed began with.");
            return Ok(None);
        }
        self.segments.iter_mut().for_each(reopen_for_skipped_items);
        Ok(Some(self))
    }
}

/// Resumes a seed that is unfinished, or has skipped items. A dry run keeps no state, and its folder is never used.
pub async fn open(args: &Args, mut fresh: SeedState) -> Result<(StateFile<SeedState>, DiskFolder)> {
    let wanted = args.spread.segments.unwrap_or(DEFAULT_SEGMENTS);
    let usual = || PathBuf::from(file_name_for("seed", &format!("{}-{}", args.table, args.route)) + ".json");
    let path = args.state.clone().unwrap_or_else(usual);
    let folder = DiskFolder(path.with_added_extension("keys"));
    if args.dry_run {
        fresh.segments = vec![Progress::default(); wanted as usize];
        return Ok((StateFile::create(None, fresh)?, folder));
    }
    let lock = Lock::take(&path, "seed")?;
    let stored = lock.read::<SeedState>().and_then(|stored| match stored.filter(|stored| !stored.is_whole()) {
        Some(stored) => stored.resumed_as(&fresh, args.start_over),
        None => Ok(None),
    });
    let resumed = stored.with_context(|| format!("cannot resume from {}", path.display()))?;
    if resumed.is_none() {
        create_private_folder(&folder.0).with_context(|| format!("cannot write {}", folder.0.display()))?;
        fresh.segments = vec![Progress::default(); Unconfirmed::new(&folder).prepare(wanted).await? as usize];
    }
    Ok((StateFile::create(Some(lock), resumed.unwrap_or(fresh))?, folder))
}

/// Removes what no later run needs.
pub fn close(file: StateFile<SeedState>, folder: &DiskFolder, is_our_file: bool) -> Result<Vec<Progress>> {
    if !file.state.is_whole() || file.path().is_none() {
        return Ok(file.state.segments);
    }
    // A folder of this name may hold the user's files too, and then it stays.
    let ours = (0..).map(|segment| folder.0.join(unconfirmed_file(segment))).take_while(|file| file.exists());
    Vec::from_iter(ours).iter().try_for_each(fs::remove_file)?;
    if fs::read_dir(&folder.0)?.flatten().all(|entry| entry.file_name() == ".gitignore") {
        fs::remove_dir_all(&folder.0)?;
    }
    Ok(if is_our_file { file.remove()? } else { file.state }.segments)
}
