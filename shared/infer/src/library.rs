//! The marks that single-table libraries leave on their items.

use serde_json::Value as Json;
use typestamp_core::item::{Item, Value};

/// dynamodb-toolkit describes the table in this attribute of one row.
pub const DESCRIPTOR: &str = "__toolkit_descriptor__";

#[derive(Default, Clone)]
pub struct Library {
    pub name: &'static str,
    pub type_attribute: Option<String>,
    /// What the partition key of its own rows starts with.
    pub bookkeeping: Option<String>,
    pub separator: Option<char>,
    /// Key fields, and their labels if there are any.
    pub depth: Option<(Vec<String>, Vec<String>)>,
}

/// ElectroDB hides an item unless it has both the entity's name and its version.
pub const ELECTRO_ENTITY: &str = "__edb_e__";
pub const ELECTRO_VERSION: &str = "__edb_v__";
/// DynamoDB-Toolbox throws on an item that has this and lacks a required attribute, such as its `_ct`.
pub const TOOLBOX_ENTITY: &str = "_et";
/// Only a convention of PynamoDB's, so it may as well be the application's own attribute.
pub const PYNAMO_CLASS: &str = "cls";

fn descriptor(item: &Item<'_>) -> Option<Json> {
    serde_json::from_str(&item.get(DESCRIPTOR)?.string()?).ok()
}

fn text(json: &Json) -> Option<String> {
    json.as_str().or(json["name"].as_str()).map(str::to_owned)
}

pub fn key_names<'i>(mut items: impl Iterator<Item = &'i Item<'i>>) -> Option<(String, String)> {
    let described = items.find_map(descriptor)?;
    text(&described["keyFields"][0]).zip(text(&described["structuralKey"]))
}

/// Every library that has left its mark.
pub fn detect(items: &[(Item<'_>, f64)], partition_key: &str) -> Vec<Library> {
    let described = items.iter().find_map(|(item, _)| Some((item, descriptor(item)?)));
    let toolkit = described.map(|(row, described)| {
        let list = |name: &str| described[name].as_array().into_iter().flatten().filter_map(text).collect::<Vec<_>>();
        Library {
            name: "dynamodb-toolkit",
            type_attribute: text(&described["typeDiscriminator"]).or_else(|| text(&described["typeField"])),
            bookkeeping: row.get(partition_key).and_then(Value::string).map(Into::into),
            separator: described["structuralKey"]["separator"].as_str().and_then(|text| text.parse().ok()),
            depth: Some((list("keyFields"), list("typeLabels")))
                .filter(|(fields, labels)| !fields.is_empty() && [0, fields.len()].contains(&labels.len())),
        }
    });
    let marked =
        |name, attribute: &str| Library { name, type_attribute: Some(attribute.to_owned()), ..Library::default() };
    let known = [
        marked("ElectroDB", ELECTRO_ENTITY),
        marked("DynamoDB-Toolbox", TOOLBOX_ENTITY),
        Library { bookkeeping: Some("_unique#".to_owned()), ..marked("OneTable", "_type") },
        Library { bookkeeping: Some("DRM_GEN_".to_owned()), ..marked("TypeDORM", "__en") },
    ];
    let has_marks = |library: &Library| {
        let has_mark =
            |item: &Item<'_>| library.type_attribute.as_ref().and_then(|name| item.get(name)?.string()).is_some();
        items.iter().any(|(item, _)| has_mark(item) || library.keeps(item, partition_key))
    };
    toolkit.into_iter().chain(known.into_iter().filter(has_marks)).collect()
}

impl Library {
    /// Whether this is one of the library's own rows.
    pub fn keeps(&self, item: &Item<'_>, partition_key: &str) -> bool {
        let key = item.get(partition_key).and_then(Value::string);
        self.bookkeeping.as_ref().zip(key).is_some_and(|(start, key)| key.starts_with(start))
    }
}
