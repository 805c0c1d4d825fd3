//! What a seed sends for an item that already exists, and whether it must send that again.

use super::outcome::{NOTHING_EARLIER, Outcome, process};
use super::routed::{RoutedChange, TypedImage};
use super::routing::Skip;
use super::shown::Outside;
use crate::decide::{Class, Entity};
use crate::item::Item;
use crate::rules::{Captures, Route, Rules};
use crate::stream::{Change, Op, item_key};

/// A route whose subscriber keeps a copy of its items.
#[derive(Debug, Clone, Copy)]
pub struct SeededRoute<'r> {
    pub rules: &'r Rules,
    pub position: usize,
}

/// How an item differs from an earlier image of it, to the route.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SinceSent {
    /// The subscriber could not tell them apart.
    Same,
    /// By a change that the route does not take, such as a repair.
    Unrouted,
    /// By a change that the stream sends.
    Routed,
}

impl<'r> SeededRoute<'r> {
    pub fn new(rules: &'r Rules, name: &str) -> Result<Self, String> {
        let is_it = |route: &Route| route.name.as_str() == name;
        let Some(position) = rules.routes.iter().position(is_it) else {
            let names = Vec::from_iter(rules.routes.iter().map(|route| route.name.as_str())).join(", ");
            return Err(match rules.with_observed().routes.iter().any(is_it) {
                true => format!("the route `{name}` is only observed; take `observe = true` out, and deploy"),
                false => format!("the rules have no route `{name}`; their routes are: {names}"),
            });
        };
        let reason = match &rules.routes[position] {
            route if route.is_a_transition() => "has `was` or `now`",
            route if !route.on.contains(&Op::Insert) => "has no `insert` in its `on`",
            _ => return Ok(Self { rules, position }),
        };
        Err(format!("the route `{name}` {reason}, so it sends steps of a workflow; seed a route that keeps a copy"))
    }

    pub fn route(self) -> &'r Route {
        &self.rules.routes[self.position]
    }

    /// The declared names of these types, which must be among the route's.
    pub fn types(self, names: &[String]) -> Result<Vec<String>, String> {
        for name in names {
            if !self.route().takes[self.rules.declared(name)?.position] {
                return Err(format!("the route `{}` does not take {name}; name one of its types", self.route().name));
            }
        }
        self.rules.declared_names(names)
    }

    fn as_inserted<'a>(self, item: &Item<'a>) -> Option<Outcome<'r, 'a>> {
        let outcome = process(self.rules, Op::Insert, [Some(item), None], NOTHING_EARLIER);
        outcome.is_an_item_of(self.position).then_some(outcome)
    }

    /// `None` unless the route's `types` and `when` take the item.
    pub fn class_of<'a>(self, item: &Item<'a>) -> Option<Class<'r, 'a>> {
        Some(self.as_inserted(item)?.decision?.class)
    }

    /// Each image is `None` where the item is gone, or is not the route's.
    pub fn compare(self, earlier: Option<&Item<'_>>, now: Option<&Item<'_>>) -> SinceSent {
        let op = match (earlier, now) {
            (None, None) => return SinceSent::Same,
            (Some(earlier), Some(now)) if now.changed_from(earlier).is_empty() => return SinceSent::Same,
            (None, _) => Op::Insert,
            (_, None) => Op::Remove,
            _ => Op::Modify,
        };
        match process(self.rules, op, [now, earlier], NOTHING_EARLIER).skip(self.position) {
            None => SinceSent::Routed,
            Some(Skip::Hidden) => SinceSent::Same,
            Some(_) => SinceSent::Unrouted,
        }
    }

    /// `None` unless it is one of the route's items.
    pub fn insert<'a>(self, keys: Item<'a>, item: Item<'a>) -> Option<RoutedChange<'r, 'a>> {
        let (key, outcome) = (item_key(&keys, self.rules).ok()?, self.as_inserted(&item)?);
        Some(RoutedChange::new(self.rules, Change { op: Op::Insert, key, keys, new: Some(item), old: None }, outcome))
    }

    /// Its old image is the one that was sent. What the item holds now may be none of the route's business.
    pub fn remove<'a>(self, keys: Item<'a>, sent: Item<'a>) -> Option<RoutedChange<'r, 'a>> {
        let mut change = self.insert(keys, sent)?;
        (change.op, change.old) = (Op::Remove, change.new.take());
        Some(change)
    }

    /// After a crash, only the keys and the type are known. So the old image counts as outside the route.
    pub fn remove_by_keys<'a>(self, keys: Item<'a>, entity: Option<&str>) -> Option<RoutedChange<'r, 'a>> {
        let class = match entity.and_then(|name| self.rules.type_named(name)) {
            Some(rule) => Class::as_type(rule, &keys),
            None => Class { entity: entity.map(|name| Entity::Undeclared(name.to_owned())), ..Class::default() },
        };
        Some(RoutedChange {
            op: Op::Remove,
            key: item_key(&keys, self.rules).ok()?,
            keys: keys.json(),
            new: None,
            old: Some(TypedImage { json: keys.json(), slot: class.slot(self.rules), entity: class.entity }),
            changed: Vec::new(),
            retyped: false,
            captures: class.captures.map(Captures::into_vec).unwrap_or_default(),
            outside: vec![(self.position, Outside { new: false, old: true })],
        })
    }
}
