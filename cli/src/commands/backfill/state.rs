//! The state file of a backfill on this machine. Users keep these: see docs/formats.md.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use aws_sdk_dynamodb::types::TableDescription;
use serde::{Deserialize, Serialize};
use typestamp_core::rules::Rules;
use typestamp_engine::backfill::BackfillOptions;
use typestamp_engine::job::Progress;
use typestamp_engine::table_facts::table_id;

use super::Args;
use crate::jobs::{JobState, Lock, StateFile, file_name_for, undos_known};
use crate::output::note;

#[derive(Serialize, Deserialize)]
pub struct BackfillState {
    version: u32,
    /// `Rules::repair_digest`.
    rules: String,
    /// Staging, production and a restored copy can share a name.
    table_id: Option<String>,
    #[serde(rename = "assignment")]
    pub options: BackfillOptions,
    pub segments: Vec<Progress>,
    /// Where its journal is, so that a resumed run adds to the same one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    journal: Option<String>,
    /// The undos that were known when it began. A later one may have taken back what lies behind the cursors.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    undos: Vec<String>,
    /// A digest of the keys, if it repairs only those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    keys: Option<String>,
}

impl BackfillState {
    pub fn new(rules: &Rules, table: &TableDescription, options: BackfillOptions, keys: Option<String>) -> Self {
        Self {
            version: Self::VERSION,
            rules: rules.repair_digest(),
            table_id: table_id(table),
            journal: None,
            undos: Vec::new(),
            keys,
            segments: vec![Progress::default(); options.segments as usize],
            options,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.segments.iter().all(|segment| segment.done)
    }

    pub fn has_journaled(&self) -> bool {
        self.journal.as_ref().is_some_and(|place| place.starts_with("s3://") || Path::new(place).exists())
    }

    fn was_undone(&self, path: &Path) -> bool {
        undos_known(path, &self.options.table, self.journal.as_deref()).iter().any(|undo| !self.undos.contains(undo))
    }

    /// What lies behind the cursors was done under the stored terms, and would be skipped under others.
    fn require_same_terms(&self, wanted: &Self, rules: &Rules, segments_were_given: bool) -> Result<()> {
        let (stored, asked) = (&self.options, &wanted.options);
        ensure!(self.segments.len() == stored.segments as usize, "it is damaged");
        ensure!(stored.table == asked.table, "it is a backfill of the table {}", stored.table);
        ensure!(
            self.table_id == wanted.table_id,
            "it is of another table named {}: in another account or region, or since replaced",
            stored.table
        );
        ensure!(rules.has_repair_digest(&self.rules), "it was started under other rules");
        ensure!(self.keys == wanted.keys, "it was started for other items; see --key and --keys");
        ensure!(stored.types == asked.types, "it was started with --type for {:?}", stored.types);
        ensure!(stored.restamp == asked.restamp, "it was started with --restamp for {:?}", stored.restamp);
        ensure!(
            stored.allow_removals == asked.allow_removals,
            "it was started with{} --allow-removals",
            if stored.allow_removals { "" } else { "out" }
        );
        ensure!(
            !segments_were_given || stored.segments == asked.segments,
            "it was started with --segments {}",
            stored.segments
        );
        Ok(())
    }
}

impl JobState for BackfillState {
    const VERSION: u32 = 1;

    fn segments(&mut self) -> &mut Vec<Progress> {
        &mut self.segments
    }
}

/// Resumes an unfinished backfill. After a finished one, or an undo, it starts anew. A dry run keeps no state.
pub fn open(args: &Args, rules: &Rules, fresh: BackfillState) -> Result<StateFile<BackfillState>> {
    if fresh.options.dry_run {
        return StateFile::create(None, fresh);
    }
    // So that one item can be repaired while a backfill of the table is unfinished.
    let job = if fresh.keys.is_some() { "keys-backfill" } else { "backfill" };
    let path = args.state.clone().unwrap_or_else(|| (file_name_for(job, &fresh.options.table) + ".json").into());
    let lock = Lock::take(&path, "backfill")?;
    let resumable = lock.read().and_then(|stored: Option<BackfillState>| {
        let unfinished = stored.filter(|stored| !stored.is_finished());
        if unfinished.as_ref().is_some_and(|stored| stored.was_undone(&path)) {
            note!("Starting over, because an undo has run since this backfill stopped.");
            return Ok(None);
        }
        let segments_were_given = args.job.spread.segments.is_some();
        unfinished.iter().try_for_each(|stored| stored.require_same_terms(&fresh, rules, segments_were_given))?;
        Ok(unfinished)
    });
    let remedy = |error| {
        anyhow!(
            "cannot resume from {}: {error:#}. To start over, delete it or name another with --state",
            path.display()
        )
    };
    let undos = undos_known(&path, &fresh.options.table, args.journal.as_deref());
    StateFile::create(Some(lock), resumable.map_err(remedy)?.unwrap_or(BackfillState { undos, ..fresh }))
}

/// The one that is given, or else the one that the run began with, or else a new folder. A dry run has none.
pub fn choose_journal(file: &mut StateFile<BackfillState>, given: Option<&str>) -> Result<Option<String>> {
    let Some(path) = file.path() else { return Ok(None) };
    // A folder for each run, so that an undo takes back that run and no earlier one.
    let started = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ").to_string();
    let runs = path.with_file_name(format!("{}-journal", path.file_stem().unwrap_or_default().display()));
    let earlier = file.state.journal.take();
    if let Some(earlier) = earlier.as_ref().filter(|earlier| given.is_some_and(|given| given != *earlier)) {
        note!("warning: the journal of this run so far is in {earlier}; an undo needs that one too");
    }
    file.state.journal =
        given.map(str::to_owned).or(earlier).or_else(|| Some(runs.join(started).display().to_string()));
    file.save()?;
    Ok(file.state.journal.clone())
}
