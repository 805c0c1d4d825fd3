//! The one decision: `(rules, item) → type, findings, repair`. It does no I/O and reads no clock, and the
//! function, `explain`, `audit`, `backfill` and `split` all call it.

use std::borrow::Cow;

use crate::classify::{By, Class, Entity, classify};
use crate::finding::Finding;
use crate::item::{Item, Kind, MAX_ITEM_BYTES, Scalar, Value, write_joined, write_string};
use crate::rules::{IndexKey, IndexRule, Input, KeySource, Rules, TypeRule, Unbuilt};

const MAX_KEY_BYTES: usize = 1024;

#[derive(Debug)]
pub struct Decision<'r, 'a> {
    pub class: Class<'r, 'a>,
    pub repair: Repair<'r>,
}

/// The one write that makes an item what the rules want. Empty when there is nothing to write.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Repair<'r> {
    pub set: Vec<(&'r str, Scalar)>,
    pub remove: Vec<&'r str>,
    /// Whether it writes `type_field`.
    pub stamps: bool,
    /// How many index rules the item enters, and how many it leaves.
    pub entries: u16,
    pub exits: u16,
}

pub fn decide<'r, 'a>(rules: &'r Rules, item: &Item<'a>) -> Decision<'r, 'a> {
    let mut class = classify(rules, item);
    let mut repair = Repair::default();
    if let Some(entity) = &class.entity {
        plan_type_stamp(rules, item, entity, class.findings.has(Finding::Alias), &mut repair);
    }
    if let Some(rule) = class.rule() {
        let absent = rule.also_stamp.iter().filter(|(name, _)| item.get(name).is_none());
        repair.set.extend(absent.map(|(name, value)| (name.as_str(), value.clone())));
        for index in rules.indexes_of(rule) {
            plan_index(rules, item, &mut class, rule, index, &mut repair);
        }
        repair.leave(item, rule.foreign_keys.iter().map(|key| key.as_str()));
    }
    if let Some(objection) = objection(rules, item, &repair) {
        class.findings.add(objection);
        repair = Repair::default();
    }
    Decision { class, repair }
}

fn plan_type_stamp<'r>(
    rules: &'r Rules,
    item: &Item<'_>,
    entity: &Entity<'r>,
    is_alias: bool,
    repair: &mut Repair<'r>,
) {
    let Some(type_field) = &rules.table.type_field else { return };
    let rewrites = is_alias && entity.rule().is_some_and(|rule| rule.rewrite_aliases);
    if rewrites || item.get(type_field).is_none() {
        repair.set.push((type_field, entity.stamp().into_owned()));
        repair.stamps = true;
    }
}

fn plan_index<'r>(
    rules: &Rules,
    item: &Item<'_>,
    class: &mut Class<'_, '_>,
    rule: &TypeRule,
    index: &'r IndexRule,
    repair: &mut Repair<'r>,
) {
    let attributes = || index.keys.iter().map(|key| key.attribute.as_str());
    if !index.when.as_ref().is_none_or(|when| when.holds(item)) {
        return repair.leave(item, attributes());
    }
    // Without its captures we cannot tell whether the keys are right.
    if class.captures.is_none() && index.named_inputs().any(|name| rule.captures(name)) {
        return;
    }
    let (planned_before, mut failure) = (repair.set.len(), None);
    for key in &index.keys {
        match build_key(rules, item, class, index, key) {
            Ok(value) if item.get(&key.attribute).is_some_and(|stored| value.is(stored)) => {}
            Ok(value) => repair.set.push((&key.attribute, value)),
            Err(reason) => failure = failure.max(Some(reason)),
        }
    }
    if let Some(reason) = failure {
        class.findings.add(if reason == Unbuilt::Missing { Finding::MissingInput } else { Finding::IllegalKey });
        repair.set.truncate(planned_before);
        repair.leave(item, attributes());
    } else if repair.set.len() > planned_before && attributes().any(|name| item.get(name).is_none()) {
        repair.entries += 1;
    }
}

fn build_key(
    rules: &Rules,
    item: &Item<'_>,
    class: &Class<'_, '_>,
    index: &IndexRule,
    key: &IndexKey,
) -> Result<Scalar, Unbuilt> {
    let value = match &key.source {
        KeySource::Copy { from, kind } => {
            let stored = item.get(from).ok_or(Unbuilt::Missing)?;
            Scalar::of(stored).filter(|value| value.kind == *kind).ok_or(Unbuilt::Illegal)?
        }
        KeySource::Template(template) => Scalar::string(template.build(|input| match input {
            Input::Type => Ok(class.name().unwrap_or_default().into()),
            Input::Shard => Ok(shard(rules, item, index.shards.unwrap_or(1))?.to_string().into()),
            Input::Named(name) => match class.captures.as_ref().and_then(|captures| captures.get(name)) {
                Some(captured) => Ok(captured.into()),
                None => as_key_text(item.get(name).ok_or(Unbuilt::Missing)?),
            },
        })?),
    };
    if (1..=MAX_KEY_BYTES).contains(&value.size()) { Ok(value) } else { Err(Unbuilt::Illegal) }
}

