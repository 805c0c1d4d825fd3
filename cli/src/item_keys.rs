//! An item's key as a user gives it, in a flag or in a file.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufRead as _;
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use aws_sdk_dynamodb::types::TableDescription;
use typestamp_core::decide::stored_entry;
use typestamp_core::item::{Item, Scanner, from_plain};
use typestamp_core::rules::Rules;

use crate::source::text_of;

/// They are held in memory, and each is read on its own.
const MAX_KEYS: usize = 1_000_000;

/// The item's key as DynamoDB JSON in which equal keys read alike.
pub fn key_of(rules: &Rules, item: &Item<'_>) -> Option<String> {
    stored_entry(&Vec::from_iter(rules.table.keys().map(str::to_owned)), item)
}

/// Takes plain JSON or DynamoDB JSON: a key, a whole item, or a line of `audit --keys` or `backfill --skipped`.
pub fn parse_key(rules: &Rules, text: &str) -> Result<String> {
    let read = |json: &str| {
        let typed = if Item::parse(json).is_ok() { json.to_owned() } else { from_plain(json).ok()? };
        let item = Item::parse(&typed).ok()?;
        key_of(rules, &item)
            .filter(|_| rules.table.keys().filter_map(|name| item.get(name)).all(|key| key.kind().is_key_type()))
    };
    let text = text.trim_start_matches('\u{feff}').trim();
    let more_follows = Scanner::new(text).any().is_ok_and(|first| first.starts_with('{') && first.len() < text.len());
    ensure!(!more_follows, "more text follows the key; give each key a line or a --key of its own");
    let Some(key) = read(text).or_else(|| read(Scanner::member_of(text, "key")?)) else {
        let members = Vec::from_iter(rules.table.keys().map(|name| format!("{name:?}:\"…\"")));
        bail!("this is no key of the table; write JSON such as '{{{}}}'", members.join(","));
    };
    Ok(key)
}

/// DynamoDB refuses a whole batch for one such key.
pub fn check_key(table: &TableDescription, key: &str) -> Result<()> {
    for attribute in Item::parse(key)?.attributes() {
        let (name, value) = (&attribute.name, attribute.value);
        let defined = table.attribute_definitions().iter().find(|each| each.attribute_name == *name);
        let (wanted, given) = (defined.map_or("S", |each| each.attribute_type.as_str()), value.kind().tag());
        ensure!(wanted == given, "a key gives `{name}` as {given}, and the table has it as {wanted}; correct that key");
        ensure!(value.text().is_none_or(|text| !text.is_empty()), "a key's `{name}` is empty; correct that key");
    }
    Ok(())
}

/// One on each line.
pub fn read_keys(rules: &Rules, path: &Path) -> Result<BTreeSet<String>> {
    let read = || {
        let mut keys = BTreeSet::new();
        for (number, line) in (1..).zip(text_of(File::open(path)?)?.lines()) {
            for text in line?.split('\r').filter(|text| !text.trim().is_empty()) {
                keys.insert(parse_key(rules, text).with_context(|| format!("line {number}"))?);
            }
            ensure!(keys.len() <= MAX_KEYS, "it has over 1,000,000 keys; for that many, backfill the whole table");
        }
        Ok(keys)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
