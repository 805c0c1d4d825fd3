//! The state file of a backfill on this machine. Users keep these: see docs/formats.md.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use aws_sdk_dynamodb::types::TableDescription;
use serde::{Deserialize, Serialize};
use typestamp_core::rules::Rules;
use typestamp_engine::backfill::{BackfillOptions, Progress};
use typestamp_engine::table_facts::table_id;

use crate::jobs::{file_name_for, read_state, replace_file};
use crate::output::note;
use typestamp_core::text::printable;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct State {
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
}

pub struct StateFile {
    pub state: State,
    /// `None` in a dry run, which keeps no state.
    path: Option<PathBuf>,
    is_the_users: bool,
}

impl State {
    pub fn new(rules: &Rules, table: &TableDescription, options: BackfillOptions) -> Self {
        Self {
            version: VERSION,
            rules: rules.repair_digest(),
            table_id: table_id(table),
            journal: None,
            segments: vec![Progress::default(); options.segments as usize],
            options,
        }
    }

    fn is_finished(&self) -> bool {
        self.segments.iter().all(|segment| segment.done)
    }

    /// What lies behind the cursors was done under the stored terms, and would be skipped under others.
    fn require_same_terms(&self, wanted: &Self, segments_were_given: bool) -> Result<()> {
        let (stored, asked) = (&self.options, &wanted.options);
        ensure!(self.segments.len() == stored.segments as usize, "it is damaged");
        ensure!(stored.table == asked.table, "it is a backfill of the table {}", stored.table);
        ensure!(
            self.table_id == wanted.table_id,
            "it is of another table named {}: in another account or region, or since replaced",
            stored.table
        );
        ensure!(self.rules == wanted.rules, "it was started under other rules");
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

impl StateFile {
    /// Resumes an unfinished backfill. After a finished one, it starts anew.
    pub fn open(given: Option<&Path>, mut state: State, segments_were_given: bool) -> Result<Self> {
        let default = || (file_name_for("backfill", &state.options.table) + ".json").into();
        let path = given.map_or_else(default, Path::to_owned);
        let path = Some(path).filter(|_| !state.options.dry_run);
        if let Some(path) = &path {
            let resumable = read_state(path, VERSION).and_then(|stored: Option<State>| {
                let unfinished = stored.filter(|stored| !stored.is_finished());
                unfinished.iter().try_for_each(|stored| stored.require_same_terms(&state, segments_were_given))?;
                Ok(unfinished)
            });
            let remedy = |error| {
                anyhow::anyhow!(
                    "cannot resume from {}: {error:#}. To start over, delete it or name another with --state",
                    path.display()
                )
            };
            state = resumable.map_err(remedy)?.unwrap_or(state);
            crate::git::ignore_file(path).context("cannot keep the state file out of git")?;
        }
        let file = Self { state, path, is_the_users: given.is_some() };
        file.save().map(|()| file)
    }

    /// The one that is given, or else the one that the run began with, or else a new folder. A dry run has none.
    pub fn choose_journal(&mut self, given: Option<&str>) -> Result<Option<String>> {
        let Some(path) = &self.path else { return Ok(None) };
        // A folder for each run, so that an undo takes back that run and no earlier one.
        let new_folder = || {
            let started = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ").to_string();
            let runs = path.with_file_name(format!("{}-journal", path.file_stem().unwrap_or_default().display()));
            runs.join(started).display().to_string()
        };
        if let Some(earlier) =
            self.state.journal.as_ref().filter(|earlier| given.is_some_and(|given| given != *earlier))
        {
            note!("warning: the journal of this run so far is in {}; an undo needs that one too", printable(earlier));
        }
        self.state.journal = Some(given.map(str::to_owned).or(self.state.journal.take()).unwrap_or_else(new_folder));
        self.save()?;
        Ok(self.state.journal.clone())
    }

    pub fn save(&self) -> Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let saved = replace_file(path, &serde_json::to_vec_pretty(&self.state)?);
        saved.with_context(|| format!("cannot write {}; name another file with --state", path.display()))
    }

    pub fn close(self) -> Result<Vec<Progress>> {
        if let Some(path) = self.path.as_ref().filter(|_| !self.is_the_users && self.state.is_finished()) {
            fs::remove_file(path)?;
        }
        Ok(self.state.segments)
    }
}
