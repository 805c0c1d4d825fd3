//! What an undo leaves behind: what it set out to write, when it ran, and what it skipped. See docs/formats.md.

use std::fs::{self, File};
use std::io::{BufRead as _, BufReader, BufWriter, Write as _};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use typestamp_core::undo::{PlannedUndo, Step};
use typestamp_engine::aws::AwsClock;
use typestamp_engine::undo::SkippedItem;
use typestamp_engine::versioned::{json_line, read_versioned};

use super::spool::Spool;
use crate::jobs::{create_private_folder, replace_file};

const VERSION: u32 = 1;
const RUN_FILE: &str = "run.json";
/// It is written beside the worklist, and moves here before the first write.
pub const PLANNED_FILE: &str = "planned.jsonl";
const SKIPPED_FILE: &str = "skipped.jsonl";

#[derive(Serialize, Deserialize)]
struct Run {
    version: u32,
    table_id: Option<String>,
    /// Epoch milliseconds at AWS.
    from: i64,
    /// `None` while it may still write.
    to: Option<i64>,
}

impl Run {
    fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(RUN_FILE);
        let run = read_versioned(&fs::read_to_string(&path)?, VERSION).map_err(anyhow::Error::msg);
        run.with_context(|| format!("cannot read {}", path.display()))
    }

    fn write(&self, folder: &Path) -> Result<()> {
        Ok(replace_file(&folder.join(RUN_FILE), json_line(self).as_bytes())?)
    }
}

pub struct Record {
    folder: PathBuf,
    clock: AwsClock,
}

impl Record {
    pub fn new_name(clock: AwsClock) -> String {
        clock.now().strftime("%Y%m%dT%H%M%S%.3fZ").to_string()
    }

    /// Makes the record, or opens that of an undo which resumes.
    pub fn open(undos: &Path, name: &str, worklist: &Path, table_id: Option<String>, clock: AwsClock) -> Result<Self> {
        let folder = undos.join(name);
        let open = || {
            create_private_folder(undos)?;
            create_private_folder(&folder)?;
            if worklist.join(PLANNED_FILE).exists() {
                fs::rename(worklist.join(PLANNED_FILE), folder.join(PLANNED_FILE))?;
            }
            let from = Run::read(&folder).map_or(clock.now().as_millisecond(), |run| run.from);
            Run { version: VERSION, table_id, from, to: None }.write(&folder)
        };
        open().with_context(|| format!("cannot write {}; name another place with --state", folder.display()))?;
        Ok(Self { folder, clock })
    }

    pub fn close(&self) -> Result<()> {
        Run { to: Some(self.clock.now().as_millisecond()), ..Run::read(&self.folder)? }.write(&self.folder)
    }

    pub fn skipped_list(&self) -> Result<SkippedList> {
        Ok(SkippedList {
            path: self.folder.join(SKIPPED_FILE),
            file: BufWriter::new(tempfile::NamedTempFile::new_in(&self.folder)?),
        })
    }
}

/// It replaces the list of an earlier sitting only when it is whole.
pub struct SkippedList {
    path: PathBuf,
    file: BufWriter<tempfile::NamedTempFile>,
}

impl SkippedList {
    pub fn add(&mut self, item: &SkippedItem) -> Result<()> {
        #[derive(Serialize)]
        struct Line<'i> {
            version: u32,
            #[serde(flatten)]
            item: &'i SkippedItem,
        }
        Ok(self.file.write_all(json_line(&Line { version: VERSION, item }).as_bytes())?)
    }

    pub fn save(self) -> Result<PathBuf> {
        let file = self.file.into_inner().map_err(std::io::IntoInnerError::into_error)?;
        file.as_file().sync_data()?;
        file.persist(&self.path)?;
        Ok(self.path)
    }
}

/// Adds what each undo of this table planned, if it ran after `since`.
pub fn add_earlier_undos(undos: &Path, table_id: Option<&String>, since: Timestamp, spool: &mut Spool) -> Result<()> {
    let margin = AwsClock::PRECISION.as_millis() as i64;
    for folder in fs::read_dir(undos).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if ![RUN_FILE, PLANNED_FILE].iter().all(|name| folder.join(name).exists()) {
            continue;
        }
        let run = Run::read(&folder)?;
        let during = [run.from.saturating_sub(margin), run.to.unwrap_or(i64::MAX).saturating_add(margin)];
        if run.table_id.as_ref() == table_id && during[1] >= since.as_millisecond() {
            let path = folder.join(PLANNED_FILE);
            for line in BufReader::new(File::open(&path)?).lines() {
                let planned: PlannedUndo =
                    serde_json::from_str(&line?).with_context(|| format!("{} is damaged", path.display()))?;
                spool.add(Step::Undo(PlannedUndo { during: Some(during), ..planned }))?;
            }
        }
    }
    Ok(())
}
