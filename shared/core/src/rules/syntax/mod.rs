//! Reads a rules file's TOML into the model, with a file for each section.

mod condition;
mod depth;
mod digest;
mod document;
mod examples;
mod indexes;
mod observe;
mod routes;
#[cfg(feature = "schema")]
mod schema;
mod table;
mod types;

use std::collections::BTreeSet;

use foldhash::HashSet;

use crate::rules::model::{Rules, Shortlist, link};

pub(super) use document::{Node, Reader};
pub(super) use examples::item_json;
pub(super) use observe::cut_observed;
#[cfg(feature = "schema")]
pub use schema::json_schema;

pub(super) fn read_rules(reader: &mut Reader<'_>, document: &Node<'_>) -> Rules {
    let top = reader.section(document, &["table", "types", "depth", "indexes", "routes", "examples"]);
    let table = table::read(reader, &top);
    let mut types = types::read(reader, top.get("types"), &table);
    let depth = top.get("depth").map(|node| depth::read(reader, node, &table, &mut types));
    let by_name = types::names(reader, &types);
    let mut rules = Rules {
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
        decision_names: BTreeSet::new(),
        decision_attributes: BTreeSet::new(),
        routes_test_repairs: false,
        routes_by_slot: Vec::new(),
        origin: reader.origin.to_owned(),
        source: reader.source.to_owned(),
    };
    rules.indexes = reader.each(top.get("indexes"), |reader, node| indexes::read(reader, node, &rules));
    rules.routes = routes::read_all(reader, top.get("routes"), &rules);
    let taking = |slot: usize| (0..rules.routes.len()).filter(|&route| rules.routes[route].takes[slot]).collect();
    rules.routes_by_slot = (0..rules.slot_names().count()).map(taking).collect();
    rules.examples = reader.each(top.get("examples"), examples::read);
    link(&mut rules);
    rules
}
