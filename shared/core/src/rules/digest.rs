//! Fingerprints that tell whether two rules files say the same, whatever their comments and layout.
//!
//! The text that is hashed is written by hand because it is a stored format: no library upgrade may change it.

use std::collections::BTreeSet;

use toml::de::{DeTable, DeValue};

use super::links::{may_be_a_path, route_reads};
use super::observe::cut_observed;
use super::{IndexRule, Name, Rules, Stamp};
use crate::item::{write_joined, write_string};
use crate::text::fingerprint;

impl Rules {
    /// Of everything that the function acts on or counts.
    pub fn digest(&self) -> String {
        let whole = self.with_observed();
        let is_corrected = whole.has_corrected_writes() || whole.routes_read_paths();
        whole.digest_of(&self.tree(), &["table", "types", "depth", "indexes", "routes"], is_corrected)
    }

    /// Of what decides writes. Backfill state files store it, so it must stay the same across releases.
    pub fn repair_digest(&self) -> String {
        let mut live = self.tree();
        cut_observed(&mut live);
        self.digest_of(&live, &["table", "types", "depth", "indexes"], self.has_corrected_writes())
    }

    pub(super) fn tree(&self) -> DeTable<'_> {
        DeTable::parse_recoverable(&self.source).0.into_inner()
    }

    /// Whether the file shows that release 0.1.0 would write otherwise under it.
    pub(super) fn has_corrected_writes(&self) -> bool {
        let mut stamps = self.types.iter().flat_map(|rule| &rule.also_stamp);
        !self.paths.is_empty()
            || stamps.any(|(_, stamp)| matches!(stamp, Stamp::Captured(_)))
            || self.template_reads().iter().any(|name| self.takes_for_boolean(name))
    }

    /// The attributes that keys are built from, other than the table's keys. Any of them might hold a boolean.
    pub fn template_reads(&self) -> BTreeSet<&str> {
        let reads =
            self.types.iter().flat_map(|rule| self.indexes_of(rule).flat_map(|index| index.template_reads(rule)));
        reads.map(Name::as_str).filter(|name| !self.table.is_key(name)).collect()
    }

    fn takes_for_boolean(&self, name: &str) -> bool {
        let of_types = self.types.iter().flat_map(|rule| &rule.matcher);
        let mut conditions =
            self.indexes.iter().flat_map(IndexRule::conditions).chain(of_types).chain([&self.table.ignore]);
        conditions.any(|condition| condition.takes_for_boolean(name))
    }

    pub(super) fn routes_read_paths(&self) -> bool {
        route_reads(self).any(|name| may_be_a_path(self, name))
    }

    pub(super) fn digest_of(&self, tree: &DeTable<'_>, sections: &[&str], is_corrected: bool) -> String {
        let mut canonical = String::new();
        for name in sections {
            canonical.push_str(name);
            tree.get(*name).iter().for_each(|section| write(&mut canonical, section.get_ref()));
        }
        // Tables are hashed without their order, which `partition_keys = 1` gives a meaning.
        for index in self.indexes.iter().filter(|index| index.partition_keys == Some(1)) {
            index.keys().iter().take(1).for_each(|key| write_string(&mut canonical, &key.attribute));
        }
        if is_corrected {
            canonical.push_str("meaning 2");
        }
        fingerprint(&[&canonical])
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
