//! The repair that the processor may make: what the rules want, less what the table or a missing copy forbids.

use typestamp_core::decide::{Decision, classify, decide};
use typestamp_core::item::{Item, Value};

use super::Engine;
use super::known_tables::KnownTable;
use super::triage::Record;
use crate::metrics::Withholding;

/// Attributes that stay as they are, though the rules want them otherwise.
pub type Spared<'r> = Vec<(Withholding, Vec<&'r str>)>;

/// Plans for the item of one record, as it was then or as it is now.
#[derive(Clone, Copy)]
pub struct Planner<'p> {
    pub engine: &'p Engine,
    pub record: &'p Record<'p, 'p>,
    /// `None` while writes are off.
    pub table: Option<&'p KnownTable>,
}

impl<'p> Planner<'p> {
    pub fn plan<'a>(self, item: &Item<'a>) -> (Decision<'p, 'a>, Spared<'p>) {
        let (rules, change) = (&*self.engine.rules, self.record.change());
        let mut decision = decide(rules, item);
        if let Some(old) = change.old.as_ref().filter(|_| change.retyped).and_then(|old| Item::parse(old.json).ok()) {
            let is_built = |name: &str, value: Value<'_>| self.is_built(name, value);
            decision.remove_keys_of_former_type(rules, item, (&old, &classify(rules, &old)), is_built);
        }
        let mut spared = Spared::new();
        let Some(table) = self.table else { return (decision, spared) };
        let mut spare = |decision: &mut Decision<'p, 'a>, why: Withholding, names: Vec<&'p str>| {
            if !names.is_empty() {
                decision.spare(rules, item, &names);
                spared.push((why, names));
            }
        };
        let expiry = decision.repair.touched().filter(|name| table.time_to_live.as_deref() == Some(name)).collect();
        spare(&mut decision, Withholding::TimeToLive, expiry);
        let set = decision.repair.set.iter().map(|(name, _)| *name);
        let mistyped = set.filter(|name| table.mistyped.iter().any(|key| key == name)).collect();
        spare(&mut decision, Withholding::MistypedKey, mistyped);
        let shared = decision.keys_that_other_indexes_need(rules, item, &table.indexes);
        spare(&mut decision, Withholding::SharedKey, shared);
        (decision, spared)
    }

    /// What the repair would replace or remove, and the rules are not known to have built.
    pub fn writers_values<'a>(self, item: &Item<'a>, decision: &Decision<'p, '_>) -> Vec<(&'p str, Value<'a>)> {
        decision.repair.overwritten(item).filter(|(name, value)| !self.is_built(name, *value)).collect()
    }

    fn is_built(self, name: &str, value: Value<'_>) -> bool {
        self.record.item.is_some_and(|item| self.engine.built_values.borrow().has(item, name, value))
    }
}
