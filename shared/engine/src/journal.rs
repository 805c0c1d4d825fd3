//! The record of repairs, from which `undo` takes them back. Users store it: see docs/formats.md.

use std::cell::Cell;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use typestamp_core::rules::Rules;
use uuid::Uuid;

use crate::retry::with_retries;
use crate::services::{Call, Folder, JournalStore};
use crate::versioned::json_line;

pub const JOURNAL_VERSION: u32 = 1;
/// In the bucket.
pub const JOURNAL_PREFIX: &str = "journal/";
/// By this a journal's files are told from others in the same folder.
pub const JOURNAL_FILE_START: &str = "journal-";

/// The first line of each of a journal's files.
#[derive(Debug, Serialize, Deserialize)]
pub struct JournalHeader {
    version: u32,
    pub table: String,
    /// Staging, production and a restored copy can share a name.
    pub table_id: Option<String>,
    /// `Rules::repair_digest`.
    pub rules: String,
    pub single_writer_region: bool,
}

impl JournalHeader {
    pub fn new(rules: &Rules, table: &str, table_id: Option<String>) -> Self {
        let single_writer_region = rules.table.single_writer_region;
        Self {
            version: JOURNAL_VERSION,
            table: table.to_owned(),
            table_id,
            rules: rules.repair_digest(),
            single_writer_region,
        }
    }

    pub fn line(&self) -> String {
        json_line(self)
    }

    /// Without an ending. No two writers get the same, so none replaces another's file.
    pub fn new_file_name() -> String {
        // Not fastrand: its seed is the time since boot, which two Lambdas that start together can share.
        format!("{JOURNAL_FILE_START}{}-{}", Timestamp::now().strftime("%Y%m%dT%H%M%SZ"), Uuid::new_v4().simple())
    }
}

/// For a folder that cannot append, as on S3: each call makes a file of its own.
pub struct FolderJournal<F> {
    folder: F,
    header: String,
    name: String,
    files: Cell<u64>,
}

impl<F> FolderJournal<F> {
    pub fn new(folder: F, header: &JournalHeader) -> Self {
        Self { folder, header: header.line(), name: JournalHeader::new_file_name(), files: Cell::new(0) }
    }
}

impl<F: Folder> JournalStore for FolderJournal<F> {
    fn append(&self, lines: String) -> Call<'_, ()> {
        let name = format!("{}-{:06}.jsonl", self.name, self.files.replace(self.files.get() + 1));
        let text = [&*self.header, &lines].concat();
        Box::pin(async move { with_retries(async || self.folder.write(&name, text.clone()).await).await })
    }
}

#[cfg(test)]
mod tests {
    use super::JournalHeader;

    #[test]
    fn two_writers_that_start_alike_name_their_files_differently() {
        let random_part = || {
            fastrand::seed(1);
            JournalHeader::new_file_name().rsplit('-').next().unwrap().to_owned()
        };
        assert_ne!(random_part(), random_part());
    }
}
