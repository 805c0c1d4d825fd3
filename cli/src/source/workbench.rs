//! A table of a NoSQL Workbench model: its keys and indexes, and its items as DynamoDB would have them.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use serde_json::{Value, json};
use typestamp_core::item::{Item, Scanner, from_plain, write_joined, write_string};

use super::form::{elements, list_in, members};

/// As `CreateTable` takes it.
pub fn definition(table: &str) -> Option<Value> {
    let part = |name| serde_json::from_str::<Value>(Scanner::member_of(table, name)?).ok();
    let mut types = BTreeMap::new();
    let mut definition = json!({ "KeySchema": key_schema(&part("KeyAttributes")?, &mut types) });
    for list in ["GlobalSecondaryIndexes", "LocalSecondaryIndexes"] {
        let index = |index: &Value| {
            let schema = key_schema(&index["KeyAttributes"], &mut types);
            json!({ "IndexName": index["IndexName"], "KeySchema": schema, "Projection": index["Projection"] })
        };
        definition[list] = part(list).iter().filter_map(Value::as_array).flatten().map(index).collect();
    }
    let types = types.into_iter().map(|(name, kind)| json!({ "AttributeName": name, "AttributeType": kind }));
    definition["AttributeDefinitions"] = types.collect();
    Some(definition)
}

/// Adds the keys to `types`.
fn key_schema(keys: &Value, types: &mut BTreeMap<String, Value>) -> Vec<Value> {
    let mut schema = Vec::new();
    for (role, key_type) in [("PartitionKey", "HASH"), ("SortKey", "RANGE")] {
        // A key of several attributes is a list.
        for key in keys[role].as_array().map_or(std::slice::from_ref(&keys[role]), Vec::as_slice) {
            let Some(name) = key["AttributeName"].as_str().filter(|name| !name.is_empty()) else { continue };
            types.insert(name.to_owned(), key["AttributeType"].as_str().unwrap_or("S").into());
            schema.push(json!({ "AttributeName": name, "KeyType": key_type }));
        }
    }
    schema
}

pub fn items(table: &str) -> Result<Vec<Cow<'_, str>>> {
    let (mut items, mut seen) = (Vec::new(), HashSet::new());
    for holder in [table].into_iter().chain(list_in(table, "TableFacets")?) {
        let listed = list_in(holder, "TableData")?;
        let digest = |item: &str| Item::parse(item).ok().map(|item| item.digest());
        // A facet may repeat items of the table, or of another facet.
        let new = Vec::from_iter(listed.into_iter().filter(|item| digest(item).is_none_or(|it| !seen.contains(&it))));
        seen.extend(new.iter().filter_map(|item| digest(item)));
        for item in new {
            items.push(if Item::parse(item).is_ok() {
                item.into()
            } else {
                typed_members(item, 0).map_or(item.into(), Cow::from)
            });
        }
    }
    Ok(items)
}

/// All of this works on text, since a `serde_json::Value` would round long numbers.
fn typed_members(object: &str, depth: usize) -> Option<String> {
    let typed = members(object).ok()?.into_iter().map(|(name, value)| Some((name, typed_value(value, depth + 1)?)));
    let mut json = String::new();
    write_joined(&mut json, ['{', '}'], typed.collect::<Option<Vec<_>>>()?, |json, (name, value)| {
        write_string(json, &name);
        json.extend([":", &value]);
    });
    Some(json)
}

/// Workbench stores a value as it was typed or imported: a number without quotes, and a map or list in plain JSON,
/// or with its tag once more.
fn typed_value(value: &str, depth: usize) -> Option<String> {
    const MAX_DEPTH: usize = 64;
    let as_item = |value: &str| format!(r#"{{"a":{value}}}"#);
    if Item::parse(&as_item(value)).is_ok() {
        return Some(value.to_owned());
    }
    let [(tag, inside)] = &members(value).ok().filter(|_| depth <= MAX_DEPTH)?[..] else { return None };
    let quoted = |number: &str| format!("\"{}\"", number.trim_matches('"'));
    let list = |each: &dyn Fn(&str) -> Option<String>| {
        Some(format!("[{}]", elements(inside).ok()?.into_iter().map(each).collect::<Option<Vec<_>>>()?.join(",")))
    };
    let typed = match tag.as_str() {
        "N" => Some(quoted(inside)),
        "NS" => list(&|number| Some(quoted(number))),
        "BOOL" | "NULL" => Some(inside.trim_matches('"').to_owned()),
        "M" | "L" if Item::parse(&as_item(inside)).is_ok() => return Some((*inside).to_owned()),
        "M" => typed_members(inside, depth),
        "L" => list(&|element| typed_value(element, depth + 1)),
        _ => return None,
    };
    match typed {
        Some(typed) => Some(format!(r#"{{"{tag}":{typed}}}"#)),
        None => Scanner::member_of(&from_plain(&as_item(inside)).ok()?, "a").map(str::to_owned),
    }
}
