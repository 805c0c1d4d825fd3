//! A FILE: an item on each line, which is streamed, or JSON documents, which are read whole.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead as _, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context as _, Result, ensure};
use serde_json::Value;
use typestamp_core::schema::Schema;
use typestamp_core::words::counted;

use super::lines::{Lines, Text, as_text, text_of, unreadable};
use super::{Chunk, Extent, Portion, Reading, Source, document, form};
use crate::output::note;

const MAX_DOCUMENT_BYTES: u64 = 256 << 20;

pub struct Counted<R>(pub R, pub Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&bytes| _ = self.1.fetch_add(bytes as u64, Relaxed))
    }
}

pub fn open(path: &str, reading: Arc<Reading>) -> Result<Source> {
    let (name, text, extent) = if path == "-" {
        ("standard input", text_of(io::stdin())?, Extent::Unknown)
    } else {
        let (file, read) = (File::open(path)?, Arc::default());
        let total = file.metadata()?.len();
        (path, text_of(Counted(file, Arc::clone(&read)))?, Extent::Bytes { total, read })
    };
    let Contents { part, definition, items, records } = contents(name, text, &reading)?;
    reading.table.check_found()?;
    if items == Some(0) {
        note!("warning: {} has no items", name);
    }
    let schema = definition.as_ref().and_then(Schema::of_description);
    Ok(Source {
        schema,
        definition,
        reading,
        records,
        ..Source::new(name, vec![part], items.map_or(extent, Extent::Items))
    })
}

pub struct Contents {
    pub part: Box<dyn Portion>,
    definition: Option<Value>,
    /// Known when it was read whole.
    items: Option<u64>,
    records: BTreeMap<usize, String>,
}

/// A file of a folder, opened when it is first read.
pub struct Unopened {
    name: String,
    open: Option<Box<dyn FnOnce() -> Result<Text> + Send>>,
    reading: Arc<Reading>,
    opened: Box<dyn Portion>,
}

impl Unopened {
    pub fn new(name: String, reading: Arc<Reading>, open: impl FnOnce() -> Result<Text> + Send + 'static) -> Self {
        Self { name, open: Some(Box::new(open)), reading, opened: Box::new(Vec::new().into_iter()) }
    }
}

impl Portion for Unopened {
    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        if let Some(open) = self.open.take() {
            let read = open().and_then(|text| contents(&self.name, text, &self.reading));
            self.opened = read.with_context(|| format!("cannot read {}", self.name))?.part;
        }
        self.opened.next_chunk()
    }
}

pub fn contents(name: &str, mut text: Text, reading: &Reading) -> Result<Contents> {
    let mut head = Vec::new();
    let mut limited = (&mut text).take(MAX_DOCUMENT_BYTES);
    loop {
        let before = head.len();
        if limited.read_until(b'\n', &mut head).map_err(unreadable)? == 0 || !head[before..].trim_ascii().is_empty() {
            break;
        }
    }
    let first_line = std::str::from_utf8(head.trim_ascii()).unwrap_or_default();
    form::refuse_other_formats(first_line)?;
    if form::is_one_item(first_line, &reading.keys) {
        reading.table.check_file(false)?;
        let lines = Lines::new(name, None, move || Ok(Box::new(Cursor::new(head).chain(text))));
        return Ok(Contents { part: Box::new(lines), definition: None, items: None, records: BTreeMap::new() });
    }
    limited.read_to_end(&mut head).map_err(unreadable)?;
    ensure!(limited.limit() > 0, "a JSON document may be up to 256 MiB; put one item on each line, which has no limit");
    let whole = as_text(head)?;
    let found = document::read(name, &whole, reading)?;
    if found.deletes > 0 {
        note!("warning: skipped {} of {}", counted(found.deletes as u64, "DeleteRequest"), name);
    }

    const ITEMS_PER_CHUNK: usize = 500;
    let chunks = found.items.chunks(ITEMS_PER_CHUNK).enumerate().map(|(position, items)| {
        // No JSON string spans lines, so this changes only layout.
        let text = items.iter().flat_map(|item| item.split(['\n', '\r']).map(str::trim_ascii).chain(["\n"])).collect();
        Chunk::new(text, name.into(), "item", (position * ITEMS_PER_CHUNK) as u64)
    });
    let part = Box::new(chunks.collect::<Vec<_>>().into_iter());
    let records = found.records.into_iter().map(|(position, record)| (position, record.to_owned())).collect();
    Ok(Contents { part, definition: found.definition, items: Some(found.items.len() as u64), records })
}
