//! Numbers, values and keys in a few words, for people.

use thousands::Separable as _;

use crate::item::{Item, Kind, Value};
use crate::text::printable;

pub fn count(number: u64) -> String {
    number.separate_with_commas()
}

/// "1 item", "1,200 items".
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// A value in a few words, safe for a terminal.
pub fn brief(value: Value<'_>) -> String {
    const MAX_LETTERS: usize = 80;
    let mut text = String::new();
    match value.string().filter(|text| !text.is_empty()) {
        Some(string) => text.push_str(&string),
        None if value.kind() == Kind::B => text.extend(value.text()),
        None => value.write_plain(&mut text),
    }
    let cut = text.char_indices().nth(MAX_LETTERS).map(|(at, _)| format!("{}…", &text[..at]));
    printable(cut.as_ref().unwrap_or(&text)).into_owned()
}

/// The values of these keys, as in `WS#acme / DOC#1`.
pub fn key_text<'n>(item: &Item<'_>, names: impl Iterator<Item = &'n str>) -> String {
    names
        .map(|name| item.get(name).map_or_else(|| format!("(no {})", printable(name)), brief))
        .collect::<Vec<_>>()
        .join(" / ")
}
