//! What one worker counts, in memory that does not grow with the table.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;
use typestamp_core::decide::{Class, Decision, Entity, Finding, classify, decide, wrong_type};
use typestamp_core::item::{Canonical, Item, Value, item_json, write_units};
use typestamp_core::rules::{Name, Route, Rules};
use typestamp_core::undo::{Key, key_of};

use super::omits::OmitCensus;
use crate::census::indexes::{Index, IndexCensus};
use crate::census::{KeyShapes, Top};

const EXAMPLES: usize = 3;
const SHAPES_PER_TYPE: usize = 64;
const UNDECLARED_NAMES: usize = 100;

pub struct Comparison<'r> {
    pub new: &'r Rules,
    pub old: Option<&'r Rules>,
    indexes: Vec<Index>,
    /// With old rules: every route of either, as it is in the new and in the old.
    pub routes: Vec<(&'r str, [Option<&'r Route>; 2])>,
}

impl<'r> Comparison<'r> {
    pub fn new(new: &'r Rules, old: Option<&'r Rules>, indexes: Vec<Index>) -> Self {
        let mut routes: BTreeMap<_, [_; 2]> = BTreeMap::new();
        for (side, rules) in old.map(|old| [new, old]).into_iter().flatten().enumerate() {
            rules.routes.iter().for_each(|route| routes.entry(route.name.as_str()).or_default()[side] = Some(route));
        }
        Self { new, old, indexes, routes: Vec::from_iter(routes) }
    }
}

/// What the rules would do to one attribute of one item. The destructive kinds come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Replaced,
    Removed,
    Orphaned,
    Set,
}

#[derive(Clone, Serialize)]
pub struct Example {
    pub key: Key,
    pub before: Option<Canonical>,
    pub after: Option<Canonical>,
}

/// A count of items, with a few of them.
#[derive(Default)]
pub struct Tally {
    pub items: u64,
    pub examples: Vec<Example>,
}

impl Tally {
    fn add(&mut self, example: impl FnOnce() -> Example) {
        self.items += 1;
        if self.examples.len() < EXAMPLES {
            self.examples.push(example());
        }
    }

    fn merge(&mut self, other: Self) {
        self.items += other.items;
        self.examples.extend(other.examples);
        self.examples.sort_by_cached_key(|example| item_json(&example.key));
        self.examples.truncate(EXAMPLES);
    }
}

pub struct TypeCensus {
    pub items: u64,
    pub shapes: KeyShapes,
    /// Of the items that would get this type's stamp.
    pub newly_stamped: KeyShapes,
    /// The undeclared names that are stored on items which match this type.
    pub undeclared: Top,
}

pub struct Census<'c> {
    pub comparison: &'c Comparison<'c>,
    pub bytes: u64,
    pub repairs: u64,
    pub write_units: u64,
    pub effects: BTreeMap<(Effect, &'c str), Tally>,
    /// By the stored type, and the one that matches.
    pub mistyped: BTreeMap<(&'c str, &'c str), Tally>,
    pub by_slot: Vec<TypeCensus>,
    /// Gains and losses, in the order of `Comparison::routes`.
    pub routes: Vec<[u64; 2]>,
    pub omits: Vec<OmitCensus<'c>>,
    indexes: Vec<IndexCensus>,
}

impl<'c> Census<'c> {
    pub fn new(comparison: &'c Comparison<'c>) -> Self {
        let of_a_type = |_| TypeCensus {
            items: 0,
            shapes: KeyShapes::new(SHAPES_PER_TYPE),
            newly_stamped: KeyShapes::new(SHAPES_PER_TYPE),
            undeclared: Top::new(UNDECLARED_NAMES),
        };
        Self {
            comparison,
            bytes: 0,
            repairs: 0,
            write_units: 0,
            effects: BTreeMap::new(),
            mistyped: BTreeMap::new(),
            by_slot: comparison.new.slot_names().map(of_a_type).collect(),
            routes: vec![[0; 2]; comparison.routes.len()],
            omits: OmitCensus::all(comparison.new),
            indexes: comparison.indexes.iter().map(|_| IndexCensus::new()).collect(),
        }
    }

    pub fn add(&mut self, item: &Item<'_>) {
        let Comparison { new, old, .. } = *self.comparison;
        let (decision, size) = (decide(new, item), item.size());
        self.bytes += size as u64;
        self.add_type(item, &decision);
        self.omits.iter_mut().for_each(|omit| omit.add(new, decision.class.slot(new), item));
        if !decision.repair.is_empty() {
            self.add_repair(item, &decision, size);
        }
        if let Some(old) = old {
            let old_class = classify(old, item);
            self.add_orphans(item, (old, &old_class), &decision.class);
            self.add_routes(item, [(new, &decision.class), (old, &old_class)]);
        }
    }

