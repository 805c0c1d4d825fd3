//! A FILE: an item on each line, which is streamed, or JSON documents, which are read whole.

use std::fs::File;
use std::io::{self, BufRead as _, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, ensure};

use super::lines::{Lines, as_text, text_of, unreadable};
use super::{Chunk, Extent, Source, document, line};
use crate::output::note;

const MAX_DOCUMENT_BYTES: u64 = 256 << 20;

pub struct Counted<R>(pub R, pub Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&bytes| _ = self.1.fetch_add(bytes as u64, Relaxed))
    }
}

pub fn open(path: &str) -> Result<Source> {
    let (name, mut text, extent) = if path == "-" {
        ("standard input", text_of(io::stdin())?, Extent::Unknown)
    } else {
        let (file, read) = (File::open(path)?, Arc::default());
        let total = file.metadata()?.len();
        (path, text_of(Counted(file, Arc::clone(&read)))?, Extent::Bytes { total, read })
    };
    let mut head = Vec::new();
    let mut limited = (&mut text).take(MAX_DOCUMENT_BYTES);
    loop {
        let before = head.len();
        if limited.read_until(b'\n', &mut head).map_err(unreadable)? == 0 || !head[before..].trim_ascii().is_empty() {
            break;
        }
    }
    let first_line = std::str::from_utf8(head.trim_ascii()).unwrap_or_default();
    line::refuse_ion(first_line)?;
    if document::is_one_item(first_line) {
        let lines = Lines::new(name, None, move || Ok(Box::new(Cursor::new(head).chain(text))));
        return Ok(Source::new(name, vec![Box::new(lines)], extent));
    }
    limited.read_to_end(&mut head).map_err(unreadable)?;
    ensure!(limited.limit() > 0, "a JSON document may be up to 256 MiB; put one item on each line, which has no limit");
    let whole = as_text(head)?;
    if whole.trim_ascii().is_empty() {
        note!("warning: {} is empty", typestamp_core::text::printable(name));
    }
    let found = document::read(&whole)?;

    const ITEMS_PER_CHUNK: usize = 500;
    let chunks = found.items.chunks(ITEMS_PER_CHUNK).enumerate().map(|(position, items)| Chunk {
        // No JSON string spans lines, so this changes only layout.
        text: items.iter().flat_map(|item| item.split(['\n', '\r']).map(str::trim_ascii).chain(["\n"])).collect(),
        origin: name.into(),
        unit: "item",
        lines_before: (position * ITEMS_PER_CHUNK) as u64,
    });
    let part = Box::new(chunks.collect::<Vec<_>>().into_iter());
    Ok(Source { schema: found.schema, ..Source::new(name, vec![part], Extent::Items(found.items.len() as u64)) })
}
