//! A repair together with the condition under which it is still right.

use super::Decision;
use crate::item::{Item, Malformed, Path, Scalar, Value, write_joined, write_string};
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
    pub key: Vec<(&'w str, Value<'w>)>,
    /// Every attribute that is written is among these.
    pub expected: Vec<Expected<'w>>,
}

/// An attribute, or a value inside one, as it was seen.
#[derive(Debug, Clone)]
pub struct Expected<'w> {
    pub path: Path<'w>,
    /// `None` when it was absent. A NULL is a value here.
    pub value: Option<Value<'w>>,
    /// `None` when it is only guarded.
    pub write: Option<Write<'w>>,
}

/// What becomes of a top-level attribute.
#[derive(Debug, Clone, Copy)]
pub enum Write<'w> {
    Set(&'w Scalar),
    /// By an undo, which may bring back a value of any type.
    PutBack(Value<'w>),
    Remove,
}

impl<'w> Expected<'w> {
    pub fn as_seen(path: Path<'w>, item: &Item<'w>, write: Option<Write<'w>>) -> Self {
        Self { value: path.find(item), path, write }
    }
}

impl<'w> GuardedWrite<'w> {
    pub fn new<'r: 'w>(rules: &'r Rules, item: &Item<'w>, decision: &'w Decision<'r, '_>) -> Result<Self, Malformed> {
        let missing = Malformed { expected: "the table's keys in the item", offset: 0 };
        let key = rules.table.keys().map(|name| Ok((name, item.get(name).ok_or(missing)?)));
        let names = decision.depends_on(rules);
        let mut expected = Vec::with_capacity(names.len());
        for name in names {
            let set = decision.repair.set.iter().find(|(set, _)| *set == name).map(|(_, value)| Write::Set(value));
            let write = set.or(decision.repair.remove.contains(&name).then_some(Write::Remove));
            expected.push(Expected::as_seen(Path::top_level(name), item, write));
            // The path was read only if no attribute has its name.
            let path = rules.path(name).filter(|_| item.get(name).is_none());
            expected.extend(path.map(|path| Expected::as_seen(path, item, None)));
        }
        Ok(Self { key: key.collect::<Result<_, _>>()?, expected })
    }

    /// The item after the write, as DynamoDB JSON.
    pub fn applied_to(&self, item: &Item<'_>) -> String {
        let writes = || self.expected.iter().filter_map(|expected| Some((expected.path.root, expected.write?)));
        let is_kept = |name: &str| writes().all(|(written, _)| written != name);
        let kept = item.attributes().iter().filter(|each| is_kept(&each.name));
        let all = kept.map(|each| (&*each.name, Write::PutBack(each.value))).chain(writes());
        let mut json = String::new();
        let present = all.filter(|(_, write)| !matches!(write, Write::Remove));
        write_joined(&mut json, ['{', '}'], present, |json, (name, write)| {
            write_string(json, name);
            json.push(':');
            match write {
                Write::Set(value) => value.write_json(json),
                Write::PutBack(value) => value.write_json(json),
                Write::Remove => {}
            }
        });
        json
    }

    /// Evaluates the condition on an item that exists, as DynamoDB would.
    pub fn holds_on(&self, item: &Item<'_>) -> bool {
        self.expected.iter().all(|expected| match (expected.value, expected.path.find(item)) {
            (Some(seen), Some(now)) => seen.same_as(now),
            (seen, now) => seen.is_none() && now.is_none(),
        })
    }
}