fn as_key_text(value: Value<'_>) -> Result<Cow<'_, str>, Unbuilt> {
    value.text().filter(|_| value.kind() != Kind::B).ok_or(Unbuilt::Illegal)
}

/// CRC-32 of the partition key, then a zero byte and the sort key. Stored keys depend on this: it must not change.
fn shard(rules: &Rules, item: &Item<'_>, shards: u32) -> Result<u32, Unbuilt> {
    let mut crc = crc32fast::Hasher::new();
    for (position, name) in rules.table.keys().enumerate() {
        if position > 0 {
            crc.update(&[0]);
        }
        let value = item.get(name).ok_or(Unbuilt::Missing)?;
        match value.binary() {
            Some(bytes) => crc.update(&bytes),
            None => crc.update(as_key_text(value)?.as_bytes()),
        }
    }
    Ok(crc.finalize() % shards)
}

/// Why a needed repair must not be written.
fn objection(rules: &Rules, item: &Item<'_>, repair: &Repair<'_>) -> Option<Finding> {
    if repair.is_empty() {
        return None;
    }
    if rules.table.signatures().any(|name| item.get(name).is_some()) {
        return Some(Finding::Signed);
    }
    let might_overflow = item.json().len() + repair.bytes_set() > MAX_ITEM_BYTES;
    (might_overflow && repair.size_after(item, item.size()) > MAX_ITEM_BYTES).then_some(Finding::TooLarge)
}

impl<'r> Decision<'r, '_> {
    /// Why a repair that the item needs was left out.
    pub(crate) fn barred_by(&self) -> Option<Finding> {
        [Finding::Signed, Finding::TooLarge].into_iter().find(|&finding| self.class.findings.has(finding))
    }

    /// Every attribute but the table's keys that this decision read or would write, each once. While they
    /// stay as they are, so does the decision.
    pub(crate) fn depends_on(&self, rules: &'r Rules) -> Vec<&'r str> {
        let table = &rules.table;
        let common =
            table.ignore.reads().chain(&table.discriminator).chain(&table.type_field).map(|name| name.as_str());
        let of_shape = rules.shape_reads().filter(|_| self.class.by != Some(By::Discriminator));
        let of_type = self.class.rule().into_iter().flat_map(|rule| &rule.touches).map(String::as_str);
        let all = common.chain(table.signatures()).chain(of_shape).chain(of_type);
        let mut names: Vec<_> = all.filter(|name| !table.is_key(name)).collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

impl<'r> Repair<'r> {
    pub fn is_empty(&self) -> bool {
        self.set.is_empty() && self.remove.is_empty()
    }

    pub fn touches(&self, name: &str) -> bool {
        self.remove.contains(&name) || self.set.iter().any(|(set, _)| *set == name)
    }

    pub fn size_after(&self, item: &Item<'_>, size_before: usize) -> usize {
        let touched = self.set.iter().map(|(name, _)| name).chain(&self.remove);
        let replaced: usize = touched.filter_map(|name| Some(name.len() + item.stored(name)?.size())).sum();
        size_before - replaced + self.bytes_set()
    }

    /// Appends the repaired item as DynamoDB JSON. The other attributes keep their bytes.
    pub fn write_applied(&self, item: &Item<'_>, out: &mut String) {
        let kept = item.attributes().iter().filter(|attribute| !self.touches(&attribute.name)).map(Ok);
        write_joined(out, ['{', '}'], kept.chain(self.set.iter().map(Err)), |out, member| match member {
            Ok(kept) => out.push_str(kept.json()),
            Err(set) => write_member(out, set),
        });
    }

    /// Appends what is set as DynamoDB JSON.
    pub fn write_set(&self, out: &mut String) {
        write_joined(out, ['{', '}'], &self.set, write_member);
    }

    fn bytes_set(&self) -> usize {
        self.set.iter().map(|(name, value)| name.len() + value.size()).sum()
    }

    fn leave(&mut self, item: &Item<'_>, keys: impl Iterator<Item = &'r str>) {
        let planned_before = self.remove.len();
        self.remove.extend(keys.filter(|key| item.stored(key).is_some()));
        self.exits += u16::from(self.remove.len() > planned_before);
    }
}

fn write_member(out: &mut String, (name, value): &(&str, Scalar)) {
    write_string(out, name);
    out.push(':');
    value.write_json(out);
}
