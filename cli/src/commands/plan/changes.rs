//! What a plan counts beside the census: wrong types, and how the rules differ from the old ones.

use std::collections::BTreeMap;

use typestamp_core::decide::{Class, Decision, Entity, classify, decide, wrong_type};
use typestamp_core::item::Item;
use typestamp_core::process::routes_having;
use typestamp_core::rules::{Name, Rules};

use super::omits::OmitCensus;
use crate::census::{Census, Effect, Examples, KeyShapes, Layout, SHAPES_PER_TYPE, Top};

const UNDECLARED_NAMES: usize = 100;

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
}

impl<'r> Changes<'r> {
    pub fn new(layout: &'r Layout<'r>, old: Option<&'r Rules>) -> Self {
        let routes = old.into_iter().flat_map(|old| old.routes.iter().chain(&layout.rules.routes));
        Self {
            census: Census::new(layout),
            old,
            newly_stamped: layout.rules.slot_names().map(|_| KeyShapes::new(SHAPES_PER_TYPE)).collect(),
            undeclared: layout.rules.slot_names().map(|_| Top::new(UNDECLARED_NAMES)).collect(),
            mistyped: BTreeMap::new(),
            routes: routes.map(|route| (route.name.as_str(), [0; 2])).collect(),
            omits: OmitCensus::all(layout.rules),
        }
    }

    pub fn rules(&self) -> &'r Rules {
        self.census.layout.rules
    }

    pub fn add(&mut self, item: &Item<'_>) {
        let (rules, decision) = (self.rules(), decide(self.rules(), item));
        self.census.add(item, &decision);
        self.add_type(item, &decision);
        self.omits.iter_mut().for_each(|omit| omit.add(rules, decision.class.slot(rules), item));
        self.old.into_iter().for_each(|old| self.compare(item, &decision.class, old));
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
        self.omits.iter_mut().zip(other.omits).for_each(|(own, more)| own.merge(more));
    }
}

/// The attributes that these rules keep right on an item of this class.
fn managed<'r>(rules: &'r Rules, class: &Class<'r, '_>) -> impl Iterator<Item = &'r str> + use<'r> {
    let stamp = rules.table.type_field.as_ref().filter(|_| class.entity.is_some());
    stamp.into_iter().chain(class.rule().into_iter().flat_map(|rule| rule.managed())).map(Name::as_str)
}
