//! Fingerprints that tell whether two rules files say the same, whatever their comments and layout.
//!
//! The text that is hashed is written by hand because it is a stored format: no library upgrade may change it.

use std::collections::BTreeMap;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::observe::cut_observed;
use crate::item::{write_joined, write_string};
use crate::rules::model::Rules;
use crate::text::fingerprint;

impl Rules {
    /// Covers everything that the processor acts on or counts.
    pub fn digest(&self) -> String {
        fingerprint(&[&self.with_observed().canonical(&self.tree(), &["table", "types", "depth", "indexes", "routes"])])
    }

    /// Covers what decides writes. State files and journals store it, so it must stay the same across releases.
    pub fn repair_digest(&self) -> String {
        fingerprint(&[&self.canonical_repairs()])
    }

    /// Whether a stored [`Self::repair_digest`] is of these rules. Files of 0a888c1 may hold it in a second form.
    pub fn has_repair_digest(&self, stored: &str) -> bool {
        stored == self.repair_digest() || stored == fingerprint(&[&(self.canonical_repairs() + "meaning 2")])
    }

    /// Whether both give the same items the same keys in this index. Other indexes, and the routes, may differ.
    pub fn builds_index_like(&self, other: &Self, index: &str) -> bool {
        self.canonical_index(index) == other.canonical_index(index)
    }

    fn canonical_index(&self, index: &str) -> String {
        let (mut live, mut canonical) = (self.tree(), String::new());
        cut_observed(&mut live);
        let section = |name: &str| live.get(name).map(Spanned::get_ref);
        ["table", "depth"].into_iter().filter_map(section).for_each(|value| write(&mut canonical, value));
        let is_its_rule =
            |rule: &&DeValue<'_>| rule.get("name").and_then(|name| name.get_ref().as_str()) == Some(index);
        let rules = section("indexes").and_then(DeValue::as_array).into_iter().flatten().map(Spanned::get_ref);
        rules.filter(is_its_rule).for_each(|rule| write(&mut canonical, rule));
        for name in self.indexes.iter().filter(|rule| rule.name.as_str() == index).flat_map(|rule| &rule.types) {
            section("types")
                .and_then(|types| types.get(name.as_str()))
                .iter()
                .for_each(|rule| write(&mut canonical, rule.get_ref()));
        }
        // Another type that takes the same items makes them ambiguous.
        let types = section("types").and_then(DeValue::as_table).into_iter().flatten();
        for (_, rule) in BTreeMap::from_iter(types.map(|(name, rule)| (name.get_ref(), rule.get_ref()))) {
            ["match", "aliases"]
                .iter()
                .filter_map(|name| rule.get(*name))
                .for_each(|it| write(&mut canonical, it.get_ref()));
        }
        canonical
    }

    fn canonical_repairs(&self) -> String {
        let mut live = self.tree();
        cut_observed(&mut live);
        self.canonical(&live, &["table", "types", "depth", "indexes"])
    }

    fn tree(&self) -> DeTable<'_> {
        DeTable::parse_recoverable(&self.source).0.into_inner()
    }

    fn canonical(&self, tree: &DeTable<'_>, sections: &[&str]) -> String {
        let mut canonical = String::new();
        for name in sections {
            canonical.push_str(name);
            tree.get(*name).iter().for_each(|section| write(&mut canonical, section.get_ref()));
        }
        // Tables are hashed without their order, which `partition_keys = 1` gives a meaning.
        for index in self.indexes.iter().filter(|index| index.partition_keys == Some(1)) {
            index.keys().iter().take(1).for_each(|key| write_string(&mut canonical, &key.attribute));
        }
        canonical
    }
}

fn write(out: &mut String, value: &DeValue<'_>) {
    match value {
        DeValue::String(text) => write_string(out, text),
        DeValue::Integer(whole) => out.push_str(&format!("{}r{}", whole.as_str(), whole.radix())),
        DeValue::Float(fraction) => out.push_str(fraction.as_str()),
        DeValue::Boolean(truth) => out.push_str(&truth.to_string()),
        DeValue::Datetime(time) => out.push_str(&time.to_string()),
        DeValue::Array(members) => {
            write_joined(out, ['[', ']'], members.iter(), |out, member| write(out, member.get_ref()))
        }
        DeValue::Table(table) => {
            let mut entries: Vec<_> = table.iter().collect();
            entries.sort_by_key(|(key, _)| key.get_ref());
            write_joined(out, ['{', '}'], entries, |out, (key, member)| {
                write_string(out, key.get_ref());
                write(out, member.get_ref());
            });
        }
    }
}
