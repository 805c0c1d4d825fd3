//! The index keys that an item's former type leaves behind, once a writer has changed the type.

use super::keys::{Wanted, wanted};
use super::{Class, Decision, Entity, Finding};
use crate::item::{Item, Value};
use crate::rules::Rules;

impl<'r> Decision<'r, '_> {
    /// Also removes the keys that the rules of the type of `old` built, and that the item still has.
    /// Only the old image tells that they are not the writer's own, so [`decide`](super::decide) cannot.
    pub fn remove_keys_of_former_type(
        &mut self,
        rules: &'r Rules,
        item: &Item<'_>,
        (old, old_class): (&Item<'_>, &Class<'r, '_>),
        is_built: impl Fn(&str, Value<'_>) -> bool,
    ) {
        let Some(former) = old_class.rule().filter(|_| old_class.name() != self.class.name()) else { return };
        if self.class.entity.is_none() || self.class.findings.has(Finding::StampWithheld) || self.blocked_by().is_some()
        {
            return;
        }
        let removed_before = self.repair.remove.len();
        let own_keys = self.keys_of_own_type(rules, item);
        let is_newly_set = |name| item.get(name).is_some_and(|now| !old.get(name).is_some_and(|was| was.same_as(now)));
        // A writer that sets one of an index's keys has given the item a new place there, and needs the others for it.
        for index in rules.indexes_of(former).filter(|index| !index.attributes().any(is_newly_set)) {
            let is_left_behind =
                |name: &&str| !own_keys.contains(name) && item.get(name).is_some_and(|value| is_built(name, value));
            self.repair.remove_index_keys(item, index.attributes().filter(is_left_behind));
        }
        if self.repair.remove.len() > removed_before {
            self.former = Some(Entity::Declared(former));
            self.drop_repair_if_blocked(rules, item);
        }
    }

    /// The attributes that the item's present type has a value for.
    fn keys_of_own_type(&self, rules: &'r Rules, item: &Item<'_>) -> Vec<&'r str> {
        let Some(rule) = self.class.rule() else { return Vec::new() };
        let indexes = rules.indexes_of(rule);
        let building = indexes.filter(|index| matches!(wanted(rules, item, &self.class, index), Wanted::These(_)));
        let stamps = rule.also_stamp.iter().map(|(name, _)| name.as_str());
        building.flat_map(|index| index.attributes()).chain(stamps).collect()
    }
}
