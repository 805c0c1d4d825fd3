//! The rules file, checked and compiled.

mod compact_regex;
mod condition;
mod conflicts;
mod depth;
mod digest;
mod document;
mod examples;
mod filter;
mod indexes;
mod links;
mod observe;
mod overlap;
mod pairs;
mod pattern;
mod placeholder;
mod problem;
mod route_warnings;
mod routes;
#[cfg(feature = "schema")]
mod schema;
mod shared_keys;
mod shortlist;
mod table;
mod template;
mod types;
mod view;
mod warnings;

use foldhash::{HashMap, HashSet};
use toml::de::DeValue;

use document::Reader;
use shortlist::Shortlist;

use crate::item::Path;

pub use condition::Condition;
pub use depth::Depth;
pub use document::{Name, is_nearly};
pub use examples::Example;
pub use filter::{Filter, Operand};
pub use indexes::{Case, IndexKey, IndexRule, KeySource, OnBadInput};
pub use pattern::Captures;
pub use problem::{Problem, RulesError};
pub use routes::{Images, LimitsOf, Route, Service, TargetLimits};
#[cfg(feature = "schema")]
pub use schema::json_schema;
pub use table::TableRule;
pub use template::{BadInput, Input, KeyError};
pub use types::{Stamp, TypeRule, is_legal_name};
pub use view::View;

pub const MAX_FILE_BYTES: usize = 1 << 20;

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
    by_name: HashMap<String, usize>,
    /// What classification reads when the discriminator is absent.
    shape_reads: Vec<String>,
    /// The names that a decision reads and that may be paths.
    paths: HashSet<String>,
    /// Whether a route tests a stamp or an index key, and so must see images as they are once repaired.
    pub(crate) routes_test_repairs: bool,
    /// By slot, the positions of the routes that take it.
    routes_by_slot: Vec<Vec<usize>>,
    shortlist: Shortlist,
    origin: String,
    source: String,
}

impl Rules {
    /// `origin` names the text in messages. `limits` says what each kind of target takes.
    pub fn parse(source: &str, origin: &str, limits: LimitsOf) -> Result<Self, RulesError> {
        let source = source.trim_start_matches('\u{feff}');
        if source.len() > MAX_FILE_BYTES {
            return Err(RulesError::TooLarge { origin: origin.to_owned() });
        }
        let mut reader = Reader::new(source, origin);
        let rules = reader.document().map(|document| Self::read_live(&mut reader, document, limits));
        let problems = reader.into_problems();
        rules.filter(|_| problems.is_empty()).ok_or(RulesError::Refused(problems))
    }

    fn read_live(reader: &mut Reader<'_>, mut document: document::Node<'_>, limits: LimitsOf) -> Self {
        let whole = Self::read(reader, &document, limits);
        let DeValue::Table(top) = document.get_mut() else { return whole };
        if reader.problem_count() > 0 || !observe::cut_observed(top) {
            return whole;
        }
        let mut live = Self::read(reader, &document, limits);
        for view in live.routes.iter_mut().filter_map(|route| route.view.as_mut()) {
            view.also_hide_what_is_built_by(&whole);
        }
        Self { observed: Some(Box::new(whole)), ..live }
    }

    fn read(reader: &mut Reader<'_>, document: &document::Node<'_>, limits: LimitsOf) -> Self {
        let top = reader.section(document, &["table", "types", "depth", "indexes", "routes", "examples"]);
        let table = table::read(reader, &top);
        let mut types = types::read(reader, top.get("types"), &table);
        let depth = top.get("depth").map(|node| depth::read(reader, node, &table, &mut types));
        let by_name = types::names(reader, &types);
        let mut rules = Self {
            shortlist: Shortlist::new(&types),
            table,
            types,
            depth,
            indexes: Vec::new(),
            routes: Vec::new(),
            examples: Vec::new(),
            observed: None,
            by_name,
            shape_reads: Vec::new(),
            paths: HashSet::default(),
            routes_test_repairs: false,
            routes_by_slot: Vec::new(),
            origin: reader.origin.to_owned(),
            source: reader.source.to_owned(),
        };
        rules.indexes = reader.each(top.get("indexes"), |reader, node| indexes::read(reader, node, &rules));
        rules.routes = routes::read_all(reader, top.get("routes"), &rules, limits);
        let taking = |slot: usize| (0..rules.routes.len()).filter(|&route| rules.routes[route].takes[slot]).collect();
        rules.routes_by_slot = (0..rules.slot_names().count()).map(taking).collect();
        rules.examples = reader.each(top.get("examples"), examples::read);
        links::link(&mut rules);
        conflicts::check(reader, &rules);
        shared_keys::check(reader, &rules);
        rules
    }

    /// The text of the file.
    pub fn source(&self) -> &str {
        &self.source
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
            let remedy = document::did_you_mean(name, self.types.iter().map(|rule| rule.name.as_str()));
            format!("the rules declare no type `{name}`; {}", remedy.as_deref().unwrap_or("name one that they declare"))
        })
    }

    pub fn declared_names(&self, names: &[String]) -> Result<Vec<String>, String> {
        let names: Result<std::collections::BTreeSet<_>, _> =
            names.iter().map(|name| self.declared(name).map(|rule| rule.name.to_string())).collect();
        Ok(names?.into_iter().collect())
    }

    /// Stored types that a user named, each once. An alias stands for its type, and any other name for itself.
    pub fn stored_names(&self, names: &[String]) -> Vec<String> {
        let own = |name: &String| self.type_named(name).map_or_else(|| name.clone(), |rule| rule.name.to_string());
        Vec::from_iter(names.iter().map(own).collect::<std::collections::BTreeSet<_>>())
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
    pub fn managed_attributes(&self) -> std::collections::BTreeSet<&str> {
        let of_types = self.types.iter().flat_map(TypeRule::managed);
        self.table.type_field.iter().chain(of_types).map(Name::as_str).collect()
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

    /// Reads a list of declared type names. `also` is one more word that the list may hold.
    fn read_type_list(&self, reader: &mut Reader<'_>, node: &document::Node<'_>, also: Option<&str>) -> Vec<Name> {
        let names = reader.names(node);
        for name in names.iter().filter(|name| Some(name.as_str()) != also) {
            match self.type_named(name) {
                Some(found) if found.name == *name => {}
                Some(found) => {
                    reader.refuse(name.at, format!("`{name}` is an alias"), format!("write `{}`", found.name))
                }
                None if reader.is_full() => {}
                None => {
                    let remedy = document::did_you_mean(name, self.types.iter().map(|each| each.name.as_str()))
                        .unwrap_or_else(|| format!("declare it with [types.{name}], or take it off the list"));
                    reader.refuse(name.at, format!("unknown type `{name}`"), remedy);
                }
            }
        }
        names
    }
}

#[cfg(test)]
mod tests;
