//! Words in a key that are values, such as names and codes, though they look like fixed words.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::pieces::{is_a_version, is_capitals, is_word, prefix};
use super::tokens::{Row, group, likeness};
use crate::names::is_named_like_a_type;

/// More different words than this in one place are data.
pub const FEW: usize = 16;
/// A word that this many rows share, with no other in its place, is fixed.
pub const ROWS_OF_A_CONSTANT: usize = 5;
/// Two words on items that are alike may be two kinds, as `FOLLOWS` and `FOLLOWER` are. This many are values.
pub const FEWEST_VALUES: usize = 3;

/// Rows that agree up to one position, and what is at that position.
pub struct Node<'n> {
    pub rows: Vec<&'n Row<'n>>,
    pub position: usize,
    pub starts_key: bool,
    pub ends_key: bool,
    pub follows_a_word: bool,
    /// Each different token, with how often it occurs.
    pub tokens: BTreeMap<&'n str, usize>,
}

/// Among many ids, a few happen to have no digit. Each is of a partition or two, whose items are like the others.
pub fn odd_ids<'n>(node: &Node<'n>, words: &BTreeSet<&'n str>) -> BTreeSet<&'n str> {
    const PARTITIONS_OF_A_WORD: usize = 3;
    let is_an_id = |token: &str| !token.is_empty() && !is_word(token);
    let ids = node.tokens.keys().filter(|token| is_an_id(token)).count();
    if ids < ROWS_OF_A_CONSTANT || ids < words.len() || !(node.follows_a_word || node.ends_key) {
        return BTreeSet::new();
    }
    let by_token = group(0..node.rows.len(), |row| node.rows[row].tokens[node.position].as_str());
    let of_ids = by_token.iter().filter(|(token, _)| is_an_id(token)).flat_map(|(_, rows)| rows);
    let usual = BTreeSet::from_iter(of_ids.map(|&row| node.rows[row].names()));
    let is_odd = |word: &&str| {
        let rows = || by_token[word].iter().map(|&row| node.rows[row]);
        let is_usual = |row: &Row<'_>| usual.iter().take(4 * FEW).any(|names| likeness(names, &row.names()) >= 0.8);
        let partitions = BTreeSet::from_iter(rows().map(|row| &row.tokens[..row.lengths[0]]));
        partitions.len() < PARTITIONS_OF_A_WORD && rows().all(is_usual)
    };
    words.iter().copied().filter(is_odd).collect()
}

/// Countries, languages and currencies: short words of one length, on items with the very same attributes of their own.
pub fn codes<'n>(node: &Node<'n>, words: &BTreeSet<&'n str>) -> BTreeSet<&'n str> {
    const FEWEST_CODES: usize = 4;
    let mut alike = BTreeMap::<_, BTreeSet<&str>>::new();
    for row in &node.rows {
        let is_a_code = |word: &&&str| word.split(['-', '_']).all(|part| (2..=3).contains(&part.len()));
        let types = Vec::from_iter(row.texts().filter(|(name, _)| is_named_like_a_type(name)).map(|(_, text)| text));
        if let Some(word) =
            words.get(row.tokens[node.position].as_str()).filter(is_a_code).filter(|_| row.names().len() > 2)
        {
            alike.entry((word.len(), row.names(), types)).or_default().insert(word);
        }
    }
    let mut codes = BTreeSet::from_iter(alike.into_values().filter(|codes| codes.len() >= FEWEST_CODES).flatten());
    // Behind an id, as sizes are, fewer of them will do.
    let is_short = |word: &&str| words.contains(word) && word.split(['-', '_']).all(|part| part.len() <= 2);
    let short = interchangeable(node, |token| Some(token).filter(is_short));
    codes.extend(short.iter().filter(|_| !node.starts_key && short.len() >= FEWEST_VALUES));
    codes
}

/// An item's attributes, and any type that it stores.
fn kind_of<'r>(row: &'r Row<'_>) -> (BTreeSet<&'r str>, Vec<Cow<'r, str>>) {
    (row.names(), row.texts().filter(|(name, _)| is_named_like_a_type(name)).map(|(_, text)| text).collect())
}

/// The most words that all come with the same kinds of item, and so tell none apart. `word_of` reads a token.
pub fn interchangeable<'n>(node: &Node<'n>, word_of: impl Fn(&'n str) -> Option<&'n str>) -> BTreeSet<&'n str> {
    let mut kinds_by_word = BTreeMap::<&str, Vec<_>>::new();
    for row in node.rows.iter().filter(|row| row.names().len() > 2) {
        word_of(&row.tokens[node.position]).inspect(|word| kinds_by_word.entry(word).or_default().push(kind_of(row)));
    }
    let Some(widest) = kinds_by_word.values().max_by_key(|kinds| kinds.len()).map(BTreeSet::from_iter) else {
        return BTreeSet::new();
    };
    let is_like_the_widest =
        |kinds: &Vec<_>| 10 * kinds.iter().filter(|kind| widest.contains(kind)).count() >= 8 * kinds.len();
    kinds_by_word.iter().filter(|(_, kinds)| is_like_the_widest(kinds)).map(|(&word, _)| word).collect()
}

/// `acme/projects/7`: each of these first words is followed by the same fixed one.
pub fn tenants<'n>(node: &Node<'n>, words: &BTreeSet<&'n str>) -> BTreeSet<&'n str> {
    let names = interchangeable(node, |token| Some(token).filter(|word| words.contains(word) && !is_capitals(word)));
    let rows = node.rows.iter().filter(|row| names.contains(row.tokens[node.position].as_str()));
    let next = BTreeSet::from_iter(rows.map(|row| row.tokens[node.position + 1].as_str()));
    let are_tenants = node.starts_key && names.len() > next.len() && next.iter().all(|word| is_word(word));
    if are_tenants { names } else { BTreeSet::new() }
}

/// Adds a word like `i18n` or `S3`, where it is all that has a digit among fixed words.
pub fn with_numeronym<'n>(node: &Node<'n>, mut words: BTreeSet<&'n str>) -> BTreeSet<&'n str> {
    if let [(&only, &rows)] = Vec::from_iter(node.tokens.iter().filter(|(token, _)| !words.contains(*token)))[..] {
        let is_spelled =
            only.len() <= 8 && only.starts_with(char::is_alphabetic) && only.chars().all(char::is_alphanumeric);
        let is_a_tag = node.starts_key && !node.ends_key && !words.is_empty() && rows >= ROWS_OF_A_CONSTANT;
        words.extend((is_a_tag && is_spelled && !is_word(only) && !is_a_version(only)).then_some(only));
    }
    words
}

/// Many lower-case words on items with the very same attributes are people's names or the like.
pub fn without_names<'n>(node: &Node<'n>, words: BTreeSet<&'n str>) -> BTreeSet<&'n str> {
    let mut alike = BTreeMap::<_, BTreeSet<&str>>::new();
    for row in &node.rows {
        let word = row.tokens[node.position].as_str();
        if words.contains(word) && !is_capitals(word) {
            alike.entry(prefix(word).is_none().then(|| row.names())).or_default().insert(word);
        }
    }
    let names: BTreeSet<_> = alike.into_values().filter(|words| words.len() > 3 && node.ends_key).flatten().collect();
    &words - &names
}
