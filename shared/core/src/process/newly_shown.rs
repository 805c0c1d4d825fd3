//! What a route shows after a change of the rules, and hid before.

use std::collections::BTreeSet;

use super::shown::{parsed, shown_on_insert};
use crate::item::{Item, Keep};
use crate::rules::{Images, Route, Rules};

/// Stands for all that items may hold one day, once a route no longer lists what it shows.
const ANY_ATTRIBUTE: &str = "$any";

/// One subscriber's route, under the old rules and under the new.
pub struct RouteChange<'r> {
    old: (&'r Rules, &'r Route),
    new: (&'r Rules, &'r Route),
}

impl<'r> RouteChange<'r> {
    /// The old routes that hid something from this route's subscriber. A subscriber is known by its route's name, and
    /// also by its target, since a route may be renamed, swapped, or joined by a second one.
    pub fn all_of(old: &'r Rules, new: &'r Rules, route: &'r Route) -> impl Iterator<Item = Self> {
        let has_the_target =
            |other: &Route| other.to.service == route.to.service && other.to.address == route.to.address;
        let is_unmoved = old.routes.iter().any(|other| other.name == route.name && has_the_target(other));
        let before =
            old.routes.iter().filter(move |other| other.name == route.name || (!is_unmoved && has_the_target(other)));
        let hiding = before.filter(|before| before.view.is_some() || before.images == Images::None);
        hiding.map(move |before| Self { old: (old, before), new: (new, route) })
    }

    /// The names that the rules themselves tell of. They count even if no item has them yet.
    pub fn named(&self) -> BTreeSet<&'r str> {
        let ((_, old), (rules, new)) = (self.old, self.new);
        let hides = |route: &Route, name: &str| {
            let is_in_no_image = route.images == Images::None && !rules.table.is_key(name);
            let is_a_capture =
                rules.types.iter().any(|rule| rule.captures(name) && rule.sources_of(name).next().is_none());
            match is_a_capture {
                true => route.omitted().any(|omitted| omitted == name),
                false => is_in_no_image || route.view.as_ref().is_some_and(|view| view.hides_all_of(name)),
            }
        };
        let listed = new.view.iter().filter(|view| view.keep == Keep::Only).flat_map(|view| &view.names);
        let names = old.omitted().chain(listed.map(|name| name.as_str()));
        let lists = |route: &Route| route.view.as_ref().is_some_and(|view| view.keep == Keep::Only);
        let drops_its_list = lists(old) && !lists(new) && new.images != Images::None;
        let shown = names.filter(|name| hides(old, name) && !hides(new, name));
        shown.chain(drops_its_list.then_some(ANY_ATTRIBUTE)).collect()
    }

    /// The item's attributes of which the subscriber would get more than before.
    pub fn attributes_of(&self, item: &Item<'_>) -> Vec<String> {
        let [before, now] = [self.old, self.new].map(|(rules, route)| shown_on_insert(rules, route, item));
        let (before, Some(now)) = (parsed(before.as_deref()), parsed(now.as_deref())) else { return Vec::new() };
        // What is left of the new image under the old view is what both show.
        let (rules, route) = self.old;
        let in_both = before.as_ref().and_then(|_| shown_on_insert(rules, route, &now));
        let differing = match parsed(in_both.as_deref()) {
            Some(in_both) => now.changed_from(&in_both),
            None => now.attributes().iter().map(|attribute| attribute.name.clone()).collect(),
        };
        let was_hidden_whole = |name: &str| before.as_ref().is_none_or(|before| before.stored(name).is_none());
        let names = now.attributes().iter().map(|attribute| &attribute.name);
        let more =
            names.filter(|name| !rules.table.is_key(name) && (differing.contains(name) || was_hidden_whole(name)));
        more.map(ToString::to_string).collect()
    }
}
