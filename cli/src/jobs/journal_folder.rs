//! A journal's folder on this machine.

use std::cell::Cell;
use std::io;
use std::path::{Path, PathBuf};

use tokio::task::spawn_blocking;
use typestamp_engine::journal::JOURNAL_FILE_START;
use typestamp_engine::services::{Call, Folder};

use super::files::{create_private_folder, fault_at, replace_file};
use crate::git;

/// It is made at the first write.
pub struct JournalFolder {
    path: PathBuf,
    exists: Cell<bool>,
}

impl JournalFolder {
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), exists: Cell::new(false) }
    }

    async fn store(&self, name: &str, text: String) -> io::Result<()> {
        if !self.exists.get() && !create_private_folder(&self.path)? {
            git::ignore_files_from(&self.path.join(JOURNAL_FILE_START))?;
        }
        self.exists.set(true);
        let (folder, file) = (self.path.clone(), self.path.join(name));
        // All segments share a thread, and the others go on while this one waits for the disk.
        let write = move || {
            replace_file(&file, text.as_bytes())?;
            // The file's name must outlive a power cut too.
            if cfg!(unix) { std::fs::File::open(folder)?.sync_all() } else { Ok(()) }
        };
        spawn_blocking(write).await?
    }
}

impl Folder for JournalFolder {
    fn read<'c>(&'c self, name: &'c str) -> Call<'c, String> {
        Box::pin(
            async move { std::fs::read_to_string(self.path.join(name)).map_err(|error| fault_at(&self.path, &error)) },
        )
    }

    fn write<'c>(&'c self, name: &'c str, text: String) -> Call<'c, ()> {
        Box::pin(async move { self.store(name, text).await.map_err(|error| fault_at(&self.path, &error)) })
    }
}
