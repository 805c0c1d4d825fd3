//! A route's `attributes` or `omit`: the part of each image that its subscriber may see.

use std::collections::BTreeSet;

use super::condition::Condition;
use super::{IndexRule, Rules, Stamp, TypeRule};
use crate::item::{Item, Keep, Path, Step};
use crate::rules::name::Name;

#[derive(Debug)]
pub struct View {
    pub(crate) keep: Keep,
    /// As listed.
    pub(crate) names: Vec<Name>,
    table_keys: Vec<String>,
    /// Under `omit`: the managed attributes that are built from what it hides.
    derived: BTreeSet<String>,
}

impl View {
    pub(crate) fn new(keep: Keep, names: Vec<Name>, rules: &Rules) -> Self {
        let table_keys = rules.table.keys().map(str::to_owned).collect();
        let view = Self { keep, names, table_keys, derived: BTreeSet::new() };
        Self { derived: view.derived_attributes(rules), ..view }
    }

    /// The image as the subscriber gets it, in DynamoDB JSON. Under `omit`, it also loses `telling_keys`.
    pub fn apply(&self, image: &Item<'_>, telling_keys: &[String]) -> String {
        let mut paths = Vec::new();
        for name in self.listed() {
            paths.push(Path::top_level(name));
            // To show, a name means one thing. To hide, it means both.
            paths.extend(Path::nested(name).filter(|_| self.keep == Keep::AllBut || image.get(name).is_none()));
        }
        match self.keep {
            Keep::Only => paths.extend(self.table_keys.iter().map(|key| Path::top_level(key))),
            Keep::AllBut => paths.extend(self.derived.iter().chain(telling_keys).map(|name| Path::top_level(name))),
        }
        image.select(self.keep, &paths)
    }

    /// Whether `omit` has exactly this name, which hides a capture of that name too.
    pub fn omits(&self, name: &str) -> bool {
        self.omitted().any(|omitted| omitted == name)
    }

    /// The names under `omit`.
    pub fn omitted(&self) -> impl Iterator<Item = &str> {
        self.listed().filter(|_| self.keep == Keep::AllBut)
    }

    /// Whether nothing of this attribute or path is ever sent.
    pub fn hides_all_of(&self, name: &str) -> bool {
        match self.keep {
            _ if self.table_keys.iter().any(|key| key == name) => false,
            Keep::Only => !self.overlaps(name),
            Keep::AllBut => self.derived.contains(name) || self.listed().any(|listed| is_within(name, listed)),
        }
    }

    fn listed(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(Name::as_str).filter(|name| !self.table_keys.iter().any(|key| key == name))
    }

    fn overlaps(&self, name: &str) -> bool {
        self.listed().any(|listed| is_within(name, listed) || is_within(listed, name))
    }

    /// A rule that is only observed may have been live, and its keys are still on the items.
    pub(crate) fn also_hide_what_is_built_by(&mut self, rules: &Rules) {
        self.derived.extend(self.derived_attributes(rules));
    }

    /// They are hidden on every type, since an item that changes its type keeps them until its repair.
    fn derived_attributes(&self, rules: &Rules) -> BTreeSet<String> {
        let mut derived = BTreeSet::new();
        if rules.table.discriminators.iter().any(|name| self.omits(name)) {
            derived.extend(rules.table.type_field.iter().map(Name::to_string));
        }
        for rule in rules.types.iter().filter(|_| self.keep == Keep::AllBut) {
            let indexes = rules.indexes.iter().filter(|index| index.types.contains(&rule.name));
            let inputs = indexes.flat_map(inputs_of_keys).chain(inputs_of_stamps(rule));
            let is_hidden =
                |input: &str| self.overlaps(input) || rule.sources_of(input).any(|name| self.overlaps(name));
            derived.extend(inputs.filter(|(_, input)| is_hidden(input)).map(|(managed, _)| managed.to_owned()));
        }
        derived
    }
}

/// Whether a name is the other, or a path into it. `cards[0].number` is within `cards.number` too.
fn is_within(inner: &str, outer: &str) -> bool {
    let [inner, outer] = [inner, outer].map(|name| Path::nested(name).unwrap_or_else(|| Path::top_level(name)));
    let mut inner = inner.all_steps();
    outer.all_steps().all(|step| match step {
        Step::Member(_) => inner.find(|next| matches!(next, Step::Member(_))) == Some(step),
        Step::Position(_) => inner.next() == Some(step),
    })
}

/// Each key with each name that it depends on. A condition counts, since a key tells which case held.
fn inputs_of_keys(index: &IndexRule) -> Vec<(&str, &str)> {
    let mut pairs = Vec::new();
    for key in index.cases.iter().flat_map(|case| &case.keys) {
        let read = index.conditions().flat_map(Condition::reads).chain(key.copied_from()).map(Name::as_str);
        let inputs = key.fields().map(|field| field.input.name()).chain(read);
        pairs.extend(inputs.map(|input| (key.attribute.as_str(), input)));
    }
    pairs
}

fn inputs_of_stamps(rule: &TypeRule) -> Vec<(&str, &str)> {
    let mut pairs = Vec::new();
    for (attribute, stamp) in &rule.also_stamp {
        if let Stamp::Captured(template) = stamp {
            pairs.extend(template.fields().map(|field| (attribute.as_str(), field.input.name())));
        }
    }
    pairs
}
