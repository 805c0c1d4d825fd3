//! What a type needs beside `type_field`, by the library that reads it.

use std::collections::BTreeSet;

use typestamp_core::item::Value;

use super::draft::Draft;
use super::keys::pattern::{KeyPart, Shape};
use super::keys::tokens::Row;
use super::library::{ELECTRO_ENTITY, ELECTRO_VERSION, TOOLBOX_ENTITY};
use crate::keys::pieces::Class;
use crate::syntax::{toml_key, toml_string};

/// A repair may depend on 120 attributes.
const MAX_REQUIRED: usize = 60;

/// The attribute in which the type's items store it, and those items.
fn typed_rows<'d>(draft: &'d Draft<'_>, name: &str) -> Option<(&'d str, Vec<&'d Row<'d>>)> {
    let rows = draft.rows_of(name);
    let holders = |attribute: &String| {
        Vec::from_iter(rows.iter().copied().filter(|row| row.type_attribute.as_ref() == Some(attribute)))
    };
    let by_attribute = draft.type_attributes.deciding.iter().map(|attribute| (attribute.as_str(), holders(attribute)));
    by_attribute.filter(|(_, rows)| !rows.is_empty()).max_by_key(|(_, rows)| rows.len())
}

/// Why no stamp is safe for this type, if so.
pub fn doubt(draft: &Draft<'_>, name: &str) -> Option<&'static str> {
    let (attribute, rows) = typed_rows(draft, name)?;
    if rows.len() < draft.rows_of(name).iter().filter(|row| row.label.is_some()).count() {
        return Some("Its items store their type in several attributes, and the keys do not tell which is meant.");
    }
    let lacks_a_version = attribute == ELECTRO_ENTITY && version(&draft.types[name].shapes, &rows).is_none();
    lacks_a_version.then_some("ElectroDB needs the entity's version too, and the keys do not tell it.")
}

/// The lines for `also_stamp` and `stamp_when`. They are only for a type with a `match`, which types untyped items.
pub fn settings(draft: &Draft<'_>, name: &str) -> Vec<String> {
    let Some((attribute, rows)) = typed_rows(draft, name) else { return Vec::new() };
    let mut stamps = Vec::new();
    if draft.type_field.is_none() && !draft.is_index_key(attribute) {
        // As this library spells it, which may be an alias.
        let spelling = rows[0].get(attribute).and_then(Value::string).unwrap_or(name.into());
        stamps.push(format!("{} = {}", toml_key(attribute), toml_string(&spelling)));
    }
    if attribute == ELECTRO_ENTITY {
        stamps.extend(
            version(&draft.types[name].shapes, &rows)
                .map(|version| format!("{ELECTRO_VERSION} = {}", toml_string(&version))),
        );
    }
    let mut lines = Vec::from_iter((!stamps.is_empty()).then(|| format!("also_stamp = {{ {} }}", stamps.join(", "))));
    let required = if attribute == TOOLBOX_ENTITY { on_every_row(draft, name, &rows) } else { Vec::new() };
    if !required.is_empty() {
        let tests: Vec<_> = required.iter().map(|name| format!("{} = {{ exists = true }}", toml_key(name))).collect();
        lines.push("# DynamoDB-Toolbox throws on an item that has its type but lacks a required attribute.".to_owned());
        lines.push(format!("stamp_when = {{ {} }}", tests.join(", ")));
    }
    lines
}

/// The one version that its items have, or else the capture that gives each item's.
fn version(shapes: &[Shape], rows: &[&Row<'_>]) -> Option<String> {
    let stored = |row: &Row<'_>| row.get(ELECTRO_VERSION).and_then(Value::string).map(|version| version.into_owned());
    let captured = |shape: &Shape, row: &Row<'_>| {
        shape.parts.iter().enumerate().find_map(|(position, part)| match part {
            KeyPart::Id { prefix, class: Class::Version } if shape.names[position].as_deref() == Some("version") => {
                Some(row.tokens[position][prefix.len()..].to_owned())
            }
            _ => None,
        })
    };
    let is_captured = |shape: &Shape| {
        rows.iter()
            .filter(|row| shape.takes(row))
            .all(|row| captured(shape, row).is_some_and(|text| Some(text) == stored(row)))
    };
    let mut versions: BTreeSet<_> = rows.iter().filter_map(|row| stored(row)).collect();
    match versions.len() {
        _ if !shapes.is_empty() && shapes.iter().all(is_captured) => Some("{version}".to_owned()),
        1 => versions.pop_first(),
        _ => None,
    }
}

/// The sample cannot tell which attributes the schema requires, so these are all that it might. Keys that an index
/// rule sets arrive with the stamp.
fn on_every_row<'r>(draft: &Draft<'_>, name: &str, rows: &[&'r Row<'_>]) -> Vec<&'r str> {
    let is_managed = |attribute: &str| {
        let mut own = draft.proposals.iter().filter(|proposal| proposal.entity == name && proposal.is_live(draft));
        own.any(|proposal| proposal.keys.iter().any(|key| key == attribute))
    };
    let is_given =
        |attribute: &str| draft.keys.iter().chain(&draft.type_attributes.deciding).any(|each| each == attribute);
    let mut names = Vec::from_iter(rows[0].names());
    names.retain(|name| !is_given(name) && !is_managed(name) && rows.iter().all(|row| row.get(name).is_some()));
    names.sort_by_key(|name| !name.starts_with('_'));
    names.truncate(MAX_REQUIRED);
    names
}
