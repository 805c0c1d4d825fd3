//! What a plan counts beside the census: wrong types, and how the rules differ from the old ones.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use typestamp_core::decide::{Class, Decision, Entity, Repair, classify, decide, wrong_type};
use typestamp_core::item::{Item, Value};
use typestamp_core::process::{RouteChange, routes_having};
use typestamp_core::rules::{Name, Route, Rules};

use super::omits::OmitCensus;
use crate::census::{Census, Effect, Examples, KeyShapes, Layout, SHAPES_PER_TYPE, Top, value_set};

const UNDECLARED_NAMES: usize = 100;
/// Some tables put ids into their attribute names.
const MAX_SHOWN_NAMES: usize = 1_000;
/// Stands for the names past a limit.
pub const OTHER_NAMES: &str = "$other";

pub struct Changes<'r> {
    pub census: Census<'r>,
    pub old: Option<&'r Rules>,
    /// By slot, the shapes of the items that would get the stamp.
    pub newly_stamped: Vec<KeyShapes>,
    /// By slot, the undeclared names that are stored on items which match that type.
    pub undeclared: Vec<Top>,
    /// By the stored type, and the one that matches.
    pub mistyped: BTreeMap<(&'r str, &'r str), Examples>,
    /// With old rules: every route of either, with the items that it gains and loses.
    pub routes: BTreeMap<&'r str, [u64; 2]>,
    pub omits: Vec<OmitCensus<'r>>,
    /// Whether what the old rules do too is held against these.
    judges_only_the_change: bool,
    /// The values that would be lost or left stale, and that the run fails for.
    pub harms: BTreeMap<(Effect, &'r str), Examples>,
    /// The stored types that are wrong, and that the run fails for.
    pub harmful_types: BTreeSet<&'r str>,
    route_changes: Vec<(&'r Route, RouteChange<'r>)>,
    /// By route, what it would show and hid before.
    pub newly_shown: BTreeMap<&'r str, BTreeSet<String>>,
}

/// The rules until now.
#[derive(Clone, Copy)]
pub struct OldRules<'r> {
    pub rules: &'r Rules,
    /// Rules that have never written excuse nothing.
    pub are_in_force: bool,
}

impl<'r> Changes<'r> {
    pub fn new(layout: &'r Layout<'r>, old: Option<OldRules<'r>>) -> Self {
        let (judges_only_the_change, old) = (old.is_some_and(|old| old.are_in_force), old.map(|old| old.rules));
        let (mut route_changes, mut newly_shown) = (Vec::new(), BTreeMap::<_, BTreeSet<_>>::new());
        for route in &layout.rules.routes {
            for change in old.into_iter().flat_map(|old| RouteChange::all_of(old, layout.rules, route)) {
                newly_shown
                    .entry(route.name.as_str())
                    .or_default()
                    .extend(change.named().into_iter().map(str::to_owned));
                route_changes.push((route, change));
            }
        }
        let routes = old.into_iter().flat_map(|old| old.routes.iter().chain(&layout.rules.routes));
        Self {
            census: Census::new(layout),
            old,
            newly_stamped: layout.rules.slot_names().map(|_| KeyShapes::new(SHAPES_PER_TYPE)).collect(),
            undeclared: layout.rules.slot_names().map(|_| Top::new(UNDECLARED_NAMES)).collect(),
            mistyped: BTreeMap::new(),
            routes: routes.map(|route| (route.name.as_str(), [0; 2])).collect(),
            omits: OmitCensus::all(layout.rules),
            judges_only_the_change,
            harms: BTreeMap::new(),
            harmful_types: BTreeSet::new(),
            newly_shown,
            route_changes,
        }
    }

