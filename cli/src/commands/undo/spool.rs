//! Brings each item's steps together, through files, so that memory holds only a thousandth of them at a time.

use std::fs::{self, OpenOptions};
use std::io::Write as _;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use typestamp_core::text::fingerprint;
use typestamp_core::undo::Step;
use typestamp_engine::versioned::json_line;

const FILES: usize = 1_024;
const BUFFER_BYTES: usize = 32 << 10;
/// Each line starts with the fingerprint of its item's key.
const ID_BYTES: usize = 32;

pub struct Spool {
    folder: PathBuf,
    buffers: Vec<String>,
    has_file: Vec<bool>,
}

impl Spool {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), buffers: vec![String::new(); FILES], has_file: vec![false; FILES] }
    }

    fn path(&self, number: usize) -> PathBuf {
        self.folder.join(format!("spool-{number}"))
    }

    pub fn add(&mut self, step: &Step) -> Result<()> {
        let id = fingerprint(&[&serde_json::to_string(step.key())?]);
        let number = usize::from_str_radix(&id[..4], 16)? % FILES;
        self.buffers[number].extend([id, json_line(step)]);
        if self.buffers[number].len() >= BUFFER_BYTES {
            let (path, lines) = (self.path(number), std::mem::take(&mut self.buffers[number]));
            let written = OpenOptions::new()
                .create(true)
                .append(true)
                .open(&path)
                .and_then(|mut file| file.write_all(lines.as_bytes()));
            written.with_context(|| {
                format!("cannot write {}; name a folder with more room with --state", path.display())
            })?;
            self.has_file[number] = true;
        }
        Ok(())
    }

    /// The items come in no order of their keys, which spreads the undo's writes over the table's partitions.
    pub fn each_item(mut self, mut visit: impl FnMut(Vec<Step>) -> Result<()>) -> Result<()> {
        for number in 0..FILES {
            let stored = if self.has_file[number] { fs::read_to_string(self.path(number))? } else { String::new() };
            let buffered = std::mem::take(&mut self.buffers[number]);
            let mut lines: Vec<_> =
                stored.lines().chain(buffered.lines()).map(|line| line.split_at(ID_BYTES)).collect();
            lines.sort_by_key(|(id, _)| *id);
            for of_one_item in lines.chunk_by(|one, next| one.0 == next.0) {
                visit(of_one_item.iter().map(|(_, json)| serde_json::from_str(json)).collect::<Result<_, _>>()?)?;
            }
            if self.has_file[number] {
                fs::remove_file(self.path(number))?;
            }
        }
        Ok(())
    }
}
