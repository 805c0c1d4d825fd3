//! The output folders. No file stays open, so the number of types is not bound by file handles.
//!
//! Workers deflate blocks on their own, and the blocks are appended to make one plain gzip member, as pigz
//! does. Not every reader goes on after a first member.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io::Write as _;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context as _, Result, ensure};
use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use typestamp_core::rules::Rules;
use typestamp_core::text::fingerprint;

const MAX_TYPE_NAMES: usize = 100_000;
const UNTYPED_FOLDER: &str = "_unknown";
/// Of text. DynamoDB's import reads files side by side.
const FILE_BYTES: u32 = 1 << 30;
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
const LAST_BLOCK: [u8; 2] = [3, 0];

/// A declared name is safe as it is. Any other is escaped, so that it is one harmless folder name of its own.
pub fn folder_name(rules: &Rules, type_name: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    if type_name.is_empty() {
        return UNTYPED_FOLDER.to_owned();
    }
    if rules.type_named(type_name).is_some() {
        return type_name.to_owned();
    }
    let rest = type_name.trim_start_matches(['_', '-']);
    let lead = utf8_percent_encode(&type_name[..type_name.len() - rest.len()], NON_ALPHANUMERIC);
    let escaped = format!("{lead}{}", utf8_percent_encode(rest, ESCAPED));
    if escaped.len() > 120 { format!("{}~{}", &escaped[..80], fingerprint(&[type_name])) } else { escaped }
}

/// Whether it is named as `split` names its files, such as `0a1b2c3d-00000.json.gz`.
pub fn is_data_file(name: &str) -> bool {
    let stem = name.strip_suffix(".json.gz").or(name.strip_suffix(".parquet"));
    stem.and_then(|stem| stem.split_once('-')).is_some_and(|(hash, number)| {
        (hash.len(), number.len()) == (8, 5)
            && hash.bytes().chain(number.bytes()).all(|digit| digit.is_ascii_hexdigit())
    })
}

pub struct Block {
    deflated: Vec<u8>,
    crc: Crc,
    items: u64,
}

/// One for all of a worker's blocks. Its state is 300 KB, and a new one for each block leaves holes in the heap that
/// are never used again.
pub struct Deflater(DeflateEncoder<Vec<u8>>);

impl Default for Deflater {
    fn default() -> Self {
        Self(DeflateEncoder::new(Vec::new(), Compression::new(2)))
    }
}

impl Deflater {
    pub fn block(&mut self, lines: &str) -> Result<Block> {
        self.0.write_all(lines.as_bytes())?;
        // A flush ends on a whole byte without ending the stream.
        self.0.flush()?;
        let deflated = std::mem::take(self.0.get_mut());
        // The next block may go to another file, so it must not refer back to this one.
        self.0.reset(Vec::new())?;
        let mut crc = Crc::new();
        crc.update(lines.as_bytes());
        Ok(Block { deflated, crc, items: memchr::memchr_iter(b'\n', lines.as_bytes()).count() as u64 })
    }
}

pub struct Folder {
    pub name: String,
    pub items: u64,
    pub files: Vec<PathBuf>,
    /// Of the last file, while it is unfinished.
    open: Option<Crc>,
}

pub struct Folders {
    root: PathBuf,
    by_name: Mutex<BTreeMap<String, Folder>>,
}

impl Folders {
    pub fn new(root: PathBuf) -> Self {
        Self { root, by_name: Mutex::default() }
    }

    pub fn append(&self, name: &str, block: Block) -> Result<()> {
        let mut by_name = self.by_name.lock().unwrap_or_else(PoisonError::into_inner);
        let is_a_new_name = name != UNTYPED_FOLDER && !by_name.contains_key(name);
        let names = by_name.len() - usize::from(by_name.contains_key(UNTYPED_FOLDER));
        ensure!(
            !is_a_new_name || names < MAX_TYPE_NAMES,
            "there are over 100,000 type names; check that the discriminator is the type attribute"
        );
        let new = || Folder { name: name.to_owned(), items: 0, files: Vec::new(), open: None };
        let folder = by_name.entry(name.to_owned()).or_insert_with(new);
        if folder.open.is_none() {
            fs::create_dir_all(self.root.join(name))?;
            // Where the file system ignores case, two types can share a folder, but not a file.
            let file = format!("{}-{:05}.json.gz", &fingerprint(&[name])[..8], folder.files.len());
            folder.files.push(self.root.join(name).join(file));
            folder.write(&GZIP_HEADER)?;
        }
        folder.write(&block.deflated)?;
        folder.items += block.items;
        let crc = folder.open.get_or_insert_default();
        crc.combine(&block.crc);
        if crc.amount() >= FILE_BYTES { folder.close() } else { Ok(()) }
    }

    pub fn finish(self) -> Result<Vec<Folder>> {
        let folders = self.by_name.into_inner().unwrap_or_else(PoisonError::into_inner).into_values();
        folders.map(|mut folder| folder.close().map(|()| folder)).collect()
    }
}

impl Folder {
    fn write(&self, bytes: &[u8]) -> Result<()> {
        let path = self.files.last().context("no file is open")?;
        let written =
            OpenOptions::new().create(true).append(true).open(path).and_then(|mut file| file.write_all(bytes));
        written.with_context(|| format!("cannot write {}", path.display()))
    }

    fn close(&mut self) -> Result<()> {
        let Some(crc) = self.open.take() else { return Ok(()) };
        self.write(&[&LAST_BLOCK[..], &crc.sum().to_le_bytes(), &crc.amount().to_le_bytes()].concat())
    }
}
