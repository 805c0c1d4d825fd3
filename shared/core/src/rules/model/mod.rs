//! The rules as they run. Nothing here knows TOML.

mod compact_regex;
mod condition;
mod depth;
mod examples;
mod filter;
mod indexes;
mod links;
mod pattern;
mod placeholder;
mod routes;
mod service;
mod shortlist;
mod table;
mod template;
mod types;
mod view;

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::item::Path;
use crate::rules::name::{Name, did_you_mean};
use crate::rules::problem::Problem;

pub(crate) use compact_regex::narrowed;
pub use condition::Condition;
pub(crate) use condition::Test;
pub use depth::Depth;
pub use examples::Example;
pub use filter::{Filter, Operand};
pub use indexes::{Case, IndexKey, IndexRule, KeySource, OnBadInput};
pub(crate) use links::{decision_reads, link, route_reads, shape_reads};
pub use pattern::Captures;
pub(crate) use pattern::{Pattern, PatternPart};
pub(crate) use routes::expand;
pub use routes::{Destination, Images, Route};
pub use service::Service;
pub(crate) use shortlist::Shortlist;
pub(crate) use table::SIGNATURES;
pub use table::TableRule;
pub(crate) use template::TemplatePart;
pub use template::{BadInput, Field, Input, KeyError, Template};
pub use types::{Stamp, TypeRule, is_legal_name};
pub use view::View;

/// How routes and examples name the items that have no type.
pub const UNKNOWN: &str = "$unknown";
const UNDECLARED: &str = "$undeclared";

#[derive(Debug)]
pub struct Rules {
    pub table: TableRule,
    pub types: Vec<TypeRule>,
    pub depth: Option<Depth>,
    pub indexes: Vec<IndexRule>,
    pub routes: Vec<Route>,
    pub examples: Vec<Example>,
    /// If the file has rules with `observe = true`: the whole file, as if they were live. All else here is without them.
    pub observed: Option<Box<Rules>>,
    /// Names and aliases, to positions in `types`.
    pub(crate) by_name: HashMap<String, usize>,
    /// What classification reads when the discriminator is absent.
    pub(crate) shape_reads: Vec<String>,
    /// The names that a decision reads and that may be paths.
    pub(crate) paths: HashSet<String>,
    pub(crate) decision_names: BTreeSet<String>,
    pub(crate) decision_attributes: BTreeSet<String>,
    /// Whether a route tests a stamp or an index key, and so must see images as they are once repaired.
    pub(crate) routes_test_repairs: bool,
    /// By slot, the positions of the routes that take it.
    pub(crate) routes_by_slot: Vec<Vec<usize>>,
    pub(crate) shortlist: Shortlist,
    pub(crate) origin: String,
    pub(crate) source: String,
}

impl Rules {
    /// The text of the file.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Where the text came from, as messages name it.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// The rules as they would be with every observed one live.
    pub fn with_observed(&self) -> &Self {
        self.observed.as_deref().unwrap_or(self)
    }

    /// The type with this name or alias.
    pub fn type_named(&self, name: &str) -> Option<&TypeRule> {
        self.by_name.get(name).map(|&position| &self.types[position])
    }

    /// The type that a user asked for, by name or alias.
    pub fn declared(&self, name: &str) -> Result<&TypeRule, String> {
        self.type_named(name).ok_or_else(|| {
            if self.with_observed().type_named(name).is_some() {
                return format!("the type `{name}` is only observed; take `observe = true` out to make it live");
            }
            let remedy = did_you_mean(name, self.types.iter().map(|rule| rule.name.as_str()));
            format!("the rules declare no type `{name}`; {}", remedy.as_deref().unwrap_or("name one that they declare"))
        })
    }

    pub fn declared_names(&self, names: &[String]) -> Result<Vec<String>, String> {
        let names: Result<BTreeSet<_>, _> =
            names.iter().map(|name| self.declared(name).map(|rule| rule.name.to_string())).collect();
        Ok(names?.into_iter().collect())
    }

    /// Stored types that a user named, each once. An alias stands for its type, and any other name for itself.
    pub fn stored_names(&self, names: &[String]) -> Vec<String> {
        let own = |name: &String| self.type_named(name).map_or_else(|| name.clone(), |rule| rule.name.to_string());
        Vec::from_iter(names.iter().map(own).collect::<BTreeSet<_>>())
    }

    /// Every item falls in one slot: that of its declared type, then `$undeclared`, then `$unknown`.
    /// Routes and metrics go by slot, so that data cannot add to them.
    pub fn slot_names(&self) -> impl Iterator<Item = &str> {
        self.types.iter().map(|rule| rule.name.as_str()).chain([UNDECLARED, UNKNOWN])
    }

    pub fn writes_anything(&self) -> bool {
        self.table.type_field.is_some()
            || !self.indexes.is_empty()
            || self.types.iter().any(|rule| !rule.also_stamp.is_empty())
    }

    /// Every attribute that some repair could set or remove.
    pub fn managed_attributes(&self) -> BTreeSet<&str> {
        let of_types = self.types.iter().flat_map(TypeRule::managed);
        self.table.type_field.iter().chain(of_types).map(Name::as_str).collect()
    }

    /// Every attribute or path that some decision reads or writes.
    pub fn decision_names(&self) -> &BTreeSet<String> {
        &self.decision_names
    }

    /// The top-level attributes of those, and the table's keys. No other changes a decision, but by its size.
    pub fn decision_attributes(&self) -> &BTreeSet<String> {
        &self.decision_attributes
    }

    pub fn is_a_decision_attribute(&self, attribute: &str) -> bool {
        self.decision_attributes.contains(attribute)
    }

    pub fn unknown_slot(&self) -> usize {
        self.types.len() + 1
    }

    pub fn routes_taking(&self, slot: usize) -> &[usize] {
        &self.routes_by_slot[slot]
    }

    /// The index rules that list a type.
    pub fn indexes_of<'r>(&'r self, of: &'r TypeRule) -> impl Iterator<Item = &'r IndexRule> {
        of.indexes.iter().map(|&position| &self.indexes[position])
    }

    /// The types whose `match` is worth trying on an item.
    pub fn candidates(&self, item: &crate::item::Item<'_>) -> impl Iterator<Item = &TypeRule> {
        self.shortlist.candidates(item).into_iter().map(|position| &self.types[position])
    }

    pub fn shape_reads(&self) -> impl Iterator<Item = &str> {
        self.shape_reads.iter().map(String::as_str)
    }

    /// The path that a decision follows when the item has no attribute of this name.
    pub fn path<'n>(&self, name: &'n str) -> Option<Path<'n>> {
        self.paths.contains(name).then(|| Path::nested(name))?
    }

    /// A message that points into the rules file.
    pub fn problem(&self, at: usize, message: String, remedy: impl Into<String>) -> Problem {
        Problem::new(&self.source, &self.origin, at, message, remedy.into())
    }
}
