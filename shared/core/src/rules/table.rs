//! The `[table]` section.

use super::condition::Condition;
use super::document::{Name, Node, Reader, Section};

/// Attributes in which AWS's client-side encryption libraries sign an item.
pub(super) const SIGNATURES: [&str; 2] = ["aws_dbe_head", "*amzn-ddb-map-sig*"];

const SETTINGS: [&str; 8] = [
    "partition_key",
    "sort_key",
    "type_field",
    "discriminator",
    "separator",
    "ignore",
    "write_signed_items",
    "single_writer_region",
];

#[derive(Debug, Default)]
pub struct TableRule {
    pub partition_key: Name,
    pub sort_key: Option<Name>,
    pub type_field: Option<Name>,
    /// The first that an item has decides.
    pub discriminators: Vec<Name>,
    pub separator: char,
    pub ignore: Condition,
    pub write_signed_items: bool,
    pub single_writer_region: bool,
}

impl TableRule {
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.partition_key.as_str()).chain(self.sort_key.as_deref())
    }

    pub fn is_key(&self, attribute: &str) -> bool {
        self.keys().any(|key| key == attribute)
    }

    /// For a table whose keys are not these.
    pub fn key_mismatch(&self, found: &[&str]) -> String {
        format!("the table's keys are {found:?} and the rules' are {:?}", Vec::from_iter(self.keys()))
    }

    pub fn is_discriminator(&self, attribute: &str) -> bool {
        self.discriminators.iter().any(|name| name.as_str() == attribute)
    }

    pub fn stamps_a_discriminator(&self) -> bool {
        self.type_field.as_ref().is_some_and(|type_field| self.discriminators.contains(type_field))
    }

    /// Whether `type_field` can get any name at all, copied from another attribute.
    pub fn stamps_undeclared_names(&self) -> bool {
        self.discriminators.iter().any(|name| Some(name) != self.type_field.as_ref())
    }

    /// The attributes whose presence forbids a write.
    pub fn signatures(&self) -> impl Iterator<Item = &str> {
        SIGNATURES.into_iter().filter(|_| !self.write_signed_items)
    }
}

pub(super) fn read(reader: &mut Reader<'_>, top: &Section<'_, '_>) -> TableRule {
    let Some(node) = reader.required(top, "table", "[table] with partition_key = \"PK\"") else {
        return TableRule { separator: '#', ..TableRule::default() };
    };
    let section = reader.section(node, &SETTINGS);
    reader.required(&section, "partition_key", "partition_key = \"PK\"");
    let [partition_key, sort_key, type_field] = ["partition_key", "sort_key", "type_field"]
        .map(|setting| section.get(setting).and_then(|node| reader.name(node)));
    if let Some(sort_key) = sort_key.as_ref().filter(|_| sort_key == partition_key) {
        reader.refuse(sort_key.at, "the sort key is the partition key", "leave sort_key out if the table has none");
    }
    let discriminators = match section.get("discriminator") {
        Some(list) if list.get_ref().is_array() => reader.names(list),
        Some(one) => Vec::from_iter(reader.name(one)),
        None => Vec::from_iter(type_field.clone()),
    };
    let separator = section.get("separator").and_then(|node| read_separator(reader, node)).unwrap_or('#');
    let is_empty_list = |node: &Node<'_>| node.get_ref().as_array().is_some_and(|list| list.is_empty());
    let ignore = section.get("ignore").filter(|node| !is_empty_list(node));
    TableRule {
        partition_key: partition_key.unwrap_or_default(),
        sort_key,
        discriminators,
        type_field,
        separator,
        ignore: ignore.map(|node| Condition::read(reader, node, separator)).unwrap_or_default(),
        write_signed_items: reader.flag(section.get("write_signed_items")),
        single_writer_region: reader.flag(section.get("single_writer_region")),
    }
}

fn read_separator(reader: &mut Reader<'_>, node: &Node<'_>) -> Option<char> {
    let separator = reader.text(node)?.parse().ok();
    if separator.is_none() {
        let remedy = "for keys like A::B, write \":\" here and both colons in the patterns";
        reader.refuse(node.span().start, "the separator must be one character", remedy);
    }
    separator
}
