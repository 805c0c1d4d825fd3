//! An index rule: which items belong in an index, and under which keys.

use super::condition::Condition;
use super::template::{Field, Input, Template};
use super::types::TypeRule;
use crate::item::{Item, Kind};
use crate::rules::name::Name;

const MAX_KEY_BYTES: usize = 1024;
const MAX_SOLE_PARTITION_KEY_BYTES: usize = 2048;

#[derive(Debug, PartialEq)]
pub enum KeySource {
    Template(Template),
    Copy { from: Name },
}

#[derive(Debug, PartialEq)]
pub struct IndexKey {
    pub attribute: Name,
    pub kind: Kind,
    pub source: KeySource,
}

impl IndexKey {
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        let template = if let KeySource::Template(template) = &self.source { Some(template) } else { None };
        template.into_iter().flat_map(Template::fields)
    }

    pub fn copied_from(&self) -> Option<&Name> {
        if let KeySource::Copy { from } = &self.source { Some(from) } else { None }
    }

    pub fn is_sharded(&self) -> bool {
        self.fields().any(|field| field.input == Input::Shard)
    }

    /// Whether all items of a type get the same value.
    pub(crate) fn is_constant(&self) -> bool {
        self.copied_from().is_none() && self.fields().all(|field| field.input == Input::Type)
    }
}

/// One way to be in an index. A rule without `cases` has one.
#[derive(Debug)]
pub struct Case {
    pub when: Option<Condition>,
    /// In the order in which the rule's first case lists them.
    pub keys: Vec<IndexKey>,
    /// It has no keys, and leaves the item's as they are.
    pub keeps: bool,
    pub at: usize,
}

impl Case {
    /// The names in its templates: captures or attributes, depending on the type.
    pub fn named_inputs(&self) -> impl Iterator<Item = &Name> {
        self.keys.iter().flat_map(IndexKey::fields).filter_map(|field| match &field.input {
            Input::Named(name) => Some(name),
            Input::Type | Input::Shard => None,
        })
    }
}

/// What becomes of an item whose keys cannot be built.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnBadInput {
    Remove,
    Keep,
}

#[derive(Debug)]
pub struct IndexRule {
    pub name: Name,
    pub types: Vec<Name>,
    pub cases: Vec<Case>,
    /// How many of the keys are the index's partition key, if the rule says so.
    pub partition_keys: Option<usize>,
    pub on_bad_input: OnBadInput,
    pub shards: Option<u32>,
    pub exclusive: bool,
    /// No item belongs in the index any more.
    pub is_retired: bool,
}

impl IndexRule {
    /// For their attributes and types, which are the same in every case.
    pub fn keys(&self) -> &[IndexKey] {
        self.cases.first().map_or(&[], |case| &case.keys)
    }

    pub fn attributes(&self) -> impl Iterator<Item = &str> {
        self.keys().iter().map(|key| key.attribute.as_str())
    }

    pub fn lists(&self, attribute: &str) -> bool {
        self.attributes().any(|listed| listed == attribute)
    }

    pub fn partition_key_count(&self) -> usize {
        self.partition_keys.unwrap_or(1)
    }

    /// The first case that holds, even if the rule is retired.
    pub fn case_for(&self, item: &Item<'_>) -> Option<&Case> {
        self.cases.iter().find(|case| case.when.as_ref().is_none_or(|when| when.holds(item)))
    }

    pub fn max_key_bytes(&self, position: usize) -> usize {
        if position == 0 && self.partition_keys == Some(1) { MAX_SOLE_PARTITION_KEY_BYTES } else { MAX_KEY_BYTES }
    }

    /// The attributes that its templates read on an item of this type.
    pub fn template_reads<'r>(&'r self, of: &'r TypeRule) -> impl Iterator<Item = &'r Name> {
        self.cases.iter().flat_map(Case::named_inputs).filter(|name| !of.captures(name))
    }

    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.cases.iter().filter_map(|case| case.when.as_ref())
    }

    /// The attributes that it reads on an item of this type.
    pub fn reads<'r>(&'r self, of: &'r TypeRule) -> impl Iterator<Item = &'r Name> {
        let copied = self.keys_of_all_cases().filter_map(IndexKey::copied_from);
        self.conditions().flat_map(Condition::reads).chain(copied).chain(self.template_reads(of))
    }

    pub(crate) fn sharded_key(&self) -> Option<&IndexKey> {
        self.keys_of_all_cases().find(|key| key.is_sharded())
    }

    pub(crate) fn keys_of_all_cases(&self) -> impl Iterator<Item = &IndexKey> {
        self.cases.iter().flat_map(|case| &case.keys)
    }
}
