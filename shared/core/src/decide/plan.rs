//! The one decision, which the function, `explain`, `audit`, `backfill` and `split` all call.

use smallvec::SmallVec;

use super::keys::{Keys, Wanted, stamp_value, wanted};
use super::repair::Repair;
use crate::decide::{By, Class, Entity, Finding, classify};
use crate::item::{Item, MAX_ITEM_BYTES};
use crate::rules::{BadInput, IndexRule, KeyError, OnBadInput, Rules, TypeRule};

#[derive(Debug)]
pub struct Decision<'r, 'a> {
    pub class: Class<'r, 'a>,
    pub repair: Repair<'r>,
    /// What is behind the findings `missing_input` and `illegal_key`.
    pub unbuilt: Vec<Unbuilt<'r>>,
    /// The type whose index keys the repair removes: one that a [restamp](super::restamp) replaces, or that a writer has.
    pub former: Option<Entity<'r>>,
}

/// An index key or a stamp that could not be built.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Unbuilt<'r> {
    pub finding: Finding,
    /// The attribute, path or capture that is absent or does not fit.
    pub input: &'r str,
    /// The attribute that would have been written.
    pub key: &'r str,
}

impl<'r> Unbuilt<'r> {
    pub(super) fn new(key: &'r str, BadInput { error, name }: BadInput<'r>) -> Self {
        let finding = if error == KeyError::Missing { Finding::MissingInput } else { Finding::IllegalKey };
        Self { finding, input: name, key }
    }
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
    decide_as(rules, item, classify(rules, item))
}

/// The same for an item that has been classified.
pub(crate) fn decide_as<'r, 'a>(rules: &'r Rules, item: &Item<'_>, class: Class<'r, 'a>) -> Decision<'r, 'a> {
    let mut decision = Decision { class, repair: Repair::default(), unbuilt: Vec::new(), former: None };
    let rule = decision.class.rule();
    if rule.and_then(|rule| rule.stamp_when.as_ref()).is_some_and(|when| !when.holds(item)) {
        decision.class.findings.add(Finding::StampWithheld);
        return decision;
    }
    decision.plan_type_stamp(rules, item);
    if let Some(rule) = rule {
        decision.plan_other_stamps(item, rule);
        decision.plan_indexes(rules, item, rule);
        decision.repair.remove_index_keys(item, rule.keys_to_remove.iter().map(|key| key.as_str()));
    }
    decision.drop_repair_if_blocked(rules, item);
    decision
}

impl<'r> Decision<'r, '_> {
    pub(super) fn drop_repair_if_blocked(&mut self, rules: &Rules, item: &Item<'_>) {
        if let Some(finding) = blocking_finding(rules, item, &self.repair) {
            self.class.findings.add(finding);
            self.repair = Repair::default();
        }
    }

    fn plan_type_stamp(&mut self, rules: &'r Rules, item: &Item<'_>) {
        let (Some(type_field), Some(entity)) = (&rules.table.type_field, &self.class.entity) else { return };
        let rewrites_aliases = entity.rule().is_some_and(|rule| rule.rewrite_aliases);
        if item.get(type_field).is_none_or(|stored| rewrites_aliases && entity.is_aliased_by(stored)) {
            self.repair.set.push((type_field, entity.stamp().into_owned()));
            self.repair.stamps = true;
        }
    }

    fn plan_other_stamps(&mut self, item: &Item<'_>, rule: &'r TypeRule) {
        for (name, stamp) in rule.also_stamp.iter().filter(|(name, _)| item.get(name).is_none()) {
            match stamp_value(stamp, &self.class) {
                Ok(value) => self.repair.set.push((name, value.into_owned())),
                Err(bad_input) => self.note(Unbuilt::new(name, bad_input)),
            }
        }
    }

    fn plan_indexes(&mut self, rules: &'r Rules, item: &Item<'_>, rule: &'r TypeRule) {
        let (mut staying, mut leaving) = (SmallVec::<[&IndexRule; 4]>::new(), SmallVec::<[&IndexRule; 4]>::new());
        for index in rules.indexes_of(rule) {
            let stays = !index.is_retired && self.plan_keys(item, index, wanted(rules, item, &self.class, index));
            if stays { &mut staying } else { &mut leaving }.push(index);
        }
        // Two indexes may share a key, and an item that leaves one must stay in the other.
        let is_needed = |name: &str| staying.iter().any(|index| index.lists(name));
        for index in leaving {
            self.repair.remove_index_keys(item, index.attributes().filter(|name| !is_needed(name)));
        }
    }

    /// Returns whether the item keeps this rule's keys.
    fn plan_keys(&mut self, item: &Item<'_>, index: &IndexRule, wanted: Wanted<'r>) -> bool {
        match wanted {
            Wanted::These(keys) => self.set_keys(item, keys),
            Wanted::AsTheyAre => {}
            Wanted::None => return false,
            Wanted::Unbuildable(key, bad_input) => {
                self.note(Unbuilt::new(key, bad_input));
                return index.on_bad_input == OnBadInput::Keep;
            }
        }
        true
    }

    fn set_keys(&mut self, item: &Item<'_>, keys: Keys<'r>) {
        let mut enters = false;
        for (name, value) in keys {
            let stored = item.get(name);
            enters |= stored.is_none();
            if !stored.is_some_and(|stored| value.is(stored)) && !self.repair.touches(name) {
                self.repair.set.push((name, value));
            }
        }
        self.repair.entries += u16::from(enters);
    }

    fn note(&mut self, unbuilt: Unbuilt<'r>) {
        self.class.findings.add(unbuilt.finding);
        self.unbuilt.push(unbuilt);
    }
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

    pub fn former_rule(&self) -> Option<&'r TypeRule> {
        self.former.as_ref()?.rule()
    }

    /// Every name but the table's keys that this decision read or would write, each once. While they
    /// stay as they are, so does the decision.
    pub fn depends_on(&self, rules: &'r Rules) -> Vec<&'r str> {
        let table = &rules.table;
        let common =
            table.ignore.reads().chain(&table.discriminators).chain(&table.type_field).map(|name| name.as_str());
        let of_shape = rules.shape_reads().filter(|_| self.class.by != Some(By::Discriminator));
        let of_type = self.class.rule().into_iter().flat_map(|rule| &rule.touches).map(String::as_str);
        let of_former = self.former_rule().into_iter().flat_map(|rule| &rule.index_keys).map(|key| key.as_str());
        let all = common.chain(table.signatures()).chain(of_shape).chain(of_type).chain(of_former);
        let mut names: Vec<_> = all.filter(|name| !table.is_key(name)).collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}
