//! Fingerprints that tell whether two rules files say the same, whatever their comments and layout.
//!
//! The text that is hashed is written by hand because it is a stored format: no library upgrade may change it.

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
