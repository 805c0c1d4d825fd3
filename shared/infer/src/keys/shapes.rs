//! Sorts rows into key shapes without looking at their types: from the left, each token is a fixed word or an id.

use std::collections::{BTreeMap, BTreeSet};

use typestamp_core::item::Value;

use super::electro::Labels;
use super::pattern::{KeyPart, Shape, tag_before};
use super::pieces::{Class, is_a_version, is_capitals, is_word, prefix};
use super::tokens::{Row, group, likeness};
use super::values::{
    FEW, FEWEST_VALUES, Node, ROWS_OF_A_CONSTANT, codes, interchangeable, odd_ids, tenants, with_numeronym,
    without_names,
};
use crate::names::{is_named_like_a_type, is_named_like_an_index_key};

/// Longer keys are paths of some kind, which no fixed pattern fits.
const MAX_TOKENS: usize = 24;

pub struct Learner<'l> {
    pub rows: &'l [Row<'l>],
    pub keys: &'l [String],
    pub labels: Labels,
}

impl Learner<'_> {
    pub fn shapes(&self) -> Vec<Shape> {
        let families = group(0..self.rows.len(), |row| (self.rows[row].lengths, self.rows[row].styles));
        let fitting =
            families.into_iter().filter(|((lengths, _), _)| (1..=MAX_TOKENS).contains(&(lengths[0] + lengths[1])));
        let mut open: Vec<_> = fitting
            .map(|((lengths, styles), rows)| Shape {
                parts: Vec::new(),
                lengths,
                styles,
                names: Vec::new(),
                rows,
                excluded: Default::default(),
            })
            .collect();
        let mut shapes = Vec::new();
        while let Some(shape) = open.pop() {
            if shape.parts.len() == shape.lengths[0] + shape.lengths[1] {
                shapes.push(self.with_repeats(shape));
                continue;
            }
            let part_of = self.reader(&shape);
            for (part, rows) in group(shape.rows.iter().copied(), |row| part_of(&self.rows[row])) {
                open.push(Shape {
                    parts: [&shape.parts[..], &[part]].concat(),
                    rows,
                    lengths: shape.lengths,
                    styles: shape.styles,
                    names: Vec::new(),
                    excluded: Default::default(),
                });
            }
        }
        shapes.sort_by(|one, other| (&one.parts, one.lengths).cmp(&(&other.parts, other.lengths)));
        shapes
    }

    /// How to read the next token of the rows of an unfinished shape.
    fn reader<'s>(&'s self, shape: &Shape) -> impl Fn(&Row<'_>) -> KeyPart + 's {
        let position = shape.parts.len();
        let span = shape.span(usize::from(position >= shape.lengths[0]));
        let mut node = Node {
            rows: shape.rows.iter().map(|&row| &self.rows[row]).collect(),
            position,
            starts_key: shape.parts[span.start..].iter().all(|part| *part == KeyPart::Word(String::new())),
            ends_key: position + 1 == span.end,
            follows_a_word: tag_before(&shape.parts, shape.lengths, position).is_some(),
            tokens: BTreeMap::new(),
        };
        node.rows.iter().for_each(|row| *node.tokens.entry(&row.tokens[position]).or_default() += 1);
        let words = self.fixed_words(&node, position < shape.lengths[0]);
        let ids: Vec<_> =
            node.tokens.keys().copied().filter(|token| !token.is_empty() && !words.contains(token)).collect();
        // `LH123` and `BA456` are two flights, where `Order1` and `Invoice2` are two kinds.
        let bare_prefix = |token| prefix(token).filter(|word| word.ends_with(char::is_alphabetic));
        let uses_prefixes =
            !node.follows_a_word && have_prefixes(&ids) && interchangeable(&node, bare_prefix).len() < FEWEST_VALUES;
        let style = shape.style_at(position);
        // ElectroDB labels each value, so one may hold the separator in any place.
        let is_ragged = (node.ends_key || style.is_electro)
            && ids.iter().any(|id| id.contains(style.separator) && Class::of(id) == Class::Any);
        move |row| {
            let token = row.tokens[position].as_str();
            let class = Class::of(token);
            match prefix(token).filter(|_| uses_prefixes) {
                _ if style.is_electro => self.labels.part(token, if is_ragged { Class::Rest } else { Class::Any }),
                _ if is_ragged && node.follows_a_word => KeyPart::id("", Class::Rest),
                _ if token.is_empty() || words.contains(token) => KeyPart::Word(token.to_owned()),
                Some(prefix) => KeyPart::id(prefix, Class::Any),
                None if token.contains(style.separator) || (class == Class::Time && !node.follows_a_word) => {
                    KeyPart::id("", class)
                }
                None => KeyPart::id("", Class::Any),
            }
        }
    }

    fn fixed_words<'n>(&self, node: &Node<'n>, in_partition_key: bool) -> BTreeSet<&'n str> {
        let words: BTreeSet<_> = node.tokens.keys().copied().filter(|token| is_word(token)).collect();
        let is_a_leading_word = in_partition_key && !node.ends_key;
        let words = &words - &self.values_of_an_attribute(node, &words);
        let words = &(&words - &odd_ids(node, &words)) - &codes(node, &words);
        let words = if is_a_leading_word { &words - &tenants(node, &words) } else { without_names(node, words) };
        let are_fixed = self.look_fixed(node, &words, in_partition_key);
        if are_fixed && (is_a_leading_word || !self.are_data(node, &words)) {
            with_numeronym(node, words)
        } else {
            BTreeSet::new()
        }
    }

    /// By their place in the key, how few they are, and how often each occurs.
    fn look_fixed(&self, node: &Node<'_>, words: &BTreeSet<&str>, in_partition_key: bool) -> bool {
        let (distinct, rows) = (words.len(), words.iter().map(|word| node.tokens[word]).sum::<usize>());
        let (repeat, are_capitals) = (rows >= 2 * distinct, words.iter().all(|word| is_capitals(word)));
        if node.follows_a_word {
            // `child#session#1`, where other keys start with `session`.
            let starts_a_key = |row: &Row<'_>| row.lengths[0] > 1 && words.contains(row.tokens[0].as_str());
            let is_a_second_tag = !node.ends_key && node.tokens.len() == 1 && self.rows.iter().any(starts_a_key);
            // `DOC#META` among `DOC#123`.
            let stand_among_ids = are_capitals && distinct <= 3 && repeat && node.tokens.len() > distinct + 1;
            is_a_second_tag || stand_among_ids
        } else if node.starts_key && !node.ends_key {
            // `acme#USER#1`.
            let is_before_capitals =
                |row: &&Row<'_>| row.tokens.get(node.position + 1).is_some_and(|next| is_capitals(next));
            let are_tenants = in_partition_key
                && node.rows[0].lengths[0] > 2
                && !are_capitals
                && node.rows.iter().all(is_before_capitals);
            !are_tenants && (distinct <= 2 * FEW || (repeat && (are_capitals || !in_partition_key)))
        } else if node.starts_key && in_partition_key {
            distinct == 1 || (distinct <= FEW && self.most_partitions_have_words())
        } else {
            (distinct <= FEW && (repeat || distinct <= 6)) || (are_capitals && rows >= 4 * distinct)
        }
    }

    fn most_partitions_have_words(&self) -> bool {
        2 * self.rows.iter().filter(|row| row.lengths[0] > 1).count() > self.rows.len()
    }

    /// Where two or more words each repeat the same attribute, on items that are otherwise alike, they are its values.
    fn values_of_an_attribute<'n>(&self, node: &Node<'n>, words: &BTreeSet<&'n str>) -> BTreeSet<&'n str> {
        const ROWS_A_WORD: usize = 20;
        let mut rows_by_word = BTreeMap::<&str, Vec<&Row<'_>>>::new();
        for row in &node.rows {
            let word = words.get(row.tokens[node.position].as_str());
            word.map(|word| rows_by_word.entry(word).or_default())
                .filter(|rows| rows.len() < ROWS_A_WORD)
                .into_iter()
                .for_each(|rows| rows.push(row));
        }
        let mut words_by_attribute = BTreeMap::<&str, Vec<(&'n str, &Row<'_>)>>::new();
        for &word in words {
            let rows = &rows_by_word[word];
            let is_echo = |name: &&str| {
                rows.iter().all(|row| {
                    row.get(name).and_then(Value::string).is_some_and(|text| text.eq_ignore_ascii_case(word))
                })
            };
            let names = rows[0].names().into_iter().filter(|name| self.is_own_data(name));
            names.filter(is_echo).for_each(|name| words_by_attribute.entry(name).or_default().push((word, rows[0])));
        }
        let are_values = |echoes: &Vec<(&str, &Row<'_>)>| {
            echoes.len() >= 2 && echoes.iter().all(|(_, row)| likeness(&row.names(), &echoes[0].1.names()) >= 0.6)
        };
        words_by_attribute.into_values().filter(are_values).flatten().map(|(word, _)| word).collect()
    }

    /// Words are data when they repeat the partition key, or one attribute of items that are otherwise alike.
    fn are_data(&self, node: &Node<'_>, words: &BTreeSet<&str>) -> bool {
        let rows: Vec<_> = node.rows.iter().filter(|row| words.contains(row.tokens[node.position].as_str())).collect();
        let Some(first) = rows.first() else { return false };
        let repeats = |name: &str| {
            let is_echo = |row: &Row<'_>| {
                row.get(name)
                    .and_then(Value::string)
                    .is_some_and(|text| text.eq_ignore_ascii_case(&row.tokens[node.position]))
            };
            rows.iter().all(|row| is_echo(row))
        };
        if node.position >= first.lengths[0] && first.lengths[0] == 1 && repeats(&self.keys[0]) {
            return true;
        }
        // Data would vary. And a pattern that is too narrow only leaves items alone.
        if node.tokens.len() == 1 && rows.len() >= ROWS_OF_A_CONSTANT {
            return false;
        }
        let names = first.names();
        let are_alike = || rows.iter().all(|row| likeness(&names, &row.names()) >= 0.6);
        names.iter().any(|name| self.is_own_data(name) && repeats(name)) && are_alike()
    }

    /// Other keys and the type often repeat a fixed word, so they say nothing of it.
    fn is_own_data(&self, name: &str) -> bool {
        !self.keys.iter().any(|key| key == name) && !is_named_like_a_type(name) && !is_named_like_an_index_key(name)
    }

    /// Marks an id that is always the same as an earlier one, where that is no coincidence.
    fn with_repeats(&self, mut shape: Shape) -> Shape {
        let rows = || shape.rows.iter().map(|&row| &self.rows[row]);
        for position in 0..shape.parts.len() {
            let varies = || rows().map(|row| &row.tokens[position]).collect::<BTreeSet<_>>().len() > 2;
            let is_repeated = |earlier: &usize| {
                matches!(shape.parts[position], KeyPart::Id { .. })
                    && shape.parts[*earlier] == shape.parts[position]
                    && rows().all(|row| row.tokens[*earlier] == row.tokens[position])
                    && ((shape.tag(*earlier) == shape.tag(position) && shape.rows.len() > 1) || varies())
            };
            if let Some(earlier) = (0..position).find(is_repeated) {
                shape.parts[position] = KeyPart::Same(earlier);
            }
        }
        shape
    }
}

/// Random ids can start with letters too, but not with the same few.
fn have_prefixes(ids: &[&str]) -> bool {
    let ids: Vec<_> = ids.iter().filter(|id| Class::of(id) == Class::Any).collect();
    let prefixes: Option<BTreeSet<_>> = ids.iter().map(|id| prefix(id)).collect();
    let is_numbered = |id: &&&str| {
        is_a_version(id)
            || prefix(id).is_some_and(|word| word.len() >= 3 && Class::of(&id[word.len()..]) == Class::Digits)
    };
    prefixes.is_some_and(|prefixes| {
        prefixes.len() <= FEW && (2 * prefixes.len() <= ids.len() || ids.iter().all(is_numbered))
    })
}
