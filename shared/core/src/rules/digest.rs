//! Fingerprints that tell whether two rules files say the same, whatever their comments and layout.
//!
//! The text that is hashed is written by hand because it is a stored format: no library upgrade may change it.

use toml::de::{DeTable, DeValue};

use super::Rules;
use crate::item::{write_joined, write_string};
use crate::text::fingerprint;

impl Rules {
    /// Of everything that the function acts on.
    pub fn digest(&self) -> String {
        self.digest_of(&["table", "types", "depth", "indexes", "routes"])
    }

    /// Of what decides writes. Backfill state files store it, so it must stay the same across releases.
    pub fn repair_digest(&self) -> String {
        self.digest_of(&["table", "types", "depth", "indexes"])
    }

    fn digest_of(&self, sections: &[&str]) -> String {
        let (document, _) = DeTable::parse_recoverable(&self.source);
        let mut canonical = String::new();
        for name in sections {
            canonical.push_str(name);
            document.get_ref().get(*name).iter().for_each(|section| write(&mut canonical, section.get_ref()));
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
