//! Each line has its number and a checksum, and each file an end. So no damage goes unseen.

use std::fmt::Write as _;

use super::JournalHeader;
use crate::versioned::json_line;

/// The last line.
pub const END: &str = r#"{"end":true}"#;
const NUMBER: &str = r#","line":"#;
const CHECK: &str = r#","check":""#;

/// A whole file. Each of `lines` is a JSON object.
pub fn sealed(header: &JournalHeader, lines: &str) -> String {
    let (header, mut text) = (json_line(header), String::new());
    for (number, line) in (1..).zip(header.lines().chain(lines.lines()).chain([END])) {
        let start = text.len();
        let _ = write!(text, "{}{NUMBER}{number}", line.strip_suffix('}').unwrap_or(line));
        let check = crc32fast::hash(&text.as_bytes()[start..]);
        let _ = writeln!(text, "{CHECK}{check:08x}\"}}");
    }
    text
}

pub enum Line {
    /// With the JSON as it was before sealing.
    Whole {
        number: u64,
        json: String,
    },
    Damaged,
    /// As every line of version 1 is.
    Unsealed,
}

impl Line {
    pub fn read(line: &str) -> Self {
        let Some((checked, check)) = line.trim().strip_suffix("\"}").and_then(|line| line.rsplit_once(CHECK)) else {
            return Self::Unsealed;
        };
        let is_whole = u32::from_str_radix(check, 16) == Ok(crc32fast::hash(checked.as_bytes()));
        let parts = checked.rsplit_once(NUMBER).filter(|_| is_whole);
        let whole = parts
            .and_then(|(json, number)| Some(Self::Whole { number: number.parse().ok()?, json: format!("{json}}}") }));
        whole.unwrap_or(Self::Damaged)
    }
}
