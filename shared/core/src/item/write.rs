//! Appending JSON, around text that is JSON already.
//!
//! serde can embed such text only after parsing it once more. These are for the paths that every item takes, and
//! all other JSON goes through serde.

use super::Item;

/// Appends `text` as a JSON string.
pub fn write_string(out: &mut String, text: &str) {
    let needs_escape = |byte: u8| (byte < 0x20) | (byte == b'"') | (byte == b'\\');
    // Unlike `any`, a fold has no early exit, so the compiler checks many bytes at once.
    if text.bytes().fold(false, |found, byte| found | needs_escape(byte)) {
        out.push_str(&serde_json::Value::from(text).to_string());
    } else {
        out.push('"');
        out.push_str(text);
        out.push('"');
    }
}

/// Appends a JSON array or object, with a comma between its parts.
pub fn write_joined<T>(
    out: &mut String,
    [open, close]: [char; 2],
    parts: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut String, T),
) {
    out.push(open);
    for (position, part) in parts.into_iter().enumerate() {
        if position > 0 {
            out.push(',');
        }
        write(out, part);
    }
    out.push(close);
}

/// A JSON object that gets its members one by one.
#[derive(Debug)]
pub(crate) struct ObjectText(String);

impl ObjectText {
    pub fn with_capacity(bytes: usize) -> Self {
        let mut text = String::with_capacity(bytes);
        text.push('{');
        Self(text)
    }

    /// With the item's members, and room for this many more bytes.
    pub fn starting_with(item: &Item<'_>, more_bytes: usize) -> Self {
        let mut text = String::with_capacity(item.json().len() + more_bytes);
        text.push_str(if item.attributes().is_empty() { "{" } else { item.json().strip_suffix('}').unwrap_or("{") });
        Self(text)
    }

    /// Append one whole member to what this returns.
    pub fn next_member(&mut self) -> &mut String {
        if self.0.len() > 1 {
            self.0.push(',');
        }
        &mut self.0
    }

    /// Append the member's value to what this returns.
    pub fn member(&mut self, name: &str) -> &mut String {
        write_string(self.next_member(), name);
        self.0.push(':');
        &mut self.0
    }

    pub fn finish(mut self) -> String {
        self.0.push('}');
        self.0
    }
}
