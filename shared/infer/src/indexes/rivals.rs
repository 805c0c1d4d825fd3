//! Other readings that fit the sample as well as a rule does, and that would write something else one day.

use std::collections::BTreeSet;

use typestamp_core::item::Kind;
use typestamp_core::rules::Filter;

use super::condition::Content;
use super::inputs::{Input, readable_names};
use crate::keys::tokens::Row;
use crate::names::{is_short_for, plain};

/// A number of this many digits is a time or an id, and never gets shorter.
const LONG_NUMBER: usize = 9;
/// A program chooses the values of attributes with such names, so they have one spelling.
const SET_BY_CODE: [&str; 14] = [
    "id", "slug", "status", "state", "stage", "phase", "type", "kind", "role", "priority", "severity", "level", "plan",
    "tier",
];

/// A filter that would change none of the sampled values, and that writers often use on such a one.
pub fn hidden_filter(input: &Input<'_>, filters: &[Filter], sorts_as_text: bool) -> Option<String> {
    let (name, texts) = (&input.name, || input.values.iter().flatten().map(|value| &*value.text));
    if input.is_of_the_key {
        return None;
    }
    let ends_with = |words: &[&str]| words.iter().any(|word| plain(name).ends_with(word));
    let are_words = texts().all(|text| text.chars().all(|letter| letter.is_alphabetic() || letter == ' '));
    let is_typed_by_people = texts().all(|text| text.contains('@'))
        || ends_with(&["email", "username", "login", "handle"])
        || (are_words && !ends_with(&SET_BY_CODE));
    let is_cased = filters.iter().any(|filter| matches!(filter, Filter::Lower | Filter::Upper));
    if input.is_text && is_typed_by_people && !is_cased && !texts().any(|text| text.contains(char::is_uppercase)) {
        return Some(format!(
            "no sampled `{name}` has a capital, so the sample does not tell `{{{name}}}` from `{{{name}|lower}}`"
        ));
    }
    let mut widths = BTreeSet::from_iter(texts().map(str::len));
    let width = widths.pop_first().filter(|width| widths.is_empty() && (2..LONG_NUMBER).contains(width))?;
    let are_whole = !input.is_text && texts().all(|text| text.bytes().all(|byte| byte.is_ascii_digit()));
    let are_years = texts().all(|text| text.parse().is_ok_and(|year: u32| (1900..2200).contains(&year)));
    (sorts_as_text && filters.is_empty() && are_whole && !are_years).then(|| {
        format!(
            "every sampled `{name}` has {width} digits, so the sample does not tell whether a shorter one is padded"
        )
    })
}

/// For a rule without `when`: a state that all sampled items are in, and on which their place in the index may depend.
pub fn hidden_condition(rows: &[&Row<'_>]) -> Option<String> {
    const STATES: [&str; 8] = ["status", "state", "active", "enabled", "deleted", "archived", "published", "visible"];
    let is_a_state = |name: &String| {
        let is_a_flag = rows[0].item.read(name).is_some_and(|value| value.kind() == Kind::Bool);
        is_a_flag || STATES.iter().any(|state| plain(name).ends_with(state))
    };
    let never_varies = |name: &String| rows.iter().all(|row| Content::of(row, name) == Content::of(rows[0], name));
    let name = readable_names(rows).into_iter().filter(is_a_state).find(never_varies)?;
    Some(format!(
        "all sampled items have the same `{name}`, so the sample does not tell whether others belong in the index"
    ))
}

/// For a rule without `when`: a key that never varies, and that may yet hold a state, a tenant or a year which no
/// attribute repeats. Words for the type itself, and those of the item's own keys, are no such value.
pub fn hidden_value(key: &str, type_name: &str, row: &Row<'_>) -> Option<String> {
    let stem = |word: &str| plain(word).trim_end_matches(['s', 'e', 'i', 'y']).to_owned();
    let own = Vec::from_iter(row.tokens.iter().map(String::as_str).chain([type_name, "all", "list"]).map(stem));
    let is_own = |word: &str| own.iter().any(|own| own.contains(&stem(word)) || is_short_for(own, &plain(word)));
    let mut words = key.split(|letter: char| !letter.is_alphanumeric());
    // ElectroDB builds such keys from the names of its service and entity.
    (!key.starts_with('$') && words.any(|word| !is_own(word))).then(|| {
        format!("every sampled item has the key `{key}`, so the sample does not tell whether other items have another")
    })
}
