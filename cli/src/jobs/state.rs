//! The file from which a job resumes. Only one process has it at a time.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;
use typestamp_engine::job::Progress;
use typestamp_engine::versioned::read_versioned;

use super::files::replace_file;
use crate::git;

pub trait JobState: Serialize + DeserializeOwned {
    const VERSION: u32;

    fn segments(&mut self) -> &mut Vec<Progress>;
}

/// On a file beside the state, since that is replaced at each save. The system releases it if the process is killed.
pub struct Lock {
    state: PathBuf,
    path: PathBuf,
    _file: File,
}

impl Lock {
    /// `job` is its name, for the message.
    pub fn take(state: &Path, job: &str) -> Result<Self> {
        let path = state.with_added_extension("lock");
        let cannot = || format!("cannot write {}; name another place with --state", state.display());
        [state, &path].into_iter().try_for_each(git::ignore_file).with_context(cannot)?;
        loop {
            let file = File::options().create(true).append(true).open(&path).with_context(cannot)?;
            let opened = file_id::get_file_id(&path).ok();
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    bail!("another {job} is running with {}; wait for it, or stop it", state.display())
                }
                locked => locked.with_context(cannot)?,
            }
            // The last holder may have removed the file in between, and then this lock keeps nobody out.
            if opened.is_some() && opened == file_id::get_file_id(&path).ok() {
                return Ok(Self { state: state.to_owned(), path, _file: file });
            }
        }
    }

    pub fn read<T: JobState>(&self) -> Result<Option<T>> {
        match fs::read_to_string(&self.state) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            // As `mktemp` leaves it.
            Ok(text) if text.is_empty() => Ok(None),
            text => {
                read_versioned(text?.trim_start_matches('\u{feff}'), T::VERSION).map(Some).map_err(anyhow::Error::msg)
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

pub struct StateFile<T> {
    pub state: T,
    /// `None` for a run that keeps no state.
    lock: Option<Lock>,
}

impl<T: JobState> StateFile<T> {
    pub fn create(lock: Option<Lock>, state: T) -> Result<Self> {
        let file = Self { state, lock };
        file.save().map(|()| file)
    }

    pub fn path(&self) -> Option<&Path> {
        self.lock.as_ref().map(|lock| lock.state.as_path())
    }

    pub fn save(&self) -> Result<()> {
        let Some(path) = self.path() else { return Ok(()) };
        let saved = replace_file(path, &serde_json::to_vec_pretty(&self.state)?);
        saved.with_context(|| format!("cannot write {}; name another place with --state", path.display()))
    }

    pub fn remove(self) -> Result<T> {
        self.path().map_or(Ok(()), fs::remove_file)?;
        Ok(self.state)
    }
}
