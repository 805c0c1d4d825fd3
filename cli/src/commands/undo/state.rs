//! The folder in which an undo keeps its worklist and its progress. Users keep these: see docs/formats.md.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use aws_sdk_dynamodb::types::TableDescription;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use typestamp_core::rules::Rules;
use typestamp_engine::job::Progress;
use typestamp_engine::table_facts::table_id;
use typestamp_engine::undo::UndoRules;

use super::Args;
use super::record::PLANNED_FILE;
use super::rules::GivenRules;
use crate::git;
use crate::jobs::{
    DiskFolder, JobState, Lock, StateFile, create_private_folder, file_name_for, replace_file, undos_folder,
};
use crate::output::note;

const STATE_FILE: &str = "undo-state.json";
/// How the names of all files that an undo makes begin. The last is of a file that was being replaced.
const OWN_FILES: [&str; 6] = [SPOOL_FILES, "part-", "skipped-", PLANNED_FILE, UndoRules::FILE, ".tmp"];
const SPOOL_FILES: &str = "spool-";

/// What the worklist was made from.
#[derive(Serialize, Deserialize)]
pub struct Sources {
    table_id: Option<String>,
    journals: Vec<String>,
    /// With `--stream`: the `Rules::repair_digest` of `--rules`, or nothing if none were named.
    rules: Option<String>,
    /// That of `--corrected`.
    #[serde(default)]
    corrected: Option<String>,
    /// That of the rules file at hand, if it had a say.
    #[serde(default)]
    at_hand: Option<String>,
    #[serde(default)]
    all: bool,
    since: Option<String>,
    attributes: Vec<String>,
    #[serde(default)]
    types: Vec<String>,
}

impl Sources {
    pub fn new(args: &Args, table: &TableDescription, given: &GivenRules) -> Self {
        Self {
            table_id: table_id(table),
            journals: args.journal.iter().map(|place| place.trim_end_matches('/').to_owned()).collect(),
            rules: args.stream.then(|| given.named.as_ref().map(Rules::repair_digest).unwrap_or_default()),
            corrected: given.corrected.as_ref().map(Rules::repair_digest),
            at_hand: given.at_hand.as_ref().map(Rules::repair_digest),
            all: args.all,
            since: args.since.clone(),
            attributes: args.attributes.clone(),
            types: args.types.clone(),
        }
    }

