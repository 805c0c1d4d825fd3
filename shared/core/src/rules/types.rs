//! The `[types.*]` sections.

use foldhash::HashMap;

use super::condition::Condition;
use super::document::{Name, Node, Reader};
use super::table::TableRule;
use super::template::Template;
use crate::item::{Kind, Scalar};

const SETTINGS: [&str; 6] = ["match", "aliases", "rewrite_aliases", "also_stamp", "stamp_when", "observe"];
pub(super) const NAME_REMEDY: &str = "use up to 64 letters, digits and _ . : -, starting with a letter or digit";

/// A value of `also_stamp`.
#[derive(Debug)]
pub enum Stamp {
    Fixed(Scalar),
    /// A string with captures of the type's `match`.
    Captured(Template),
}

#[derive(Debug)]
pub struct TypeRule {
    pub name: Name,
    /// Its place in `Rules::types`.
    pub position: usize,
    pub matcher: Option<Condition>,
    /// The captures that can come from other attributes than the table's keys, each with such an attribute.
    capture_sources: Vec<(String, Name)>,
    pub aliases: Vec<Name>,
    pub rewrite_aliases: bool,
    /// What `type_field` gets.
    pub stamp: Scalar,
    pub also_stamp: Vec<(Name, Stamp)>,
    /// Where this fails, the item gets no write.
    pub stamp_when: Option<Condition>,
    /// The positions of the index rules that list this type.
    pub indexes: Vec<usize>,
    /// Keys of other types' exclusive rules, which this type must not have.
    pub keys_to_remove: Vec<Name>,
    /// Every index key that is set on, or removed from, this type.
    pub index_keys: Vec<Name>,
    /// What planning reads or writes for this type, once it is classified.
    pub touches: Vec<String>,
}

impl TypeRule {
    /// What repairs set on this type or remove from it, beside `type_field`.
    pub fn managed(&self) -> impl Iterator<Item = &Name> {
        self.also_stamp.iter().map(|(name, _)| name).chain(&self.index_keys)
    }

    pub fn captures(&self, name: &str) -> bool {
        self.matcher.as_ref().is_some_and(|matcher| matcher.may_capture(name))
    }

    /// The attributes that a capture tells something of. There are none for one that the table's keys give.
    pub fn sources_of(&self, capture: &str) -> impl Iterator<Item = &str> {
        self.capture_sources.iter().filter(move |(name, _)| name == capture).map(|(_, source)| source.as_str())
    }
}

/// Legal names are safe in paths, metric dimensions and message attributes.
pub fn is_legal_name(name: &str) -> bool {
    name.len() <= 64
        && name != "unknown"
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.:-".contains(&byte))
}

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
        rule.matcher = section.get("match").map(|node| Condition::read(reader, node, table.separator));
        rule.capture_sources = rule.matcher.iter().flat_map(|matcher| matcher.sources_beside_keys(table)).collect();
        rule.stamp_when = section.get("stamp_when").map(|node| Condition::read(reader, node, table.separator));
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
    if value.kind != Kind::S {
        return Some(Stamp::Fixed(value));
    }
    let captures = rule.matcher.as_ref().map(Condition::capture_names).unwrap_or_default();
    let template = reader
        .parsed(node, |text, locate| Template::of_stamp(text, locate(0), &captures).map_err(|mistake| vec![mistake]))?;
    Some(template.map_or(Stamp::Fixed(value), Stamp::Captured))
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
