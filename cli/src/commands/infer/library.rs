//! The marks that single-table libraries leave on their items.

use serde_json::Value as Json;
use typestamp_core::item::{Item, Value};

/// dynamodb-toolkit describes the table in this attribute of one row.
pub const DESCRIPTOR: &str = "__toolkit_descriptor__";

#[derive(Default)]
pub struct Library {
    pub name: &'static str,
    pub type_field: Option<String>,
    /// Stamped beside the type, without which the library does not read an item.
    pub companion: Option<&'static str>,
    /// What the partition key of its own rows starts with.
    pub bookkeeping: Option<String>,
    pub separator: Option<char>,
    /// Key fields, and their labels if there are any.
    pub depth: Option<(Vec<String>, Vec<String>)>,
    pub note: Option<&'static str>,
}

pub const ELECTRO_DB: &str = "ElectroDB";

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

pub fn detect(items: &[(Item<'_>, f64)], partition_key: &str) -> Option<Library> {
    if let Some((row, described)) = items.iter().find_map(|(item, _)| Some((item, descriptor(item)?))) {
        let list = |name: &str| described[name].as_array().into_iter().flatten().filter_map(text).collect::<Vec<_>>();
        return Some(Library {
            name: "dynamodb-toolkit",
            type_field: text(&described["typeDiscriminator"]).or_else(|| text(&described["typeField"])),
            bookkeeping: row.get(partition_key).and_then(Value::string).map(Into::into),
            separator: described["structuralKey"]["separator"].as_str().and_then(|text| text.parse().ok()),
            depth: Some((list("keyFields"), list("typeLabels")))
                .filter(|(fields, labels)| !fields.is_empty() && [0, fields.len()].contains(&labels.len())),
            ..Library::default()
        });
    }
    let marked =
        |name, type_field: &str| Library { name, type_field: Some(type_field.to_owned()), ..Library::default() };
    let known = [
        Library { companion: Some("__edb_v__"), ..marked(ELECTRO_DB, "__edb_e__") },
        Library {
            note: Some("Its _ct and _md are times, which typestamp never writes."),
            ..marked("DynamoDB-Toolbox", "_et")
        },
        Library { bookkeeping: Some("_unique#".to_owned()), ..marked("OneTable", "_type") },
        Library { bookkeeping: Some("DRM_GEN_".to_owned()), ..marked("TypeDORM", "__en") },
        marked("PynamoDB", "cls"),
    ];
    let marks = |library: &Library| {
        let has_mark =
            |item: &Item<'_>| library.type_field.as_ref().and_then(|name| item.get(name)?.string()).is_some();
        items.iter().filter(|(item, _)| has_mark(item) || library.keeps(item, partition_key)).count()
    };
    known.into_iter().filter(|library| marks(library) > 0).max_by_key(marks)
}

impl Library {
    /// Whether this is one of the library's own rows.
    pub fn keeps(&self, item: &Item<'_>, partition_key: &str) -> bool {
        let key = item.get(partition_key).and_then(Value::string);
        self.bookkeeping.as_ref().zip(key).is_some_and(|(start, key)| key.starts_with(start))
    }
}
