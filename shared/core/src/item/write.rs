//! Appending JSON, around text that is JSON already.
//!
//! serde can embed such text only after parsing it once more. These are for the paths that every item takes, and
//! all other JSON goes through serde.

/// Appends `text` as a JSON string.
pub fn write_string(out: &mut String, text: &str) {
    let needs_escape = |byte: u8| (byte < 0x20) | (byte == b'"') | (byte == b'\\');
    // Unlike `any`, a fold has no early exit, so the compiler checks many bytes at once.
    if text.bytes().fold(false, |found, byte| found | needs_escape(byte)) {
        out.push_str(&serde_json::Value::from(text).to_string());
    } else {
        out.extend(["\"", text, "\""]);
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
