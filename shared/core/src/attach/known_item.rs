//! Plans a write where the item is known: a put, or an update of an item that was read.

use super::condition::Expectation;
use super::outline::could_have_built;
use super::plan::{Plan, Unplanned};
use super::update::Update;
use crate::decide::{Class, Decision, built_keys, classify, decide};
use crate::item::{Item, Kind, Path, Value};
use crate::process::{NOTHING_EARLIER, process};
use crate::rules::Rules;
use crate::stream::Op;

/// The value that a repair of this attribute would replace or remove. An alias in the stamp does not count.
/// A NULL counts only in an index key, where DynamoDB refuses it and must go on refusing it.
fn overwritten<'i>(rules: &Rules, class: &Class<'_, '_>, item: &Item<'i>, attribute: &str) -> Option<Value<'i>> {
    let is_a_key = || class.rule().is_some_and(|rule| rule.index_keys.iter().any(|key| key.as_str() == attribute));
    let value = item.stored(attribute).filter(|value| value.kind() != Kind::Null || is_a_key());
    value.filter(|_| rules.table.type_field.as_deref() != Some(attribute))
}

/// Whether the rules could have built each value of the caller's that the repair replaces or removes.
pub(super) fn replaces_only_ours<'r>(
    rules: &'r Rules,
    decision: &Decision<'r, '_>,
    item: &Item<'_>,
    is_the_callers: &dyn Fn(&str) -> bool,
) -> bool {
    decision.repair.touched().filter(|name| is_the_callers(name)).all(|name| {
        overwritten(rules, &decision.class, item, name)
            .is_none_or(|value| could_have_built(rules, item, &decision.class, name, value))
    })
}

pub(super) fn plan_put<'a>(rules: &'a Rules, item: &Item<'_>) -> Result<Plan<'a>, Unplanned> {
    let decision = decide(rules, item);
    if !replaces_only_ours(rules, &decision, item, &|_| true) {
        return Err(Unplanned::ForTheStream);
    }
    Ok(Plan::of(decision.repair))
}

/// `seen` is the item each time that this call saw it, the latest last. `None` is an item that does not exist.
pub(super) fn plan_update<'a>(
    rules: &'a Rules,
    update: &Update<'a>,
    seen: &[Option<Item<'a>>],
) -> Result<Plan<'a>, Unplanned> {
    let stored = seen.last().and_then(Option::as_ref);
    let old = stored.unwrap_or(update.key);
    let texts = [update.applied_to(rules, old), old.without(|name| !rules.is_a_decision_attribute(name))];
    let [Ok(new), Ok(old)] = texts.each_ref().map(|text| Item::parse(text)) else {
        return Err(Unplanned::ForTheStream);
    };
    let (op, images) =
        if stored.is_some() { (Op::Modify, [Some(&new), Some(&old)]) } else { (Op::Insert, [Some(&new), None]) };
    let decision = process(rules, op, images, NOTHING_EARLIER).decision.ok_or(Unplanned::AsItIs)?;

    let is_ours = |name: &str, value: Value<'_>| {
        let was_built = |image: &Item<'_>| {
            built_keys(rules, image, &classify(rules, image)).iter().any(|(key, built)| *key == name && built.is(value))
        };
        // The rules leave some keys as they are, and then no image shows what those were built from.
        let is_in_doubt = || update.effects.writes(name) || !decide(rules, &old).repair.touches(name);
        seen.iter().flatten().any(was_built)
            || (is_in_doubt() && could_have_built(rules, &new, &decision.class, name, value))
    };
    if !decision
        .repair
        .touched()
        .all(|name| overwritten(rules, &decision.class, &new, name).is_none_or(|value| is_ours(name, value)))
    {
        return Err(Unplanned::ForTheStream);
    }
    let relied_on = paths_relied_on(rules, update, &decision.depends_on(rules));
    let mut plan = Plan::of(decision.repair);
    for path in relied_on {
        let value = stored.and_then(|stored| path.find(stored));
        plan.guard.expect(path, Expectation::AsSeen(value));
    }
    Ok(plan)
}

/// What of the stored item decides these names after the update.
fn paths_relied_on<'a>(rules: &'a Rules, update: &Update<'a>, names: &[&'a str]) -> Vec<Path<'a>> {
    let mut paths = Vec::new();
    for path in names.iter().flat_map(|name| [Some(Path::top_level(name)), rules.path(name)]).flatten() {
        let mut of_this = Vec::new();
        for action in update.actions_on(&path) {
            of_this.extend(action.sources().into_iter().cloned());
            // The stored type also tells whether this update changes it.
            if !action.is_constant() || !action.path.steps.is_empty() || rules.table.is_discriminator(path.root) {
                of_this.push(Path::top_level(path.root));
            }
        }
        if update.actions_on(&path).next().is_none() {
            of_this.push(path);
        }
        for path in of_this {
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
    }
    paths
}
