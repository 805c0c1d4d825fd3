//! Names for the types that no item stores.

use heck::ToUpperCamelCase as _;

use super::keys::electro;
use super::keys::pattern::{KeyPart, Shape};
use crate::names::plain;

/// Words that say "the item itself", so the partition key names the type.
const SELF_WORDS: [&str; 9] = ["meta", "metadata", "info", "profile", "details", "data", "root", "self", "a"];

/// The partition key's words, then the sort key's first, or all of them if that name is taken.
pub fn name_for(shape: &Shape, is_taken: impl Fn(&str) -> bool) -> String {
    let words_of = |key| -> Vec<String> {
        let words = shape.parts[shape.span(key)]
            .iter()
            .flat_map(KeyPart::fixed_texts)
            .filter(|word| !word.eq_ignore_ascii_case("v"));
        words.map(pascal_case).filter(|word| !word.is_empty()).collect()
    };
    let (partition, mut sort) = (words_of(0), words_of(1));
    sort.retain(|word| !SELF_WORDS.contains(&plain(word).as_str()) && !partition.contains(word));
    let first_only = partition.concat() + sort.first().map_or("", String::as_str);
    if !is_taken(&first_only) {
        sort.truncate(1);
    }
    let is_an_entry = shape.parts[shape.span(1)].iter().all(|part| matches!(part, KeyPart::Id { .. }))
        && sort.is_empty()
        && shape.lengths[1] > 0;
    let stem = partition.concat() + &sort.concat() + if is_an_entry { "Item" } else { "" };
    let stem = electro::entity_of(shape).map_or(stem, pascal_case);
    let stem = if stem.is_empty() { "Item" } else { &stem[..stem.len().min(60)] };
    let mut numbered = std::iter::once(stem.to_owned()).chain((2..).map(|number| format!("{stem}{number}")));
    numbered.find(|name| !is_taken(name)).unwrap_or_default()
}

fn pascal_case(word: &str) -> String {
    // A type's name is ASCII.
    word.replace(|letter: char| !letter.is_ascii_alphanumeric(), " ").to_upper_camel_case()
}
