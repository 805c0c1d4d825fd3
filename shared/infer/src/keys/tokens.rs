//! The sampled items, with their keys as tokens.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use typestamp_core::item::{Item, Kind, Value};

use super::families::{Families, Style};
use super::pieces::{cut, cut_electro, is_word};

/// A sampled item, with the tokens of its partition key and then of its sort key.
pub struct Row<'a> {
    pub item: Item<'a>,
    pub weight: f64,
    pub tokens: Vec<String>,
    /// Tokens per key. A key that is no string has none.
    pub lengths: [usize; 2],
    pub styles: [Style; 2],
    /// The stored type, with aliases resolved, and the attribute that it is in.
    pub label: Option<String>,
    pub type_attribute: Option<String>,
    /// The positions of the item's attributes, in the order of their names.
    by_name: Vec<usize>,
}

impl<'a> Row<'a> {
    pub fn new(item: Item<'a>, weight: f64, keys: &[String], families: &Families) -> Self {
        let (mut tokens, mut lengths, mut styles) = (Vec::new(), [0; 2], [families.style_of(""); 2]);
        for (position, key) in keys.iter().enumerate() {
            let Some(text) = item.get(key).and_then(Value::string) else { continue };
            let style = families.style_of(&text);
            let pieces = if style.is_electro { cut_electro(&text) } else { cut(&text, style.separator) };
            (lengths[position], styles[position]) = (pieces.len(), style);
            tokens.extend(pieces);
        }
        let mut by_name = Vec::from_iter(0..item.attributes().len());
        by_name.sort_by_key(|&position| &item.attributes()[position].name);
        Self { item, weight, tokens, lengths, styles, label: None, type_attribute: None, by_name }
    }

    /// As `Item::get`, but quick enough to call for every name of a wide item.
    pub fn get(&self, name: &str) -> Option<Value<'a>> {
        let attributes = self.item.attributes();
        let place = self.by_name.partition_point(|&position| &*attributes[position].name < name);
        let attribute = &attributes[*self.by_name.get(place)?];
        (attribute.name == name && attribute.value.kind() != Kind::Null).then_some(attribute.value)
    }

    /// The attributes that are strings or numbers, as text.
    pub fn texts(&self) -> impl Iterator<Item = (&str, Cow<'a, str>)> {
        self.item.attributes().iter().filter_map(|each| Some((&*each.name, each.value.text()?)))
    }

    pub fn electro_tokens(&self) -> impl Iterator<Item = &str> {
        let is_electro = |position: usize| self.styles[usize::from(position >= self.lengths[0])].is_electro;
        self.tokens
            .iter()
            .enumerate()
            .filter(move |(position, _)| is_electro(*position))
            .map(|(_, token)| token.as_str())
    }

    pub fn names(&self) -> BTreeSet<&str> {
        self.item.attributes().iter().map(|attribute| &*attribute.name).collect()
    }
}

/// By attribute name, the positions of the rows that have it. Asking every row for every name takes too long where
/// names are data.
pub fn holders<'r>(rows: impl IntoIterator<Item = &'r Row<'r>>) -> BTreeMap<&'r str, Vec<usize>> {
    let mut holders = BTreeMap::<_, Vec<usize>>::new();
    for (position, row) in rows.into_iter().enumerate() {
        row.names().into_iter().for_each(|name| holders.entry(name).or_default().push(position));
    }
    holders
}

/// Paths and base64 hold the separator. Where alike items have keys of many lengths after one word, and no
/// further fixed word, all after that word is one id. Not so where each length has its own `kind_of` item.
pub fn join_ragged_tails<K: Ord>(rows: &mut [Row<'_>], kind_of: impl Fn(&Row<'_>) -> K) {
    for key in 0..2 {
        let span = |row: &Row<'_>| key * row.lengths[0]..key * row.lengths[0] + row.lengths[key];
        let long = (0..rows.len()).filter(|&row| rows[row].lengths[key] > 1 && !rows[row].styles[key].is_electro);
        for members in group(long, |row| rows[row].tokens[span(&rows[row]).start].clone()).into_values() {
            let tokens = |row: usize| &rows[row].tokens[span(&rows[row])];
            let by_length = group(members.iter().copied(), |row| tokens(row).len());
            let has_a_word = |(&length, alike): (&usize, &Vec<usize>)| {
                let is_fixed = |at: usize| {
                    is_word(&tokens(alike[0])[at]) && alike.iter().all(|&row| tokens(row)[at] == tokens(alike[0])[at])
                };
                alike.iter().map(|&row| tokens(row)).collect::<BTreeSet<_>>().len() > 2 && (1..length).any(is_fixed)
            };
            let is_alike = |&row: &usize| likeness(&rows[row].names(), &rows[members[0]].names()) >= 0.8;
            let is_of_one_length =
                |alike: &Vec<usize>| alike.iter().all(|&row| tokens(row).len() == tokens(alike[0]).len());
            let lengths_tell_kinds =
                || group(members.iter().copied(), |row| kind_of(&rows[row])).values().all(is_of_one_length);
            // In a partition key, the partition's items are of many kinds.
            if by_length.len() < 3
                || lengths_tell_kinds()
                || by_length.iter().any(has_a_word)
                || (key == 1 && !members.iter().all(is_alike))
            {
                continue;
            }
            for row in members {
                let tail = span(&rows[row]).start + 1..span(&rows[row]).end;
                let joined = rows[row].tokens[tail.clone()].join(&rows[row].styles[key].separator.to_string());
                rows[row].tokens.splice(tail, [joined]);
                rows[row].lengths[key] = 2;
            }
        }
    }
}

pub fn group<K: Ord>(rows: impl Iterator<Item = usize>, key: impl Fn(usize) -> K) -> BTreeMap<K, Vec<usize>> {
    let mut groups = BTreeMap::<K, Vec<usize>>::new();
    rows.for_each(|row| groups.entry(key(row)).or_default().push(row));
    groups
}

/// From 0 for no name in common to 1 for the same names.
pub fn likeness(one: &BTreeSet<&str>, other: &BTreeSet<&str>) -> f64 {
    let shared = one.intersection(other).count();
    let all = one.len() + other.len() - shared;
    if all == 0 { 1.0 } else { shared as f64 / all as f64 }
}
