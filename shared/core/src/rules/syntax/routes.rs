//! Reads the `[[routes]]` sections.

use foldhash::HashSet;

use super::condition::read_condition;
use super::document::{Node, Reader, Section};
use super::types::{NAME_REMEDY, read_type_list};
use crate::item::Keep;
use crate::op::Op;
use crate::rules::model::{Destination, Images, Route, Rules, Service, UNKNOWN, View, expand, is_legal_name};
use crate::rules::name::Name;
use crate::rules::problem::Mistake;

const SETTINGS: [&str; 14] = [
    "name",
    "types",
    "when",
    "was",
    "now",
    "on",
    "changed",
    "attributes",
    "omit",
    "to",
    "images",
    "on_failure",
    "max_bytes",
    "observe",
];

pub(super) fn read_all(reader: &mut Reader<'_>, list: Option<&Node<'_>>, rules: &Rules) -> Vec<Route> {
    let routes = reader.each(list, |reader, node| read(reader, node, rules));
    let mut names = HashSet::default();
    for route in &routes {
        if !names.insert(route.name.as_str()) {
            reader.refuse(route.name.at, format!("two routes are named `{}`", route.name), "give each its own name");
        }
    }
    routes
}

fn read(reader: &mut Reader<'_>, node: &Node<'_>, rules: &Rules) -> Option<Route> {
    let section = reader.section(node, &SETTINGS);
    reader.flag(section.get("observe"));
    let name = reader.required(&section, "name", "name = \"search\"").and_then(|node| reader.name(node));
    if let Some(name) = name.as_ref().filter(|name| !is_legal_name(name) && name.as_str() != "unknown") {
        reader.refuse(name.at, format!("`{name}` is not a legal route name"), NAME_REMEDY);
    }
    let types = section.get("types").map(|node| read_type_list(rules, reader, node, Some(UNKNOWN)));
    let types: Option<HashSet<&str>> = types.as_ref().map(|types| types.iter().map(Name::as_str).collect());
    let lists = |wanted: &str| types.as_ref().map(|types| types.contains(wanted));
    let [when, was, now] = ["when", "was", "now"]
        .map(|setting| section.get(setting).map(|node| read_condition(reader, node, rules.table.separator)));
    let view = read_view(reader, &section, rules);
    let on = section.get("on").map_or(Op::ALL.to_vec(), |list| {
        reader.refuse_empty(list);
        reader.each(Some(list), |reader, node| reader.choice(node, &Op::ALL.map(|op| (op.as_str(), op))))
    });
    let changed = section.get("changed").map(|node| reader.names(node)).unwrap_or_default();
    let forms = [("dynamodb", Images::Dynamodb), ("json", Images::Json), ("none", Images::None)];
    let images = section.get("images").and_then(|node| reader.choice(node, &forms));
    let parks = section.get("on_failure").and_then(|node| reader.choice(node, &[("report", false), ("park", true)]));
    let to = reader
        .required(&section, "to", "to = { sqs = \"${QUEUE_URL}\" }")
        .and_then(|node| read_target(reader, node))?;
    let max_bytes = section.get("max_bytes").and_then(|node| reader.count(node, 1024..=to.service.max_bytes()));
    let max_bytes = max_bytes.unwrap_or(to.service.default_bytes());
    Some(Route {
        name: name?,
        takes: rules.slot_names().map(|slot| lists(slot).unwrap_or(slot != UNKNOWN)).collect(),
        when,
        was,
        now,
        on,
        changed,
        view,
        to,
        images: images.unwrap_or(Images::Dynamodb),
        parks: parks.unwrap_or(false),
        max_bytes,
    })
}

fn read_target(reader: &mut Reader<'_>, node: &Node<'_>) -> Option<Destination> {
    let section = reader.section(node, Service::NAMES);
    if node.get_ref().as_table()?.len() != 1 {
        reader.refuse(
            section.at,
            "a route has exactly one target",
            "write one route per target, as in to = { sqs = \"…\" }",
        );
    }
    let (service, node) =
        Service::ALL.iter().zip(Service::NAMES).find_map(|(&service, name)| Some((service, section.get(name)?)))?;
    let text = reader.parsed(node, |text, _| {
        expand(text, |_| Some(String::new())).map_err(|mistake| vec![mistake])?;
        match service.remedy_for(text).filter(|_| !text.contains("${")) {
            Some(remedy) => {
                Err(vec![Mistake::new(0, "this is not an address for the target", format!("{remedy}, or ${{VAR}}"))])
            }
            None => Ok(text.to_owned()),
        }
    })?;
    Some(Destination { service, address: Name { text, at: node.span().start } })
}

fn read_view(reader: &mut Reader<'_>, route: &Section<'_, '_>, rules: &Rules) -> Option<View> {
    let (keep, list) = match (route.get("attributes"), route.get("omit")) {
        (None, None) => return None,
        (Some(list), None) => (Keep::Only, list),
        (None, Some(list)) => (Keep::AllBut, list),
        (Some(_), Some(list)) => {
            reader.refuse(list.span().start, "a route has `attributes` or `omit`, not both", "take one out");
            return None;
        }
    };
    let names = reader.names(list);
    // Taken as a plain name, it would hide nothing, and nobody would notice.
    for name in names.iter().filter(|name| keep == Keep::AllBut && (name.contains('*') || name.contains("[]"))) {
        let remedy = "write `cards.number` for every element of a list, or name what may go under `attributes`";
        reader.refuse(name.at, format!("`{name}` looks like a wildcard, and paths have none"), remedy);
    }
    Some(View::new(keep, names, rules))
}