    fn note(&mut self, effect: Effect, name: &'c str, item: &Item<'_>, after: impl FnOnce() -> Option<Canonical>) {
        let rules = self.comparison.new;
        let example =
            || Example { key: key_of(rules, item), before: item.stored(name).map(Value::canonical), after: after() };
        self.effects.entry((effect, name)).or_default().add(example);
    }

    fn add_type(&mut self, item: &Item<'_>, Decision { class, repair, .. }: &Decision<'c, '_>) {
        let rules = self.comparison.new;
        let own = &mut self.by_slot[class.slot(rules)];
        own.items += 1;
        own.shapes.add(&rules.table, item);
        if repair.stamps {
            own.newly_stamped.add(&rules.table, item);
        }
        let Some(wrong) = wrong_type(rules, item, class) else { return };
        match &wrong.stored {
            Entity::Undeclared(name) => {
                self.by_slot[wrong.matching.position].undeclared.add(&name[..name.floor_char_boundary(256)], 1)
            }
            Entity::Declared(stored) => {
                let example = || Example { key: key_of(rules, item), before: None, after: None };
                self.mistyped.entry((&stored.name, &wrong.matching.name)).or_default().add(example);
            }
        }
    }

    fn add_repair(&mut self, item: &Item<'_>, decision: &Decision<'c, '_>, size: usize) {
        let repair = &decision.repair;
        let size_after = repair.size_after(item, size);
        self.repairs += 1;
        self.write_units += write_units(size.max(size_after));
        for (index, census) in self.comparison.indexes.iter().zip(&mut self.indexes) {
            self.write_units += census.add(index, item, decision, size_after).repair_units;
        }
        for (name, value) in &repair.set {
            let effect = if item.get(name).is_some() { Effect::Replaced } else { Effect::Set };
            self.note(effect, name, item, || Some(json!(value).into()));
        }
        repair.remove.iter().for_each(|name| self.note(Effect::Removed, name, item, || None));
    }

    fn add_orphans(&mut self, item: &Item<'_>, (old, old_class): (&'c Rules, &Class<'c, '_>), class: &Class<'c, '_>) {
        let new = self.comparison.new;
        for name in managed(old, old_class) {
            if let Some(value) = item.get(name).filter(|_| managed(new, class).all(|still| still != name)) {
                self.note(Effect::Orphaned, name, item, || Some(value.canonical()));
            }
        }
    }

    fn add_routes(&mut self, item: &Item<'_>, sides: [(&Rules, &Class<'_, '_>); 2]) {
        for ((_, routes), [gains, loses]) in self.comparison.routes.iter().zip(&mut self.routes) {
            let [now, before] =
                [0, 1].map(|side| routes[side].is_some_and(|route| is_in_view(route, item, sides[side])));
            *gains += u64::from(now && !before);
            *loses += u64::from(before && !now);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.omits.iter_mut().zip(other.omits).for_each(|(own, more)| own.merge(more));
        self.repairs += other.repairs;
        self.write_units += other.write_units;
        other.effects.into_iter().for_each(|(what, tally)| self.effects.entry(what).or_default().merge(tally));
        other.mistyped.into_iter().for_each(|(types, tally)| self.mistyped.entry(types).or_default().merge(tally));
        for (own, more) in self.by_slot.iter_mut().zip(other.by_slot) {
            own.items += more.items;
            own.shapes.merge(more.shapes);
            own.newly_stamped.merge(more.newly_stamped);
            own.undeclared.merge(more.undeclared);
        }
        self.routes
            .iter_mut()
            .zip(other.routes)
            .for_each(|(own, [gains, loses])| *own = [own[0] + gains, own[1] + loses]);
    }
}

/// The attributes that these rules keep right on an item of this class.
fn managed<'r>(rules: &'r Rules, class: &Class<'r, '_>) -> impl Iterator<Item = &'r str> + use<'r> {
    let stamp = rules.table.type_field.as_ref().filter(|_| class.entity.is_some());
    stamp.into_iter().chain(class.rule().into_iter().flat_map(|rule| rule.managed())).map(Name::as_str)
}

/// Whether the route's subscriber would hear of a change to this item.
fn is_in_view(route: &Route, item: &Item<'_>, (rules, class): (&Rules, &Class<'_, '_>)) -> bool {
    !class.findings.has(Finding::Ignored)
        && route.takes[class.slot(rules)]
        && route.when.as_ref().is_none_or(|when| when.holds(item))
}
