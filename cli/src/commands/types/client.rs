//! A module that holds the rules, with types for `query` and `key`.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use typestamp_core::query::{InputKind, QueryInput, inputs};
use typestamp_core::rules::{Rules, TypeRule};

use super::model::Model;
use super::{python, typescript};

struct Entity {
    name: String,
    stem: String,
    key: Vec<QueryInput>,
    table: Vec<QueryInput>,
    indexes: Vec<(String, Vec<QueryInput>)>,
}

pub struct Client<'r> {
    text: &'r str,
    entities: Vec<Entity>,
}

impl<'r> Client<'r> {
    /// `where` may also test any attribute that the model has seen.
    pub fn new(rules: &'r Rules, model: &Model) -> Self {
        let entity = |rule: &TypeRule, stem: &str, seen: Vec<&String>| {
            let with_seen = |index: Option<&str>| {
                let filter = |name: &&String| QueryInput {
                    name: (*name).clone(),
                    kind: InputKind::Any,
                    is_required: false,
                    is_in_a_key: false,
                };
                let all = seen.iter().map(filter).chain(inputs(rules, rule, index));
                Vec::from_iter(BTreeMap::from_iter(all.map(|input| (input.name.clone(), input))).into_values())
            };
            let indexes = BTreeSet::from_iter(
                rules.indexes_of(rule).filter(|index| !index.is_retired).map(|index| index.name.as_str()),
            );
            let has_one_form = rule.matcher.as_ref().is_none_or(|matcher| matcher.has_one_alternative());
            let of_key = inputs(rules, rule, None).into_iter().filter(|input| input.is_in_a_key);
            Entity {
                name: rule.name.to_string(),
                stem: stem.to_owned(),
                key: of_key
                    .map(|input| QueryInput { is_required: input.is_required || has_one_form, ..input })
                    .collect(),
                table: with_seen(None),
                indexes: indexes.into_iter().map(|name| (name.to_owned(), with_seen(Some(name)))).collect(),
            }
        };
        let live = model.entities.iter().filter_map(|each| {
            Some(entity(
                rules.type_named(&each.name)?,
                &each.stem,
                each.attributes.iter().map(|field| &field.name).collect(),
            ))
        });
        Self { text: rules.source(), entities: live.collect() }
    }

    pub fn as_typescript(&self) -> askama::Result<String> {
        TypeScript { client: self }.render()
    }

    pub fn as_python(&self) -> askama::Result<String> {
        Python { client: self }.render()
    }
}

#[derive(Template)]
#[template(path = "client.ts.txt")]
struct TypeScript<'c> {
    client: &'c Client<'c>,
}

impl TypeScript<'_> {
    fn members(&self, inputs: &[QueryInput], are_tests: bool) -> String {
        let member = |input: &QueryInput| {
            let value = match input.kind {
                InputKind::Capture => "string | typestamp.Numeric",
                InputKind::Number => "typestamp.Numeric",
                InputKind::Time => "typestamp.Time",
                InputKind::Any => "typestamp.Scalar",
            };
            let value = if are_tests { format!("typestamp.Test<{value}>") } else { value.to_owned() };
            format!("{}{}: {value}", typescript::quoted(&input.name), if input.is_required { "" } else { "?" })
        };
        if inputs.is_empty() {
            "Record<string, never>".to_owned()
        } else {
            format!("{{ {} }}", Vec::from_iter(inputs.iter().map(member)).join("; "))
        }
    }
}

#[derive(Template)]
#[template(path = "client.py.txt")]
struct Python<'c> {
    client: &'c Client<'c>,
}

impl Python<'_> {
    fn typed_dict(&self, name: &str, inputs: &[QueryInput], are_tests: bool) -> String {
        let member = |input: &QueryInput| {
            let value = match input.kind {
                InputKind::Capture => "str | typestamp.Numeric",
                InputKind::Number => "typestamp.Numeric",
                InputKind::Time => "typestamp.Time",
                InputKind::Any => "typestamp.Scalar",
            };
            let value = if are_tests { format!("{value} | Test[{value}]") } else { value.to_owned() };
            let value = if input.is_required { value } else { format!("NotRequired[{value}]") };
            format!("        {}: {value},\n", python::quoted(&input.name))
        };
        format!(
            "{name} = TypedDict(\n    \"{name}\",\n    {{\n{}    }},\n)",
            String::from_iter(inputs.iter().map(member))
        )
    }

    /// A `where` without a required input may be left out.
    fn default(&self, inputs: &[QueryInput]) -> &'static str {
        if inputs.iter().any(|input| input.is_required) { "" } else { " = ..." }
    }

    /// mypy refuses an overload that stands alone.
    fn has_several_queries(&self) -> bool {
        self.client.entities.iter().map(|entity| 1 + entity.indexes.len()).sum::<usize>() > 1
    }
}
