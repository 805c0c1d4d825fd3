//! Reads the `[table]` section.

use super::condition::read_condition;
use super::document::{Node, Reader, Section};
use crate::rules::model::TableRule;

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
        ignore: ignore.map(|node| read_condition(reader, node, separator)).unwrap_or_default(),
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
