//! Reads the `[[examples]]` sections.

use serde_json::{Value, json};
use toml::de::DeValue;

use super::document::{Node, Reader};
use crate::op::Op;
use crate::rules::model::{Example, UNKNOWN};

pub(super) fn read(reader: &mut Reader<'_>, node: &Node<'_>) -> Option<Example> {
    let section =
        reader.section(node, &["item", "old", "op", "type", "set", "remove", "findings", "routes", "observe"]);
    let item = reader.required(&section, "item", "item = { PK = \"WS#acme\" }").map(|node| item_json(reader, node));
    let entity = reader.required(&section, "type", "type = \"Document\", or \"$unknown\" for an item that gets none");
    let entity = entity.and_then(|node| reader.name(node));
    let [old, set] = ["old", "set"].map(|setting| section.get(setting).map(|node| item_json(reader, node)));
    let op = section.get("op").and_then(|node| reader.choice(node, &Op::ALL.map(|op| (op.as_str(), op))));
    let op = op.unwrap_or(if old.is_some() { Op::Modify } else { Op::Insert });
    if old.is_some() != (op == Op::Modify) {
        reader.refuse(
            section.at,
            "a modify has `old`, and no other change does",
            "for a delete, `item` is what it deletes",
        );
    }
    let [remove, findings, routes] = ["remove", "findings", "routes"]
        .map(|setting| section.get(setting).map(|list| reader.each(Some(list), Reader::name)));
    let with_observed = reader.flag(section.get("observe"));
    let entity = Some(entity?.text).filter(|name| name != UNKNOWN);
    Some(Example { at: section.at, item: item?, old, op, entity, set, remove, findings, routes, with_observed })
}

pub(crate) fn item_json(reader: &mut Reader<'_>, table: &Node<'_>) -> String {
    typed_members(reader, table).to_string()
}

fn typed_members(reader: &mut Reader<'_>, table: &Node<'_>) -> Value {
    reader.entries(table).into_iter().map(|(name, node)| (name.text, typed(reader, node))).collect()
}

/// DynamoDB JSON for a TOML value.
fn typed(reader: &mut Reader<'_>, node: &Node<'_>) -> Value {
    match node.get_ref() {
        DeValue::Table(_) => json!({ "M": typed_members(reader, node) }),
        DeValue::Array(members) => json!({ "L": Value::from_iter(members.iter().map(|member| typed(reader, member))) }),
        _ => json!(reader.scalar(node)),
    }
}
