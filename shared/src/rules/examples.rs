//! The `[[examples]]` sections, which `typestamp check` runs.

use toml::de::DeValue;

use super::UNKNOWN;
use super::document::{Name, Node, Reader};
use crate::item::{write_joined, write_string};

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
}

pub(super) fn read(reader: &mut Reader<'_>, node: &Node<'_>) -> Option<Example> {
    let section = reader.section(node, &["item", "type", "set", "remove", "findings"]);
    let item = reader.required(&section, "item", "item = { PK = \"WS#acme\" }").map(|node| item_json(reader, node));
    let entity = reader.required(&section, "type", "type = \"Document\", or \"$unknown\" for an item that gets none");
    let entity = entity.and_then(|node| reader.name(node));
    let set = section.get("set").map(|node| item_json(reader, node));
    let [remove, findings] =
        ["remove", "findings"].map(|setting| section.get(setting).map(|list| reader.each(Some(list), Reader::name)));
    let entity = Some(entity?.text).filter(|name| name != UNKNOWN);
    Some(Example { at: section.at, item: item?, entity, set, remove, findings })
}

fn item_json(reader: &mut Reader<'_>, table: &Node<'_>) -> String {
    let mut json = String::new();
    write_joined(&mut json, ['{', '}'], reader.entries(table), |json, (name, node)| {
        write_string(json, &name);
        json.push(':');
        write_value(reader, node, json);
    });
    json
}

fn write_value(reader: &mut Reader<'_>, node: &Node<'_>, json: &mut String) {
    match node.get_ref() {
        DeValue::Table(_) => json.extend(["{\"M\":", &item_json(reader, node), "}"]),
        DeValue::Array(members) => {
            json.push_str("{\"L\":");
            write_joined(json, ['[', ']'], members.iter(), |json, member| write_value(reader, member, json));
            json.push('}');
        }
        _ => reader.scalar(node).iter().for_each(|scalar| scalar.write_json(json)),
    }
}
