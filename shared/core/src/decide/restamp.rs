//! Replacing a stored type that the item's keys contradict. Only `backfill --restamp` does this.

use super::{By, Class, Decision, Entity, Finding, Repair, decide, stamp_value, stored_name};
use crate::item::{Item, Scalar};
use crate::rules::{Rules, TypeRule};

/// A stored type that is undeclared or whose `match` fails, where exactly one other type's holds.
#[derive(Debug)]
pub struct WrongType<'r> {
    pub stored: Entity<'r>,
    pub matching: &'r TypeRule,
}

/// The attributes that can store a type, the deciding one first.
fn type_attributes(rules: &Rules) -> impl Iterator<Item = &str> {
    let table = &rules.table;
    let separate = table.type_field.iter().filter(|_| !table.stamps_a_discriminator());
    table.discriminators.iter().chain(separate).map(|name| name.as_str())
}

/// `class` is the item's under these rules.
pub fn wrong_type<'r>(rules: &'r Rules, item: &Item<'_>, class: &Class<'_, '_>) -> Option<WrongType<'r>> {
    let doubts = [Finding::KeyMismatch, Finding::Undeclared, Finding::StaleType, Finding::ConflictingTypes];
    if !doubts.into_iter().any(|finding| class.findings.has(finding)) {
        return None;
    }
    let holds = |rule: &&TypeRule| rule.matcher.as_ref().is_some_and(|matcher| matcher.holds(item));
    let mut holding = rules.candidates(item).filter(holds);
    let matching = holding.next().filter(|_| holding.next().is_none())?;
    let stored =
        type_attributes(rules).filter_map(|attribute| stored_name(item.get(attribute)?)).find_map(
            |name| match rules.type_named(&name) {
                None => Some(Entity::Undeclared(name.into_owned())),
                Some(rule) => {
                    (rule.matcher.is_some() && rule.position != matching.position).then_some(Entity::Declared(rule))
                }
            },
        )?;
    Some(WrongType { stored, matching })
}

/// [`decide`], but a [wrong type](wrong_type) among `names` is replaced, in the write that repairs the item as the
/// type that matches. That write also removes the index keys that only the old type had.
///
/// It keeps the guarantees of `decide`. A name that stands for a declared type must be its name, not an alias.
pub fn restamp<'r, 'a>(rules: &'r Rules, item: &Item<'a>, names: &[String]) -> Decision<'r, 'a> {
    let plain = decide(rules, item);
    let wrong = (!names.is_empty()).then(|| wrong_type(rules, item, &plain.class)).flatten();
    let wanted = wrong.filter(|wrong| names.iter().any(|name| name == wrong.stored.name()));
    wanted.and_then(|wrong| as_matching_type(rules, item, wrong)).unwrap_or(plain)
}

fn as_matching_type<'r, 'a>(rules: &'r Rules, item: &Item<'a>, wrong: WrongType<'r>) -> Option<Decision<'r, 'a>> {
    let WrongType { stored, matching } = wrong;
    // By its match, so that the guard covers every type's: one more that held would make the item ambiguous.
    let mut class = Class {
        entity: Some(Entity::Declared(matching)),
        by: Some(By::Match),
        captures: matching.matcher.as_ref()?.captures(item),
        ..Class::default()
    };
    let mut repair = Repair { stamps: true, ..Repair::default() };
    for attribute in type_attributes(rules).filter(|name| item.get(name).is_some_and(|value| stored.is_named_by(value)))
    {
        // No write can change a key.
        if rules.table.is_key(attribute) {
            return None;
        }
        repair.set.push((attribute, spelling(attribute, matching, &class)));
    }
    for index in stored.rule().into_iter().flat_map(|rule| rules.indexes_of(rule)) {
        let keys = index.keys().iter().map(|key| &key.attribute).filter(|key| !matching.index_keys.contains(key));
        repair.remove_index_keys(item, keys.map(|key| key.as_str()));
    }

    let retyped = repair.applied_to(item);
    let rest = decide(rules, &Item::parse(&retyped).ok()?);
    let is_typed_so = rest.class.rule().is_some_and(|rule| rule.position == matching.position);
    if !is_typed_so || rest.class.findings.has(Finding::StampWithheld) {
        return None;
    }
    class.findings = rest.class.findings;
    let repair = if rest.blocked_by().is_some() { Repair::default() } else { repair.followed_by(rest.repair) };
    let mut decision = Decision { class, repair, unbuilt: rest.unbuilt, former: Some(stored) };
    decision.drop_repair_if_blocked(rules, item);
    Some(decision)
}

/// How this attribute names the type: as its `also_stamp` has it, or else as `type_field` does.
fn spelling(attribute: &str, rule: &TypeRule, class: &Class<'_, '_>) -> Scalar {
    let own = rule.also_stamp.iter().find(|(name, _)| name.as_str() == attribute);
    own.and_then(|(_, stamp)| stamp_value(stamp, class).ok())
        .map_or_else(|| rule.stamp.clone(), |value| value.into_owned())
}
