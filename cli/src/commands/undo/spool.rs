//! Brings each item's steps together, through files, so that memory holds only a few megabytes of them at a time.

use std::fs::{self, File, OpenOptions};
use std::io::{BufRead as _, BufReader, Write as _};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use typestamp_core::item::Canonical;
use typestamp_core::text::fingerprint;
use typestamp_core::undo::{Step, original_name, stand_in};
use typestamp_engine::versioned::json_line;

/// Each line starts with the fingerprint of its item's key. Two digits of it choose one of 256 piles.
const ID_BYTES: usize = 32;
const PILES: usize = 256;
const BUFFER_BYTES: usize = 32 << 10;
/// A larger pile is dealt out again, by the next two digits.
const MAX_PILE_BYTES: u64 = 8 << 20;
/// Enough for petabytes. What is too large by then is one item's.
const MAX_DEALS: usize = 4;

pub struct Spool {
    folder: PathBuf,
    /// The digits that all its ids start with.
    start: String,
    buffers: Vec<String>,
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}; name a folder with more room with --state", path.display())
}

fn path_of_value(folder: &Path, value: &Canonical) -> Option<PathBuf> {
    Some(folder.join(format!("spool-value-{}", original_name(value)?)))
}

/// The value itself, for one that [`Spool::add`] replaced by a stand-in.
pub fn original_of(folder: &Path, value: Canonical) -> Result<Canonical> {
    let Some(path) = path_of_value(folder, &value) else { return Ok(value) };
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

impl Spool {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), start: String::new(), buffers: vec![String::new(); PILES] }
    }

    fn path(&self, pile: usize) -> PathBuf {
        self.folder.join(format!("spool-{}{pile:02x}", self.start))
    }

    pub fn add(&mut self, mut step: Step) -> Result<()> {
        for value in step.values_mut() {
            let Some(short) = stand_in(value) else { continue };
            let path = path_of_value(&self.folder, &short).unwrap_or_default();
            fs::write(&path, std::mem::replace(value, short).json()).with_context(|| cannot_write(&path))?;
        }
        self.add_line(&(fingerprint(&[&serde_json::to_string(step.key())?]) + &json_line(&step)))
    }

    fn add_line(&mut self, line: &str) -> Result<()> {
        let pile = usize::from_str_radix(&line[self.start.len()..][..2], 16)?;
        self.buffers[pile] += line;
        if self.buffers[pile].len() >= BUFFER_BYTES {
            self.flush(pile)?;
        }
        Ok(())
    }

    fn flush(&mut self, pile: usize) -> Result<()> {
        let (path, lines) = (self.path(pile), std::mem::take(&mut self.buffers[pile]));
        let file = OpenOptions::new().create(true).append(true).open(&path);
        file.and_then(|mut file| file.write_all(lines.as_bytes())).with_context(|| cannot_write(&path))
    }

    /// The items come in no order of their keys, which spreads the undo's writes over the table's partitions.
    pub fn each_item(mut self, visit: &mut impl FnMut(Vec<Step>) -> Result<()>) -> Result<()> {
        for pile in 0..PILES {
            let path = self.path(pile);
            let Ok(bytes) = fs::metadata(&path).map(|file| file.len()) else {
                visit_items(&std::mem::take(&mut self.buffers[pile]), visit)?;
                continue;
            };
            self.flush(pile)?;
            if bytes > MAX_PILE_BYTES && self.start.len() < 2 * MAX_DEALS {
                let mut finer = Self { start: format!("{}{pile:02x}", self.start), ..Self::new(&self.folder) };
                BufReader::new(File::open(&path)?).lines().try_for_each(|line| finer.add_line(&(line? + "\n")))?;
                finer.each_item(visit)?;
            } else {
                visit_items(&fs::read_to_string(&path)?, visit)?;
            }
            fs::remove_file(path)?;
        }
        Ok(())
    }
}

fn visit_items(lines: &str, visit: &mut impl FnMut(Vec<Step>) -> Result<()>) -> Result<()> {
    let mut lines = Vec::from_iter(lines.lines().map(|line| line.split_at(ID_BYTES)));
    lines.sort_by_key(|(id, _)| *id);
    for of_one_item in lines.chunk_by(|one, next| one.0 == next.0) {
        visit(of_one_item.iter().map(|(_, json)| serde_json::from_str(json)).collect::<Result<_, _>>()?)?;
    }
    Ok(())
}
