//! Reads the `[types.*]` sections.

use foldhash::HashMap;

use super::condition::read_condition;
use super::document::{Node, Reader};
use crate::item::Scalar;
use crate::rules::model::{Condition, Rules, Stamp, TableRule, Template, TypeRule, is_legal_name};
use crate::rules::name::{Name, did_you_mean};
use crate::rules::problem::Mistake;

const SETTINGS: [&str; 6] = ["match", "aliases", "rewrite_aliases", "also_stamp", "stamp_when", "observe"];

pub(super) const NAME_REMEDY: &str = "use up to 64 letters, digits and _ . : -, starting with a letter or digit";

pub(super) fn declare(reader: &mut Reader<'_>, name: Name, position: usize) -> TypeRule {
    if name.as_str() == "unknown" {
        reader.refuse(name.at, "`unknown` is kept for items without a type", "choose another name");
    } else if !is_legal_name(&name) {
        let remedy = format!("{NAME_REMEDY}; a stored spelling can be one of its aliases");
        reader.refuse(name.at, format!("`{name}` is not a legal type name"), remedy);
    }
    TypeRule {
        stamp: Scalar::string(name.as_str()),
        name,
        position,
        matcher: None,
        capture_sources: Vec::new(),
        aliases: Vec::new(),
        rewrite_aliases: false,
        also_stamp: Vec::new(),
        stamp_when: None,
        indexes: Vec::new(),
        index_reads: Vec::new(),
        keys_to_remove: Vec::new(),
        index_keys: Vec::new(),
        touches: Vec::new(),
    }
}

pub(super) fn read(reader: &mut Reader<'_>, node: Option<&Node<'_>>, table: &TableRule) -> Vec<TypeRule> {
    let entries = node.map(|node| reader.entries(node)).unwrap_or_default();
    let read_one = |(position, (name, node))| {
        let mut rule = declare(reader, name, position);
        let section = reader.section(node, &SETTINGS);
        reader.flag(section.get("observe"));
        rule.matcher = section.get("match").map(|node| read_condition(reader, node, table.separator));
        rule.capture_sources =
            rule.matcher.iter().flat_map(|matcher| matcher.sources_beside_keys(|name| table.is_key(name))).collect();
        rule.stamp_when = section.get("stamp_when").map(|node| read_condition(reader, node, table.separator));
        rule.aliases = reader.each(section.get("aliases"), Reader::name);
        rule.rewrite_aliases = reader.flag(section.get("rewrite_aliases"));
        if let Some(node) =
            section.get("rewrite_aliases").filter(|_| rule.rewrite_aliases && !table.stamps_a_discriminator())
        {
            let remedy = "only type_field is ever rewritten: make it the discriminator, or take this out";
            reader.refuse(node.span().start, "rewrite_aliases needs the discriminator to be type_field", remedy);
        }
        for (attribute, node) in section.get("also_stamp").map(|node| reader.entries(node)).unwrap_or_default() {
            reader.is_filled(&attribute);
            let stamp = read_stamp(reader, node, &rule);
            rule.also_stamp.extend(stamp.map(|stamp| (attribute, stamp)));
        }
        rule
    };
    entries.into_iter().enumerate().map(read_one).collect()
}

fn read_stamp(reader: &mut Reader<'_>, node: &Node<'_>, rule: &TypeRule) -> Option<Stamp> {
    if node.get_ref().is_table() {
        let section = reader.section(node, &["text"]);
        let text = reader.required(&section, "text", "text = \"{as it is}\"")?;
        return reader.text(text).map(|text| Stamp::Fixed(Scalar::string(text)));
    }
    let value = reader.scalar(node)?;
    let is_json = || serde_json::from_str::<serde::de::IgnoredAny>(&value.text).is_ok();
    if !value.text.contains('{') || is_json() {
        return Some(Stamp::Fixed(value));
    }
    let captures = rule.matcher.as_ref().map(Condition::capture_names).unwrap_or_default();
    let verbatim = "write { text = \"…\" } to stamp the braces themselves";
    let template = reader.parsed(node, |text, locate| match text.find("{{").or(text.find("}}")) {
        Some(offset) => Err(vec![Mistake::new(offset, "a stamp takes no doubled brace", verbatim)]),
        None => Template::parse(text, locate),
    })?;
    // No later repair replaces a stamp, so a misspelt name must never reach an item.
    for name in template.fields().map(|field| field.input.name()).filter(|name| !captures.contains(name)) {
        let remedy = did_you_mean(name, captures.iter().copied());
        let remedy = remedy.unwrap_or_else(|| format!("capture it in `match`, or {verbatim}"));
        reader.refuse(node.span().start, format!("the type's `match` captures no `{name}`"), remedy);
    }
    Some(Stamp::Captured(template))
}

/// Every name and alias, to the position of its type.
pub(super) fn names(reader: &mut Reader<'_>, types: &[TypeRule]) -> HashMap<String, usize> {
    let mut by_name: HashMap<_, _> = types.iter().map(|rule| (rule.name.text.clone(), rule.position)).collect();
    for rule in types {
        for alias in &rule.aliases {
            let owner = &types[*by_name.entry(alias.text.clone()).or_insert(rule.position)];
            if owner.name == *alias {
                reader.refuse(
                    alias.at,
                    format!("the alias `{alias}` is a type's name"),
                    "take out the alias or that type",
                );
            } else if owner.position != rule.position {
                let message = format!("`{alias}` is already an alias of `{}`", owner.name);
                reader.refuse(alias.at, message, "give the alias to one type");
            }
        }
    }
    by_name
}

/// Reads a list of declared type names. `also` is one more word that the list may hold.
pub(super) fn read_type_list(rules: &Rules, reader: &mut Reader<'_>, node: &Node<'_>, also: Option<&str>) -> Vec<Name> {
    let names = reader.names(node);
    for name in names.iter().filter(|name| Some(name.as_str()) != also) {
        match rules.type_named(name) {
            Some(found) if found.name == *name => {}
            Some(found) => reader.refuse(name.at, format!("`{name}` is an alias"), format!("write `{}`", found.name)),
            None if reader.is_full() => {}
            None => {
                let remedy = did_you_mean(name, rules.types.iter().map(|each| each.name.as_str()))
                    .unwrap_or_else(|| format!("declare it with [types.{name}], or take it off the list"));
                reader.refuse(name.at, format!("unknown type `{name}`"), remedy);
            }
        }
    }
    names
}
