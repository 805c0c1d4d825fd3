//! What a type needs beside `type_field`, by the library that reads it.

use std::collections::BTreeSet;

use typestamp_core::decide::decide;
use typestamp_core::item::{Kind, Value};
use typestamp_core::rules::Rules;

use super::draft::Draft;
use super::keys::pattern::{KeyPart, Shape};
use super::keys::tokens::Row;
use super::library::{ELECTRO_ENTITY, ELECTRO_VERSION, TOOLBOX_ENTITY};
use crate::keys::pieces::Class;
use crate::names::{is_named_like_an_index_key, plain};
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
    let (reason, required) = match attribute {
        TOOLBOX_ENTITY => (
            "# DynamoDB-Toolbox throws on an item that has its type but lacks a required attribute.",
            on_every_row(draft, name, &rows),
        ),
        _ => (
            "# An update after a delete leaves a stub, which is to get no type.",
            signs_of_a_whole_item(draft, name, &rows),
        ),
    };
    if !required.is_empty() {
        let tests = Vec::from_iter(required.iter().map(|name| format!("{} = {{ exists = true }}", toml_key(name))));
        lines.extend([reason.to_owned(), format!("stamp_when = {{ {} }}", tests.join(", "))]);
    }
    lines
}

/// Why the draft's stamp on some sampled item would break its reader, if it would.
pub fn doubt_once_repaired(draft: &Draft<'_>, name: &str, rules: &Rules) -> Option<&'static str> {
    let (_, typed) = typed_rows(draft, name).filter(|(attribute, _)| *attribute == TOOLBOX_ENTITY)?;
    let mut required = typed[0].names();
    required.retain(|name| typed.iter().all(|row| row.get(name).is_some()));
    let stays_incomplete = |row: &&Row<'_>| {
        let repair = decide(rules, &row.item).repair;
        repair.touches(TOOLBOX_ENTITY) && required.iter().any(|name| row.get(name).is_none() && !repair.touches(name))
    };
    let doubt = "Some untyped items lack index keys that all typed ones have, and DynamoDB-Toolbox may throw on those.";
    draft.rows_of(name).iter().any(stays_incomplete).then_some(doubt)
}

/// Attributes that the type's whole items all have, and that no sampled stub has together.
fn signs_of_a_whole_item<'r>(draft: &Draft<'_>, name: &str, typed: &[&'r Row<'_>]) -> Vec<&'r str> {
    const ENOUGH: usize = 3;
    let mut usual = on_every_row(draft, name, typed);
    usual.retain(|name| !is_named_like_an_index_key(name) && !name.starts_with('_'));
    let untyped = draft.rows_of(name).into_iter().filter(|row| row.label.is_none());
    let (whole, mut stubs): (Vec<_>, Vec<_>) =
        untyped.partition(|row| 2 * usual.iter().filter(|name| row.get(name).is_some()).count() > usual.len());
    usual.retain(|name| whole.iter().all(|row| row.get(name).is_some()));
    // An update has no cause to set what the keys hold.
    let is_in_the_keys = |name: &str| {
        let text = |name: &str| Some(typed[0].get(name)?.text()?.to_lowercase());
        text(name).is_some_and(|own| draft.keys.iter().filter_map(|key| text(key)).any(|key| key.contains(&own)))
    };
    usual.sort_by_cached_key(|name| (is_often_updated(name, typed[0]), !is_in_the_keys(name)));

    let mut required = Vec::new();
    for name in usual {
        let stubs_before = stubs.len();
        stubs.retain(|row| row.get(name).is_some());
        required.extend((required.len() < ENOUGH || stubs.len() < stubs_before).then_some(name));
    }
    required
}

/// Counts, flags, states and the times of changes.
fn is_often_updated(name: &str, row: &Row<'_>) -> bool {
    const WORDS: [&str; 8] = ["updated", "modified", "seen", "last", "status", "state", "expire", "version"];
    let is_a_count_or_flag = row.get(name).is_some_and(|value| matches!(value.kind(), Kind::N | Kind::Bool));
    is_a_count_or_flag || WORDS.iter().any(|word| plain(name).contains(word))
}

/// The one version that its items have, or else the capture that gives each item's.
fn version(shapes: &[Shape], rows: &[&Row<'_>]) -> Option<String> {
    let stored = |row: &Row<'_>| row.get(ELECTRO_VERSION).and_then(Value::string).map(|version| version.into_owned());
    let capture_of = |shape: &Shape| {
        shape.parts.iter().enumerate().find_map(|(position, part)| {
            let KeyPart::Id { prefix, class: Class::Version } = part else { return None };
            let is_stored = |row: &&&Row<'_>| stored(row).as_deref() == Some(&row.tokens[position][prefix.len()..]);
            let mut taken = rows.iter().filter(|row| shape.takes(row));
            shape.names[position].clone().filter(|_| taken.all(|row| is_stored(&row)))
        })
    };
    let mut captures = BTreeSet::from_iter(shapes.iter().map(capture_of));
    let mut versions: BTreeSet<_> = rows.iter().filter_map(|row| stored(row)).collect();
    match captures.pop_first().flatten().filter(|_| captures.is_empty()) {
        Some(capture) => Some(format!("{{{capture}}}")),
        None => versions.pop_first().filter(|_| versions.is_empty()),
    }
}

/// The sample cannot tell which attributes the schema requires, so these are all that it might. `stamp_when` may not
/// test a key that an offered rule writes.
fn on_every_row<'r>(draft: &Draft<'_>, name: &str, rows: &[&'r Row<'_>]) -> Vec<&'r str> {
    let is_managed = |attribute: &str| {
        let mut own = draft.proposals.iter().filter(|proposal| proposal.entity == name && !proposal.rule.is_empty());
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
