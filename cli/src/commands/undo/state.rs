//! The folder in which an undo keeps its worklist and its progress. Users keep these: see docs/formats.md.

use std::fs;
use std::path::Path;

use anyhow::{Context as _, Result, anyhow, ensure};
use aws_sdk_dynamodb::types::TableDescription;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use typestamp_core::rules::Rules;
use typestamp_engine::backfill::Progress;
use typestamp_engine::table_checks::table_id;

use super::Args;
use crate::jobs::{DiskFolder, create_private_folder, file_name_for, read_state, replace_file};
use crate::output::note;

const VERSION: u32 = 1;
const STATE_FILE: &str = "undo-state.json";
/// How the names of all files that an undo makes begin. The last is of a file that was being replaced.
const OWN_FILES: [&str; 4] = ["spool-", "part-", "left-", ".tmp"];

/// What the worklist was made from.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Sources {
    table_id: Option<String>,
    journals: Vec<String>,
    /// With `--stream`: `Rules::repair_digest`.
    rules: Option<String>,
    since: Option<String>,
    attributes: Vec<String>,
}

impl Sources {
    pub fn new(args: &Args, table: &TableDescription, rules: Option<&Rules>) -> Self {
        Self {
            table_id: table_id(table),
            journals: args.journal.clone(),
            rules: rules.map(Rules::repair_digest),
            since: args.since.clone(),
            attributes: args.attributes.clone(),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Gathered {
    pub items: u64,
    pub parts: u32,
    pub single_writer_region: bool,
    /// Set when some of the stream that was asked for is gone.
    pub warning: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct State {
    version: u32,
    sources: Sources,
    /// `None` until the worklist is whole.
    pub gathered: Option<Gathered>,
    /// The worklist's prefix in the stack's bucket.
    pub uploaded_to: Option<String>,
    pub segments: Vec<Progress>,
}

pub struct Workspace {
    pub folder: DiskFolder,
    pub state: State,
    /// A dry run keeps nothing.
    _temporary: Option<TempDir>,
}

impl Workspace {
    pub fn open(args: &Args, sources: Sources) -> Result<Self> {
        let temporary = args.job.dry_run.then(tempfile::tempdir).transpose()?;
        let default = || file_name_for("undo", &args.job.table).into();
        let path =
            temporary.as_ref().map(|folder| folder.path().to_owned()).or(args.state.clone()).unwrap_or_else(default);
        let remedy =
            |error| anyhow!("cannot use {}: {error:#}. Delete it, or name another folder with --state", path.display());
        let resumed = resumable(&path, &sources).map_err(remedy)?;
        if resumed.is_some() {
            note!("Resuming from {}", path.display());
        }
        let state = resumed.unwrap_or(State {
            version: VERSION,
            sources,
            gathered: None,
            uploaded_to: None,
            segments: Vec::new(),
        });
        let workspace = Self { folder: DiskFolder(path), state, _temporary: temporary };
        if workspace.state.gathered.is_none() {
            workspace.remove_own_files()?;
        }
        workspace.save().map(|()| workspace)
    }

    pub fn parts(&self) -> u32 {
        self.state.gathered.as_ref().map_or(0, |gathered| gathered.parts)
    }

    pub fn save(&self) -> Result<()> {
        let path = self.folder.0.join(STATE_FILE);
        replace_file(&path, &serde_json::to_vec_pretty(&self.state)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    fn remove_own_files(&self) -> Result<()> {
        for entry in fs::read_dir(&self.folder.0)? {
            let entry = entry?;
            if OWN_FILES.iter().any(|start| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes())) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    pub fn remove(mut self) -> Result<()> {
        // So that a run which is killed here does not resume without its worklist.
        self.state.gathered = None;
        self.save()?;
        self.remove_own_files()?;
        fs::remove_file(self.folder.0.join(STATE_FILE))?;
        // It stays if the user has put something there.
        let _ = fs::remove_dir(&self.folder.0);
        Ok(())
    }
}

/// The state of an unfinished undo of these sources, if the folder has one.
fn resumable(folder: &Path, sources: &Sources) -> Result<Option<State>> {
    create_private_folder(folder)?;
    let Some(state) = read_state::<State>(&folder.join(STATE_FILE), VERSION)? else {
        let is_leftover = |entry: fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".tmp");
        ensure!(fs::read_dir(folder)?.flatten().all(is_leftover), "it holds other files");
        return Ok(None);
    };
    let state = Some(state).filter(|state| state.gathered.is_some());
    ensure!(
        state.as_ref().is_none_or(|state| state.sources == *sources),
        "it holds an unfinished undo of another table, or with another --journal, --stream, --since, --attribute or --rules"
    );
    Ok(state)
}
