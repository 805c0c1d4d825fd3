//! Whether an item belongs in one index, and why.

use super::keys::{Wanted, wanted};
use super::{Decision, Finding, Unbuilt};
use crate::item::{Item, Scalar};
use crate::rules::{IndexRule, OnBadInput, Rules};

#[derive(Debug)]
pub enum Membership<'r> {
    /// No rule of the index lists the item's type.
    Unlisted,
    Retired,
    /// Neither `when` nor any of the `cases` of this rule holds.
    Unwanted(&'r IndexRule),
    /// The rules leave its keys as they are, so those decide.
    AsItIs,
    /// A key cannot be built. With `on_bad_input = "keep"`, the item keeps the keys that it has.
    Unbuildable {
        unbuilt: Unbuilt<'r>,
        keeps_its_keys: bool,
    },
    /// It belongs there under these keys. The index may have more, which the writers set.
    Wanted(Vec<(&'r str, Scalar)>),
}

impl<'r> Decision<'r, '_> {
    /// `item` is the one that was decided.
    pub fn membership(&self, rules: &'r Rules, item: &Item<'_>, index: &str) -> Membership<'r> {
        let mut of_its_type = self.class.rule().into_iter().flat_map(|rule| rules.indexes_of(rule));
        let Some(rule) = of_its_type.find(|rule| rule.name.as_str() == index) else { return Membership::Unlisted };
        if self.class.findings.has(Finding::StampWithheld) {
            return Membership::AsItIs;
        } else if rule.is_retired {
            return Membership::Retired;
        }
        match wanted(rules, item, &self.class, rule) {
            Wanted::These(keys) => Membership::Wanted(keys.into_vec()),
            Wanted::AsTheyAre => Membership::AsItIs,
            Wanted::None => Membership::Unwanted(rule),
            Wanted::Unbuildable(key, bad_input) => Membership::Unbuildable {
                unbuilt: Unbuilt::new(key, bad_input),
                keeps_its_keys: rule.on_bad_input == OnBadInput::Keep,
            },
        }
    }

    /// Whether an index rule takes the item, and its keys cannot be built or cannot be written.
    pub fn is_left_out_of_an_index(&self, rules: &'r Rules, item: &Item<'_>) -> bool {
        let lacks_its_captures = self.class.findings.has(Finding::KeyMismatch);
        if self.unbuilt.is_empty() && self.blocked_by().is_none() && !lacks_its_captures {
            return false;
        }
        let mut indexes = self.class.rule().into_iter().flat_map(|rule| rules.indexes_of(rule));
        indexes.any(|index| match self.membership(rules, item, &index.name) {
            Membership::Unbuildable { .. } => true,
            Membership::Wanted(keys) => self.blocked_by().is_some() && !are_stored(&keys, item),
            Membership::AsItIs => {
                lacks_its_captures && index.keys().iter().any(|key| item.get(&key.attribute).is_none())
            }
            _ => false,
        })
    }
}

fn are_stored(keys: &[(&str, Scalar)], item: &Item<'_>) -> bool {
    keys.iter().all(|(name, value)| item.get(name).is_some_and(|stored| value.is(stored)))
}

/// An item's keys in one index, as DynamoDB JSON in which equal keys read alike.
pub type IndexEntry = String;

/// The entry that DynamoDB gives the item as it is. `keys` are all the key attributes of the index.
pub fn stored_entry(keys: &[String], item: &Item<'_>) -> Option<IndexEntry> {
    entry(keys, |name| Scalar::of(item.get(name)?))
}

fn entry(keys: &[String], value_of: impl Fn(&str) -> Option<Scalar>) -> Option<IndexEntry> {
    let mut json = String::new();
    for name in keys {
        json.push(if json.is_empty() { '{' } else { ',' });
        crate::item::write_string(&mut json, name);
        json.push(':');
        value_of(name)?.write_json(&mut json);
    }
    Some(json + "}")
}

impl Membership<'_> {
    /// The entry that the rules want the item to have.
    pub fn entry(&self, keys: &[String], item: &Item<'_>) -> Option<IndexEntry> {
        match self {
            Self::AsItIs | Self::Unbuildable { keeps_its_keys: true, .. } => stored_entry(keys, item),
            Self::Wanted(built) => entry(keys, |name| match built.iter().find(|(key, _)| *key == name) {
                Some((_, value)) => Some(value.clone()),
                None => Scalar::of(item.get(name)?),
            }),
            Self::Unlisted | Self::Retired | Self::Unwanted(_) | Self::Unbuildable { .. } => None,
        }
    }
}
