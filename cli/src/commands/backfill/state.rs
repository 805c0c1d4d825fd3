//! The state file of a backfill on this machine. Users keep these: see docs/formats.md.

use std::fs;
use std::io::{ErrorKind, Write as _};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use aws_sdk_dynamodb::types::TableDescription;
use serde::{Deserialize, Serialize};
use typestamp_core::rules::Rules;
use typestamp_engine::backfill::{BackfillOptions, Progress};
use typestamp_engine::versioned::read_versioned;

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
            table_id: table.table_id().or(table.table_arn()).map(str::to_owned),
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
        let is_unsafe = |letter: char| !letter.is_ascii_alphanumeric() && !"_.-".contains(letter);
        let name = state.options.table.replace(is_unsafe, "_");
        let path = given.map_or_else(|| format!("typestamp-backfill-{name}.json").into(), Path::to_owned);
        let path = Some(path).filter(|_| !state.options.dry_run);
        if let Some(path) = &path {
            let resumable = read(path).and_then(|stored| {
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
        }
        let file = Self { state, path, is_the_users: given.is_some() };
        file.save().map(|()| file)
    }

    /// By rename, so that `kill -9` leaves the old state or the new.
    pub fn save(&self) -> Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let replace = || -> Result<()> {
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
            let mut next = tempfile::NamedTempFile::new_in(folder)?;
            next.write_all(&serde_json::to_vec_pretty(&self.state)?)?;
            next.as_file().sync_data()?;
            Ok(next.persist(path).map(drop)?)
        };
        replace().with_context(|| format!("cannot write {}; name another file with --state", path.display()))
    }

    pub fn close(self) -> Result<Vec<Progress>> {
        if let Some(path) = self.path.as_ref().filter(|_| !self.is_the_users && self.state.is_finished()) {
            fs::remove_file(path)?;
        }
        Ok(self.state.segments)
    }
}

fn read(path: &Path) -> Result<Option<State>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        // As `mktemp` leaves it.
        Ok(text) if text.is_empty() => Ok(None),
        text => Ok(Some(read_versioned(text?.trim_start_matches('\u{feff}'), VERSION).map_err(anyhow::Error::msg)?)),
    }
}
