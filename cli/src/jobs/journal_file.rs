//! One run's file in a journal's folder on this machine.

use std::fs::{File, OpenOptions};
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use tokio::task::spawn_blocking;
use typestamp_engine::journal::JournalHeader;
use typestamp_engine::services::{Call, JournalStore};

use super::files::{create_private_folder, fault_at};
use crate::git;

/// The file and its folder are made at the first append.
#[derive(Clone)]
pub struct JournalFile {
    folder: PathBuf,
    header: String,
    file: Arc<Mutex<Option<File>>>,
}

impl JournalFile {
    pub fn new(folder: &Path, header: &JournalHeader) -> Self {
        Self { folder: folder.to_owned(), header: header.line(), file: Arc::default() }
    }

    fn create(&self) -> io::Result<File> {
        let path = self.folder.join(JournalHeader::new_file_name() + ".jsonl");
        if !create_private_folder(&self.folder)? {
            git::ignore_file(&path)?;
        }
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.append(true).create_new(true).open(path)?;
        file.write_all(self.header.as_bytes())?;
        // The file's name must outlive a power cut too.
        #[cfg(unix)]
        File::open(&self.folder)?.sync_all()?;
        Ok(file)
    }

    fn write(&self, lines: &str) -> io::Result<()> {
        let mut open_file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        // A file whose write has failed is not put back. It may end in half a line, and nothing must follow that.
        let mut file = open_file.take().map_or_else(|| self.create(), Ok)?;
        file.write_all(lines.as_bytes())?;
        file.sync_data()?;
        *open_file = Some(file);
        Ok(())
    }
}

impl JournalStore for JournalFile {
    fn append(&self, lines: String) -> Call<'_, ()> {
        let journal = self.clone();
        Box::pin(async move {
            // All segments share a thread, and the others go on while this one waits for the disk.
            let written = spawn_blocking(move || journal.write(&lines)).await;
            written.map_err(io::Error::other).flatten().map_err(|error| fault_at(&self.folder, &error))
        })
    }
}
