//! The one decision, which the function, `explain`, `audit`, `backfill` and `split` all call.

use std::borrow::Cow;

use super::repair::Repair;
use crate::decide::{By, Class, Entity, Finding, classify};
use crate::item::{Item, Kind, MAX_ITEM_BYTES, Scalar, Value};
use crate::rules::{IndexKey, IndexRule, Input, KeyError, KeySource, Rules, TypeRule};

const MAX_KEY_BYTES: usize = 1024;

#[derive(Debug)]
pub struct Decision<'r, 'a> {
    pub class: Class<'r, 'a>,
    pub repair: Repair<'r>,
}

/// Says what type an item has, what is odd about it, and the one write that makes it what the rules want.
///
/// # Guarantees
/// - **One write settles the item.** The repaired item needs no repair, so our own stream record causes no request.
///   That, and no marker on the item, is why typestamp cannot loop.
/// - The repair touches the stamps and the index keys in the rules, and nothing else.
/// - The result depends only on the attributes in [`Decision::depends_on`], the table's keys and the item's size.
///   It does not depend on the time, on what changed, or on who changed it.
///
/// # Assumptions
/// The rules have passed [`Rules::parse`], which refuses any that write what they also read.
///
/// # The item may be stale
/// It is a stream image or a scanned copy, and a writer may have changed it since. Apply the repair only as a
/// [`GuardedWrite`](super::GuardedWrite).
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
        repair.leave(item, rule.keys_to_remove.iter().map(|key| key.as_str()));
    }
    if let Some(blocking_finding) = blocking_finding(rules, item, &repair) {
        class.findings.add(blocking_finding);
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
        class.findings.add(if reason == KeyError::Missing { Finding::MissingInput } else { Finding::IllegalKey });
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
) -> Result<Scalar, KeyError> {
    let value = match &key.source {
        KeySource::Copy { from, kind } => {
            let stored = item.get(from).ok_or(KeyError::Missing)?;
            Scalar::of(stored).filter(|value| value.kind == *kind).ok_or(KeyError::Illegal)?
        }
        KeySource::Template(template) => Scalar::string(template.build(|input| match input {
            Input::Type => Ok(class.name().unwrap_or_default().into()),
            Input::Shard => Ok(shard(rules, item, index.shards.unwrap_or(1))?.to_string().into()),
            Input::Named(name) => match class.captures.as_ref().and_then(|captures| captures.get(name)) {
                Some(captured) => Ok(captured.into()),
                None => as_key_text(item.get(name).ok_or(KeyError::Missing)?),
            },
        })?),
    };
    if (1..=MAX_KEY_BYTES).contains(&value.size()) { Ok(value) } else { Err(KeyError::Illegal) }
}

fn as_key_text(value: Value<'_>) -> Result<Cow<'_, str>, KeyError> {
    value.text().filter(|_| value.kind() != Kind::B).ok_or(KeyError::Illegal)
}

/// CRC-32 of the partition key, then a zero byte and the sort key. Stored keys depend on this: it must not change.
fn shard(rules: &Rules, item: &Item<'_>, shards: u32) -> Result<u32, KeyError> {
    let mut crc = crc32fast::Hasher::new();
    for (position, name) in rules.table.keys().enumerate() {
        if position > 0 {
            crc.update(&[0]);
        }
        let value = item.get(name).ok_or(KeyError::Missing)?;
        match value.binary() {
            Some(bytes) => crc.update(&bytes),
            None => crc.update(as_key_text(value)?.as_bytes()),
        }
    }
    Ok(crc.finalize() % shards)
}

/// Why a needed repair must not be written.
fn blocking_finding(rules: &Rules, item: &Item<'_>, repair: &Repair<'_>) -> Option<Finding> {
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
    pub fn blocked_by(&self) -> Option<Finding> {
        [Finding::Signed, Finding::TooLarge].into_iter().find(|&finding| self.class.findings.has(finding))
    }

    /// Every attribute but the table's keys that this decision read or would write, each once. While they
    /// stay as they are, so does the decision.
    pub fn depends_on(&self, rules: &'r Rules) -> Vec<&'r str> {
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
