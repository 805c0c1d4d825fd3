//! A job's files on this machine. They can hold item values, so only their owner may read them.

use std::fs::{self, DirBuilder};
use std::future::ready;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use typestamp_engine::retry::{Cause, Fault};
use typestamp_engine::services::{Call, Folder};

use crate::git;

/// As in `typestamp-undo-app`.
pub fn file_name_for(command: &str, table: &str) -> String {
    let is_unsafe = |letter: char| !letter.is_ascii_alphanumeric() && !"_.-".contains(letter);
    format!("typestamp-{command}-{}", table.replace(is_unsafe, "_"))
}

/// A folder that is new or empty is ours, and is kept out of git. Returns whether it was.
pub fn create_private_folder(path: &Path) -> io::Result<bool> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)?;
    let is_empty = fs::read_dir(path)?.next().is_none();
    if is_empty {
        git::ignore_folder(path)?;
    }
    Ok(is_empty)
}

/// By rename, so that `kill -9` leaves the old content or the new.
pub fn replace_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut next = tempfile::NamedTempFile::new_in(folder)?;
    next.write_all(content)?;
    next.as_file().sync_data()?;
    Ok(next.persist(path).map(drop)?)
}

pub fn fault_at(path: &Path, error: &io::Error) -> Fault {
    let fault = Fault::new(Cause::Configuration, format!("{}: {error}", path.display()));
    if error.kind() == io::ErrorKind::NotFound { fault.for_a_missing_file() } else { fault }
}

fn finished<T: 'static>(path: &Path, result: io::Result<T>) -> Call<'static, T> {
    Box::pin(ready(result.map_err(|error| fault_at(path, &error))))
}

#[derive(Clone)]
pub struct DiskFolder(pub PathBuf);

impl Folder for DiskFolder {
    fn read<'c>(&'c self, name: &'c str) -> Call<'c, String> {
        let path = self.0.join(name);
        finished(&path, fs::read_to_string(&path))
    }

    fn write<'c>(&'c self, name: &'c str, text: String) -> Call<'c, ()> {
        let path = self.0.join(name);
        finished(&path, replace_file(&path, text.as_bytes()))
    }
}
