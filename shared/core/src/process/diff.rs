//! What a modify changed, as far as subscribers care.

use std::borrow::Cow;

use crate::decide::{Class, Entity, stamp_value};
use crate::item::{Item, Scalar};
use crate::rules::Rules;

/// A global table of version 2017 keeps its bookkeeping in attributes that start so, and writes them after each write.
const REPLICATION_PREFIX: &str = "aws:rep:";

/// An image with its type.
type Classified<'v, 'r, 'a> = (&'v Item<'a>, &'v Class<'r, 'a>);

#[derive(Debug, Default)]
pub struct Diff<'a> {
    /// Of a modify: the names that changed, sorted, without those that a repair could have changed.
    pub changed: Vec<Cow<'a, str>>,
    pub retyped: bool,
    /// A modify that changed nothing but what the rules manage.
    pub silent: bool,
}

pub(super) fn diff<'a>(
    rules: &Rules,
    new: Option<Classified<'_, '_, 'a>>,
    old: Option<Classified<'_, '_, 'a>>,
) -> Diff<'a> {
    let (Some((new, class)), Some((old, old_class))) = (new, old) else { return Diff::default() };
    let retyped = class.name() != old_class.name();
    let mut changed = new.changed_from(old);
    changed.retain(|name| !name.starts_with(REPLICATION_PREFIX));
    if let Some(entity) = &class.entity {
        let is_retyping = |name: &str| retyped && rules.table.is_discriminator(name);
        changed.retain(|name| is_retyping(name) || !could_be_a_repair(rules, entity, name, (new, class), old));
    }
    Diff { silent: !retyped && changed.is_empty(), retyped, changed }
}

/// Whether a repair, or the wiping of one, could have made this change of one attribute.
fn could_be_a_repair(
    rules: &Rules,
    entity: &Entity<'_>,
    name: &str,
    (new, class): Classified<'_, '_, '_>,
    old: &Item<'_>,
) -> bool {
    let is_stamp_or_absent =
        |stamp: &Scalar| [new.get(name), old.get(name)].into_iter().flatten().all(|value| stamp.is(value));
    if rules.table.type_field.as_deref() == Some(name) {
        let stamp = entity.stamp();
        let was_alias = old.get(name).is_some_and(|value| entity.is_aliased_by(value));
        return is_stamp_or_absent(&stamp) || (was_alias && new.get(name).is_some_and(|value| stamp.is(value)));
    }
    entity.rule().is_some_and(|rule| {
        rule.index_keys.iter().any(|key| key.as_str() == name)
            || rule.also_stamp.iter().any(|(stamped, stamp)| {
                stamped.as_str() == name && stamp_value(stamp, class).is_ok_and(|stamp| is_stamp_or_absent(&stamp))
            })
    })
}