    pub fn rules(&self) -> &'r Rules {
        self.census.layout.rules
    }

    pub fn add(&mut self, item: &Item<'_>) {
        let (rules, decision) = (self.rules(), decide(self.rules(), item));
        self.census.add(item, &decision);
        self.add_type(item, &decision);
        self.add_harms(item, &decision);
        self.omits.iter_mut().for_each(|omit| omit.add(rules, decision.class.slot(rules), item));
        self.old.into_iter().for_each(|old| self.compare(item, &decision.class, old));
    }

    fn add_harms(&mut self, item: &Item<'_>, Decision { repair, .. }: &Decision<'r, '_>) {
        let (rules, old) = (self.rules(), self.old);
        let old_repair = LazyCell::new(|| old.map(|old| decide(old, item).repair));
        for (effect, name) in Effect::all_of(repair, item).filter(|(effect, _)| *effect != Effect::Set) {
            let does_the_same = |old: &Repair<'_>| old.touches(name) && value_set(old, name) == value_set(repair, name);
            if !(self.judges_only_the_change && old_repair.as_ref().is_some_and(does_the_same)) {
                let values = || [item.stored(name).map(Value::canonical), value_set(repair, name)];
                self.harms.entry((effect, name)).or_default().add(rules, item, values);
            }
        }
    }

    fn add_type(&mut self, item: &Item<'_>, Decision { class, repair, .. }: &Decision<'r, '_>) {
        let rules = self.rules();
        if repair.stamps {
            self.newly_stamped[class.slot(rules)].add(&rules.table, item);
        }
        let Some(wrong) = wrong_type(rules, item, class) else { return };
        match &wrong.stored {
            Entity::Undeclared(name) => {
                self.undeclared[wrong.matching.position].add(&name[..name.floor_char_boundary(256)], 1);
            }
            Entity::Declared(stored) => {
                let was_so = |old: &Rules| {
                    wrong_type(old, item, &classify(old, item))
                        .is_some_and(|it| it.matching.name == wrong.matching.name)
                };
                if !(self.judges_only_the_change && self.old.is_some_and(was_so)) {
                    self.harmful_types.insert(&stored.name);
                }
                self.mistyped
                    .entry((&stored.name, &wrong.matching.name))
                    .or_default()
                    .add(rules, item, || [None, None]);
            }
        }
    }

    fn compare(&mut self, item: &Item<'_>, class: &Class<'r, '_>, old: &'r Rules) {
        let old_class = classify(old, item);
        let [now, before] = [managed(self.rules(), class), managed(old, &old_class)];
        let sides =
            [(self.rules(), routes_having(self.rules(), item, class)), (old, routes_having(old, item, &old_class))];
        let still_managed = Vec::from_iter(now);
        for (name, value) in
            before.filter(|name| !still_managed.contains(name)).filter_map(|name| Some((name, item.get(name)?)))
        {
            self.census.note(Effect::Orphaned, name, item, || Some(value.canonical()));
            self.harms
                .entry((Effect::Orphaned, name))
                .or_default()
                .add(sides[0].0, item, || [Some(value.canonical()), Some(value.canonical())]);
        }
        let takes_it =
            |route: &Route| sides[0].1.iter().any(|&position| sides[0].0.routes[position].name == route.name);
        for (route, change) in self.route_changes.iter().filter(|(route, _)| takes_it(route)) {
            let names = self.newly_shown.entry(&route.name).or_default();
            for name in change.attributes_of(item) {
                names.insert(if names.len() < MAX_SHOWN_NAMES { name } else { OTHER_NAMES.to_owned() });
            }
        }
        for (name, [gains, loses]) in &mut self.routes {
            let [now, before] = sides
                .each_ref()
                .map(|(rules, having)| having.iter().any(|&route| rules.routes[route].name.as_str() == *name));
            *gains += u64::from(now && !before);
            *loses += u64::from(before && !now);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.census.merge(other.census);
        self.newly_stamped.iter_mut().zip(other.newly_stamped).for_each(|(own, more)| own.merge(more));
        self.undeclared.iter_mut().zip(other.undeclared).for_each(|(own, more)| own.merge(more));
        other.mistyped.into_iter().for_each(|(types, more)| self.mistyped.entry(types).or_default().merge(more));
        for (own, [gains, loses]) in self.routes.values_mut().zip(other.routes.into_values()) {
            *own = [own[0] + gains, own[1] + loses];
        }
        other.harms.into_iter().for_each(|(what, more)| self.harms.entry(what).or_default().merge(more));
        self.harmful_types.extend(other.harmful_types);
        other
            .newly_shown
            .into_iter()
            .for_each(|(route, names)| self.newly_shown.entry(route).or_default().extend(names));
        self.omits.iter_mut().zip(other.omits).for_each(|(own, more)| own.merge(more));
    }
}

/// The attributes that these rules keep right on an item of this class.
fn managed<'r>(rules: &'r Rules, class: &Class<'r, '_>) -> impl Iterator<Item = &'r str> + use<'r> {
    let stamp = rules.table.type_field.as_ref().filter(|_| class.entity.is_some());
    stamp.into_iter().chain(class.rule().into_iter().flat_map(|rule| rule.managed())).map(Name::as_str)
}
