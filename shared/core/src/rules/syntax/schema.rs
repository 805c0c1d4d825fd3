//! The JSON Schema of the rules file, for editors. A field's doc comment is what they show for that setting.
//!
//! These types only describe the file. `document` reads it, and a test holds the two to the same settings.

#![expect(dead_code, reason = "only the schema is derived from these types")]

use std::collections::BTreeMap;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};
use strum::EnumMessage as _;

use crate::op::Op;
use crate::rules::model::Service;

pub fn json_schema() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(without_null));
    settings.into_generator().into_root_schema_for::<RulesFile>().to_value()
}

/// TOML has no null: an optional setting is left out.
fn without_null(schema: &mut Schema) {
    let nulls = [json!("null"), json!({ "type": "null" }), Value::Null];
    for keyword in ["type", "anyOf", "enum"] {
        if let Some(Value::Array(options)) = schema.get_mut(keyword) {
            options.retain(|option| !nulls.contains(option));
        }
    }
}

#[derive(JsonSchema)]
#[schemars(title = "typestamp rules", deny_unknown_fields)]
struct RulesFile {
    table: Table,
    #[schemars(extend("propertyNames" = { "pattern": "^[A-Za-z0-9][A-Za-z0-9_.:-]{0,63}$", "not": { "const": "unknown" } }))]
    types: Option<BTreeMap<String, Type>>,
    depth: Option<Depth>,
    indexes: Option<Vec<Index>>,
    routes: Option<Vec<Route>>,
    examples: Option<Vec<Example>>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Table {
    partition_key: Name,
    sort_key: Option<Name>,
    /// Stamped where it is missing. Without it, nothing is stamped.
    type_field: Option<Name>,
    /// Read first for the type. Of several, the first that an item has decides. Defaults to type_field.
    discriminator: Option<NameOrNames>,
    /// What stands between the parts of a key. Defaults to #.
    separator: Option<char>,
    /// Items that get no type, write or event.
    ignore: Option<Condition>,
    /// Also repair items that have a client-side signature.
    write_signed_items: Option<bool>,
    /// All writers of this global table are in this region.
    single_writer_region: Option<bool>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Type {
    /// Gives an untyped item this type.
    r#match: Option<Condition>,
    /// Stored spellings that are read as this type.
    aliases: Option<Vec<Name>>,
    /// Replace a stored alias with the type's name.
    rewrite_aliases: Option<bool>,
    /// More attributes to set where they are missing. A string may hold captures, such as "{version}".
    also_stamp: Option<BTreeMap<String, Stamp>>,
    /// Where this fails, the item has its type and its events, but gets no write.
    stamp_when: Option<Condition>,
    /// Only count and show what this type would write and send.
    observe: Option<bool>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Depth {
    key_fields: Names,
    /// One type name per key field.
    labels: Option<Names>,
    when: Option<Condition>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("oneOf" = [{ "required": ["keys"] }, { "required": ["cases"] }]))]
struct Index {
    name: Name,
    types: Names,
    /// The condition for being in the index. Defaults to always.
    when: Option<Condition>,
    keys: Option<Keys>,
    /// In place of when and keys. The first that holds decides; if none does, the item leaves the index.
    #[schemars(length(min = 1))]
    cases: Option<Vec<Case>>,
    /// How many of the keys are the index's partition key. With 1, that key may be 2,048 bytes.
    #[schemars(range(max = 4))]
    partition_keys: Option<u32>,
    /// Where the keys cannot be built: take the item out of the index, or leave its keys as they are.
    #[schemars(extend("enum" = ["remove", "keep"], "default" = "remove"))]
    on_bad_input: Option<String>,
    /// How many values {$shard} takes.
    #[schemars(range(min = 1, max = 10_000))]
    shards: Option<u32>,
    /// Remove these keys from declared types that no rule gives them to.
    exclusive: Option<bool>,
    /// Remove these keys from these types.
    retire: Option<bool>,
    /// Only count and show what this rule would write.
    observe: Option<bool>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Case {
    /// Defaults to always.
    when: Option<Condition>,
    keys: Option<Keys>,
    /// In place of keys: leave the item's keys as they are.
    keep: Option<bool>,
}

/// Derived attributes only, the partition key first. They are removed when an item leaves.
#[derive(JsonSchema)]
#[schemars(extend("minProperties" = 1))]
struct Keys(BTreeMap<String, Key>);

#[derive(JsonSchema)]
#[schemars(untagged, deny_unknown_fields)]
enum Key {
    /// A template, such as "WS#{workspace}" or "{buyer.email|trim|lower}". The filters are lower, upper, trim,
    /// first:N, pad:N, desc:N, sortable, default:TEXT, date:FORMAT and date_ms:FORMAT.
    Template(Name),
    /// A copy of an attribute.
    Copy { from: Name, r#type: KeyType },
    /// A template that builds a number.
    Typed { template: Name, r#type: TemplateType },
}

#[derive(JsonSchema)]
enum TemplateType {
    S,
    N,
}

#[derive(JsonSchema)]
enum KeyType {
    S,
    N,
    B,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Route {
    name: Name,
    /// Every typed item if left out. "$unknown" names those without a type.
    types: Option<Names>,
    /// Must hold on the new image or on the old one.
    when: Option<Condition>,
    /// Must hold on the old image, which an insert lacks.
    was: Option<Condition>,
    /// Must hold on the new image, which a delete lacks.
    now: Option<Condition>,
    #[schemars(extend("minItems" = 1, "items" = { "enum": Op::ALL }))]
    on: Option<Vec<String>>,
    /// A modify must change one of these, or the type.
    changed: Option<Names>,
    /// Send only these attributes or paths, and the table's keys.
    attributes: Option<Names>,
    /// Send all but these, and the index keys and captures that are built from them.
    omit: Option<Names>,
    #[schemars(schema_with = "target")]
    to: (),
    #[schemars(extend("enum" = ["dynamodb", "json", "none"], "default" = "dynamodb"))]
    images: Option<String>,
    #[schemars(extend("enum" = ["report", "park"], "default" = "report"))]
    on_failure: Option<String>,
    /// The target's size limit, where it is not the service's default.
    #[schemars(range(min = 1024))]
    max_bytes: Option<u32>,
    /// Only count what this route would send.
    observe: Option<bool>,
}

fn target(_: &mut SchemaGenerator) -> Schema {
    let address = |service: &Service| json!({ "type": "string", "description": service.get_documentation() });
    let services: Value = Service::NAMES.iter().copied().zip(Service::ALL.iter().map(address)).collect();
    json_schema!({ "type": "object", "minProperties": 1, "maxProperties": 1, "additionalProperties": false, "properties": services })
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Example {
    item: BTreeMap<String, Value>,
    /// The item before the change, which makes it a modify.
    old: Option<BTreeMap<String, Value>>,
    /// For `routes`: "remove" or "expire" makes it a delete of the item.
    #[schemars(extend("enum" = Op::ALL))]
    op: Option<String>,
    r#type: Name,
    set: Option<BTreeMap<String, Value>>,
    remove: Option<Vec<String>>,
    findings: Option<Vec<String>>,
    /// The names of all routes that take this change.
    routes: Option<Vec<String>>,
    /// Run it as if the observed rules were live.
    observe: Option<bool>,
}

#[derive(JsonSchema)]
struct Name(#[schemars(length(min = 1))] String);

#[derive(JsonSchema)]
struct Names(#[schemars(length(min = 1))] Vec<Name>);

#[derive(JsonSchema)]
#[schemars(untagged)]
enum NameOrNames {
    One(Name),
    Several(Names),
}

/// A number, or a string that is compared by its UTF-8 bytes.
#[derive(JsonSchema)]
#[schemars(untagged)]
enum Bound {
    Number(f64),
    Text(String),
}

/// A table of tests that must all hold, or a list of such tables of which one must.
#[derive(JsonSchema)]
#[schemars(untagged)]
enum Condition {
    All(Tests),
    Any(Vec<Tests>),
}

#[derive(JsonSchema)]
#[schemars(extend("minProperties" = 1))]
struct Tests(BTreeMap<String, Test>);

#[derive(JsonSchema)]
#[schemars(untagged)]
enum Test {
    Equals(Scalar),
    Operators(Box<Operators>),
}

#[derive(JsonSchema)]
#[schemars(untagged, deny_unknown_fields)]
enum Stamp {
    Value(Scalar),
    Verbatim {
        /// A string that is stamped as it is, braces included.
        text: String,
    },
}

#[derive(JsonSchema)]
#[schemars(untagged)]
enum Scalar {
    Text(String),
    Number(f64),
    Boolean(bool),
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("minProperties" = 1))]
struct Operators {
    exists: Option<bool>,
    #[schemars(length(min = 1))]
    one_of: Option<Vec<Test>>,
    not: Option<Test>,
    /// A set or list with this member.
    contains: Option<Scalar>,
    lt: Option<Bound>,
    le: Option<Bound>,
    gt: Option<Bound>,
    ge: Option<Bound>,
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::rules::{Rules, RulesError};

    /// The reader answers a setting that it does not know with those that it does.
    #[test]
    fn the_schema_and_the_reader_know_the_same_settings() {
        let schema = json_schema();
        let sections = [
            ("", ""),
            ("[table]", "/definitions/Table"),
            ("[types.A]", "/definitions/Type"),
            ("[depth]", "/definitions/Depth"),
            ("[[indexes]]", "/definitions/Index"),
            ("[[indexes]]\n[[indexes.cases]]", "/definitions/Case"),
            ("[[routes]]", "/definitions/Route"),
            ("[[examples]]", "/definitions/Example"),
            ("[types.A.match.PK]", "/definitions/Operators"),
        ];
        for (header, pointer) in sections {
            let parsed = Rules::parse(&format!("{header}\nzzzzzzzz = 1"), "rules");
            let Err(RulesError::Refused(problems)) = parsed else { panic!("{header} takes any setting") };
            let remedy = &problems.iter().find(|problem| problem.message.contains("zzzzzzzz")).unwrap().remedy;
            let known = remedy.split_once(" are ").unwrap().1.split(';').next().unwrap();
            let described = schema.pointer(pointer).unwrap()["properties"].as_object().unwrap();
            assert_eq!(
                BTreeSet::from_iter(known.split(", ")),
                described.keys().map(String::as_str).collect(),
                "{header}"
            );
        }
    }
}
