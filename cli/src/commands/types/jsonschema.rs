//! The types as a JSON Schema, draft 2020-12.

use serde_json::{Map, Value, json};
use typestamp_core::item::Kind;

use super::model::{Entity, Field, Model, UNTYPED};

pub fn render(model: &Model) -> Value {
    let names = Vec::from_iter(model.entities.iter().map(|entity| &entity.name));
    let mut definitions = Map::new();
    let mut changes = Vec::new();
    for entity in &model.entities {
        definitions.insert(format!("{}Image", entity.stem), object(&entity.attributes, model.is_plain));
        definitions.insert(format!("{}Change", entity.stem), change(entity));
        changes.push(reference(&entity.stem, "Change"));
    }
    let is_unlisted = if names.is_empty() { json!(true) } else { json!({ "not": { "enum": names } }) };
    definitions.insert(format!("{UNTYPED}Change"), json!({ "properties": { "entity": is_unlisted } }));
    changes.push(reference(UNTYPED, "Change"));

    let (text, name) = (json!({ "type": "string" }), json!({ "type": ["string", "null"] }));
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A typestamp event",
        "type": "object",
        "required": ["specversion", "id", "source", "type", "data"],
        "properties": {
            "specversion": { "const": "1.0" },
            "id": text,
            "source": text,
            "type": text,
            "time": { "type": "string", "format": "date-time" },
            "dataref": { "type": "string", "pattern": "^s3://" },
            "replayed": { "const": true },
            "seeded": { "const": true },
            "data": {
                "type": "object",
                "required": ["table", "entity", "op", "sequence", "captures", "keys"],
                "properties": {
                    "table": text,
                    "entity": name,
                    "previous_entity": name,
                    "op": { "enum": ["insert", "modify", "remove", "expire"] },
                    "sequence": text,
                    "captures": { "type": "object", "additionalProperties": text },
                    // An event with a `dataref` may have empty keys.
                    "keys": { "type": "object", "properties": properties(&model.keys, model.is_plain) },
                    "new": { "type": "object" },
                    "old": { "type": "object" },
                    "outside": { "type": "array", "items": { "enum": ["new", "old"] } },
                    "changed": { "type": "array", "items": text },
                },
                "oneOf": changes,
            },
        },
        "$defs": definitions,
    })
}

fn reference(stem: &str, suffix: &str) -> Value {
    json!({ "$ref": format!("#/$defs/{stem}{suffix}") })
}

fn change(entity: &Entity) -> Value {
    let image = reference(&entity.stem, "Image");
    let captures = Map::from_iter(entity.captures.iter().map(|name| (name.clone(), json!({ "type": "string" }))));
    json!({
        "properties": { "entity": { "const": entity.name }, "captures": { "properties": captures }, "new": image },
        // After a change of type, the old image is another type's.
        "if": { "required": ["previous_entity"] },
        "else": { "properties": { "old": image } },
    })
}

fn object(fields: &[Field], is_plain: bool) -> Value {
    let required = Vec::from_iter(fields.iter().filter(|field| field.is_required).map(|field| &field.name));
    json!({ "type": "object", "required": required, "properties": properties(fields, is_plain) })
}

fn properties(fields: &[Field], is_plain: bool) -> Map<String, Value> {
    let mut properties = Map::new();
    for field in fields {
        let options = Vec::from_iter(field.kinds.iter().map(|&kind| if is_plain { plain(kind) } else { tagged(kind) }));
        properties.insert(field.name.clone(), json!({ "anyOf": options }));
    }
    properties
}

fn tagged(kind: Kind) -> Value {
    let body = match kind {
        Kind::N => plain(Kind::S),
        Kind::Ns => plain(Kind::Ss),
        Kind::Null => json!({ "const": true }),
        _ => plain(kind),
    };
    json!({ "type": "object", "required": [kind.tag()], "properties": { kind.tag(): body } })
}

fn plain(kind: Kind) -> Value {
    match kind {
        Kind::S | Kind::B => json!({ "type": "string" }),
        Kind::N => json!({ "type": "number" }),
        Kind::Bool => json!({ "type": "boolean" }),
        Kind::Null => json!({ "type": "null" }),
        Kind::M => json!({ "type": "object" }),
        Kind::L => json!({ "type": "array" }),
        Kind::Ss | Kind::Bs => json!({ "type": "array", "items": plain(Kind::S) }),
        Kind::Ns => json!({ "type": "array", "items": plain(Kind::N) }),
    }
}
