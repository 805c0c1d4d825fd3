//! What a change means to subscribers, and which routes take it.

use std::borrow::Cow;

use smallvec::SmallVec;

use crate::change::Change;
use crate::classify::{Class, Entity, stored_name};
use crate::finding::Finding;
use crate::item::{Item, Scalar};
use crate::op::Op;
use crate::rules::Rules;

/// A global table of version 2017 keeps its bookkeeping in attributes that start so, and writes them after each write.
const REPLICATION_PREFIX: &str = "aws:rep:";

/// An image with its type.
pub type Classified<'v, 'r, 'a> = (&'v Item<'a>, &'v Class<'r, 'a>);

#[derive(Debug, Default)]
pub struct Meaning<'a> {
    /// Of a modify: the names that changed, sorted, without those that a repair could have changed.
    pub changed: Vec<Cow<'a, str>>,
    pub retyped: bool,
    /// A modify that changed nothing but what the rules manage.
    pub silent: bool,
    /// Whether a stamp or an index key changed.
    pub touches_managed: bool,
}

pub fn meaning<'a>(
    rules: &Rules,
    new: Option<Classified<'_, '_, 'a>>,
    old: Option<Classified<'_, '_, 'a>>,
) -> Meaning<'a> {
    let (Some((new, class)), Some((old, old_class))) = (new, old) else { return Meaning::default() };
    let retyped = class.name() != old_class.name();
    let mut changed = new.changed_from(old);
    changed.retain(|name| !name.starts_with(REPLICATION_PREFIX));
    let with_managed = changed.len();
    if let Some(entity) = &class.entity {
        let names_the_type = |name: &str| rules.table.discriminator.as_deref() == Some(name);
        changed.retain(|name| (retyped && names_the_type(name)) || !is_managed_move(rules, entity, name, new, old));
    }
    Meaning { silent: !retyped && changed.is_empty(), touches_managed: changed.len() < with_managed, retyped, changed }
}

fn is_managed_move(rules: &Rules, entity: &Entity<'_>, name: &str, new: &Item<'_>, old: &Item<'_>) -> bool {
    let comes_or_goes =
        |stamp: &Scalar| [new.get(name), old.get(name)].into_iter().flatten().all(|value| stamp.is(value));
    if rules.table.type_field.as_deref() == Some(name) {
        let stamp = entity.stamp();
        let was_alias = old.get(name).is_some_and(|value| {
            entity.is_named_by(value) && stored_name(value).is_some_and(|stored| stored != entity.name())
        });
        return comes_or_goes(&stamp) || (was_alias && new.get(name).is_some_and(|value| stamp.is(value)));
    }
    entity.rule().is_some_and(|rule| {
        rule.index_keys.iter().any(|key| key.as_str() == name)
            || rule.also_stamp.iter().any(|(stamped, stamp)| stamped.as_str() == name && comes_or_goes(stamp))
    })
}

/// The positions of the routes that take a change, each once.
pub fn routes_for(
    rules: &Rules,
    change: &Change<'_>,
    meaning: &Meaning<'_>,
    images: [Option<Classified<'_, '_, '_>>; 2],
) -> SmallVec<[usize; 4]> {
    let mut taken = SmallVec::new();
    if meaning.silent {
        return taken;
    }
    let did_change = |name: &str| meaning.changed.iter().any(|changed| changed == name);
    for (image, class) in images.into_iter().flatten().filter(|(_, class)| !class.findings.has(Finding::Ignored)) {
        for &position in rules.routes_taking(class.slot(rules)) {
            let route = &rules.routes[position];
            let watches_nothing = change.op != Op::Modify || route.changed.is_empty();
            if !taken.contains(&position)
                && route.on.contains(&change.op)
                && (watches_nothing || meaning.retyped || route.changed.iter().any(|name| did_change(name)))
                && route.when.as_ref().is_none_or(|when| when.holds(image))
            {
                taken.push(position);
            }
        }
    }
    taken
}
