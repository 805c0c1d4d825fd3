//! What to add to one write.

use std::collections::BTreeSet;

use super::condition::Guard;
use crate::ask::{Fact, Facts, Operation};
use crate::decide::Repair;
use crate::item::{Kind, Scalar};
use crate::rules::Rules;

pub(super) enum Change {
    Set(Scalar),
    SetIfMissing(Scalar),
    Remove,
}

#[derive(Default)]
pub(super) struct Plan<'a> {
    pub changes: Vec<(&'a str, Change)>,
    /// Empty for a put, which replaces all that there was.
    pub guard: Guard<'a>,
}

/// Why a write has no plan.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Unplanned {
    AsItIs,
    ForTheStream,
    Needs(Operation),
}

impl<'a> Plan<'a> {
    pub fn of(repair: Repair<'a>) -> Self {
        let mut changes = Vec::with_capacity(repair.set.len() + repair.remove.len());
        for (name, value) in repair.set {
            changes.push((name, Change::Set(value)));
        }
        for name in repair.remove {
            changes.push((name, Change::Remove));
        }
        Self { changes, guard: Guard::default() }
    }

    pub fn changes_attribute(&self, attribute: &str) -> bool {
        self.changes.iter().any(|(name, _)| *name == attribute)
    }

    /// Holds it to what the processor would withhold. The table is asked only where its answer can matter.
    pub fn check(&self, rules: &Rules, facts: &Facts) -> Result<(), Unplanned> {
        for (name, change) in &self.changes {
            // Only a number expires an item.
            let is_a_number = match change {
                Change::Set(value) | Change::SetIfMissing(value) => value.kind == Kind::N,
                Change::Remove => is_a_numeric_key(rules, name),
            };
            let may_expire = match &facts.time_to_live {
                Fact::NotAsked if is_a_number => return Err(Unplanned::Needs(Operation::DescribeTimeToLive)),
                Fact::Known(attribute) => attribute.as_deref() == Some(name),
                _ => is_a_number,
            };
            if may_expire || (matches!(change, Change::Remove) && may_be_shared(rules, facts, name)?) {
                return Err(Unplanned::ForTheStream);
            }
        }
        if self.changes.is_empty() && self.guard.is_empty() { Err(Unplanned::AsItIs) } else { Ok(()) }
    }
}

fn is_a_numeric_key(rules: &Rules, attribute: &str) -> bool {
    let mut keys = rules.indexes.iter().flat_map(|index| index.keys());
    keys.any(|key| key.attribute.as_str() == attribute && key.kind == Kind::N)
}

/// Whether removing this key could take the item out of an index that no rule names. The processor can look at the whole item.
fn may_be_shared(rules: &Rules, facts: &Facts, key: &str) -> Result<bool, Unplanned> {
    match &facts.indexes {
        Fact::NotAsked => Err(Unplanned::Needs(Operation::DescribeTable)),
        Fact::Unknown => Ok(true),
        Fact::Known(indexes) => {
            let having_it = indexes.iter().filter(|index| index.keys.iter().any(|own| own == key));
            let has_rule = having_it
                .map(|index| rules.indexes.iter().any(|rule| rule.name.as_str() == index.name && rule.lists(key)));
            Ok(BTreeSet::from_iter(has_rule).len() > 1)
        }
    }
}
