//! Names a shape's ids: after the word before each, or else after the attribute that it equals.
//!
//! In a template a capture hides the attribute of its name, which may be spelled otherwise or be edited. So none has one's name.

use std::collections::BTreeSet;

use super::pattern::{KeyPart, Shape};
use super::pieces::Class;
use super::tokens::Row;
use crate::names::{is_named_like_an_index_key, plain};

/// Enough to rule out a coincidence.
const MAX_ROWS: usize = 200;

/// Whether it can stand in a pattern's or a template's braces.
pub fn is_simple_name(name: &str) -> bool {
    name != "_" && !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

/// `attributes` are the names in the whole table, in plain letters.
pub fn name_captures(shape: &mut Shape, rows: &[Row<'_>], keys: &[String], attributes: &BTreeSet<String>) {
    let rows: Vec<_> =
        shape.rows.iter().step_by(shape.rows.len().div_ceil(MAX_ROWS).max(1)).map(|&row| &rows[row]).collect();
    let mut names: Vec<Option<String>> = Vec::new();
    for position in 0..shape.parts.len() {
        let KeyPart::Id { prefix, class } = &shape.parts[position] else {
            names.push(None);
            continue;
        };
        let word = [prefix.as_str(), shape.tag(position).unwrap_or_default()]
            .map(plain)
            .into_iter()
            .find(|word| is_simple_name(word));
        let is_free = |name: &str| !names.iter().flatten().any(|taken| taken == name);
        let mut equal = equal_attributes(shape, &rows, position, prefix.len());
        equal.retain(|name| !keys.iter().any(|key| key == name) && !is_named_like_an_index_key(name));
        let stem = match class {
            Class::Version => "version".to_owned(),
            Class::Time => equal.first().map_or("time", |name| name).to_owned(),
            _ => word.or(equal.first().map(ToString::to_string)).unwrap_or("id".to_owned()),
        };
        let mut candidates =
            [stem.clone(), format!("{stem}_key")].into_iter().chain((2..).map(|number| format!("{stem}{number}")));
        let name = candidates.find(|name| is_free(name) && !attributes.contains(&plain(name)));
        names.push(name);
    }
    shape.names = names;
}

/// Those that most rows have, and that equal the id wherever they are. ElectroDB's keys have it in lower case.
fn equal_attributes<'r>(shape: &Shape, rows: &[&'r Row<'_>], position: usize, prefix_bytes: usize) -> Vec<&'r str> {
    let is_equal =
        |text: &str, id: &str| text == id || (shape.style_at(position).is_electro && text.to_lowercase() == id);
    let is_always_equal = |name: &&str| {
        let held: Vec<_> = rows
            .iter()
            .filter_map(|row| Some((row.get(name)?.text(), row.tokens[position].get(prefix_bytes..))))
            .collect();
        2 * held.len() >= rows.len()
            && held.iter().all(|(text, id)| text.as_ref().zip(*id).is_some_and(|(text, id)| is_equal(text, id)))
    };
    let mut names: Vec<_> = rows
        .iter()
        .take(3)
        .flat_map(|row| row.names())
        .filter(|name| is_simple_name(name) && !name.starts_with("__"))
        .collect();
    names.sort_unstable();
    names.dedup();
    names.retain(is_always_equal);
    names
}
