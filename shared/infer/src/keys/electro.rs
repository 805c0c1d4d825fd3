//! ElectroDB's keys, such as `$shop#orderid_o1` and `$history#order_1#day_2026-01-05`.
//!
//! They name their own parts: `$service` or `$collection`, `entity_version`, and `label_value`, all in lower case.

use std::collections::{BTreeMap, BTreeSet};

use super::pattern::{KeyPart, Shape};
use super::pieces::Class;
use super::tokens::Row;

/// What stands before a value, the underscore included.
pub struct Labels {
    /// Seen before the value of one of the item's attributes.
    of_attributes: BTreeSet<String>,
    /// The others, each with its values. These are entities with their versions, or labels of unstored values.
    others: BTreeMap<String, BTreeSet<String>>,
}

fn is_version(text: &str) -> bool {
    let digits = text.trim_start_matches(['v', 'V']);
    digits.len() <= 3 && Class::of(digits) == Class::Digits
}

/// `order_item_` and `1`.
fn entity_and_version(token: &str) -> Option<(&str, &str)> {
    Some(token.split_at(token.rfind('_')? + 1)).filter(|(_, version)| is_version(version))
}

/// The label before one of the row's own values. A short number could be a version, so its label must be its name.
fn label_of_an_attribute<'t>(token: &'t str, row: &Row<'_>) -> Option<&'t str> {
    let splits = token.match_indices('_').map(|(at, _)| token.split_at(at + 1)).filter(|_| !token.starts_with('$'));
    let is_held = |(label, value): &(&str, &str)| {
        let equal =
            row.texts().filter(|(name, text)| !name.starts_with("__") && text.to_lowercase() == value.to_lowercase());
        equal.into_iter().any(|(name, _)| !is_version(value) || label[..label.len() - 1].eq_ignore_ascii_case(name))
    };
    splits.into_iter().find(is_held).map(|(label, _)| label)
}

impl Labels {
    pub fn learn(rows: &[Row<'_>]) -> Self {
        let tokens = || rows.iter().flat_map(|row| row.electro_tokens().map(move |token| (token, row)));
        let of_attributes =
            tokens().filter_map(|(token, row)| label_of_an_attribute(token, row)).map(str::to_owned).collect();
        let mut labels = Self { of_attributes, others: BTreeMap::new() };
        for (token, _) in tokens() {
            if let Some((label, value)) =
                labels.split(token).filter(|(label, _)| !labels.of_attributes.contains(*label))
            {
                labels.others.entry(label.to_owned()).or_default().insert(value.to_owned());
            }
        }
        labels
    }

    fn split<'t>(&self, token: &'t str) -> Option<(&'t str, &'t str)> {
        let mut splits = token.match_indices('_').map(|(at, _)| token.split_at(at + 1));
        let known = splits.clone().rfind(|(label, _)| self.of_attributes.contains(*label));
        known.or_else(|| entity_and_version(token)).or_else(|| splits.next().filter(|_| !token.starts_with('$')))
    }

    /// `class` is that of a value.
    pub fn part(&self, token: &str, class: Class) -> KeyPart {
        let Some((label, _)) = self.split(token) else { return KeyPart::Word(token.to_owned()) };
        match self.others.get(label).filter(|values| values.len() <= 3 && values.iter().all(|value| is_version(value)))
        {
            Some(versions) if versions.len() == 1 => KeyPart::Word(token.to_owned()),
            Some(_) => KeyPart::id(label, Class::Version),
            None => KeyPart::id(label, class),
        }
    }
}

/// The entity that a shape's keys name.
pub fn entity_of(shape: &Shape) -> Option<&str> {
    let parts = (0..2).rev().filter(|&key| shape.styles[key].is_electro).flat_map(|key| &shape.parts[shape.span(key)]);
    let label = parts.into_iter().find_map(|part| match part {
        KeyPart::Word(word) => entity_and_version(word).map(|(label, _)| label),
        KeyPart::Id { prefix, class: Class::Version } => Some(prefix.as_str()),
        _ => None,
    });
    label?.trim_end_matches('_').rsplit('$').next()
}
