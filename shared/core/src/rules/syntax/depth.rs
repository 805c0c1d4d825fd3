//! Reads the `[depth]` section.

use super::condition::read_condition;
use super::document::{Node, Reader};
use super::types::declare;
use crate::item::Kind;
use crate::rules::model::{Depth, TableRule, TypeRule};
use crate::rules::name::Name;

/// Also declares a type for each level that `[types]` does not have.
pub(super) fn read(reader: &mut Reader<'_>, node: &Node<'_>, table: &TableRule, all: &mut Vec<TypeRule>) -> Depth {
    let section = reader.section(node, &["key_fields", "labels", "when"]);
    let key_fields = reader.required(&section, "key_fields", "key_fields = [\"state\", \"facility\"]");
    let key_fields = key_fields.map(|node| reader.names(node)).unwrap_or_default();
    let labels = section.get("labels").map(|node| {
        let labels = reader.names(node);
        if labels.len() != key_fields.len() {
            let message = format!("{} labels for {} key fields", labels.len(), key_fields.len());
            reader.refuse(node.span().start, message, "give one label per key field, or none");
        }
        labels
    });
    let numbered = || (1..=key_fields.len()).map(|level| Name { text: level.to_string(), at: section.at }).collect();
    let declare = |name: Name| {
        let position = all.iter().position(|declared| declared.name == name).unwrap_or_else(|| {
            all.push(declare(reader, name, all.len()));
            all.len() - 1
        });
        if labels.is_none() {
            all[position].stamp.kind = Kind::N;
        }
        position
    };
    Depth {
        types: labels.clone().unwrap_or_else(numbered).into_iter().map(declare).collect(),
        when: section.get("when").map(|node| read_condition(reader, node, table.separator)),
        labels: labels.unwrap_or_default(),
        key_fields,
    }
}
