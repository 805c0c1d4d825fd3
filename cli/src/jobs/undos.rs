//! Where undos leave word of themselves, for later undos and for backfills.

use std::fs;
use std::path::{Path, PathBuf};

use super::files::file_name_for;

/// An undo leaves an empty file whose name starts so in each journal's folder on disk.
pub const UNDONE_MARK: &str = "undone-";

/// It holds a folder for each undo of the table, and lies beside a job's state.
pub fn undos_folder(state: &Path, table: &str) -> PathBuf {
    state.with_file_name(file_name_for("undos", table))
}

/// The names of the undos that have left word here, or in this journal.
pub fn undos_known(state: &Path, table: &str, journal: Option<&str>) -> Vec<String> {
    let names = |folder: &Path| {
        fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name().to_string_lossy().into_owned())
    };
    let folders = [undos_folder(state, table), file_name_for("undos", table).into()];
    let recorded = folders.iter().flat_map(|folder| names(folder)).filter(|name| !name.starts_with('.'));
    let marks = journal.into_iter().flat_map(|journal| names(Path::new(journal)));
    recorded.chain(marks.filter_map(|name| Some(name.strip_prefix(UNDONE_MARK)?.to_owned()))).collect()
}
