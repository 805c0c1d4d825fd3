//! The `[[examples]]` sections, which `typestamp check` runs.

use serde_json::{Value, json};
use toml::de::DeValue;

use super::UNKNOWN;
use super::document::{Name, Node, Reader};

#[derive(Debug)]
pub struct Example {
    pub at: usize,
    /// DynamoDB JSON.
    pub item: String,
    pub entity: Option<String>,
    /// DynamoDB JSON. What is `None` here and below is not compared.
    pub set: Option<String>,
    pub remove: Option<Vec<Name>>,
    pub findings: Option<Vec<Name>>,
    /// Whether it is run as if the observed rules were live.
    pub with_observed: bool,
}

pub(super) fn read(reader: &mut Reader<'_>, node: &Node<'_>) -> Option<Example> {
    let section = reader.section(node, &["item", "type", "set", "remove", "findings", "observe"]);
    let item = reader.required(&section, "item", "item = { PK = \"WS#acme\" }").map(|node| item_json(reader, node));
    let entity = reader.required(&section, "type", "type = \"Document\", or \"$unknown\" for an item that gets none");
    let entity = entity.and_then(|node| reader.name(node));
    let set = section.get("set").map(|node| item_json(reader, node));
    let [remove, findings] =
        ["remove", "findings"].map(|setting| section.get(setting).map(|list| reader.each(Some(list), Reader::name)));
    let with_observed = reader.flag(section.get("observe"));
    let entity = Some(entity?.text).filter(|name| name != UNKNOWN);
    Some(Example { at: section.at, item: item?, entity, set, remove, findings, with_observed })
}

fn item_json(reader: &mut Reader<'_>, table: &Node<'_>) -> String {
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