    /// The first option in which `given` differs, as the unfinished undo had it.
    /// `stream_start` is the time that its `--since` stood for.
    fn difference(&self, given: &Self, stream_start: Option<&String>) -> Option<String> {
        let as_options = |option: &str, values: &[String]| match values {
            [] => format!("no {option}"),
            _ => Vec::from_iter(values.iter().map(|value| format!("{option} {value}"))).join(" "),
        };
        let is_same_start =
            self.since == given.since || (given.since.is_some() && given.since.as_ref() == stream_start);
        if self.table_id != given.table_id {
            Some("another table".to_owned())
        } else if self.journals != given.journals {
            Some(as_options("--journal", &self.journals))
        } else if self.rules.is_some() != given.rules.is_some() {
            Some(if self.rules.is_some() { "--stream" } else { "no --stream" }.to_owned())
        } else if self.rules != given.rules && given.rules.as_ref().is_some_and(|named| !named.is_empty()) {
            Some("other --rules".to_owned())
        } else if (&self.corrected, self.all) != (&given.corrected, given.all) {
            Some("another choice of --corrected or --all".to_owned())
        } else if self.at_hand.is_some() && self.at_hand != given.at_hand {
            Some("other rules in typestamp.toml".to_owned())
        } else if !is_same_start {
            Some(as_options("--since", self.since.as_slice()))
        } else if self.types != given.types {
            Some(as_options("--type", &self.types))
        } else {
            (self.attributes != given.attributes).then(|| as_options("--attribute", &self.attributes))
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Gathered {
    pub items: u64,
    pub parts: u32,
    pub single_writer_region: bool,
    /// By this the undo sees at its end that a backfill has added to the journals.
    pub journal_bytes: Option<u64>,
    /// The `--since` that the user was told to give again.
    pub stream_start: Option<String>,
    pub warning: Option<String>,
    /// A sentence for each part of the sources that was not seen.
    #[serde(default)]
    pub gaps: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct UndoState {
    version: u32,
    sources: Sources,
    /// `None` until the worklist is whole.
    pub gathered: Option<Gathered>,
    /// The worklist's prefix in the stack's bucket.
    pub uploaded_to: Option<String>,
    /// The ARN of the state machine's last execution, which may end while nobody follows it.
    pub execution: Option<String>,
    pub segments: Vec<Progress>,
    /// The name of its record.
    #[serde(default)]
    pub record: Option<String>,
}

impl JobState for UndoState {
    const VERSION: u32 = 2;

    fn segments(&mut self) -> &mut Vec<Progress> {
        &mut self.segments
    }
}

pub struct Workspace {
    pub folder: DiskFolder,
    pub file: StateFile<UndoState>,
    /// The folder with the records of the table's undos.
    pub undos: PathBuf,
    /// A dry run keeps nothing.
    _temporary: Option<TempDir>,
}

impl Workspace {
    pub fn open(args: &Args, sources: Sources) -> Result<Self> {
        let usual = args.state.clone().unwrap_or_else(|| file_name_for("undo", &args.job.table).into());
        let undos = undos_folder(&usual, &args.job.table);
        let temporary = args.job.dry_run.then(|| beside(&usual)).transpose()?;
        let path = temporary.as_ref().map_or(usual, |folder| folder.path().join("worklist"));
        create_private_folder(&path)
            .with_context(|| format!("cannot create {}; name another folder with --state", path.display()))?;
        let lock = Lock::take(&path.join(STATE_FILE), "undo")?;

        let remedy = |error| {
            anyhow!(
                "cannot use {}: {error:#}. For a new undo, name another folder with --state, or delete this one",
                path.display()
            )
        };
        let resumed = resumable(&path, &lock, &sources).map_err(remedy)?;
        if resumed.is_some() {
            note!("Resuming from {}. Repairs from after it began are not in its worklist.", path.display());
        }
        let resumed = resumed.map(|state| migrated(state, &path)).transpose()?;
        let state = resumed.unwrap_or(UndoState {
            version: UndoState::VERSION,
            sources,
            gathered: None,
            uploaded_to: None,
            execution: None,
            segments: Vec::new(),
            record: None,
        });
        let file = StateFile::create((!args.job.dry_run).then_some(lock), state)?;
        let workspace = Self { folder: DiskFolder(path), file, undos, _temporary: temporary };
        git::ignore_folder(&workspace.folder.0)?;
        if workspace.file.state.gathered.is_none() {
            workspace.remove_files(&OWN_FILES)?;
        }
        Ok(workspace)
    }

    pub fn parts(&self) -> u32 {
        self.file.state.gathered.as_ref().map_or(0, |gathered| gathered.parts)
    }

    pub fn keep(&mut self, gathered: Gathered) -> Result<()> {
        self.file.state.gathered = Some(gathered);
        self.file.save()?;
        self.remove_files(&[SPOOL_FILES])
    }

    fn remove_files(&self, starts: &[&str]) -> Result<()> {
        for entry in fs::read_dir(&self.folder.0)? {
            let entry = entry?;
            if starts.iter().any(|start| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes())) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    pub fn remove(mut self) -> Result<()> {
        // So that a run which is killed here does not resume without its worklist.
        self.file.state.gathered = None;
        self.file.save()?;
        self.remove_files(&OWN_FILES)?;
        self.file.remove()?;
        // It stays if the user has put something there.
        if fs::read_dir(&self.folder.0)?.flatten().all(|entry| entry.file_name() == git::IGNORE_FILE) {
            let _ = fs::remove_dir_all(&self.folder.0);
        }
        Ok(())
    }
}

/// An undo of version 1 took back everything, and kept no rules.
fn migrated(mut state: UndoState, folder: &Path) -> Result<UndoState> {
    if state.version == 1 {
        replace_file(&folder.join(UndoRules::FILE), UndoRules::default().text().as_bytes())?;
        state.version = UndoState::VERSION;
    }
    Ok(state)
}

/// On the same disk as a real run's folder, and where its owner sees it if the run is killed.
fn beside(usual: &Path) -> Result<TempDir> {
    let parent = usual.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let made = tempfile::Builder::new().prefix("typestamp-undo-dry-run-").tempdir_in(parent);
    made.with_context(|| format!("cannot create a folder in {}; name another place with --state", parent.display()))
}

/// The state of an unfinished undo of these sources, if the folder has one.
fn resumable(folder: &Path, lock: &Lock, sources: &Sources) -> Result<Option<UndoState>> {
    let Some(state) = lock.read::<UndoState>()? else {
        let is_leftover = |entry: fs::DirEntry| {
            [".tmp", STATE_FILE].iter().any(|start| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes()))
                || entry.file_name() == git::IGNORE_FILE
        };
        ensure!(fs::read_dir(folder)?.flatten().all(is_leftover), "it holds other files");
        return Ok(None);
    };
    let Some(gathered) = &state.gathered else { return Ok(None) };
    match state.sources.difference(sources, gathered.stream_start.as_ref()) {
        Some(had) => bail!("it holds an unfinished undo that began with {had}; give the same options to resume it"),
        None => Ok(Some(state)),
    }
}
