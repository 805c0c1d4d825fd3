//! Values as a rules file spells them.

use toml_writer::{ToTomlValue as _, TomlKeyBuilder, TomlStringBuilder};
use typestamp_core::text::printable;

pub fn toml_string(text: &str) -> String {
    // TOML lets some characters stand that would steer the terminal on which a draft is read.
    let spelled = |letter: char| match printable(&letter.to_string()).len() == letter.len_utf8() {
        true => letter.to_string(),
        false => format!("\\u{:04X}", u32::from(letter)),
    };
    TomlStringBuilder::new(text).as_basic().to_toml_value().chars().map(spelled).collect()
}

pub fn toml_key(name: &str) -> String {
    if TomlKeyBuilder::new(name).as_unquoted().is_some() { name.to_owned() } else { toml_string(name) }
}

/// The lines of `[table]` that name its keys.
pub fn key_settings(keys: &[String]) -> impl Iterator<Item = String> {
    ["partition_key", "sort_key"].iter().zip(keys).map(|(setting, name)| format!("{setting} = {}", toml_string(name)))
}
