//! Bytes to chunks of whole lines, in bounded memory.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::{Chunk, Portion};

const CHUNK_BYTES: usize = 256 << 10;
/// A 400 KB item is under 5 MB as JSON, however it is escaped.
const MAX_LINE_BYTES: u64 = 16 << 20;

pub type Text = Box<dyn BufRead + Send>;

/// Unzips if need be, and gives UTF-8 for whatever a byte order mark announces.
pub fn text_of(bytes: impl Read + Send + 'static) -> io::Result<Text> {
    let mut bytes = BufReader::with_capacity(64 << 10, bytes);
    let is_zipped = bytes.fill_buf()?.starts_with(&[0x1f]);
    let unzipped: Box<dyn Read + Send> = if is_zipped { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
    Ok(Box::new(BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(unzipped))))
}

pub fn unreadable(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidInput => {
            anyhow!("it is cut short or damaged ({error}); copy it again")
        }
        _ => error.into(),
    }
}

pub fn as_text(bytes: Vec<u8>) -> Result<String> {
    String::from_utf8(bytes).map_err(|_| anyhow!("it is not UTF-8 text; save it as UTF-8 JSON"))
}

type Open = Box<dyn FnOnce() -> Result<Text> + Send>;

/// A file of lines, opened when it is first read.
pub struct Lines {
    origin: Arc<str>,
    open: Option<Open>,
    text: Text,
    lines: u64,
    items: u64,
    /// What an export's manifest says.
    expected_items: Option<u64>,
}

impl Lines {
    pub fn new(
        origin: &str,
        expected_items: Option<u64>,
        open: impl FnOnce() -> Result<Text> + Send + 'static,
    ) -> Self {
        Self {
            origin: origin.into(),
            open: Some(Box::new(open)),
            text: Box::new(io::empty()),
            lines: 0,
            items: 0,
            expected_items,
        }
    }

    fn read(&mut self) -> Result<Option<Chunk>> {
        if let Some(open) = self.open.take() {
            self.text = open()?;
        }
        // `read_to_end` starts with small reads, and the unzipper copies its window after each.
        let (mut bytes, mut filled) = (vec![0; CHUNK_BYTES + (16 << 10)], 0);
        while let more @ 1.. = self.text.read(&mut bytes[filled..CHUNK_BYTES]).map_err(unreadable)? {
            filled += more;
        }
        bytes.truncate(filled);
        let rest_of_line = (&mut self.text).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).map_err(unreadable)?;
        ensure!(
            (rest_of_line as u64) < MAX_LINE_BYTES,
            "a line is over the limit of 16 MiB; put one item on each line"
        );
        if bytes.is_empty() {
            if let Some(expected) = self.expected_items.filter(|&expected| expected != self.items) {
                bail!("it holds {} items and the export's manifest says {expected}; copy the export again", self.items);
            }
            return Ok(None);
        }
        let chunk = Chunk::new(as_text(bytes)?, Arc::clone(&self.origin), "line", self.lines);
        self.lines += chunk.line_breaks();
        self.items += chunk.items();
        Ok(Some(chunk))
    }
}

impl Portion for Lines {
    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        self.read().with_context(|| format!("cannot read {}", self.origin))
    }
}

/// Chunks that are already in memory.
impl Portion for std::vec::IntoIter<Chunk> {
    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        Ok(self.next())
    }
}
