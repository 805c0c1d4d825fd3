//! The record of repairs, from which `undo` takes them back. Users store it: see docs/formats.md.

mod header;
mod lines;
mod writer;

pub use header::{JOURNAL_VERSION, JournalHeader, Numbering};
pub use lines::{END, Line, sealed};
pub use writer::FolderJournal;

/// In the bucket.
pub const JOURNAL_PREFIX: &str = "journal/";
/// By this a journal's files are told from others in the same folder.
pub const JOURNAL_FILE_START: &str = "journal-";
