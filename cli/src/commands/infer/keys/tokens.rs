//! Cuts keys into tokens, and says what a piece looks like.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use typestamp_core::item::{Item, Kind, Value};

use super::electro;
use super::families::{Families, Style};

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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Any,
    Digits,
    Uuid,
    Time,
    /// All that is left of the key, separators included.
    Rest,
    /// Of an ElectroDB entity.
    Version,
}

const UUID: &str = "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}";
const TIME: &str = "[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.]+(?:Z|[+-][0-9:]+)?)?";

/// A uuid or a time at the start. Either may hold the separator.
static UNIT: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("^(?:{UUID}|{TIME})")).expect("a valid regex"));

impl Class {
    pub fn of(text: &str) -> Self {
        match UNIT.find(text).filter(|unit| unit.len() == text.len()) {
            Some(_) if text.as_bytes()[4] == b'-' => Self::Time,
            Some(_) => Self::Uuid,
            None if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) => Self::Digits,
            None => Self::Any,
        }
    }

    pub fn regex(self) -> Option<&'static str> {
        match self {
            Self::Any | Self::Version => None,
            Self::Digits => Some("[0-9]+"),
            Self::Uuid => Some("[0-9a-fA-F-]{36}"),
            Self::Time => Some("[0-9]{4}-[0-9TZ:.+ -]+"),
            Self::Rest => Some(".+"),
        }
    }
}

impl<'a> Row<'a> {
    pub fn new(item: Item<'a>, weight: f64, keys: &[String], families: &Families) -> Self {
        let (mut tokens, mut lengths, mut styles) = (Vec::new(), [0; 2], [families.style_of(""); 2]);
        for (position, key) in keys.iter().enumerate() {
            let Some(text) = item.get(key).and_then(Value::string) else { continue };
            let style = families.style_of(&text);
            let pieces = if style.is_electro { electro::cut(&text) } else { cut(&text, style.separator) };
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

pub fn cut(mut text: &str, separator: char) -> Vec<String> {
    let mut tokens = Vec::new();
    loop {
        let unit = UNIT.find(text).map_or(0, |unit| unit.len());
        let end = text[unit..].find(separator).map_or(text.len(), |at| unit + at);
        tokens.push(text[..end].to_owned());
        let Some(rest) = text[end..].strip_prefix(separator) else { return tokens };
        text = rest;
    }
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

/// Could be a fixed word of a key: no digits, but for a version such as `v2`.
pub fn is_word(text: &str) -> bool {
    let is_version =
        text.strip_prefix(['v', 'V']).is_some_and(|rest| rest.len() == 1 && Class::of(rest) == Class::Digits);
    let is_spelled = text.len() <= 32 && text.chars().all(|letter| letter.is_alphabetic() || "_-$\"!".contains(letter));
    is_version || (is_spelled && text.contains(char::is_alphabetic))
}

pub fn is_capitals(text: &str) -> bool {
    is_word(text) && !text.contains(char::is_lowercase)
}

/// The word before an id that has no separator: `Complaint` of `Complaint123`, `VIN-` of `VIN-TX-1`.
pub fn prefix(text: &str) -> Option<&str> {
    let letters = text.find(|letter: char| !letter.is_ascii_alphabetic())?;
    let length = match text.as_bytes()[letters] {
        b'-' | b'_' | b':' | b'.' | b'/' if letters >= 1 => letters + 1,
        b'0'..=b'9' if letters >= 2 || text[letters..].bytes().all(|byte| byte.is_ascii_digit()) => letters,
        _ => 0,
    };
    ((1..text.len()).contains(&length) && Class::of(text) == Class::Any).then(|| &text[..length])
}

/// Lower case, with letters and digits only.
pub fn plain(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// From 0 for no name in common to 1 for the same names.
pub fn likeness(one: &BTreeSet<&str>, other: &BTreeSet<&str>) -> f64 {
    let shared = one.intersection(other).count();
    let all = one.len() + other.len() - shared;
    if all == 0 { 1.0 } else { shared as f64 / all as f64 }
}
