//! What one worker reads at a time.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use typestamp_core::item::Item;

use super::line;
use super::reading::Reading;

/// Whole lines, each holding one item.
pub struct Chunk {
    text: String,
    /// Where each line is in the text, without its margins. A blank line is empty.
    lines: Vec<Range<usize>>,
    origin: Arc<str>,
    /// What a line stands for in the origin, for messages: "line" or "item".
    unit: &'static str,
    lines_before: u64,
}

impl Chunk {
    pub fn new(text: String, origin: Arc<str>, unit: &'static str, lines_before: u64) -> Self {
        let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
        let lines = ends.scan(0, |start, end| {
            // Files that were joined with `cat` keep their byte order marks.
            let line = text[std::mem::replace(start, end + 1)..end].trim_start_matches('\u{feff}').trim_ascii_start();
            let first = end - line.len();
            Some(first..first + line.trim_ascii_end().len())
        });
        Self { lines: lines.collect(), text, origin, unit, lines_before }
    }

    pub fn line_breaks(&self) -> u64 {
        self.lines.len() as u64 - 1
    }

    pub fn items(&self) -> u64 {
        self.lines.iter().filter(|line| !line.is_empty()).count() as u64
    }

    pub fn each(&self, most: usize, reading: &Reading, mut visit: impl FnMut(&Item<'_>) -> Result<()>) -> Result<()> {
        let numbered = self.lines.iter().zip(self.lines_before + 1..);
        for (range, number) in numbered.filter(|(range, _)| !range.is_empty()).take(most) {
            let place = || format!("{}, {} {number}", self.origin, self.unit);
            let noting = |item: &Item<'_>| {
                reading.note_item(item);
                visit(item)
            };
            line::read(&self.text[range.clone()], &reading.keys, noting).with_context(place)??;
        }
        Ok(())
    }
}
