//! Folders are written out of sight, and appear only once all are whole. A run can be killed at any point, so the
//! next one clears what it left.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};

use super::folders::is_data_file;

/// No type's folder starts with a dot.
const STAGING: &str = ".unfinished";
const LOCK: &str = "lock";
const FOLDERS: &str = "folders";
/// Names the folders, one on each line, while they are moved into sight.
const MOVING: &str = "moving";

pub struct Staging {
    out: PathBuf,
    /// The system releases it however the process ends, which tells a dead run from a live one.
    _lock: File,
}

impl Staging {
    /// `out` must be new, empty, or hold only what an unfinished run left.
    pub fn begin(out: &Path) -> Result<Self> {
        fs::create_dir_all(out).with_context(|| format!("cannot create {}", out.display()))?;
        // A folder that holds anything else is refused before we write to it.
        leftovers(out)?;
        let staging = Self { out: out.to_owned(), _lock: lock(out)? };
        for path in leftovers(out)? {
            fs::remove_dir_all(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        if staging.path(MOVING).exists() {
            fs::remove_file(staging.path(MOVING))?;
        }
        fs::create_dir(staging.folders())?;
        Ok(staging)
    }

    /// Where to write the folders.
    pub fn folders(&self) -> PathBuf {
        self.path(FOLDERS)
    }

    pub fn publish(self) -> Result<()> {
        let names = names_in(&self.folders())?;
        fs::write(self.path(MOVING), names.join("\n"))?;
        for name in &names {
            let target = self.out.join(name);
            fs::rename(self.folders().join(name), &target)
                .with_context(|| format!("cannot create {}", target.display()))?;
        }
        Ok(fs::remove_file(self.path(MOVING))?)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.out.join(STAGING).join(name)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // After a failed move, the next run needs the list.
        if !self.path(MOVING).exists() {
            let _ = fs::remove_dir_all(self.out.join(STAGING));
        }
    }
}

fn lock(out: &Path) -> Result<File> {
    let staging = out.join(STAGING);
    let is_new = fs::create_dir(&staging).is_ok();
    let file = File::create(staging.join(LOCK)).with_context(|| format!("cannot write to {}", out.display()))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            bail!("another split is writing to {}; wait for it, or give another folder", out.display())
        }
        // Some network file systems have no locks.
        Err(TryLockError::Error(error)) if !is_new => {
            bail!("cannot tell whether another split is writing to {} ({error}); if not, empty it", out.display())
        }
        _ => Ok(file),
    }
}

/// The folders that an unfinished run wrote. Anything else in `out` is an error, however it is named or nested.
fn leftovers(out: &Path) -> Result<Vec<PathBuf>> {
    let staging = out.join(STAGING);
    let moving = fs::read_to_string(staging.join(MOVING)).unwrap_or_default();
    let moved: BTreeSet<_> = moving.lines().collect();
    let mut found = Vec::new();
    for name in names_in(out)? {
        let is_ours = match name.as_str() {
            STAGING => is_our_staging(&staging),
            name => moved.contains(name) && holds_only_our_files(&out.join(name)),
        };
        ensure!(is_ours, "{} is not empty; give a new or empty folder", out.display());
        found.push(if name == STAGING { staging.join(FOLDERS) } else { out.join(name) });
    }
    found.retain(|path| path.exists());
    Ok(found)
}

fn is_our_staging(staging: &Path) -> bool {
    let is_ours = |name: &String| match name.as_str() {
        LOCK => fs::metadata(staging.join(LOCK)).is_ok_and(|lock| lock.is_file() && lock.len() == 0),
        MOVING => staging.join(LOCK).exists(),
        FOLDERS => all_in(&staging.join(FOLDERS), |name| holds_only_our_files(&staging.join(FOLDERS).join(name))),
        _ => false,
    };
    all_in(staging, is_ours)
}

fn holds_only_our_files(folder: &Path) -> bool {
    all_in(folder, |name| is_data_file(name))
}

/// False for a file, and for a link, behind which anything may lie.
fn all_in(folder: &Path, holds: impl Fn(&String) -> bool) -> bool {
    !folder.is_symlink() && names_in(folder).is_ok_and(|names| names.iter().all(holds))
}

fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}
