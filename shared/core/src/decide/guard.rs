//! A repair together with the condition under which it is still right.

use super::{Decision, Repair};
use crate::item::{Item, Malformed, Path, Value};
use crate::rules::Rules;

/// One conditional update, as data.
///
/// # Guarantee
/// If the condition holds when the write is made, then deciding on the item as it is at that moment gives this very
/// repair. So a late write is either right or refused.
///
/// # The races that it prevents
/// - *A writer deletes the item after we saw it.* `UpdateItem` creates what it does not find, and would revive the
///   item as a stub. So the item must exist.
/// - *A writer changes an input,* such as `status`. We would write keys for a state that has passed. So every
///   attribute that the decision read must be as it was seen, and an absent one must still be absent.
/// - *A writer sets what we are about to write,* such as its own type. We would undo its write. So those attributes
///   must be as seen too.
///
/// A change to any other attribute, or to another member of a map that a path leads through, does not fail the write,
/// so a busy item still gets repaired.
///
/// # Assumption
/// The condition sees every earlier write to the item. On an eventually consistent global table it does not.
#[derive(Debug)]
pub struct GuardedWrite<'w> {
    /// The partition key, then the sort key if there is one.
    pub key: Vec<(&'w str, Value<'w>)>,
    /// Includes every attribute that `repair` touches.
    pub expected: Vec<Expected<'w>>,
    pub repair: &'w Repair<'w>,
}

/// An attribute, or a value inside one, as it was seen.
#[derive(Debug, Clone)]
pub struct Expected<'w> {
    pub path: Path<'w>,
    /// `None` when it was absent. A NULL is a value here.
    pub value: Option<Value<'w>>,
}

impl<'w> GuardedWrite<'w> {
    pub fn new<'r: 'w>(rules: &'r Rules, item: &Item<'w>, decision: &'w Decision<'r, '_>) -> Result<Self, Malformed> {
        let missing = Malformed { expected: "the table's keys in the item", offset: 0 };
        let key = rules.table.keys().map(|name| Ok((name, item.get(name).ok_or(missing)?)));
        let as_seen = |path: Path<'w>| Expected { value: path.find(item), path };
        let names = decision.depends_on(rules);
        let mut expected = Vec::with_capacity(names.len());
        for name in names {
            expected.push(as_seen(Path::top_level(name)));
            // The path was read only if no attribute has its name.
            expected.extend(rules.path(name).filter(|_| item.get(name).is_none()).map(as_seen));
        }
        Ok(Self { key: key.collect::<Result<_, _>>()?, expected, repair: &decision.repair })
    }

    /// Evaluates the condition on an item that exists, as DynamoDB would.
    pub fn holds_on(&self, item: &Item<'_>) -> bool {
        self.expected.iter().all(|expected| match (expected.value, expected.path.find(item)) {
            (Some(seen), Some(now)) => seen.same_as(now),
            (seen, now) => seen.is_none() && now.is_none(),
        })
    }
}
